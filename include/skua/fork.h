/** @file
 * Fork and join: calls that an idle worker may take over.
 *
 * A job that nobody takes is a plain call in its join. Stolen or not, a job shares its forker's cancellation and keys,
 * and has the deadline and shield that were in force at its fork. It runs in the floating-point mode that its forker
 * had at its outermost fork, so that mode must not change while a fork is open; exception flags that a job raises may
 * be lost. Nesting is limited by memory alone. Plain threads may fork and join too: their jobs go to the default pool.
 */
#ifndef SKUA_FORK_H
#define SKUA_FORK_H

#include <skua/internal/typed.h>
#include <skua/internal/worker.h>

/* The library defines this to compile the same functions as exported symbols. */
#ifndef SKUA_INLINE_API
#define SKUA_INLINE_API SKUA__INLINE
#endif

SKUA_BEGIN_DECLS

/** The caller's storage for one job, alive from fork to join. It needs no initialising, and its fields are Skua's. */
typedef struct skua_job {
    /** @cond */
    skua_task_fn *fn;
    void *arg;
    SKUA__ATOMIC(uintptr_t) state; /* the forker's header, with flags in the low bits; 0 once done */
    /* Where it is in a deque, for as long as that is not below the deque's `top`; no two deques of a pool share an
     * index. Complemented if the join must take the slow path. */
    SKUA__ATOMIC(int64_t) index;
    uint64_t limits[2];    /* the deadline and shields of its fork, if there were any */
    uint64_t is_outermost; /* set by a slow fork, and read only if `index` is complemented */
    uint64_t reserved;
    /** @endcond */
} skua_job;
static_assert(sizeof(skua_job) == 64, "the size is part of the ABI");

/** @cond */
SKUA_INLINE_API void skua_fork(skua_job *job, skua_task_fn *fn, void *arg);
SKUA_INLINE_API void skua_join(skua_job *job);
SKUA_INLINE_API void skua_invoke(skua_task_fn *a, void *a_arg, skua_task_fn *b, void *b_arg);
SKUA_API void skua__fork_slowly(skua_job *job, skua_task_fn *fn, void *arg);
SKUA_API void skua__join_slowly(skua_job *job);
SKUA_API void skua__invoke_slowly(skua_task_fn *a, void *a_arg, skua_task_fn *b, void *b_arg);
__attribute__((cold)) SKUA_API void skua__invoke_typed(skua_task_fn *a, void *a_arg, skua_task_fn *b, void *b_arg);

SKUA__INLINE bool skua__job_is_fast(const skua__worker_head *worker) {
    return SKUA__LIKELY(skua__stack_is_above(worker->task->join_floor));
}

/* Queues a job at `bottom`, where there is room. */
SKUA__INLINE void skua__job_push(skua__worker_head *worker, skua_job *job, int64_t bottom) {
    skua__store(&skua__deque_slot(&worker->deque, bottom)->owner, (uintptr_t)job + SKUA__OWNER_JOB, relaxed);
    skua__deque_publish(&worker->deque, bottom);
    skua__announce_one(worker);
}

SKUA__INLINE bool skua__job_try_fork(skua_job *job, skua_task_fn *fn, void *arg) {
    skua__worker_head *const worker = skua__worker_head_here();
    if (SKUA__UNLIKELY(!worker)) return false;
    skua__task_head *const forker = worker->task;
    const int64_t bottom = skua__load(&worker->deque.bottom, relaxed);
    if (SKUA__UNLIKELY(!skua__stack_is_above(forker->fork_floor) || bottom >= worker->deque.limit)) return false;
    job->fn = fn;
    job->arg = arg;
    skua__store(&job->state, (uintptr_t)forker, relaxed);
    skua__store(&job->index, bottom, relaxed);
    skua__job_push(worker, job, bottom);
    return true;
}

SKUA__INLINE skua_job *skua__job_of(uintptr_t owner) { return (skua_job *)(owner - SKUA__OWNER_JOB); }

static inline void skua__job_moved(uintptr_t owner, int64_t index) {
    if (!(owner & SKUA__OWNER_JOB)) return;
    skua_job *const job = skua__job_of(owner);
    skua__store(&job->index, skua__load(&job->index, relaxed) < 0 ? ~index : index, relaxed);
}

/* Takes back the job that was last seen at `index`, if that is in the worker's deque. */
SKUA__INLINE bool skua__job_take_back(skua__worker_head *worker, int64_t index) {
    const int64_t bottom = skua__load(&worker->deque.bottom, relaxed);
    if (SKUA__LIKELY(index + 1 == bottom)) return skua__deque_claim(&worker->deque, index, index + 1, NULL);
    if ((uint64_t)index >= (uint64_t)bottom) return false;
    const bool taken = skua__deque_claim(&worker->deque, index, bottom, skua__job_moved);
    skua__announce_many(worker); /* the newer entries were out of sight for a moment */
    return taken;
}

