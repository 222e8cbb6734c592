/* The state that a pool's workers share. src/pool builds the rest of a pool round it, and starts its threads. */
#ifndef SKUA_WORKER_SCHEDULER_H
#define SKUA_WORKER_SCHEDULER_H

#include "base/parker.h"
#include "base/slab.h"
#include "queue/inbox.h"
#include "queue/injector.h"
#include "worker/fiber_store.h"

/* Where work from outside reaches a pool, and where its timers wait. Worker N has shard N, and a spare uses the shard
 * of the worker that it stands in for. Any worker may take from any shard. */
typedef struct skua__shard {
    alignas(SKUA__CACHE_LINE) skua_pool *pool; /* these three are constant */
    skua__cluster *cluster;
    unsigned index;

    /* What outsiders use on each call. The pool's two counts are split among its shards, so that they share no line. */
    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(size_t) references;
    SKUA__ATOMIC(bool) is_watched;             /* see sched/announce.h */
    SKUA__ATOMIC(uint64_t) admitted;           /* tasks from outside: see pool/drain.h */
    SKUA__ATOMIC(int32_t) until_sample;        /* counts those down, in place of the `left` in `spawns` */
    SKUA__ATOMIC(const skua__task *) follower; /* see skua__shard_here(); only compared */
    /* Less `inbox_takes`, what both inboxes hold; for statistics alone. Not on their line, which a worker may poll. */
    SKUA__ATOMIC(int64_t) inbox_puts;

    alignas(SKUA__CACHE_LINE) skua__inbox woken; /* fibers */
    skua__inbox posted;                          /* skua__post records */
    SKUA__ATOMIC(int64_t) inbox_takes;           /* see `inbox_puts` */
    skua__injector injector;                     /* submitted tasks */

    /* For skua_timer, whose records are under the wheel's lock too, so that arming one takes a single lock. */
    skua__slab_cache timer_records;
    size_t timer_count;
    int64_t last_timer_retry;
    skua__timers timers;

    skua__lock sampler_lock; /* guards the sampler in `spawns`; only ever tried */
    skua__spawn_sampler spawns;
} skua__shard;

/* The kinds of queue in which an idle worker may find work. */
typedef enum skua__work_source {
    SKUA__SOURCE_INBOX,    /* a shard's two inboxes */
    SKUA__SOURCE_INJECTOR, /* a shard's injector */
    SKUA__SOURCE_WORKER,   /* a worker's own queues */
    SKUA__SOURCES,
} skua__work_source;

/* How often the monitor looks at the pool. */
typedef enum skua__monitor_pace { SKUA__MONITOR_ASLEEP, SKUA__MONITOR_SLOW, SKUA__MONITOR_FAST } skua__monitor_pace;

/* What the scheduler tells the pool. */
typedef struct skua__sched_hooks {
    void (*on_idle)(skua_pool *pool, bool sleeps); /* a worker has run out of work, or is about to sleep */
    void (*on_bounded_start)(skua_pool *pool);     /* a task that counted against `queue_capacity` has left the queue */
    void (*on_open_section)(void);                 /* the calling task has ended inside a blocking section */
    void (*on_unreferenced)(skua_pool *pool);      /* its last reference has gone */
} skua__sched_hooks;

typedef struct skua__sched {
    /* Constant, or nearly so. */
    SKUA__ATOMIC(bool) is_cancelled, is_stopping;
    unsigned generation;              /* of the process that made it */
    SKUA__ATOMIC(unsigned) stackless; /* workers that can get no stack */
    SKUA__ATOMIC(int64_t) turn_limit; /* if not 0, the monitor must time every turn: see debug/watchdog.c */
    const skua__sched_hooks *hooks;
    size_t max_started; /* the pool's `max_tasks` */
    unsigned capacity;  /* of both arrays */
    struct skua__worker **workers;
    skua__shard **shards;
    SKUA__ATOMIC(unsigned) worker_count, shard_count; /* both only grow */

    /* Written by pool/threads.c. */
    SKUA__ATOMIC(unsigned) parallelism; /* workers from this index on are spares */
    SKUA__ATOMIC(unsigned) reserved;    /* so many idle workers are kept for short work */
    SKUA__ATOMIC(bool) has_excess;      /* more spares are active than are needed */

    /* See sched/announce.h. */
    skua__bitmap listed[SKUA__SOURCES];
    skua__bitmap spinning;
    skua__bitmap stalled; /* workers that have work and make no progress; added by the monitor */

    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(skua__monitor_pace) monitor_pace; /* only the monitor lowers it */
    skua__parker monitor_parker;

    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(size_t) started; /* tasks that count against `max_started` */
    SKUA__ATOMIC(size_t) references;                        /* see skua__shard_retain() */

    alignas(SKUA__CACHE_LINE) skua__lock early_joins_lock;
    skua__list early_joins; /* see sched/job.h */

    alignas(SKUA__CACHE_LINE) skua__fiber_store fibers;
} skua__sched;

