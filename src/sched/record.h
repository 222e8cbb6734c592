/* Small records of one size, cached per worker. The cache is bounded, so one worker may allocate what another frees. */
#ifndef SKUA_SCHED_RECORD_H
#define SKUA_SCHED_RECORD_H

#include "os/memory.h"
#include "sched/worker.h"

enum { SKUA__RECORD_SIZE = 192 };

#if SKUA__ASAN /* a cache would hide a use after free */
enum { SKUA__RECORD_CACHE_SIZE = 0 };
#else
enum { SKUA__RECORD_CACHE_SIZE = 256 };
#endif

typedef struct SKUA__OVERLAY skua__record {
    struct skua__record *next;
} skua__record;

/* `worker` is the caller's, or NULL. Returns NULL if there is no memory. */
SKUA__INLINE void *skua__record_alloc(skua__worker *worker) {
    skua__record *const record = worker ? worker->records : NULL;
    if (!record) return skua__alloc(SKUA__RECORD_SIZE);
    worker->records = record->next;
    worker->record_count--;
    return record;
}

SKUA__INLINE void skua__record_free(skua__worker *worker, void *memory) {
    if (!worker || worker->record_count == SKUA__RECORD_CACHE_SIZE) {
        skua__free(memory, SKUA__RECORD_SIZE);
        return;
    }
    skua__record *const record = memory;
    record->next = worker->records;
    worker->records = record;
    worker->record_count++;
}

#endif
