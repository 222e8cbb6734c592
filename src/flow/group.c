/* Groups: a scope for cancellation, a wait group for the tasks, and a timer for the timeout.
 *
 * A spawn counts as a task from before it waits, and a task's last access is its `done`. A canceller that is neither is
 * waited out by destroy: the timer by its disarming, the creator's canceller by the link, and any other by a count. */
#include "flow/group.h"

#include "base/minmax.h"
#include "flow/argument.h"
#include "os/fatal.h"
#include "pool/spawn.h"
#include "sched/run.h"
#include "sync/limiter.h"
#include "sync/waitgroup.h"

#include <skua/group.h>

struct skua_group {
    skua__owner owner, copy_owner; /* the second for tasks whose argument is a copy */
    skua_pool *pool;               /* these four are constant */
    skua__shard *shard;            /* retained */
    skua_limiter *limiter;
    skua_cancel_on cancel_on;
    SKUA__ATOMIC(int) first_error;     /* set once, before the cancellation that it causes */
    SKUA__ATOMIC(bool) has_succeeded;  /* only under SKUA_CANCEL_ON_SUCCESS */
    SKUA__ATOMIC(unsigned) cancellers; /* calls of skua_group_cancel(), and the timeout, in progress */
    skua__scope scope;
    skua_waitgroup tasks;
    skua__link creator;
    skua__timer_entry timeout;
    skua__deferred expiry;
};

/* A member's spawn that could not start at once. */
typedef struct queued_task {
    skua__owner owner;
    skua__owner *inner; /* one of the group's */
    skua_pool *pool;
    skua__permit_request request;
    skua__post post;
} queued_task;
static_assert(sizeof(queued_task) <= SKUA__RECORD_SIZE, "it is one record");

static bool is_member(const skua_group *self) { return skua__task_is_in(skua__task_here(), &self->scope); }

static void record_error(skua_group *self, int error) {
    int none = 0;
    if (!skua__load(&self->first_error, relaxed)) skua__cas(&self->first_error, &none, error, relaxed, relaxed);
}

static void cancel_with(skua_group *self, int error) {
    record_error(self, error);
    skua__scope_cancel(&self->scope);
}

/* Ends a cancellation that `cancellers` counts. */
static void cancel_and_leave(skua_group *self, int error) {
    cancel_with(self, error);
    skua__fetch_sub(&self->cancellers, 1, release); /* pairs with skua_group_destroy() */
}

static void on_expiry(skua__deferred *call) { cancel_and_leave(SKUA__CONTAINER(call, skua_group, expiry), -ETIMEDOUT); }

/* Cancelling runs hooks, which are users' code. */
static void on_timeout(skua__timer_entry *timer) {
    skua_group *const self = SKUA__CONTAINER(timer, skua_group, timeout);
    skua__fetch_add(&self->cancellers, 1, relaxed); /* destroy reads it once it has disarmed the timer */
    skua__defer(&self->expiry);
}

/* The timer needs a free worker, and the group's own tasks may hold them all until they are cancelled. So a waiter that
 * does not free one keeps the time as well: this is how long it may wait before it calls expire(). */
static skua_duration time_left(const skua_group *self) {
    const skua__task *const task = skua__task_here();
    if (!self->timeout.home || (task->pool == self->pool && !task->pinned)) return SKUA_FOREVER;
    const skua_duration left = self->timeout.entry.deadline - skua__clock_now();
    return left > 0 ? left : SKUA_NOWAIT;
}

/* False if it is too early. */
static bool expire(skua_group *self) {
    if (time_left(self) != SKUA_NOWAIT) return false;
    cancel_with(self, -ETIMEDOUT);
    return true;
}

static skua__scope *on_creator_cancelled(skua__link *link) {
    skua_group *const self = SKUA__CONTAINER(link, skua_group, creator);
    record_error(self, -ECANCELED);
    return skua__scope_mark(&self->scope) ? &self->scope : NULL;
}

static SKUA__NOINLINE void judge(skua_group *self, int result) {
    if (result != 0)
        record_error(self, result);
    else
        skua__store(&self->has_succeeded, true, relaxed);
    if (self->cancel_on == (result != 0 ? SKUA_CANCEL_ON_ERROR : SKUA_CANCEL_ON_SUCCESS))
        skua__scope_cancel(&self->scope);
}

