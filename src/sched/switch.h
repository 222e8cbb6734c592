/* Choosing a worker's next fiber and switching to it, for the loop (run.c) and for a task that leaves (suspend.c).
 *
 * A fiber may be woken before it has left its CPU. Whoever takes it from a queue then puts it back and does something
 * else: two workers that each spun for the other's fiber would deadlock. */
#ifndef SKUA_SCHED_SWITCH_H
#define SKUA_SCHED_SWITCH_H

#include "sched/wake.h"

SKUA__INLINE void skua__switch(skua__worker *worker, skua__fiber *from, skua__fiber *to) {
    worker->head.task = &to->task.head;
    to->task.worker_index = worker->index;
    skua__fiber_leave(skua__context_switch(&from->context, &to->context, from));
}

SKUA__INLINE bool skua__fiber_try_enter(skua__fiber *fiber) {
    return SKUA__LIKELY(!skua__load(&fiber->on_cpu, acquire)) && skua__fiber_enter(fiber);
}

/* In a long queue each fiber is cold by its turn, so this fetches the header of one further back, and the frames of a
 * shallow task. Between them is the loop's frame, which a resumed task does not touch. */
SKUA__INLINE void skua__prefetch_fiber(const skua__deque *fifo) {
    enum { HEADER_LINES = 2, LOOP_LINES = 3, TASK_LINES = 7 };
    skua__node *const node = skua__fifo_node(skua__fifo_peek(fifo, SKUA__PREFETCH_LEAD));
    if (!node) return;
    const char *const header = (const char *)skua__fiber_at(node);
#pragma GCC unroll 12
    for (ptrdiff_t line = -LOOP_LINES - TASK_LINES; line < HEADER_LINES; line++)
        if (line < -LOOP_LINES || line >= 0) __builtin_prefetch(header + line * SKUA__CACHE_LINE);
}

/* Makes an item from the woken FIFO the next task to start. */
static inline void skua__start_next(skua__worker *worker, skua__item item) {
    if (SKUA__UNLIKELY(!skua__deque_reserve(&worker->head.deque, 1))) {
        skua__fifo_append_item(&worker->woken.fifo, item); /* into the room that it has just left */
        return;
    }
    skua__deque_push(&worker->head.deque, item);
    worker->fairness.first = SKUA__QUEUE_DEQUE;
}

/* Removes the node that should run next, in the order of sched/fairness.h. NULL if there is none, or a task should
 * start instead. */
SKUA__INLINE skua__node *skua__take_runnable_node(skua__worker *worker) {
    skua__deque *fifo = &worker->woken.fifo;
    const skua__queue_kind first = worker->fairness.first;
    bool skips_next = false;
    if (SKUA__UNLIKELY(first != SKUA__QUEUE_NONE)) {
        if (first == SKUA__QUEUE_DEQUE && skua__worker_has_unstarted(worker)) return NULL;
        if (first == SKUA__QUEUE_YIELDED) fifo = &worker->yielded;
        skips_next = first >= SKUA__QUEUE_YIELDED && skua__deque_size(fifo) > 0;
        if (first == SKUA__QUEUE_WOKEN && !skips_next) worker->fairness.then = SKUA__QUEUE_NONE;
        if (first == SKUA__QUEUE_WOKEN && skips_next) worker->fairness.credited_turn = skua__worker_turns(worker) + 1;
        worker->fairness.first = worker->fairness.then;
    }
    if (SKUA__LIKELY(!skips_next)) {
        skua__node *const next = skua__run_queue_take_next(&worker->woken);
        if (next) return next;
        fifo = skua__deque_size(&worker->woken.fifo) > 0 ? &worker->woken.fifo : &worker->yielded;
    }
    skua__prefetch_fiber(fifo);
    const skua__slot *const slot = skua__fifo_take(fifo);
    skua__node *const node = skua__fifo_node(slot);
    if (SKUA__UNLIKELY(!node && slot)) skua__start_next(worker, skua__fifo_item(slot));
    return node;
}

/* A runnable fiber that can be switched to, or `self` if that was woken already, or NULL. */
SKUA__INLINE skua__fiber *skua__take_runnable_fiber(skua__worker *worker, const skua__fiber *self) {
    skua__node *const node = skua__take_runnable_node(worker);
    if (!node) return NULL;
    skua__fiber *const fiber = skua__fiber_at(node);
    if (SKUA__LIKELY(skua__fiber_try_enter(fiber)) || fiber == self) return fiber;
    skua__worker_enqueue(worker, &worker->woken.fifo, node);
    skua__announce_one(&worker->head);
    return NULL;
}

/* NULL if none can be had. */
SKUA__INLINE skua__fiber *skua__take_free_fiber(skua__worker *worker) {
    skua__fiber_cache *const cache = &worker->fibers;
    if (SKUA__UNLIKELY(cache->count == 0) && !skua__fiber_cache_fill(cache, &worker->sched->fibers)) return NULL;
    return skua__fiber_enter(cache->fibers[cache->count - 1]) ? cache->fibers[--cache->count] : NULL;
}

#endif
