/* The waits that neither cancellation nor a deadline ends, raced against both, their timeouts and destroy. */
#include "common.h"

typedef enum wait_kind {
    WAITGROUP,
    GROUP_WAIT,
    WAIT_ZERO,
    POOL_WAIT,
    POOL_CLOSE,
    /* The rest have no timeout. */
    SPAWN,
    LOOP,
    MUTEX,
    READ_LOCK,
    WRITE_LOCK,
    KINDS,
} wait_kind;

/* One wait, and the objects that make it wait until release() is called. */
typedef struct scene {
    wait_kind kind;
    skua_duration timeout;
    skua_waitgroup held;
    skua_pool *pool; /* full, with two tasks of `group` that wait for `held` */
    skua_group *group;
    skua_limiter *limiter;
    skua_mutex mutex;
    skua_rwlock rwlock;
    atomic_bool began, is_released, ended;
} scene;

MEMBER(await_release) { return skua_waitgroup_wait(&((scene *)arg)->held, SKUA_FOREVER); }

static void set_up(scene *self) {
    skua_waitgroup_add(&self->held, 1);
    self->pool = POOL(.workers = 1, .max_workers = 1, .queue_capacity = 1, .max_tasks = 1);
    self->limiter = new_limiter(2);
    self->group = GROUP(.pool = self->pool, .limiter = self->limiter);
    FOR(i, 2) OK(skua_group_spawn(self->group, await_release, self));
    skua_mutex_lock(&self->mutex);
    (self->kind == READ_LOCK ? skua_rwlock_write_lock : skua_rwlock_read_lock)(&self->rwlock);
}

TASK(release) {
    scene *self = arg;
    rng random = rng_seeded((uint64_t)started++);
    jitter(&random, 100000);
    self->is_released = true;
    skua_waitgroup_done(&self->held);
    skua_mutex_unlock(&self->mutex);
    (self->kind == READ_LOCK ? skua_rwlock_write_unlock : skua_rwlock_read_unlock)(&self->rwlock);
}

static void skip_range(UNUSED size_t begin, UNUSED size_t end, UNUSED void *arg) {}

static int call(scene *self) {
    switch (self->kind) {
    case WAITGROUP: return skua_waitgroup_wait(&self->held, self->timeout);
    case GROUP_WAIT: return skua_group_wait(self->group, NULL, self->timeout);
    case WAIT_ZERO: return skua_limiter_wait_zero(self->limiter, self->timeout);
    case POOL_WAIT: return skua_pool_wait(self->pool, self->timeout);
    case POOL_CLOSE: return skua_pool_close(self->pool, self->timeout);
    case SPAWN: return skua_spawn(self->pool, do_nothing, NULL);
    case LOOP: return skua_parallel_for(self->pool, 0, 4, 1, skip_range, NULL);
    case MUTEX: skua_mutex_lock(&self->mutex); return 0;
    case READ_LOCK: skua_rwlock_read_lock(&self->rwlock); return 0;
    default: skua_rwlock_write_lock(&self->rwlock); return 0;
    }
}

MEMBER(wait_once) {
    scene *self = arg;
    const int64_t previous = skua_deadline_push(SKUA_US(10));
    const int64_t began = now();
    self->began = true;
    const int status = call(self);
    if (status == 0) {
        CHECK(self->is_released);
    } else {
        EQ(status, -ETIMEDOUT);
        GE(now() - began, self->timeout);
    }
    skua_deadline_pop(previous);
    self->ended = true;
    return 0;
}

Test(every_steadfast_wait, ends_only_by_its_release_or_its_own_timeout) {
    skua_pool *releaser = fixed_pool(1);
    rng random = rng_seeded(0);
    FOR(i, KINDS * SCALED(50)) {
        scene wait = {.kind = (wait_kind)(i % KINDS), .timeout = SKUA_FOREVER};
        if (wait.kind < SPAWN && rng_below(&random, 2)) wait.timeout = 1 + (skua_duration)rng_below(&random, 100000);
        set_up(&wait);
        skua_pool *host_pool = fixed_pool(1);
        skua_group *host = GROUP(.pool = host_pool);
        OK(skua_group_spawn(host, wait_once, &wait));
        POLL_UNTIL(wait.began, skua_yield(), CHECK(wait.began));
        OK(skua_spawn(releaser, release, &wait));
        jitter(&random, 100000);
        const bool pool_goes_first = rng_below(&random, 2);
        if (pool_goes_first) skua_pool_destroy(host_pool);
        skua_group_destroy(host);
        CHECK(wait.ended);
        if (!pool_goes_first) skua_pool_destroy(host_pool);
        OK(skua_pool_wait(releaser, LONG));
        OK(finish_group(wait.group));
        EQ(skua_limiter_count(wait.limiter), 0);
        skua_limiter_destroy(wait.limiter);
        finish_pool(wait.pool);
    }
    finish_pool(releaser);
}
