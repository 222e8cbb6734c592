/* The one way to wait, for tasks and plain threads. The rules for timeouts, deadlines and cancellation are written here
 * and nowhere else. A call that may wait goes:
 *
 *     skua__wait_begin()    first, with no lock held; return its error
 *     ...                   try; under the object's lock, find that it must wait
 *     skua__wait_open()     unless the timeout is SKUA_NOWAIT; then enlist, and release the lock
 *     skua__wait_park()     returns the waker's result, -ETIMEDOUT or -ECANCELED
 *     ...                   withdraw from every list that it may still be on
 *
 * skua__wait_in() does the last three for one list. A waker takes a waiter off its list, wins skua__claim_try() on
 * the task, hands over whatever it has, releases the lock, and calls skua__wake(). A waiter that a waker has woken does
 * not touch the object again. One skua__wait may be opened and parked many times, under the same timeout. */
#ifndef SKUA_WAIT_WAIT_H
#define SKUA_WAIT_WAIT_H

#include "sched/suspend.h"
#include "sched/wake.h"
#include "task/wait_queue.h"
#include "wait/cancel.h"

#include <skua/time.h>

typedef enum skua__wait_kind {
    SKUA__WAIT_TAKE,   /* cancellation and deadlines fail the call even if it need not wait */
    SKUA__WAIT_GIVE,   /* they only end its wait */
    SKUA__WAIT_FINISH, /* they do not affect it */
} skua__wait_kind;

typedef struct skua__wait {
    skua__wait_kind kind;
    skua_duration timeout;
    int64_t expiry;   /* 0 until the first park, so that a call that need not wait reads no clock */
    const char *call; /* the public function, for dumps and probes */
} skua__wait;

/* False if nothing can interrupt the task for now, which is the common case. */
SKUA__INLINE bool skua__task_may_be_interrupted(const skua__task *task) {
    return task->parent || task->limits.deadline || (task->pool && skua__pool_is_cancelled(task->pool));
}

/* Keeps a loop of calls that never have to wait from starving other tasks. The task may move to another thread. */
SKUA__INLINE void skua__cooperate_in(skua__wait_kind kind) {
    skua__worker *const worker = skua__worker_here();
    if (skua__charge_call(worker)) skua__checkpoint(worker, kind == SKUA__WAIT_TAKE);
}

SKUA__INLINE void skua__cooperate(void) { skua__cooperate_in(SKUA__WAIT_FINISH); }

/* Returns 0 if the call should try, else its error. Unless `timeout` is SKUA_NOWAIT the task may move. */
SKUA__INLINE int skua__wait_admit(skua__wait_kind kind, skua_duration timeout) {
    if (SKUA__UNLIKELY(timeout <= 0)) return timeout < 0 ? -ETIMEDOUT : 0;
    skua__cooperate_in(kind);
    if (kind != SKUA__WAIT_TAKE) return 0;
    skua__task *const task = skua__task_here();
    return SKUA__UNLIKELY(skua__task_may_be_interrupted(task)) ? skua__task_interruption(task) : 0;
}

/* True only if skua__wait_admit() would return 0 at once. It makes no call, so a fast path that begins with it and ends
 * in a tail call of the general one saves no registers. */
SKUA__INLINE bool skua__wait_admits_at_once(skua__wait_kind kind, skua_duration timeout) {
    skua__worker *const worker = skua__worker_here();
    return SKUA__LIKELY(timeout > 0 && worker && !skua__charge_call(worker) &&
                        (kind != SKUA__WAIT_TAKE || !skua__task_may_be_interrupted(skua__worker_task(worker))));
}

/* Enough by itself for a call that must not yield or fail before it has to wait. */
SKUA__INLINE skua__wait skua__wait_make(skua__wait_kind kind, skua_duration timeout, const char *call) {
    return (skua__wait){kind, timeout, 0, call};
}

/* The same, for a wait that ends at a time on the clock, or at SKUA__NEVER. Its `timeout` only says which. */
static inline skua__wait skua__wait_until(skua__wait_kind kind, int64_t expiry, const char *call) {
    return (skua__wait){kind, expiry == SKUA__NEVER ? SKUA_FOREVER : 1, expiry, call};
}

/* skua__wait_make() and skua__wait_admit(). A hot call takes them apart, and makes its wait only when it needs one. */
SKUA__INLINE int skua__wait_begin(skua__wait *wait, skua__wait_kind kind, skua_duration timeout, const char *call) {
    *wait = skua__wait_make(kind, timeout, call);
    return skua__wait_admit(kind, timeout);
}

