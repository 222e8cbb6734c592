/* Which of a worker's queues goes first.
 *
 * The usual order is the one that is best for caches and needs the fewest stacks. After a task returns, the newest
 * unstarted task goes first; after a task waits or yields, it goes last. The others are in the order `next`, the woken
 * FIFO, the yielded FIFO. That order could starve any but the first, so each tick may override it:
 *
 *   1. The woken FIFO goes first for as long as it has had to wait. So it gets at least half of the time, and a woken
 *      task waits for about one other turn, however long that is.
 *   2. Otherwise the other queues, and the shard's injector, get one turn each in rotation.
 *
 * Newest first suits a recursion, but would starve the oldest of a stream of spawns, such as an accept loop's:
 *
 *   3. While the deque has a backlog, a task that spawns and then waits for more input, or yields, earns every entry a
 *      promotion to the front, oldest first. What a promoted task spawns is finished before the next promotion.
 *      So a stream runs first in, first out, and a recursion stays depth first.
 *   4. A task that waits for an unstarted future, which it did not spawn, earns them the same. Futures mostly
 *      depend on older ones, so with the newest first nearly every node of a graph would park, and hold a stack.
 *   5. The oldest entry is promoted every few milliseconds in any case. */
#ifndef SKUA_SCHED_FAIRNESS_H
#define SKUA_SCHED_FAIRNESS_H

#include "worker/worker.h"

/* At each tick, `elapsed` after the last: rules 1, 2 and 5. */
void skua__fairness_tick(skua__worker *worker, int64_t elapsed);

/* At a tick inside a task: whether it has had its slice while others wait. If so, the caller must have it yield. */
bool skua__fairness_preempts(skua__worker *worker, int64_t elapsed);

/* For a worker whose queues have just been empty. */
static inline void skua__fairness_on_idle_end(skua__worker *worker) {
    skua__fairness *const fairness = &worker->fairness;
    fairness->first = fairness->then = SKUA__QUEUE_NONE;
    fairness->backlog_since = worker->now;
    fairness->next_promotion = worker->now + SKUA__PROMOTION_NS;
    fairness->promotions_owed = fairness->woken_credit = 0;
}

/* Rule 3, as a resumed task begins and ends its turn. */
SKUA__INLINE void skua__fairness_on_resume(skua__worker *worker) {
    if (SKUA__LIKELY(!worker->fairness.watches_spawns)) return;
    worker->fairness.resumed_turn = skua__worker_turns(worker);
    worker->fairness.resumed_bottom = skua__load(&worker->head.deque.bottom, relaxed);
}

void skua__fairness_count_spawns(skua__worker *worker, bool are_stream);

SKUA__INLINE void skua__fairness_on_suspend(skua__worker *worker, bool waits_for_input) {
    if (SKUA__UNLIKELY(worker->fairness.watches_spawns)) skua__fairness_count_spawns(worker, waits_for_input);
}

/* Rule 4. */
static inline void skua__fairness_promote_all(skua__worker *worker) {
    worker->fairness.promotions_owed = skua__deque_size(&worker->head.deque);
    worker->fairness.promoted_at = skua__load(&worker->head.deque.bottom, relaxed);
}

/* Before the newest entry of the deque starts, if promotions are owed. True if it has taken the oldest instead. */
bool skua__fairness_pay_promotion(skua__worker *worker, skua__item *out);

#endif
