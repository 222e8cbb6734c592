/* A pool's life: creation, closing and destruction. */
#include "base/minmax.h"
#include "os/cpus.h"
#include "os/fatal.h"
#include "os/fence.h"
#include "pool/blocking.h"
#include "pool/drain.h"
#include "pool/monitor.h"
#include "pool/overflow.h"
#include "pool/room.h"
#include "pool/service.h"
#include "pool/threads.h"
#include "pool/watchdog.h"
#include "sched/run.h"

#include <stdio.h>

enum {
    WORKER_LIMIT = 4096,
    MIN_STACK_SIZE = 32 << 10,
    DEFAULT_STACK_SIZE = 256 << 10,
    MAX_STACK_SIZE = 1 << 30,
};
#define DEFAULT_IDLE_TIMEOUT SKUA_SEC(10)

int skua__pool_options_resolve(skua_pool_options *out, const skua_pool_options *options,
                               const skua__thread_attributes *attributes) {
    skua_pool_options all = options ? *options : (skua_pool_options){0};
    for (size_t i = 0; i < sizeof all.reserved / sizeof *all.reserved; i++)
        if (all.reserved[i]) return -EINVAL;
    if (!all.workers) {
        const unsigned ceiling = all.max_workers ? all.max_workers : WORKER_LIMIT;
        all.workers = skua__default_workers(attributes);
        if (all.workers > ceiling) all.workers = ceiling;
    }
    if (!all.max_workers) all.max_workers = WORKER_LIMIT;
    if (all.workers > all.max_workers || all.max_workers > WORKER_LIMIT || all.idle_timeout < 0 ||
        all.stack_size > MAX_STACK_SIZE)
        return -EINVAL;
    if (!all.name) all.name = "skua";
    if (!all.idle_timeout) all.idle_timeout = DEFAULT_IDLE_TIMEOUT;
    if (!all.stack_size) all.stack_size = DEFAULT_STACK_SIZE;
    if (all.stack_size < MIN_STACK_SIZE) all.stack_size = MIN_STACK_SIZE;
    *out = all;
    return 0;
}

static void free_pool(skua_pool *pool) {
    skua__services_destroy(pool);
    skua__threads_free(pool);
    skua__sched_destroy(&pool->sched);
    skua__free_lines(pool, sizeof *pool);
}

/* The pool has no task left. */
static void dismantle(skua_pool *pool) {
    skua__watchdog_remove(pool);
    skua__monitor_stop(pool);
    skua__threads_stop(pool);
    skua__fiber_store_destroy(&pool->sched.fibers);
    /* The last release frees the pool. */
    skua__shard *const *const shards = pool->sched.shards;
    for (unsigned left = skua__sched_shard_count(&pool->sched); left > 0; left--) skua__shard_release(shards[left - 1]);
}

static int start(skua_pool *pool) {
    static const skua__sched_hooks hooks = {.on_idle = skua__drain_on_idle,
                                            .on_bounded_start = skua__room_release,
                                            .on_open_section = skua__blocking_abandon,
                                            .on_unreferenced = free_pool};
    const skua_pool_options *const options = &pool->options;
    skua__sched *const sched = &pool->sched;
    sched->hooks = &hooks;
    sched->max_started = options->max_tasks;
    if (!skua__sched_init(sched, options->max_workers + 1 /* for guests */) || !skua__sched_add_shards(sched, 1)) {
        free_pool(pool);
        return -ENOMEM;
    }
    skua__fiber_store_init(&sched->fibers, options->stack_size, pool, &sched->shards[0]->timers, skua__worker_loop);
    skua__store(&pool->sections.ceiling, pool->has_soft_ceiling ? SKUA__FIRST_SOFT_CEILING : options->max_workers - 1,
                relaxed);
    int status = skua__threads_set_parallelism(pool, options->workers, false);
    if (status == 0) status = skua__monitor_start(pool);
    if (status == 0) skua__watchdog_add(pool);
    if (status < 0) dismantle(pool);
    return status;
}