/* A pool begins with its scheduler. */
SKUA__INLINE skua__sched *skua__sched_of(const skua_pool *pool) { return (skua__sched *)pool; }
SKUA__INLINE skua_pool *skua__pool_of(const skua__sched *sched) { return (skua_pool *)sched; }

/* Whether the pool came through fork(). Its threads are gone and its locks may be held, so nothing may touch it. */
static inline bool skua__pool_is_inherited(const skua_pool *pool) {
    return skua__sched_of(pool)->generation != skua__process_generation;
}

/* Pairs with the call that sets the flag and then goes through the pool's services: see pool/service.h. */
static inline bool skua__pool_is_cancelled(const skua_pool *pool) {
    return skua__load(&skua__sched_of(pool)->is_cancelled, seq_cst);
}

/* The acquires pair with the stores that add a record or a shard. */
static inline unsigned skua__sched_worker_count(const skua__sched *sched) {
    return skua__load(&sched->worker_count, acquire);
}
static inline unsigned skua__sched_shard_count(const skua__sched *sched) {
    return skua__load(&sched->shard_count, acquire);
}
static inline unsigned skua__sched_parallelism(const skua__sched *sched) {
    return skua__load(&sched->parallelism, acquire);
}

/* The shard, among those of workers that are not spares, that `number` maps to. */
SKUA__INLINE skua__shard *skua__sched_shard_for(const skua__sched *sched, unsigned number) {
    const unsigned count = skua__sched_parallelism(sched);
    if (count == 0) __builtin_unreachable(); /* a pool has a worker */
    return sched->shards[number < count ? number : number % count];
}

static inline unsigned skua__clusters_for(unsigned shards) {
    return (shards + SKUA__CLUSTER_SIZE - 1) / SKUA__CLUSTER_SIZE;
}

static inline skua__cluster *skua__sched_cluster(const skua__sched *sched, unsigned index) {
    return sched->shards[(size_t)index * SKUA__CLUSTER_SIZE]->cluster;
}

/* For a zeroed scheduler of up to `capacity` workers. False if there is no memory; it must be destroyed either way. */
bool skua__sched_init(skua__sched *sched, unsigned capacity);

/* Frees all but the workers and the fibers. */
void skua__sched_destroy(skua__sched *sched);

/* One thread at a time: adds shards until there are `count`, each with one reference. False if there is no memory. */
bool skua__sched_add_shards(skua__sched *sched, unsigned count);

/* One thread at a time: says that no worker from `limit` on has a thread or work, so that searches skip them. */
void skua__sched_set_worker_limit(skua__sched *sched, unsigned limit);

/* Whether the shard holds work that may be taken. Both are seq_cst: see sched/announce.h. */
bool skua__shard_has_inbox_work(const skua__shard *shard);
bool skua__shard_has_submitted(skua__shard *shard);

/* Wakes every sleeping worker, to look at something other than work. */
void skua__sched_wake_all(const skua__sched *sched);

/* Has the monitor look at least at `pace`. The load pairs with the monitor, which lowers the pace and looks again. */
SKUA__INLINE void skua__sched_alert_monitor(skua__sched *sched, skua__monitor_pace pace) {
    skua__monitor_pace seen = skua__load(&sched->monitor_pace, seq_cst);
    while (SKUA__UNLIKELY(seen < pace)) {
        if (!skua__cas(&sched->monitor_pace, &seen, pace, seq_cst, seq_cst)) continue;
        skua__parker_signal(&sched->monitor_parker);
        return;
    }
}

/* References keep the pool's memory, though not its threads, past skua_pool_destroy(). They are counted in shards, and
 * a shard that has any counts as one in `references`. The caller already holds one, perhaps in another shard. */
SKUA__INLINE void skua__shard_retain(skua__shard *shard) {
    skua__sched *const sched = skua__sched_of(shard->pool);
    if (SKUA__UNLIKELY(skua__fetch_add(&shard->references, 1, relaxed) == 0))
        skua__fetch_add(&sched->references, 1, relaxed);
}

SKUA__INLINE void skua__shard_release(skua__shard *shard) {
    skua_pool *const pool = shard->pool;
    skua__sched *const sched = skua__sched_of(pool);
    /* Every holder's accesses come before the last holder's free. */
    if (SKUA__UNLIKELY(skua__fetch_sub(&shard->references, 1, acq_rel) == 1) &&
        skua__fetch_sub(&sched->references, 1, acq_rel) == 1)
        sched->hooks->on_unreferenced(pool);
}

#endif
