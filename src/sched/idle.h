/* What a worker does when its own queues are empty: one state machine.
 *
 *   State      Registered in        It does                                    It goes on to
 *   SEARCHING  nothing              looks at its own shard, its cluster's      RUNNING if it found work, or must leave;
 *                                   timers and sockets, and listed sources     else SPINNING, while it has time
 *                                                                              left to spin; else SLEEPING
 *   SPINNING   the `spinning` map   watches its own `mail`, for about as long  RUNNING if the mail led to work;
 *                                   as a sleep and a wake-up would cost        SLEEPING if it came from a guest;
 *                                                                              else SEARCHING
 *   SLEEPING   its cluster's count  waits on the cluster's futex or poller     SEARCHING
 *   RUNNING    nothing              returns to the worker loop
 *
 * It gets time to spin only if spinning has lately paid. A spinner that watches its shard (sched/announce.h) looks
 * there too. A sleeper that has lent its place stays SLEEPING until the guest returns it (sched/guest.h).
 *
 * No wake-up is lost, for three reasons that sched/announce.h and worker/cluster.h give in full:
 *   1. After it has registered, in either way, the worker looks for listed work once more.
 *   2. On the way to RUNNING it wakes another worker if it has taken more than one task, or if it has searched or
 *      slept and work is still listed.
 *   3. Before it runs a task, it sees that a sleeper will wake in time for the cluster's timers.
 *
 * An idle worker has no timeout but for a timer, so an idle pool never wakes. */
#ifndef SKUA_SCHED_IDLE_H
#define SKUA_SCHED_IDLE_H

#include "worker/worker.h"

/* Returns once the worker's own queues have had work put in them, or it has a detour to make. */
void skua__idle(skua__worker *worker);

/* For a turn that ends a job, or waits in a join: if the worker goes idle next, more jobs are likely to come soon. */
static inline void skua__idle_expect_jobs(skua__worker *worker) { worker->idle.fork_turn = skua__worker_turns(worker); }

/* For a joiner whose worker has nothing else to run: is SPINNING on the joiner's stack, which spares both a park and a
 * wake-up. Returns once `*job` is 0, or it has taken other work, or it has spun for long enough. A joiner that then
 * does not park must announce that work. */
void skua__idle_await_job(skua__worker *worker, const SKUA__ATOMIC(uintptr_t) *job);

/* Anyone: whether the pool is stopping, or does not want this worker's thread. */
bool skua__worker_must_leave(const skua__worker *worker);

/* Gives the worker SKUA__DETOUR_LEAVE, and returns true, if it must. */
bool skua__worker_check_leave(skua__worker *worker);

/* For a parked spare, in a cluster that no active worker uses: sleeps there once, unless `stays` says no. Then lists
 * the tasks that its timers and sockets have woken, for others to take. */
void skua__idle_serve_cluster(skua__worker *worker, bool (*stays)(const skua__worker *worker));

#endif
