/* A pool: a scheduler, and the parts that give it threads, bounds and a life cycle. Each part is written only by the
 * module that it names. */
#ifndef SKUA_POOL_POOL_H
#define SKUA_POOL_POOL_H

#include "os/thread.h"
#include "task/wait_queue.h"
#include "worker/worker.h"

#include <skua/pool.h>

enum { SKUA__POOL_NAME_SIZE = 64 };

/* pool/threads.c. All is written under the lock. */
typedef struct skua__threads {
    skua__lock lock;
    skua__list parked;     /* spares that are not needed, the latest first */
    skua__thread departed; /* the last to exit, which the next one joins */
    bool has_departed;
    SKUA__ATOMIC(unsigned) count;
    SKUA__ATOMIC(unsigned) active;            /* workers that are not parked */
    SKUA__ATOMIC(unsigned) allowed;           /* while more than this are active, spares park */
    SKUA__ATOMIC(unsigned) limit;             /* no record from this index on is active or has work */
    SKUA__ATOMIC(unsigned) stalled, reserved; /* the spares that the monitor asks for */
    SKUA__ATOMIC(uint64_t) handoffs;
    SKUA__ATOMIC(bool) has_guest_record;
    /* That record, or NULL while a guest has it. Guests write this without the lock. */
    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(struct skua__thread_record *) guest_record;
} skua__threads;

/* pool/blocking.c. All is written under the lock. */
typedef struct skua__sections {
    skua__lock lock;
    SKUA__ATOMIC(unsigned) open;
    SKUA__ATOMIC(unsigned) ceiling; /* on those, and on the spares for stuck workers of all kinds */
    unsigned peak;                  /* of `open`, since the monitor last asked */
    uint64_t ended;
    skua__wait_queue waiters;
} skua__sections;

/* pool/monitor.c */
typedef struct skua__monitor {
    SKUA__ATOMIC(bool) stops;
    bool is_started;
    skua__thread thread;
    SKUA__ATOMIC(uint64_t) overruns, long_turns;
} skua__monitor;

/* pool/room.c. Only for a pool with a `queue_capacity`. */
typedef struct skua__room {
    skua__lock lock; /* guards the rest */
    size_t queued;
    skua__wait_queue waiters;
} skua__room;

/* pool/drain.c */
typedef struct skua__drain {
    SKUA__ATOMIC(bool) has_waiters; /* written under the lock */
    alignas(SKUA__CACHE_LINE) skua__lock lock;
    skua__wait_queue waiters;
    SKUA__ATOMIC(uint64_t) retracted; /* tasks that were accepted, and are never to run */
} skua__drain;

/* pool/service.c */
typedef struct skua__services {
    skua__lock lock;
    SKUA__ATOMIC(struct skua__service *) first; /* written under the lock */
} skua__services;

struct skua_pool {
    skua__sched sched;

    /* Constant, or nearly so. */
    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(bool) is_closed;
    SKUA__ATOMIC(bool) follows_cpus; /* its size is the default, and changes with that */
    bool is_bounded, is_fixed, has_soft_ceiling;
    skua__services services;
    skua_pool_options options; /* with the defaults filled in */
    char name[SKUA__POOL_NAME_SIZE];
    skua__thread_attributes thread_attributes;
    skua__monitor monitor;
    skua__node watched; /* these two: debug/watchdog.c */
    bool is_watched;

    alignas(SKUA__CACHE_LINE) skua__drain drain;
    alignas(SKUA__CACHE_LINE) skua__room room;
    alignas(SKUA__CACHE_LINE) skua__sections sections;
    alignas(SKUA__CACHE_LINE) skua__threads threads;
    SKUA__ATOMIC(int64_t) highest_busy_ns; /* pool/stats.c */
};
static_assert(offsetof(skua_pool, sched) == 0, "see skua__sched_of()");

/* Pairs with the call that sets the flag and then goes through the services and the admissions. */
static inline bool skua__pool_is_closed(const skua_pool *pool) { return skua__load(&pool->is_closed, seq_cst); }

/* Keeps the pool's memory, wheels and services until skua__shard_release() of the result. */
SKUA__INLINE skua__shard *skua__pool_retain(const skua_pool *pool) {
    skua__shard *const shard = skua__shard_here(pool);
    skua__shard_retain(shard);
    return shard;
}

/* Fills in the defaults. Returns 0 or -EINVAL. */
int skua__pool_options_resolve(skua_pool_options *out, const skua_pool_options *options,
                               const skua__thread_attributes *attributes);

/* skua_pool_create(), with workers that take the affinity and priority of `source`. */
int skua__pool_create(skua_pool **out, const skua_pool_options *options, skua__which_thread source);

/* The default pool, started if need be. Returns 0 or the error of starting it. */
int skua__default_pool(skua_pool **out);
bool skua__pool_is_default(const skua_pool *pool);

/* Replaces a NULL `*pool` by the caller's or the default one. Returns 0, -ESHUTDOWN for an inherited pool, or the error
 * of starting the default pool. */
SKUA__INLINE int skua__pool_resolve(skua_pool **pool) {
    if (*pool) return skua__pool_is_inherited(*pool) ? -ESHUTDOWN : 0;
    const skua__worker *const worker = skua__worker_here();
    if (!worker) return skua__default_pool(pool);
    *pool = worker->pool;
    return 0;
}

#endif