static void run_task(skua__owner *owner, skua__task *task, skua_task_fn *fn, void *arg) {
    skua_group *const self = SKUA__CONTAINER(owner, skua_group, owner);
    skua__task_start_in(task, &self->scope);
    const int result = SKUA__FUNCTION_AS(skua_group_fn, fn)(arg);
    skua__task_finish(task);
    /* Before the permit goes back, so that whoever gets it finds the group cancelled. */
    if (result != 0 || self->cancel_on == SKUA_CANCEL_ON_SUCCESS) judge(self, result);
    if (self->limiter && skua_limiter_release(self->limiter) < 0)
        skua__fatal("skua_group_spawn", "the task's permit has been released already");
    skua_waitgroup_done(&self->tasks);
}

static void run_on_copy(skua__owner *owner, skua__task *task, skua_task_fn *fn, void *copy) {
    skua__argument_run(&SKUA__CONTAINER(owner, skua_group, copy_owner)->owner, task, fn, copy);
}

static bool are_valid(const skua_group_options *options) {
    uint32_t reserved = 0;
    for (size_t i = 0; i < sizeof options->reserved / sizeof *options->reserved; i++) reserved |= options->reserved[i];
    return !reserved && (unsigned)options->cancel_on <= SKUA_CANCEL_NEVER;
}

static void arm_timeout(skua_group *self, skua_duration timeout) {
    self->timeout.home = &self->shard->timers;
    skua__timer_arm(&self->timeout, skua__clock_add(skua__clock_now(), timeout));
}

/* Field by field: gcc would clear the whole with a string instruction, which takes as long as the rest of the call. */
static void init(skua_group *self, skua_pool *pool, const skua_group_options *options) {
    self->owner.run = run_task;
    self->copy_owner.run = run_on_copy;
    self->pool = pool;
    self->shard = skua__pool_retain(pool);
    self->limiter = options->limiter;
    self->cancel_on = options->cancel_on;
    skua__store(&self->first_error, 0, relaxed);
    skua__store(&self->has_succeeded, false, relaxed);
    skua__store(&self->cancellers, 0, relaxed);
    self->scope = (skua__scope){0};
    self->tasks = (skua_waitgroup){0};
    self->creator = (skua__link){0};
    self->timeout = (skua__timer_entry){.fire = on_timeout};
    self->expiry = (skua__deferred){.fn = on_expiry};
}

int skua_group_create(skua_group **out, const skua_group_options *options) {
    static const skua_group_options defaults;
    if (!options) options = &defaults;
    if (!out || !are_valid(options)) return -EINVAL;
    skua_pool *pool = options->pool;
    const int status = skua__pool_resolve(&pool);
    if (status < 0) return status;
    skua_group *const self = skua__alloc(sizeof *self);
    if (!self) return -ENOMEM;
    init(self, pool, options);
    if (!skua__task_adopt(skua__task_here(), &self->creator, on_creator_cancelled))
        cancel_with(self, -ECANCELED);
    else if (options->timeout < 0)
        cancel_with(self, -ETIMEDOUT);
    else if (options->timeout != 0 && options->timeout != SKUA_FOREVER)
        arm_timeout(self, options->timeout);
    *out = self;
    return 0;
}

static void run_queued_task(skua__owner *owner, skua__task *task, skua_task_fn *fn, void *arg) {
    queued_task *const queued = SKUA__CONTAINER(owner, queued_task, owner);
    skua__owner *const inner = queued->inner;
    skua__record_free(skua__worker_here(), queued);
    inner->run(inner, task, fn, arg);
}

static void post_queued_task(skua__permit_request *request) {
    queued_task *const queued = SKUA__CONTAINER(request, queued_task, request);
    skua__post_accepted(queued->pool, &queued->post);
}

/* A member holds a permit and a place in the pool itself, so it may wait for neither. */
static int spawn_without_waiting(skua_group *self, skua__owner *owner, skua_task_fn *fn, void *arg) {
    skua__worker *const worker = skua__worker_here();
    queued_task *const queued = skua__record_alloc(worker);
    if (!queued) return -ENOMEM;
    const int status = skua__accept(self->pool);
    if (status < 0) {
        skua__record_free(worker, queued);
        return status;
    }
    queued->owner.run = run_queued_task;
    queued->inner = owner;
    queued->pool = self->pool;
    queued->post.item = skua__item_of(&queued->owner, fn, arg);
    if (!self->limiter || skua__limiter_request(self->limiter, &queued->request, post_queued_task))
        post_queued_task(&queued->request);
    return 0;
}

static int acquire_permit(skua_group *self, const char *call) {
    skua__test_step();
    skua__wait wait = skua__wait_make(SKUA__WAIT_GIVE, time_left(self), call);
    const int status = skua__limiter_acquire_unless(self->limiter, &wait, &self->scope);
    return status == -ETIMEDOUT && expire(self) ? -ECANCELED : status;
}

