/* Choosing a worker's next fiber and switching to it, for the loop (run.c) and for a task that leaves (suspend.c).
 *
 * A fiber may be woken before it has left its CPU. Whoever takes it from a queue then puts it back and does something
 * else: two workers that each spun for the other's fiber would deadlock. */
#ifndef SKUA_SCHED_SWITCH_H
#define SKUA_SCHED_SWITCH_H

#include "sched/run.h"
#include "sched/wake.h"

enum {
    SKUA__START_STREAK = 32, /* tasks that ran to their end, before a woken one gets a turn */
    SKUA__RESUME_STREAK = 8, /* woken tasks that parked again, before a new one gets a turn and so, perhaps, a stack */
    SKUA__NEXT_STREAK = 16,  /* turns of `next`, before the FIFO gets one */
    SKUA__WARM_UP_LEAD = 4,  /* places from the front of the FIFO */
};

/* The second half of a switch, on the new stack. */
SKUA__INLINE void skua__switch_finish(skua__fiber *previous) {
    if (SKUA__UNLIKELY(previous->roaming)) skua__stack_leave(previous->stack);
    skua__store(&previous->on_cpu, false, release); /* pairs with skua__fiber_try_enter(): the registers are saved */
}

SKUA__INLINE void skua__switch(skua__worker *worker, skua__fiber *from, skua__fiber *to) {
    worker->head.task = &to->task.head;
    skua__store(&to->on_cpu, true, relaxed);
    skua__switch_finish(skua__context_switch(&from->context, &to->context, from));
}

SKUA__INLINE bool skua__fiber_take_guard(const skua__fiber *fiber) {
    return SKUA__LIKELY(!fiber->roaming) || skua__stack_enter(fiber->stack);
}

SKUA__INLINE bool skua__fiber_try_enter(const skua__fiber *fiber) {
    return SKUA__LIKELY(!skua__load(&fiber->on_cpu, acquire)) && skua__fiber_take_guard(fiber);
}

/* In a crowd each fiber is cold by its turn: fetches its header and the frames below. */
SKUA__INLINE void skua__fiber_warm_up(skua__node *node) {
    enum { FRAME_LINES = 5, HEADER_LINES = 3 };
    if (!node) return;
    const char *const header = (const char *)skua__fiber_at(node);
    for (ptrdiff_t line = -FRAME_LINES; line < HEADER_LINES; line++)
        __builtin_prefetch(header + line * SKUA__CACHE_LINE);
}

/* A woken fiber that can be switched to, or `self` if that was woken already, or NULL. */
SKUA__INLINE skua__fiber *skua__take_woken_fiber(skua__worker *worker, const skua__fiber *self) {
    skua__node *node = NULL;
    if (SKUA__LIKELY(worker->next_streak < SKUA__NEXT_STREAK) && (node = skua__run_queue_take_next(&worker->woken))) {
        worker->next_streak++;
    } else {
        worker->next_streak = 0;
        skua__fiber_warm_up(skua__run_queue_peek(&worker->woken, SKUA__WARM_UP_LEAD));
        if (!(node = skua__run_queue_take_oldest(&worker->woken)) &&
            !(node = skua__run_queue_take_next(&worker->woken)))
            return NULL;
    }
    skua__fiber *const fiber = skua__fiber_at(node);
    if (SKUA__LIKELY(skua__fiber_try_enter(fiber)) || fiber == self) return fiber;
    skua__worker_enqueue(worker, node);
    skua__worker_announce(worker, SKUA__WORK_WOKEN);
    return NULL;
}

/* NULL if none can be had. */
SKUA__INLINE skua__fiber *skua__take_free_fiber(skua__worker *worker) {
    skua__fiber_cache *const cache = &worker->fibers;
    if (SKUA__UNLIKELY(cache->count == 0) && !skua__worker_fill_cache(worker)) return NULL;
    return skua__fiber_take_guard(cache->fibers[cache->count - 1]) ? cache->fibers[--cache->count] : NULL;
}

#endif
