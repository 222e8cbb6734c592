#include "wait/wait.h"

#include "base/minmax.h"

static void on_timeout(skua__timer_entry *timer) {
    skua__task *const task = &SKUA__CONTAINER(timer, skua__fiber, timeout)->task;
    skua__wake_if_waiting(task, -ETIMEDOUT, SKUA__WAKE_LAST);
}

static int park_task(skua__worker *worker, const skua__wait *wait, const void *object, int64_t deadline) {
    if (deadline == SKUA__NEVER) return skua__wait_suspend(worker, wait, object);
    skua__timer_entry *const timer = &skua__fiber_of(skua__worker_task(worker))->timeout;
    timer->fire = on_timeout;
    timer->home = &skua__worker_shard(worker)->timers;
    if (skua__timer_arm_quietly(timer, deadline)) skua__worker_defer_timeout(worker, timer->home->cluster);
    const int result = skua__wait_suspend(worker, wait, object);
    skua__timer_disarm(timer);
    return result;
}

static int sleep_thread(skua__task *task, int64_t deadline) {
    for (int spin = 0; spin < SKUA__THREAD_SPINS && !skua__parker_is_signalled(&task->parker); spin++)
        skua__spin_hint();
    if (!skua__parker_wait(&task->parker, deadline)) {
        if (skua__claim_try(&task->claim)) return -ETIMEDOUT;
        skua__parker_wait(&task->parker, SKUA__NEVER);
    }
    return task->result;
}

int skua__wait_park_slowly(skua__wait *wait, const void *object) {
    skua__task *const task = skua__task_here();
    const bool interruptible = wait->kind != SKUA__WAIT_FINISH;
    int interruption = interruptible && skua__task_watch_cancellation(task) ? -ECANCELED : 0;
    int64_t deadline = interruptible ? skua__task_deadline(task) : SKUA__NEVER;
    if (wait->timeout != SKUA_FOREVER || deadline != SKUA__NEVER) {
        const int64_t now = skua__clock_now();
        if (!wait->expiry) wait->expiry = skua__clock_add(now, wait->timeout);
        deadline = skua__min(deadline, wait->expiry);
        if (!interruption && deadline <= now) interruption = -ETIMEDOUT;
    }
    if (interruption) {
        if (skua__claim_try(&task->claim)) return interruption;
        deadline = SKUA__NEVER; /* someone else won, and is about to wake us */
    }
    skua__worker *const worker = skua__worker_here();
    return worker && !task->pinned ? park_task(worker, wait, object, deadline) : sleep_thread(task, deadline);
}

void skua__waiters_wake(skua__list claimed, int result) {
    const skua__wake_order order = skua__wake_order_for(&claimed);
    for (skua__node *node; (node = skua__list_pop(&claimed));) skua__wake(skua__waiter_at(node)->task, result, order);
}
