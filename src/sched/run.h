/* The worker loop, and the switches between fibers. */
#ifndef SKUA_SCHED_RUN_H
#define SKUA_SCHED_RUN_H

#include "sched/worker.h"

/* Runs tasks on the calling thread until the pool stops or, for a spare, until it stands down. */
void skua__worker_run(skua__worker *worker);

/* Gives a worker whose thread has not started its first fiber. False if there is no memory. */
bool skua__worker_prime(skua__worker *worker);

/* Suspends the running task until it is woken, which may have happened already. It may return on another thread. */
void skua__park(skua__worker *worker);

/* For a call that may wait, when the budget has run out: does the worker's chores, and lets others run if the task has
 * had its slice. It may return on another thread. */
void skua__checkpoint(skua__worker *worker);

#endif
