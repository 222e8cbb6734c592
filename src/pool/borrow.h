/* Running a plain thread's job on that thread, as a guest of the pool. sched/guest.h has the scheduler's side.
 *
 * Invariants:
 *   - A pool has one guest at a time: the thread that holds its guest record (pool/threads.h).
 *   - The job counts as a task from outside, so the pool does not drain before it is over.
 *   - The guest returns its place last. The lender cannot exit before that, so the pool keeps its fibers.
 *   - The thread gets back its errno, floating-point state and C++ exception state. Jobs start without them.
 *
 * A visit:
 *   1. Before its first, a thread gets what a worker gets as it starts: an alternate signal stack, and a place among
 *      liburcu's readers.
 *   2. It takes the guest record, and then an idle worker's place.
 *   3. It is admitted, attaches to the record, and runs the job for as long as it may.
 *   4. It detaches, and gives back the record and then the place.
 *
 * These pools have no guests:
 *   - one with thread hooks, whose tasks may rely on them;
 *   - one with bounds, whose tasks from outside start in order;
 *   - one with spares and a hard ceiling, where the guest record could hold the index that a last thread needs;
 *   - skua-test's, which chooses what each worker runs. */
#ifndef SKUA_POOL_BORROW_H
#define SKUA_POOL_BORROW_H

#include "pool/pool.h"

#include <skua/fork.h>

/* For a plain thread. `item` runs `job`, which is its `arg`. False if it has done nothing, and the item must be
 * submitted. Otherwise the job is over, or the pool's workers will finish it. */
bool skua__pool_run_as_guest(skua_pool *pool, skua__item item, const skua_job *job);

#endif
