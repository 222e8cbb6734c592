/* How a task gives up its worker: by parking, by yielding, or at the end of its slice. */
#ifndef SKUA_SCHED_SUSPEND_H
#define SKUA_SCHED_SUSPEND_H

#include "sched/worker.h"

/* Suspends the running task until it is woken, which may have happened already. It may return on another thread. */
void skua__park(skua__worker *worker);

/* For a call that may wait, when the budget has run out: does the worker's chores, and lets others run if the task has
 * had its slice. It may return on another thread. */
void skua__checkpoint(skua__worker *worker);

#endif