/* Lets claimants in, and returns the calling task. It must park next, or win its own claim; no other wait may come
 * between. Takes no lock. */
SKUA__INLINE skua__task *skua__wait_open(const skua__wait *wait) {
    skua__task *const task = skua__task_here();
    if (wait->kind == SKUA__WAIT_FINISH || skua__task_is_shielded(task)) {
        skua__claim_open(&task->claim, SKUA__CLAIM_OPEN);
    } else if (task->parent) {
        skua__claim_open_fenced(&task->claim, SKUA__CLAIM_CANCELLABLE);
    } else {
        skua__claim_open(&task->claim, SKUA__CLAIM_CANCELLABLE);
        skua__light_fence(); /* only its pool can cancel it: pairs with the heavy fence in skua_pool_destroy() */
    }
    return task;
}

/* For dumps, a wait names an object: an aligned address, or else a descriptor's number above these marks. */
enum { SKUA__OBJECT_DESCRIPTOR = 1, SKUA__OBJECT_AMONG_OTHERS = 2, SKUA__OBJECT_MARK_BITS = 2 };

SKUA__INLINE const void *skua__descriptor_object(int number, bool is_among_others) {
    return (const void *)(((uintptr_t)number << SKUA__OBJECT_MARK_BITS) + SKUA__OBJECT_DESCRIPTOR +
                          (is_among_others ? SKUA__OBJECT_AMONG_OTHERS : 0));
}

/* Parks an open wait of a task that may leave its thread. */
SKUA__INLINE int skua__wait_suspend(skua__worker *worker, const skua__wait *wait, const void *object) {
    skua__fiber *const fiber = skua__fiber_of(skua__worker_task(worker));
    skua__store(&fiber->waits_in, wait->call, relaxed);
    skua__store(&fiber->waits_on, object, relaxed);
    skua__park(worker, wait->kind == SKUA__WAIT_TAKE);
    return fiber->task.result;
}

/* The slow path of skua__wait_park(): a timeout, a deadline or cancellation applies, or the thread must sleep. */
int skua__wait_park_slowly(skua__wait *wait, const void *object);

/* Waits until someone has claimed the open wait and woken it. `object` is only for dumps. */
SKUA__INLINE int skua__wait_park(skua__wait *wait, const void *object) {
    skua__worker *const worker = skua__worker_here();
    if (SKUA__LIKELY(worker && wait->timeout == SKUA_FOREVER)) {
        const skua__task *const task = skua__worker_task(worker);
        if (SKUA__LIKELY(!task->pinned && (wait->kind == SKUA__WAIT_FINISH || !skua__task_may_be_interrupted(task))))
            return skua__wait_suspend(worker, wait, object);
    }
    skua__wait copy = *wait; /* so that the caller's can stay in registers */
    const int result = skua__wait_park_slowly(&copy, object);
    wait->expiry = copy.expiry;
    return result;
}

/* Whether a park ended by itself, so that the waiter may still be listed. */
static inline bool skua__wait_was_interrupted(int result) { return result == -ETIMEDOUT || result == -ECANCELED; }

/* Waits at the back of `queue`. Called with `lock` held; returns with it released and the waiter off the queue. */
SKUA__INLINE int skua__wait_on(const void *object, skua__wait *wait, skua__waiter *waiter, skua__wait_queue *queue,
                               skua__lock *lock) {
    if (wait->timeout == SKUA_NOWAIT) {
        skua__lock_release(lock);
        return -ETIMEDOUT;
    }
    skua__wait_queue_push(queue, waiter, skua__wait_open(wait));
    skua__lock_release(lock);
    const int result = skua__wait_park(wait, object);
    if (SKUA__LIKELY(!skua__wait_was_interrupted(result))) return result;
    skua__lock_take(lock);
    skua__wait_queue_remove(queue, waiter);
    skua__lock_release(lock);
    return result;
}

/* The same, with the lock as the object. */
SKUA__INLINE int skua__wait_in(skua__wait *wait, skua__waiter *waiter, skua__wait_queue *queue, skua__lock *lock) {
    return skua__wait_on(lock, wait, waiter, queue, lock);
}

/* A lone waiter is being answered, and goes next; a crowd keeps its order. */
static inline skua__wake_order skua__wake_order_for(const skua__list *claimed) {
    return claimed->first == claimed->last ? SKUA__WAKE_NEXT : SKUA__WAKE_LAST;
}

/* With the lock released: wakes a list of claimed waiters, in order. */
void skua__waiters_wake(skua__list claimed, int result);

#endif
