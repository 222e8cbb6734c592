/* Making a waiter runnable. Nothing here fails, waits or moves the caller. */
#ifndef SKUA_SCHED_WAKE_H
#define SKUA_SCHED_WAKE_H

#include "sched/announce.h"
#include "worker/events.h"

/* Any thread: appends to one of the shard's inboxes, and announces it. */
void skua__shard_send(skua__shard *shard, skua__inbox *inbox, skua__node *node);

/* Puts a runnable fiber at the back of one of the worker's FIFOs, without announcing it. */
SKUA__INLINE void skua__worker_enqueue(skua__worker *worker, skua__deque *fifo, skua__node *node) {
    if (SKUA__LIKELY(skua__fifo_append(fifo, node))) return;
    skua__shard *const shard = skua__worker_shard(worker);
    skua__shard_send(shard, &shard->woken, node);
}

/* For a waiter that keeps its thread, or a waker that is not a worker of its pool. */
void skua__wake_from_outside(skua__task *task);

typedef enum skua__wake_order {
    SKUA__WAKE_NEXT, /* it runs as soon as the waker waits, while the data is warm: for one task answering another */
    SKUA__WAKE_LAST, /* it runs after those woken before it: for timers, sockets and crowds */
} skua__wake_order;

/* The first half of a wake. `worker` is the caller's, or NULL. True if that worker must queue the task. */
SKUA__INLINE bool skua__wake_begin(skua__worker *worker, skua__task *task, int result) {
    task->result = result;
    if (SKUA__UNLIKELY(!worker || task->pool != worker->pool || task->pinned)) {
        skua__wake_from_outside(task);
        return false;
    }
    skua__event_wake(worker, skua__fiber_of(task));
    return true;
}

/* The second half, which does not announce the task. */
SKUA__INLINE void skua__wake_enqueue(skua__worker *worker, skua__task *task, skua__wake_order order) {
    skua__node *const node = &skua__fiber_of(task)->node;
    skua__node *const last = order == SKUA__WAKE_LAST ? node : skua__run_queue_put_next(&worker->woken, node);
    if (last) skua__worker_enqueue(worker, &worker->woken.fifo, last);
}

/* Ends the wait of a task or thread whose claim the caller has won; the wait returns `result`. From here on the waiter
 * may run, and free what it waited on: so release that object's lock first. */
SKUA__INLINE void skua__wake(skua__task *task, int result, skua__wake_order order) {
    skua__worker *const worker = skua__worker_here();
    if (!skua__wake_begin(worker, task, result)) return;
    skua__wake_enqueue(worker, task, order);
    skua__announce_one(&worker->head);
}

/* The same, by a worker between turns, for a joiner. It goes on where it forked, if that worker is about to be free:
 * a repeated loop then finds its data in the same caches. */
void skua__wake_joiner(skua__worker *worker, skua__task *joiner);

/* Ends an open wait, unless someone else has. */
SKUA__INLINE void skua__wake_if_waiting(skua__task *task, int result, skua__wake_order order) {
    if (skua__claim_try(&task->claim)) skua__wake(task, result, order);
}

#endif