int skua__pool_create(skua_pool **out, const skua_pool_options *options, skua__which_thread source) {
    skua__thread_attributes attributes;
    skua__thread_attributes_capture(&attributes, source);
    skua_pool_options resolved;
    int status = out ? skua__pool_options_resolve(&resolved, options, &attributes) : -EINVAL;
    if (status == 0) status = skua__heavy_fence_enable();
    if (status < 0) return status;
    skua_pool *const pool = skua__alloc_lines(sizeof *pool);
    if (!pool) return -ENOMEM;
    (void)snprintf(pool->name, sizeof pool->name, "%s", resolved.name);
    pool->options = resolved;
    pool->options.name = pool->name;
    pool->is_bounded = resolved.queue_capacity || resolved.max_tasks;
    pool->is_fixed = resolved.workers == resolved.max_workers;
    pool->has_soft_ceiling = !pool->is_fixed && !(options && options->max_workers);
    pool->thread_attributes = attributes;
    skua__overflow_handler_install();
    if ((status = start(pool)) == 0) *out = pool;
    return status;
}

int skua_pool_set_workers(skua_pool *pool, unsigned workers) {
    const int status = workers > 0 ? skua__pool_resolve(&pool) : -EINVAL;
    if (status < 0) return status;
    return workers > pool->options.max_workers ? -EINVAL : skua__threads_set_parallelism(pool, workers, false);
}

int skua_pool_create(skua_pool **out, const skua_pool_options *options) {
    return skua__pool_create(out, options, SKUA__CALLING_THREAD);
}

/* Whether waiting for the pool to drain would be waiting for the caller. */
static bool is_own(const skua_pool *pool) {
    skua__task *const task = skua__task_here();
    return task->pool == pool || skua__task_root(task)->pool == pool;
}

static void refuse_new_work(skua_pool *pool) {
    skua__store(&pool->is_closed, true, seq_cst); /* pairs with skua__pool_is_closed() */
    skua__room_close(pool);
    skua__services_close(pool);
}

static int drain(skua_pool *pool, skua_duration timeout, bool closes, const char *call) {
    int status = skua__pool_resolve(&pool);
    if (status < 0) return status;
    if (is_own(pool)) return -EDEADLK;
    skua__shard *const retained = skua__pool_retain(pool); /* another waiter may destroy it as soon as it has drained */
    if (closes) refuse_new_work(pool);
    status = skua__wait_admit(SKUA__WAIT_FINISH, timeout);
    if (status == 0) status = skua__pool_drain(pool, timeout, call);
    skua__shard_release(retained);
    return status;
}

int skua_pool_close(skua_pool *pool, skua_duration timeout) {
    if (pool) return drain(pool, timeout, true, __func__);
    const skua__worker *const worker = skua__worker_here(); /* NULL means its own pool, or else the default one */
    return worker && !skua__pool_is_default(worker->pool) ? -EDEADLK : -EINVAL;
}

int skua_pool_wait(skua_pool *pool, skua_duration timeout) { return drain(pool, timeout, false, __func__); }

static void cancel_all(skua_pool *pool) {
    skua__store(&pool->sched.is_cancelled, true, seq_cst); /* pairs with skua__pool_is_cancelled() */
    skua__heavy_fence(); /* pairs with skua__wait_open(): a waiter sees the flag, or we see its claim */
    skua__lock_take(&pool->sched.fibers.all_lock);
    for (skua__node *node = pool->sched.fibers.all.first; node; node = node->next)
        skua__task_cancel(&SKUA__CONTAINER(node, skua__fiber, registered)->task);
    skua__lock_release(&pool->sched.fibers.all_lock);
    skua__services_cancel(pool);
}

void skua_pool_destroy(skua_pool *pool) {
    if (!pool || skua__pool_is_inherited(pool)) return;
    skua__test_step();
    if (is_own(pool)) skua__fatal(__func__, "called from one of the pool's own tasks");
    refuse_new_work(pool);
    cancel_all(pool);
    skua__pool_drain(pool, SKUA_FOREVER, __func__);
    skua__pool_check_drained(pool); /* for other waiters: the last task's worker may stop before it looks */
    dismantle(pool);
}