/* After skua__job_try_fork(): true if the forker has the job back, and may simply call it. Otherwise it must join. */
SKUA__INLINE bool skua__job_take_back_newest(skua_job *job) {
    skua__worker_head *const worker = skua__worker_head_here(); /* the forker may have waited since */
    const int64_t index = skua__load(&job->index, relaxed);
    return SKUA__LIKELY(index + 1 == skua__load(&worker->deque.bottom, relaxed) && skua__job_is_fast(worker) &&
                        skua__spend(worker, 1) && skua__deque_claim(&worker->deque, index, index + 1, NULL));
}

/* The same, for a job that was forked in any way and is anywhere in the deque. */
SKUA__INLINE bool skua__job_try_join(skua_job *job) {
    skua__worker_head *const worker = skua__worker_head_here();
    return SKUA__LIKELY(worker && skua__job_is_fast(worker) && skua__spend(worker, 1) &&
                        skua__job_take_back(worker, skua__load(&job->index, relaxed)));
}

/* Thieves take the oldest entries, which in a recursion are the largest. Each one more multiplies the real forks. */
enum { SKUA__ENOUGH_ON_OFFER = 3 };

/* Whether SKUA_INVOKE() may skip its fork. It is charged as a join, so a tick comes on time; and long calls shrink the
 * budget, so they are forked. */
SKUA__INLINE bool skua__may_call_both(void) {
    skua__worker_head *const worker = skua__worker_head_here();
    return SKUA__LIKELY(worker) && SKUA__LIKELY(skua__stack_is_above(worker->task->call_floor)) &&
           SKUA__LIKELY(skua__load(&worker->deque.bottom, relaxed) - skua__load(&worker->deque.top, relaxed) >=
                        SKUA__ENOUGH_ON_OFFER) &&
           SKUA__LIKELY(skua__spend_in_place(worker));
}
/** @endcond */

/** Offers `fn(arg)` to other workers. Never waits and never fails: a job that cannot be queued runs in its join. The
 * caller must join it before its own function ends. */
SKUA_INLINE_API void skua_fork(skua_job *job, skua_task_fn *fn, void *arg) {
    if (!skua__job_try_fork(job, fn, arg)) skua__fork_slowly(job, fn, arg);
}

/** Runs the job, or waits for whoever took it. The forker calls this once for each fork, in any order. It never runs
 * an unrelated task on the caller's stack. Cancellation and deadlines do not end the wait. Afterwards the value
 * of `errno` is unspecified. */
SKUA_INLINE_API void skua_join(skua_job *job) {
    if (skua__job_try_join(job))
        job->fn(job->arg);
    else
        skua__join_slowly(job);
}

/** Forks `a`, calls `b`, and joins. Faster than doing so by hand, because both calls are direct. */
SKUA_INLINE_API void skua_invoke(skua_task_fn *a, void *a_arg, skua_task_fn *b, void *b_arg) {
    skua_job job;
    if (!skua__job_try_fork(&job, a, a_arg)) {
        skua__invoke_slowly(a, a_arg, b, b_arg);
        return;
    }
    b(b_arg);
    if (skua__job_take_back_newest(&job))
        a(a_arg);
    else
        skua__join_slowly(&job);
}

/** Lets the macros below fork a function, which stays a plain function. Write it at file scope, after the function's
 * declaration, with no semicolon: the result's type or `void`, the function's name, and the types of up to six
 * parameters, as in `SKUA_FORKABLE(long, fib, int)`. Give an array parameter as a pointer. Arguments and results are
 * copied. In C++ a result needs a default constructor, a type with a comma needs an alias, and an exception that leaves
 * the function ends the program: `skua::invoke` has none of these limits. */
#define SKUA_FORKABLE(type, ...) SKUA__FORKABLE(type, __VA_ARGS__)

/** A statement that calls two forkable functions, in parallel if a worker is free, as in
 * `SKUA_INVOKE(x, fib, (n - 1), y, fib, (n - 2))`. Each argument is evaluated once, before either call, and the results
 * are assigned after both. Leave a result empty to drop it, or if it is `void`: `SKUA_INVOKE(, f, (p), , g, ())`.
 *
 * It is skua_invoke(), except in a recursion that has joined many forks without waiting. There, while the worker has
 * other work on offer, it just calls `g` and then `f`. So either call may wait, but not for the other. */
#define SKUA_INVOKE(x, f, f_args, y, g, g_args) SKUA__INVOKE(x, f, f_args, y, g, g_args)

/** The type of the caller's storage for one job of a forkable function, as in `SKUA_JOB(count) jobs[8]`. The function's
 * parameters must be assignable: neither `const` themselves, nor references. */
#define SKUA_JOB(f) SKUA__JOB(f)

/** As skua_fork(), for any number of children: `SKUA_FORK(&jobs[i], count, (node->child[i]))`. */
#define SKUA_FORK(job, f, args) SKUA__FORK(job, f, args)

/** As skua_join(), and assigns the result to `x`, which may be empty: `SKUA_JOIN(nodes, count, &jobs[i])`. */
#define SKUA_JOIN(x, f, job) SKUA__JOIN(x, f, job)

SKUA_END_DECLS

#endif