static SKUA__NOINLINE int spawn_slowly(skua_group *self, skua__owner *owner, skua_task_fn *fn, void *arg) {
    const char *const call = owner == &self->owner ? "skua_group_spawn" : "skua_group_spawn_copy";
    if (is_member(self)) return spawn_without_waiting(self, owner, fn, arg);
    if (skua__task_here()->pool != self->pool && skua__pool_is_closed(self->pool)) return -ESHUTDOWN;
    int status = self->limiter ? acquire_permit(self, call) : 0;
    if (status < 0) return status;
    skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, SKUA_FOREVER, call);
    status = skua__scope_is_cancelled(&self->scope) ? -ECANCELED
                                                    : skua__submit(self->pool, skua__item_of(owner, fn, arg), &wait);
    if (status < 0 && self->limiter) skua_limiter_release(self->limiter);
    return status;
}

skua__group_parts skua__group_parts_of(skua_group *group) {
    return (skua__group_parts){group->pool, &group->scope, group->limiter, &group->owner};
}

SKUA__INLINE int count_task(skua_group *self) {
    if (SKUA__UNLIKELY(skua__pool_is_inherited(self->pool))) return -ESHUTDOWN;
    if (SKUA__UNLIKELY(skua__scope_is_cancelled(&self->scope))) return -ECANCELED;
    skua_waitgroup_add(&self->tasks, 1);
    return 0;
}

int skua__group_count_task(skua_group *group) { return count_task(group); }
void skua__group_uncount_task(skua_group *group) { skua_waitgroup_done(&group->tasks); }

SKUA__INLINE int spawn(skua_group *group, skua__owner *owner, skua_group_fn *fn, void *arg) {
    const int refusal = count_task(group);
    if (SKUA__UNLIKELY(refusal < 0)) return refusal;
    skua_task_fn *const task_fn = SKUA__FUNCTION_AS(skua_task_fn, fn);
    skua__worker *const worker = skua__worker_in(group->pool);
    const int status = worker && !group->limiter ? skua__submit_here(worker, skua__item_of(owner, task_fn, arg))
                                                 : spawn_slowly(group, owner, task_fn, arg);
    if (SKUA__UNLIKELY(status < 0)) skua_waitgroup_done(&group->tasks);
    return status;
}

int skua_group_spawn(skua_group *group, skua_group_fn *fn, void *arg) {
    return SKUA__LIKELY(group && fn) ? spawn(group, &group->owner, fn, arg) : -EINVAL;
}

int skua_group_spawn_copy(skua_group *group, skua_group_fn *fn, const void *arg, size_t size) {
    void *copy = NULL;
    int status = SKUA__LIKELY(group && fn) ? skua__argument_copy(&copy, arg, size) : -EINVAL;
    if (SKUA__UNLIKELY(status < 0)) return status;
    status = spawn(group, &group->copy_owner, fn, copy);
    if (SKUA__UNLIKELY(status < 0)) skua__argument_free(copy);
    return status;
}

int skua_group_wait(skua_group *group, int *first_error, skua_duration timeout) {
    if (!group) return -EINVAL;
    if (skua__pool_is_inherited(group->pool)) return -ESHUTDOWN;
    if (is_member(group)) return -EDEADLK;
    const skua_duration first = skua__min(timeout, time_left(group));
    int status = skua__waitgroup_wait(&group->tasks, first, __func__);
    if (status < 0 && first >= 0 && expire(group))
        status = skua__waitgroup_wait(&group->tasks, timeout == SKUA_FOREVER ? timeout : timeout - first, __func__);
    if (status == 0 && first_error)
        *first_error = skua__load(&group->has_succeeded, relaxed) ? 0 : skua__load(&group->first_error, relaxed);
    return status;
}

void skua_group_cancel(skua_group *group) {
    if (!group || skua__pool_is_inherited(group->pool)) return;
    skua__fetch_add(&group->cancellers, 1, relaxed); /* whoever sees the cancellation sees this too */
    cancel_and_leave(group, -ECANCELED);
}

void skua_group_destroy(skua_group *group) {
    if (!group || skua__pool_is_inherited(group->pool)) return;
    skua__test_step();
    if (skua__waitgroup_wait(&group->tasks, SKUA_NOWAIT, __func__) < 0) {
        if (is_member(group)) skua__fatal(__func__, "called from one of the group's own tasks");
        cancel_with(group, -ECANCELED);
        skua__waitgroup_wait(&group->tasks, SKUA_FOREVER, __func__);
    }
    skua__timer_disarm(&group->timeout);
    skua__link_detach(&group->creator);
    /* Pairs with cancel_and_leave(). */
    for (unsigned round = 0; skua__load(&group->cancellers, acquire);) skua__backoff(&round);
    skua__shard_release(group->shard);
    skua__free(group, sizeof *group);
}
