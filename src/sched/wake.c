#include "sched/wake.h"

void skua__shard_send(skua__shard *shard, skua__inbox *inbox, skua__node *node) {
    skua__shard_retain(shard); /* the work may finish, and the pool be destroyed, before we have announced it */
    skua__fetch_add(&shard->inbox_puts, 1, relaxed);
    skua__inbox_put(inbox, node);
    skua__announce_shard(shard, SKUA__SOURCE_INBOX);
    skua__shard_release(shard);
}

void skua__wake_from_outside(skua__task *task) {
    if (!task->pool || task->pinned) {
        skua__parker_signal(&task->parker);
        return;
    }
    if (skua__pool_is_inherited(task->pool)) return;
    skua__sched *const sched = skua__sched_of(task->pool);
    skua__fiber *const fiber = skua__fiber_of(task);
    skua__event_wake(skua__worker_here(), fiber);
    if (skua__hand_to_spinner(sched, task->worker_index, fiber)) return;
    skua__shard *const shard = skua__sched_shard_for(sched, task->worker_index);
    skua__shard_send(shard, &shard->woken, &fiber->node);
}

static bool hand_to_own_worker(skua__worker *worker, skua__task *task) {
    if (task->worker_index == worker->index) return false;
    const int64_t end = skua__worker_has_work(worker) ? 0 : skua__clock_now() + SKUA__GRACE_NS;
    while (!skua__hand_to_spinner(worker->sched, task->worker_index, skua__fiber_of(task)))
        if (!end || !skua__worker_spin(worker, end)) return false;
    return true;
}

void skua__wake_joiner(skua__worker *worker, skua__task *joiner) {
    if (!skua__wake_begin(worker, joiner, 0) || hand_to_own_worker(worker, joiner)) return;
    skua__wake_enqueue(worker, joiner, SKUA__WAKE_NEXT);
    if (skua__worker_queued(worker) > 1) skua__announce_one(&worker->head); /* alone, it runs at once */
}
