#include <skua/base.h>
#define SKUA_INLINE_API SKUA_API /* this file also exports the inline calls */
#include "base/minmax.h"
#include "flow/fork.h"
#include "pool/borrow.h"
#include "pool/spawn.h"
#include "sched/idle.h"
#include "sched/job.h"
#include "task/key.h"
#include "worker/fresh_stack.h"

static void run_outside_job(skua__owner *owner, skua__task *task, skua_task_fn *fn, void *job) {
    (void)owner, (void)fn;
    skua__task *const joiner = skua__job_run(job, task, true);
    if (joiner) skua__wake(joiner, 0, SKUA__WAKE_NEXT);
}

static skua__owner outside_jobs = {run_outside_job};

/* Queues a job, which no deque holds, on a pool that is not the caller's. */
static int send_job(skua_pool *pool, skua_job *job, skua_duration timeout, const char *call) {
    if (!skua__worker_here() && skua__keys_finish_at_thread_exit() < 0) return -ENOMEM;
    skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, timeout, call);
    skua__item item = skua__item_of(&outside_jobs, job->fn, job);
    return skua__submit_outside(pool, &item, &wait);
}

/* A guest knows its jobs by their root, so a thread with another fork open is not one. */
static bool run_as_guest(skua_pool *pool, skua_job *job) {
    return !skua__worker_here() && skua__task_here()->open_forks == 1 && skua__keys_finish_at_thread_exit() == 0 &&
           skua__pool_run_as_guest(pool, skua__item_of(&outside_jobs, job->fn, job), job);
}

static void init_job(skua_job *job, skua_task_fn *fn, void *arg) {
    skua__task *const forker = skua__task_here();
    if (!forker->pool) forker->open_forks++;
    job->is_outermost = !forker->has_forked;
    if (job->is_outermost) {
        skua__store(&forker->fork_float_mode, skua__float_mode(), relaxed); /* published with the job */
        skua__store(&forker->fork_has_parent, forker->parent != NULL, relaxed);
        skua__task_set_has_forked(forker, true);
    }
    job->fn = fn;
    job->arg = arg;
    job->limits[0] = (uint64_t)forker->limits.deadline;
    job->limits[1] = forker->limits.shields;
    skua__store(&job->state, (uintptr_t)forker | (skua__limits_are_none(forker->limits) ? 0 : SKUA__JOB_LIMITED),
                relaxed);
    skua__store(&job->index, ~SKUA__JOB_NO_INDEX, relaxed);
}

void skua__fork_slowly(skua_job *job, skua_task_fn *fn, void *arg) {
    skua__worker_head *const worker = skua__worker_head_here();
    skua_pool *pool = NULL;
    init_job(job, fn, arg);
    const uintptr_t state = skua__load(&job->state, relaxed);
    if (worker && skua__deque_reserve(&worker->deque, 1)) {
        const int64_t bottom = skua__load(&worker->deque.bottom, relaxed);
        skua__store(&job->index, state & SKUA__JOB_LIMITED || job->is_outermost ? ~bottom : bottom, relaxed);
        skua__job_push(worker, job, bottom);
    } else if (worker || skua__default_pool(&pool) < 0 || send_job(pool, job, SKUA_NOWAIT, "skua_fork") < 0) {
        skua__store(&job->state, state | SKUA__JOB_UNQUEUED, relaxed);
    }
}

/* Pairs with the end of skua__job_run(). */
static uintptr_t state_of(const skua_job *job) { return skua__load(&job->state, acquire); }

static void await_job(skua_job *job) {
    uintptr_t state = state_of(job);
    if (state == SKUA__JOB_DONE) return;
    skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, SKUA_FOREVER, "skua_join");
    skua__task *const task = skua__wait_open(&wait);
    if (skua__cas(&job->state, &state, state | SKUA__JOB_AWAITED, release, acquire))
        skua__wait_park(&wait, job);
    else
        skua__claim_try(&task->claim);
}

/* Lets the monitor see that a started task depends on queued work. */
static void await_queued_job(skua_pool *pool, skua_job *job) {
    skua__early_join join = {.job = job};
    skua__early_join_add(&pool->sched, &join);
    await_job(job);
    skua__early_join_remove(&pool->sched, &join);
}

static bool has_stack_for_job(const skua__task *task) { return skua__stack_is_above(task->stack_floor); }

static void call_job(const skua_job *job, uintptr_t state) {
    skua__task *const task = skua__task_here();
    const skua__limits limits = task->limits;
    skua__task_set_limits(task, skua__job_limits(job, state));
    if (task->pinned && !has_stack_for_job(task))
        skua__call_on_fresh_stack(task, job->fn, job->arg);
    else
        job->fn(job->arg);
    skua__task_set_limits(task, limits);
}

