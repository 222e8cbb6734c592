/* What a queue slot holds: work that has not started. */
#ifndef SKUA_STRUCT_ITEM_H
#define SKUA_STRUCT_ITEM_H

#include <stdint.h>

typedef void skua__item_fn(void *arg);

typedef struct skua__item {
    skua__item_fn *fn;
    void *arg;
    uintptr_t owner; /* opaque to the queues */
} skua__item;

#endif
