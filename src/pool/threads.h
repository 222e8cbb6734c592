/* A pool's threads. Worker records below the pool's parallelism always have one. The others are spares, which stand in
 * for workers that block or compute for long.
 *
 * Queues belong to records and stay stealable, so Go's hand-off of a P is only a matter of having one more worker.
 *
 *   State   Goes on to                        When
 *   VACANT  ACTIVE, with a new thread         more workers are needed, and no spare is parked
 *           GUEST                             a plain thread needs a record (pool/borrow.h), and the pool has none
 *   GUEST   VACANT                            the pool has grown to include its index, and no guest is using it
 *   ACTIVE  PARKED                            it is a spare, is between tasks, and more are active than are allowed
 *           EXITING                           a task has altered its thread, or the monitor has lowered its priority
 *   PARKED  ACTIVE                            more workers are needed
 *           EXITING                           after `idle_timeout`, unless it is the last thread of its cluster
 *   EXITING VACANT                            its stop hook has run */
#ifndef SKUA_POOL_THREADS_H
#define SKUA_POOL_THREADS_H

#include "pool/pool.h"

typedef enum skua__thread_stage {
    SKUA__THREAD_VACANT,
    SKUA__THREAD_ACTIVE,
    SKUA__THREAD_PARKED,
    SKUA__THREAD_EXITING,
    SKUA__THREAD_GUEST,
} skua__thread_stage;

/* Why a running worker has no heartbeat. */
typedef enum skua__stall {
    SKUA__STALL_NONE,
    SKUA__STALL_UNKNOWN,
    SKUA__STALL_SEEN_ASLEEP, /* once */
    SKUA__STALL_ASLEEP,
    SKUA__STALL_COMPUTING,
} skua__stall;

/* What the monitor remembers of one worker; its alone. */
typedef struct skua__observation {
    skua__stall stall;
    uint64_t heartbeat, beats;        /* at the last look, and since the one before */
    int64_t first_cpu_time, cpu_time; /* when it was first seen with this heartbeat, and last */
    int64_t asked_at;
    int64_t still_since;   /* when it was first seen running with this heartbeat, or 0; only with a `turn_limit` */
    uint64_t overrun_turn; /* the last that was counted as an overrun */
} skua__observation;

typedef struct skua__thread_record {
    skua__worker worker;
    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(skua__thread_stage) stage; /* these three are written under the lock */
    skua__node parked;
    skua__thread thread;
    skua__parker parker;
    int64_t next_drain_check; /* pool/drain.c */
    alignas(SKUA__CACHE_LINE) skua__observation observed;
    /* See debug/watchdog.c. The monitor writes the first two, and the watchdog the last. */
    SKUA__ATOMIC(int64_t) long_turn_since;
    SKUA__ATOMIC(uint64_t) long_turn_heartbeat;
    int64_t reported_since;
} skua__thread_record;

static inline skua__thread_record *skua__record_of(skua__worker *worker) {
    return SKUA__CONTAINER(worker, skua__thread_record, worker);
}

/* Starts or parks threads for a new parallelism. Returns 0, or a negative errno and keeps the old one. Once a size has
 * been set that `is_default` is not, the default is ignored. */
int skua__threads_set_parallelism(skua_pool *pool, unsigned parallelism, bool is_default);

/* Ends and joins every worker. The pool has no task, and the monitor has stopped. */
void skua__threads_stop(skua_pool *pool);
void skua__threads_free(skua_pool *pool);

/* For a worker that has entered a blocking section: brings in a spare, unless there are enough. */
void skua__threads_replace(skua_pool *pool, const skua__worker *blocked);

/* The record for guests, made if need be. NULL if another guest has it, or there is no memory. */
skua__thread_record *skua__threads_take_guest_record(skua_pool *pool);

static inline void skua__threads_put_guest_record(skua_pool *pool, skua__thread_record *record) {
    skua__store(&pool->threads.guest_record, record, release); /* pairs with whoever takes it next */
}

/* The spares that the monitor asks for. */
typedef struct skua__spares {
    unsigned blocked, stalled; /* for open sections, and for workers that are asleep or overrunning */
    unsigned reserved;         /* for short work */
    bool lifts_reserve;        /* until the next review, those may take any work */
    unsigned shard;            /* for new ones to use */
} skua__spares;

/* For the monitor. Also replaces threads that have exited. False if some could not be started. */
bool skua__threads_review(skua_pool *pool, const skua__spares *spares);

/* `max_workers`, less the threads that only watch a cluster's timers and sockets. */
static inline unsigned skua__threads_usable(const skua_pool *pool) {
    const unsigned in_use = skua__clusters_for(skua__sched_parallelism(&pool->sched)); /* first: shards only grow */
    return pool->options.max_workers - (skua__clusters_for(skua__sched_shard_count(&pool->sched)) - in_use);
}

#endif
