/* Not part of the API: as much of a worker and a task as the inline calls need. Part of the ABI. */
#ifndef SKUA_INTERNAL_WORKER_H
#define SKUA_INTERNAL_WORKER_H

#include <skua/internal/deque.h>

SKUA_BEGIN_DECLS

typedef struct skua__task_head {
    /* Forks and joins take the fast path while the stack pointer is above this: the middle of the stack, or the top of
     * memory while a deadline or shield is in force. */
    uintptr_t fast_floor;
} skua__task_head;

/* Kinds of work, as bits: an idle worker may want waking for some and not for others. */
enum { SKUA__WORK_SPAWNED = 1, SKUA__WORK_WOKEN = 2, SKUA__WORK_OUTSIDE = 4, SKUA__WORK_ANY = 7 };

/* Marks a slot's `owner` as the address of a job. */
enum { SKUA__OWNER_JOB = 1 };

typedef struct skua__worker_head {
    skua__deque deque;                    /* work that has not started */
    skua__task_head *task;                /* the one running now */
    const SKUA__ATOMIC(uint32_t) *wanted; /* the kinds of work for which a sleeper must be woken */
    SKUA__ATOMIC(int32_t) budget; /* counts down to the worker's next round of chores; the monitor may zero it */
} skua__worker_head;

SKUA_API void skua__announce_fork(skua__worker_head *worker);

/* The calling thread's worker, or NULL. */
SKUA__INLINE skua__worker_head *skua__worker_head_here(void) {
    skua__worker_head *worker;
    SKUA__READ_THREAD_LOCAL(worker, skua__this_worker);
    return worker;
}

SKUA__INLINE bool skua__stack_is_above(uintptr_t floor) {
    uintptr_t stack_pointer;
#if defined(__x86_64__)
    __asm__ volatile("{movq %%rsp, %0|mov %0, rsp}" : "=r"(stack_pointer));
#else
    __asm__ volatile("mov %0, sp" : "=r"(stack_pointer));
#endif
    return stack_pointer > floor;
}

/* What a call that may wait takes from the budget. A join takes 1. */
enum { SKUA__COST_CALL = 3 };

/* Charges `cost` to the budget. False when chores are due. */
SKUA__INLINE bool skua__spend(skua__worker_head *worker, int32_t cost) {
    const int32_t left = skua__load(&worker->budget, relaxed) - cost;
    skua__store(&worker->budget, left, relaxed);
    return left >= 0;
}

/* Whether a worker that has just queued work of `kind` for itself must wake a sleeper. */
SKUA__INLINE bool skua__is_wanted(const skua__worker_head *worker, uint32_t kind) {
    skua__light_fence(); /* pairs with the heavy fence before a sleep without a time limit: see src/sched/idle.h */
    return (skua__load(worker->wanted, relaxed) & kind) != 0;
}

SKUA_END_DECLS

#endif
