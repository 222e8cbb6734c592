/** @file
 * Fork and join: parallelism that costs a few nanoseconds when no other worker is free to help.
 *
 * Stolen or not, a job shares its forker's cancellation and keys, and has the deadline and shield that were in force at
 * its fork. Nesting is limited by memory alone. Plain threads may fork and join too: their jobs go to the default pool.
 */
#ifndef SKUA_FORK_H
#define SKUA_FORK_H

#include <skua/internal/worker.h>

/* The library defines this to compile the same functions as exported symbols. */
#ifndef SKUA_INLINE_API
#define SKUA_INLINE_API SKUA__ALWAYS_INLINE
#endif

SKUA_BEGIN_DECLS

/** The caller's storage for one job, alive from fork to join. It needs no initialising, and its fields are Skua's. */
typedef struct skua_job {
    /** @cond */
    skua_task_fn *fn;
    void *arg;
    skua__limits limits;
    skua__task_head *forker;
    SKUA__ATOMIC(int64_t) index; /* where it was last seen in a deque: a hint */
    SKUA__ATOMIC(uint32_t) state;
    uint32_t reserved[3];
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

SKUA__ALWAYS_INLINE void skua__job_init(skua_job *job, skua__task_head *forker, skua_task_fn *fn, void *arg) {
    job->fn = fn;
    job->arg = arg;
    job->limits = forker->limits;
    job->forker = forker;
    skua__store(&job->state, 0, relaxed);
}

SKUA__ALWAYS_INLINE void skua__job_announce(skua__worker_head *worker) {
    if (__builtin_expect(skua__is_wanted(worker, SKUA__WORK_SPAWNED), 0)) skua__announce_fork(worker);
}

/* False if the deque is not known to have room. */
SKUA__ALWAYS_INLINE bool skua__job_push(skua__worker_head *worker, skua_job *job, skua_task_fn *fn, void *arg) {
    const int64_t index = skua__load(&worker->deque.bottom, relaxed);
    if (__builtin_expect(index >= worker->deque.limit, 0)) return false;
    skua__slot *const slot = skua__deque_slot(&worker->deque, index);
    skua__job_init(job, worker->task, fn, arg);
    skua__store(&job->index, index, relaxed);
    skua__store(&slot->owner, (uintptr_t)job + SKUA__OWNER_JOB, relaxed);
    skua__deque_publish(&worker->deque, index);
    skua__job_announce(worker);
    return true;
}

static inline void skua__job_moved(uintptr_t owner, int64_t index) {
    if (owner & SKUA__OWNER_JOB) skua__store(&((skua_job *)(owner - SKUA__OWNER_JOB))->index, index, relaxed);
}

/* Takes the job out of the worker's deque, if it is at `index`, which is below `bottom`. */
SKUA__ALWAYS_INLINE bool skua__job_claim(skua__worker_head *worker, const skua_job *job, int64_t index,
                                         int64_t bottom) {
    const uintptr_t owner = skua__load(&skua__deque_slot(&worker->deque, index)->owner, relaxed);
    return __builtin_expect(owner == (uintptr_t)job + SKUA__OWNER_JOB, 1) &&
           skua__deque_claim(&worker->deque, index, bottom, skua__job_moved);
}

/* Takes the job back from wherever it is in the worker's deque. */
SKUA__ALWAYS_INLINE bool skua__job_take_back(skua__worker_head *worker, const skua_job *job) {
    const int64_t index = skua__load(&job->index, relaxed);
    const int64_t bottom = skua__load(&worker->deque.bottom, relaxed);
    if (__builtin_expect(index >= bottom, 0)) return false;
    const bool taken = skua__job_claim(worker, job, index, bottom);
    if (index != bottom - 1) skua__job_announce(worker); /* the newer entries were out of sight for a moment */
    return taken;
}

/* Whether a plain call would run the job rightly, and no chores are due first. */
SKUA__ALWAYS_INLINE bool skua__job_is_callable(skua__worker_head *worker, const skua_job *job) {
    const skua__limits *const limits = &worker->task->limits;
    return __builtin_expect(job->limits.deadline == limits->deadline && job->limits.shields == limits->shields &&
                                skua__spend(worker, 1),
                            1);
}
/** @endcond */

/** Offers `fn(arg)` to other workers. Never waits and never fails: a job that cannot be queued runs in its join. */
SKUA_INLINE_API void skua_fork(skua_job *job, skua_task_fn *fn, void *arg) {
    skua__worker_head *const worker = skua__worker_head_here();
    if (__builtin_expect(!worker || !skua__job_push(worker, job, fn, arg), 0)) skua__fork_slowly(job, fn, arg);
}

/** Runs the job, or waits for whoever took it. The forker calls this once for each fork, in any order. It never runs
 * an unrelated task on the caller's stack. Afterwards `errno` is unspecified. */
SKUA_INLINE_API void skua_join(skua_job *job) {
    skua__worker_head *const worker = skua__worker_head_here();
    if (__builtin_expect(worker && skua__has_stack_for_job(worker->task) && skua__job_is_callable(worker, job) &&
                             skua__job_take_back(worker, job),
                         1))
        job->fn(job->arg);
    else
        skua__join_slowly(job);
}

/** Forks `a`, calls `b`, and joins. Faster than doing so by hand, because both calls are direct. */
SKUA_INLINE_API void skua_invoke(skua_task_fn *a, void *a_arg, skua_task_fn *b, void *b_arg) {
    skua_job job;
    skua__worker_head *worker = skua__worker_head_here();
    if (__builtin_expect(!worker || !skua__has_stack_for_job(worker->task) || !skua__job_push(worker, &job, a, a_arg),
                         0)) {
        skua__invoke_slowly(a, a_arg, b, b_arg);
        return;
    }
    b(b_arg);
    worker = skua__worker_head_here(); /* `b` may have waited */
    const int64_t bottom = skua__load(&worker->deque.bottom, relaxed);
    if (__builtin_expect(skua__job_is_callable(worker, &job) && skua__job_claim(worker, &job, bottom - 1, bottom), 1))
        a(a_arg);
    else
        skua__join_slowly(&job);
}

SKUA_END_DECLS

#endif
