/* How the parts of the checker reach each other. */
#ifndef SKUA_MODEL_CHECKER_H
#define SKUA_MODEL_CHECKER_H

#include "checker/model.h"
#include "checker/relacy.h"

/* main.c: adds a line to the history that a failure prints. `site` may be NULL. */
void history_add(const model_site *site, const char *event, const void *address, uint64_t before, uint64_t after);

/* sites.c */
const char *site_operation_name(const model_site *site);
const char *site_order_name(model_order order);
/* Called when a site is first reached: lists its weakenings, or applies the chosen one. */
void site_reach(model_site *site);
void sites_list_weakenings(void);
void sites_weaken(const char *weakening);

/* memory.c */
typedef enum access_kind { PLAIN_READ, PLAIN_WRITE, ATOMIC_READ, ATOMIC_WRITE } access_kind;
void memory_begin_run(void);
void memory_end_run(void);
/* Fails the run if the access, made by the code at `caller`, is a data race or touches freed memory. */
void memory_access(const void *address, size_t size, access_kind kind, void *caller);
/* Where the atomic at `address` is kept: NULL at first, and after a plain write. */
relacy_atomic **memory_atomic(const void *address);

/* os.c */
void os_begin_run(void);

#endif
