/* What tests of the public API share. Each test runs in a process of its own, so static variables start at zero. */
#ifndef SKUA_TESTS_SUPPORT_H
#define SKUA_TESTS_SUPPORT_H

#include "support/check.h"

#include <skua/skua.h>

/* Defines a task's function, whose parameter is `arg`. */
#define TASK(name) static void name(UNUSED void *arg)

/* Both poll for up to LONG, then fail. A task is parked meanwhile, unless it is cancelled. */
#define AWAIT(condition) POLL_UNTIL(condition, skua_sleep(SKUA_US(200)), CHECK(condition))
#define AWAIT_EQ(left, right) POLL_UNTIL((int64_t)(left) == (int64_t)(right), skua_sleep(SKUA_US(200)), EQ(left, right))
/* Reaches the value and does not go past it. */
#define SETTLES_AT(left, right)                                                                                        \
    do {                                                                                                               \
        AWAIT_EQ(left, right);                                                                                         \
        OK(skua_sleep(SHORT));                                                                                         \
        EQ(left, right);                                                                                               \
    } while (0)

/* `call` would have to wait, and takes the variable `timeout`. It must time out, and never early. */
#define TIMES_OUT(call)                                                                                                \
    do {                                                                                                               \
        const skua_duration timeouts_[] = {SKUA_NOWAIT, -1, INT64_MIN, SHORT};                                         \
        for (size_t try_ = 0; try_ < LENGTH(timeouts_); try_++) {                                                      \
            const skua_duration timeout = timeouts_[try_];                                                             \
            const int64_t began_ = now();                                                                              \
            EQ(call, -ETIMEDOUT);                                                                                      \
            GE(now() - began_, timeout);                                                                               \
        }                                                                                                              \
    } while (0)

/* A new pool from designated options, as in POOL(.workers = 2). The test destroys it. */
#define POOL(...) new_pool(&(skua_pool_options){__VA_ARGS__})
static inline skua_pool *new_pool(const skua_pool_options *options) {
    skua_pool *pool = NULL;
    OK(skua_pool_create(&pool, options));
    return pool;
}

/* A new pool that never starts a spare worker. */
static inline skua_pool *fixed_pool(unsigned workers) {
    static skua_pool_options defaults;
    skua_pool_options options = defaults;
    options.workers = options.max_workers = workers;
    return new_pool(&options);
}

/* Waits for every task of the pool, then destroys it. */
static inline void finish_pool(skua_pool *pool) {
    OK(skua_pool_close(pool, LONG));
    skua_pool_destroy(pool);
}

static inline skua_pool_stats stats_of(skua_pool *pool) {
    skua_pool_stats stats;
    skua_pool_get_stats(pool, &stats);
    return stats;
}

struct awaited_call {
    skua_task_fn *fn;
    void *arg;
    skua_waitgroup *done;
};

static inline void make_awaited_call(void *arg) {
    const struct awaited_call *call = (const struct awaited_call *)arg;
    call->fn(call->arg);
    skua_waitgroup_done(call->done);
}

/* Runs fn(arg) as a task of `pool`, and waits for it to return. */
static inline void run_in_task(skua_pool *pool, skua_task_fn *fn, void *arg) {
    static skua_waitgroup zeroed;
    skua_waitgroup done = zeroed;
    struct awaited_call call = {fn, arg, &done};
    skua_waitgroup_add(&done, 1);
    OK(skua_spawn(pool, make_awaited_call, &call));
    OK(skua_waitgroup_wait(&done, SKUA_FOREVER));
}

/* Defines a test whose body runs as a task of the default pool. */
#define TEST_IN_TASK(suite, name)                                                                                      \
    TASK(suite##_##name##_body);                                                                                       \
    Test(suite, name) { run_in_task(NULL, suite##_##name##_body, NULL); }                                              \
    TASK(suite##_##name##_body)

/* Defines two tests with one body: NAME_on_a_thread and NAME_in_a_task. */
#define TEST_BOTH(suite, name)                                                                                         \
    TASK(suite##_##name##_body);                                                                                       \
    Test(suite, name##_on_a_thread) { suite##_##name##_body(NULL); }                                                   \
    Test(suite, name##_in_a_task) { run_in_task(NULL, suite##_##name##_body, NULL); }                                  \
    TASK(suite##_##name##_body)

#endif
