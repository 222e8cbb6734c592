#include <skua/base.h>
#define SKUA_INLINE_API SKUA_API /* this file also exports the inline calls */
#include "sched/job.h"

#include "sched/key.h"
#include "sched/submit.h"

typedef enum job_state {
    JOB_PENDING, /* zero, as skua__job_init() leaves it */
    JOB_AWAITED, /* the forker is parked, or about to be */
    JOB_DONE,
    JOB_UNQUEUED, /* it runs in its join */
} job_state;

enum { JOIN_SPINS = 32 }; /* about a microsecond: less than a park and its wake-up cost */

void skua__job_run(skua_job *job, skua__task *task) {
    skua__task *const forker = skua__task_of(job->forker);
    skua__task *const root = skua__task_root(forker);
    task->root = root;
    task->head.limits = job->limits;
    /* Otherwise only this pool's own flag can cancel it. */
    if (root->pool && (root->parent || root->pool != task->pool)) skua__task_start_in(task, &root->scope);
    job->fn(job->arg);
    skua__task_finish(task);
    task->head.limits = (skua__limits){0};
    task->root = NULL;
    /* Pairs with await_job(), in both directions: the job's effects one way, the open claim the other. */
    if (skua__exchange(&job->state, JOB_DONE, acq_rel) == JOB_AWAITED && skua__claim_try(&forker->claim))
        skua__wake(forker, 0, SKUA__WAKE_NEXT);
}

static void run_outside_job(skua__owner *owner, skua__task *task, skua_task_fn *fn, void *job) {
    (void)owner, (void)fn;
    skua__job_run(job, task);
}

static skua__owner outside_jobs = {run_outside_job};

/* Queues a job, which no deque holds, on a pool that is not the caller's. */
static int send_job(skua_pool *pool, skua_job *job, skua_duration timeout) {
    if (!skua__worker_here() && skua__keys_finish_at_thread_exit() < 0) return -ENOMEM;
    skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, timeout, "skua_parallel_for");
    return skua__submit_outside(pool, skua__item_of(&outside_jobs, job->fn, job), &wait);
}

static void init_unlisted(skua_job *job, skua_task_fn *fn, void *arg) {
    skua__job_init(job, &skua__task_here()->head, fn, arg);
    skua__store(&job->index, INT64_MAX, relaxed);
}

void skua__fork_slowly(skua_job *job, skua_task_fn *fn, void *arg) {
    skua__worker_head *const worker = skua__worker_head_here();
    if (worker && skua__deque_grow(&worker->deque, 1) && skua__job_push(worker, job, fn, arg)) return;
    init_unlisted(job, fn, arg);
    skua_pool *pool = NULL;
    if (worker || skua__default_pool(&pool) < 0 || send_job(pool, job, SKUA_NOWAIT) < 0)
        skua__store(&job->state, JOB_UNQUEUED, relaxed);
}

static bool is_done(const skua_job *job) { return skua__load(&job->state, acquire) == JOB_DONE; }

static void await_job(skua_job *job) {
    skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, SKUA_FOREVER, "skua_join");
    skua__task *const task = skua__wait_open(&wait);
    uint32_t expected = JOB_PENDING;
    if (skua__cas(&job->state, &expected, JOB_AWAITED, release, acquire))
        skua__wait_park(&wait, job);
    else
        skua__claim_try(&task->claim);
}

typedef struct borrowed_stack {
    skua__context *caller, callee;
    const skua_job *job;
} borrowed_stack;

static void run_on_borrowed_stack(void *message) {
    borrowed_stack *const borrowed = message;
    borrowed->job->fn(borrowed->job->arg);
    skua__context_switch(&borrowed->callee, borrowed->caller, NULL);
}

/* For a task in a blocking section, which cannot park and leave the job to a fresh fiber. Since it cannot move either,
 * a bare stack will do. */
static void call_on_fresh_stack(skua__task *task, const skua_job *job) {
    skua__stack_arena *const arena = &task->pool->fibers.arena;
    skua__stack *stack;
    unsigned round = 0;
    while (!(stack = skua__stack_alloc(arena))) skua__backoff(&round);
    while (!skua__stack_enter(stack)) skua__backoff(&round);
    skua__fiber *const fiber = skua__fiber_of(task);
    skua__context *const outer = fiber->borrowed;
    borrowed_stack borrowed = {.caller = outer ? outer : &fiber->context, .job = job};
    fiber->borrowed = &borrowed.callee;
    skua__context_init(&borrowed.callee, stack->bottom, stack->top, run_on_borrowed_stack);
    const uintptr_t floor = task->head.stack_floor;
    task->head.stack_floor = skua__stack_floor(stack);
    skua__context_switch(borrowed.caller, &borrowed.callee, &borrowed);
    fiber->borrowed = outer;
    task->head.stack_floor = floor;
    skua__context_destroy(&borrowed.callee);
    skua__stack_leave(stack);
    skua__stack_free(arena, &stack, 1);
}

static void call_job(const skua_job *job) {
    skua__task *const task = skua__task_here();
    const skua__limits limits = task->head.limits;
    task->head.limits = job->limits;
    if (task->pool && task->pinned && !skua__has_stack_for_job(&task->head))
        call_on_fresh_stack(task, job);
    else
        job->fn(job->arg);
    task->head.limits = limits;
}

void skua__join_slowly(skua_job *job) {
    skua__cooperate();
    if (is_done(job)) return;
    skua__worker *const worker = skua__worker_here();
    const bool is_deep = worker && !skua__worker_task(worker)->pinned && !skua__has_stack_for_job(worker->head.task);
    if (skua__load(&job->state, relaxed) == JOB_UNQUEUED ||
        (worker && !is_deep && skua__job_take_back(&worker->head, job))) {
        call_job(job);
        return;
    }
    if (is_deep) {
        worker->start_is_due = true; /* parking hands the job, most likely the newest entry, to a fresh fiber */
    } else if (worker && skua__deque_size(&worker->head.deque) <= 0 && skua__run_queue_size(&worker->woken) <= 0) {
        for (int spin = 0; spin < JOIN_SPINS; spin++) {
            if (is_done(job)) return;
            skua__spin_hint();
        }
    }
    await_job(job);
}

void skua__invoke_slowly(skua_task_fn *a, void *a_arg, skua_task_fn *b, void *b_arg) {
    skua_job first, second;
    skua_fork(&first, a, a_arg);
    if (skua__worker_here()) { /* the stack may be too full for `b` as well */
        skua_fork(&second, b, b_arg);
        skua_join(&second);
    } else {
        b(b_arg);
    }
    skua_join(&first);
}

int skua__run_as_job(skua_pool *pool, skua_task_fn *fn, void *arg) {
    const skua__worker *const worker = skua__worker_here();
    skua_job job;
    if (!worker || worker->pool != pool) {
        init_unlisted(&job, fn, arg);
        const int status = send_job(pool, &job, SKUA_FOREVER);
        if (status == 0) await_job(&job);
        return status;
    }
    if (skua__has_stack_for_job(worker->head.task)) {
        fn(arg);
    } else {
        skua_fork(&job, fn, arg);
        skua_join(&job);
    }
    return 0;
}
