/* How a task gives up its worker: by parking, by yielding, or at the end of its slice. */
#ifndef SKUA_SCHED_SUSPEND_H
#define SKUA_SCHED_SUSPEND_H

#include "sched/worker.h"

/* Suspends the running task until it is woken, which may have happened already. It may return on another thread. */
void skua__park(skua__worker *worker);

/* Charges the caller's worker, if it has one, for a call that may wait. True if skua__checkpoint() is due. */
SKUA__INLINE bool skua__charge_call(skua__worker *worker) {
    return worker && SKUA__UNLIKELY(!skua__spend(&worker->head, SKUA__COST_CALL));
}

/* Does the worker's chores, and lets others run if the task has had its slice. It may return on another thread.
 * Returns skua__budget_sampled() as a number of calls, with this one. */
unsigned skua__checkpoint(skua__worker *worker);

SKUA__INLINE bool skua__worker_may_suspend(const skua__worker *worker) {
    return !skua__worker_task(worker)->pinned && !worker->hooks;
}

/* The call in which the budget runs out is a random sample of what it went on. Before that call's checkpoint, this is
 * how much of the budget it stands for. */
static inline int32_t skua__budget_sampled(const skua__worker *worker) {
    return skua__worker_may_suspend(worker) ? worker->chores.allowance : 0;
}

#endif
