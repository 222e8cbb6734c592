/* How a task gives up its worker: by parking, by yielding, or at the end of its slice. */
#ifndef SKUA_SCHED_SUSPEND_H
#define SKUA_SCHED_SUSPEND_H

#include "sched/worker.h"

/* Suspends the running task until it is woken, which may have happened already. It may return on another thread. */
void skua__park(skua__worker *worker);

/* For a call that may wait, when the budget has run out: does the worker's chores, and lets others run if the task has
 * had its slice. It may return on another thread. */
void skua__checkpoint(skua__worker *worker);

SKUA__INLINE bool skua__worker_may_suspend(const skua__worker *worker) {
    return !skua__worker_task(worker)->pinned && !worker->hooks;
}

/* The call in which the budget runs out is a random sample of what it went on. Before that call's checkpoint, this is
 * how much of the budget it stands for. */
static inline int32_t skua__budget_sampled(const skua__worker *worker) {
    return skua__worker_may_suspend(worker) ? worker->chores.allowance : 0;
}

/* The same as a number of calls, with this one. */
static inline unsigned skua__calls_sampled(const skua__worker *worker) {
    return 1 + (unsigned)skua__budget_sampled(worker) / SKUA__COST_CALL;
}

#endif
