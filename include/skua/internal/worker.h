/* Not part of the API: as much of a worker and a task as the inline calls need. Part of the ABI. */
#ifndef SKUA_INTERNAL_WORKER_H
#define SKUA_INTERNAL_WORKER_H

#include <skua/internal/deque.h>

SKUA_BEGIN_DECLS

/* A fork, or a join, takes the fast path while the stack pointer is above its floor. That is the middle of the stack,
 * or the top of memory to force the slow path: while a deadline or shield is in force, and for the outermost fork. */
typedef struct skua__task_head {
    uintptr_t fork_floor, join_floor;
    uintptr_t call_floor; /* likewise for SKUA_INVOKE() to skip its fork: see skua__invoke_typed() */
} skua__task_head;

/* Marks a slot's `owner` as the address of a job. */
enum { SKUA__OWNER_JOB = 1 };

typedef struct skua__worker_head {
    skua__deque deque;                   /* work that has not started */
    skua__task_head *task;               /* the one running now */
    SKUA__ATOMIC(int32_t) budget;        /* counts down to the worker's next tick; the monitor may zero it */
    SKUA__ATOMIC(uint8_t) must_announce; /* unless 0, idle workers must be told of new work: src/sched/announce.h */
} skua__worker_head;

/* Tell idle workers of one new entry in the worker's queues, or of any number. */
SKUA_API void skua__announce_one_slowly(skua__worker_head *worker);
SKUA_API void skua__announce_many_slowly(skua__worker_head *worker);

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

/* Charges `cost` to the budget. False when a tick is due. */
SKUA__INLINE bool skua__spend(skua__worker_head *worker, int32_t cost) {
    const int32_t left = skua__load(&worker->budget, relaxed) - cost;
    skua__store(&worker->budget, left, relaxed);
    return left >= 0;
}

/* skua__spend(worker, 1), for where one charge follows another so closely that each waits for the last one's store. One
 * instruction shortens that wait by a tenth, and compilers do not make it from an atomic load and store. */
SKUA__INLINE bool skua__spend_in_place(skua__worker_head *worker) {
#if defined(__x86_64__)
    bool has_some;
    __asm__ volatile("{decl %c3(%2)|dec dword ptr [%2 + %c3]}"
                     : "+m"(worker->budget), "=@ccns"(has_some)
                     : "r"(worker), "i"(offsetof(skua__worker_head, budget)));
    return has_some;
#else
    return skua__spend(worker, 1);
#endif
}

SKUA__INLINE bool skua__must_announce(const skua__worker_head *worker) {
    skua__light_fence(); /* keeps the compiler from reading the flag before the work is queued */
    return SKUA__UNLIKELY(skua__load(&worker->must_announce, relaxed));
}

/* For a worker that has just queued one entry for itself. */
SKUA__INLINE void skua__announce_one(skua__worker_head *worker) {
    if (skua__must_announce(worker)) skua__announce_one_slowly(worker);
}

/* For a worker that has queued several, or has hidden some from thieves for a moment. */
SKUA__INLINE void skua__announce_many(skua__worker_head *worker) {
    if (skua__must_announce(worker)) skua__announce_many_slowly(worker);
}

SKUA_END_DECLS

#endif
