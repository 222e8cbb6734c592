/* While any worker is idle, one sleeper wakes by the earliest `next_due` of the wheels, and one watches the poller
 * (sched/poller.h). The first publishes its time in the pool's `watched_until`.
 *
 * Whoever lowers a `next_due`, or stops watching, then looks for a watcher, and rouses a sleeper if there is none. A
 * sleeper publishes that it sleeps, and then looks for something unwatched. All of that is seq_cst, so one sees the
 * other. A worker may put its look off by setting `owes_watch`: it pays before it runs a task, or else goes idle and
 * watches itself. */
#ifndef SKUA_SCHED_WATCH_H
#define SKUA_SCHED_WATCH_H

#include "sched/wake.h"

/* Sees that, if any worker is idle, one of them looks at the wheels by `deadline`. */
static inline void skua__pool_watch_time(skua_pool *pool, int64_t deadline) {
    /* Pairs with a sleeper that gives up the watch and then reads `next_due`. */
    if (deadline < skua__load(&pool->watched_until, seq_cst)) skua__pool_announce(pool);
}

/* For a worker about to sleep. True if no other sleeper will wake by `time`, so that the caller now must. */
bool skua__watch_take(skua_pool *pool, int64_t time);
void skua__watch_give_up(skua_pool *pool, int64_t time);

/* When the first alarm of any wheel may be due. */
int64_t skua__pool_next_due(const skua_pool *pool);

/* Whether an alarm or the poller lacks a sleeper to watch it. */
bool skua__pool_is_unwatched(const skua_pool *pool);

void skua__worker_pass_watch(skua__worker *worker);

/* Pays `owes_watch`, before the worker runs a task. */
SKUA__INLINE void skua__worker_pay_watch(skua__worker *worker) {
    if (SKUA__UNLIKELY(worker->owes_watch)) skua__worker_pass_watch(worker);
}

#endif
