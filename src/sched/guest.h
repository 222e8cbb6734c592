/* A guest: a plain thread that runs its own job in an idle worker's place, and so need not sleep while it waits.
 * pool/borrow.c gives it a worker record and prepares the thread.
 *
 * Invariants:
 *   - While a guest runs, one of the pool's threads runs nothing. So the pool runs no more at once than without it.
 *   - A guest runs only its own job and the jobs that descend from it. Another task could keep the thread for any time,
 *     or need a lock that the thread holds.
 *
 * A visit:
 *   1. The guest borrows the place of a sleeper in the first cluster (worker/cluster.h), or else claims a spinning
 *      worker there and sends it to sleep. Wakers then pass over that sleeper, so repeated visits make no system call.
 *   2. It runs the worker loop, with a detour that makes the loop ask skua__guest_choose() what is next. Its ticks take
 *      no work and fire no timer.
 *   3. It goes back to its own stack when the job is over, when other work is next, when a job yields, when it has
 *      spun in vain, or after SKUA__VISIT_NS. The pool's workers then finish the job.
 *   4. It lists what its queues hold and returns the place. That counts a sleeper again, so the guest does what a
 *      new sleeper does: it updates the timeout, and looks for work once more (sched/announce.h).
 *
 * Rejected: borrowing the sleeper's own record, since the kernel chooses which sleeper of a cluster to wake. */
#ifndef SKUA_SCHED_GUEST_H
#define SKUA_SCHED_GUEST_H

#include "worker/worker.h"

/* Step 1, by one guest at a time. False if no worker is idle. */
bool skua__guest_borrow_place(skua__sched *sched);

/* The second half of step 4. The caller keeps the pool's memory alive, since the pool may then stop. */
void skua__guest_return_place(skua__sched *sched);

/* Step 2 up to the listing in step 4, on the attached thread. `item` runs the job of the worker's `visit`, which is
 * its `arg`. False if there is no memory to start it. */
bool skua__guest_run(skua__worker *worker, skua__item item);

/* For the worker loop: the fiber to switch to, or NULL to run `*out`. */
skua__fiber *skua__guest_choose(skua__worker *worker, skua__item *out);

/* A guest's part of the maintenance tick. */
void skua__guest_tick(skua__worker *worker);

#endif
