/* What the replacement for <skua/internal/atomic.h> calls. Names in lower case are pasted from the macros' words. */
#ifndef SKUA_MODEL_ATOMICS_H
#define SKUA_MODEL_ATOMICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum model_order { MODEL_relaxed, MODEL_acquire, MODEL_release, MODEL_acq_rel, MODEL_seq_cst } model_order;

typedef enum model_operation {
    MODEL_load,
    MODEL_store,
    MODEL_exchange,
    MODEL_fetch_add,
    MODEL_fetch_sub,
    MODEL_fetch_or,
    MODEL_fetch_and,
    MODEL_cas,
    MODEL_light_fence,
    MODEL_heavy_fence,
} model_operation;

/* An atomic operation as written in the source. */
typedef struct model_site {
    const char *file;
    int line;
    model_operation operation;
    const char *object;
    model_order order, failure;
    bool reached;
} model_site;

/* Returns the value found. */
uint64_t model_apply(model_site *site, const void *object, size_t size, uint64_t operand, uint64_t expected);
void model_light_fence(model_site *site);
void model_heavy_fence(model_site *site);

/* Lets other threads run, in a loop that waits for one. */
void model_yield(void);

#endif