static void join(skua_job *job) {
    skua__cooperate();
    const uintptr_t state = state_of(job);
    if (state == SKUA__JOB_DONE) return;
    skua__worker *const worker = skua__worker_here();
    const bool is_deep = worker && !skua__worker_task(worker)->pinned && !has_stack_for_job(skua__worker_task(worker));
    const int64_t index = skua__load(&job->index, relaxed);
    if (state & SKUA__JOB_UNQUEUED ||
        (worker && !is_deep && skua__job_take_back(&worker->head, index < 0 ? ~index : index))) {
        call_job(job, state);
        return;
    }
    bool has_taken_work = false;
    if (is_deep) {
        worker->fairness.first =
            SKUA__QUEUE_DEQUE; /* parking hands the job, most likely the newest entry, to a fresh fiber */
    } else if (worker && !skua__worker_has_work(worker) && !skua__worker_task(worker)->pinned) {
        skua__idle_await_job(worker, &job->state);
        has_taken_work = skua__worker_has_work(worker);
    }
    if (worker) skua__idle_expect_jobs(worker);
    if (worker && skua__job_is_in_deque(job))
        await_queued_job(worker->pool, job);
    else
        await_job(job);
    /* If the job ended just as the worker took other work, the joiner has not parked to let that run. */
    if (has_taken_work && skua__worker_has_work(skua__worker_here())) skua__announce_many(skua__worker_head_here());
}

/* After the outermost join, the next fork samples the floating-point mode again. */
static void end_fork(const skua_job *job) {
    skua__task *const forker = skua__task_here();
    if (!forker->pool) forker->open_forks--;
    if (skua__load(&job->index, relaxed) < 0 && job->is_outermost) skua__task_set_has_forked(forker, false);
}

void skua__join_slowly(skua_job *job) {
    join(job);
    end_fork(job);
}

void skua__invoke_slowly(skua_task_fn *a, void *a_arg, skua_task_fn *b, void *b_arg) {
    skua_job first;
    skua_fork(&first, a, a_arg);
    if (has_stack_for_job(skua__task_here())) {
        b(b_arg);
    } else if (skua__task_here()->pinned) { /* as a job it could be stolen, and so leave its blocking section */
        skua__call_on_fresh_stack(skua__task_here(), b, b_arg);
    } else { /* it needs a fresh stack as well */
        skua_job second;
        skua_fork(&second, b, b_arg);
        skua_join(&second);
    }
    skua_join(&first);
}

/* Counts the typed forks that the task has joined within its outermost fork, and since it last left its worker. */
static void count_typed_forks(unsigned joined) {
    const skua__worker *const worker = skua__worker_here();
    skua__task *const task = skua__task_here();
    if (!worker || !task->has_forked || SKUA__TESTING) return; /* skua-test must be able to try every order */
    const uint16_t turn = (uint16_t)skua__worker_turns(worker);
    if (task->typed_turn == turn && task->typed_forks == SKUA__FORKS_BEFORE_CALLS) return;
    const unsigned count = task->typed_turn == turn ? task->typed_forks + joined : 0;
    task->typed_forks = (uint16_t)skua__min(count, (unsigned)SKUA__FORKS_BEFORE_CALLS);
    task->typed_turn = turn;
    skua__task_set_limits(task, task->limits);
}

/* A fork that SKUA_INVOKE() skips cannot be made later: however long one call computes or waits, the other stays behind
 * it. So a task skips none until it has joined many without a wait. Counting forks instead of joins would let a descent
 * along a list skip all its items before the first had run. */
void skua__invoke_typed(skua_task_fn *a, void *a_arg, skua_task_fn *b, void *b_arg) {
    count_typed_forks(0);
    skua_invoke(a, a_arg, b, b_arg);
    count_typed_forks(1);
}

int skua__run_as_job(skua_pool *pool, skua_task_fn *fn, void *arg, const char *call) {
    skua_job job;
    if (!skua__worker_in(pool)) {
        init_job(&job, fn, arg);
        const int status = run_as_guest(pool, &job) ? 0 : send_job(pool, &job, SKUA_FOREVER, call);
        if (status == 0) await_job(&job);
        end_fork(&job);
        return status;
    }
    skua__cooperate(); /* `fn` may never join */
    if (has_stack_for_job(skua__task_here())) {
        fn(arg);
    } else {
        skua_fork(&job, fn, arg);
        skua_join(&job);
    }
    return 0;
}
