/* Futures, groups, timers and parallel loops. */
#include "calls/calls.h"

static skua_result return_arg(void *arg) { return (skua_result){.value = arg}; }

static skua_result add_one(skua_result previous, void *arg) {
    (void)arg;
    return (skua_result){.value = to_arg(from_arg(previous.value) + 1)};
}

static long value_of(skua_future *future) {
    skua_result result;
    MUST(skua_future_get(future, &result, SKUA_FOREVER));
    return from_arg(result.value);
}

static skua_future *new_promise(void) {
    skua_future *promise = NULL;
    MUST(skua_promise_create(&promise));
    return promise;
}

static void resolve(void *promise) { MUST(skua_promise_resolve(promise, (skua_result){0})); }

static void release_all(skua_future **futures, long count) {
    for (long i = 0; i < count; i++) skua_future_release(futures[i]);
    free(futures);
}

static void wait_for_all(const setting *at) {
    skua_future **futures = new_array(at->size, sizeof(skua_future *));
    for (long i = 0; i < at->size; i++) MUST(skua_async(&futures[i], at->pool, return_arg, to_arg(i)));
    MUST(skua_future_wait_all(futures, (size_t)at->size, SKUA_FOREVER));
    for (long i = 0; i < at->size; i++) check(value_of(futures[i]) == i, "the future's value");
    release_all(futures, at->size);
}

static void wait_for_last(const setting *at) {
    skua_future **futures = new_array(at->size, sizeof(skua_future *));
    for (long i = 0; i < at->size - 1; i++) futures[i] = new_promise();
    MUST(skua_async(&futures[at->size - 1], at->pool, return_arg, NULL));
    check(skua_future_wait_any(futures, (size_t)at->size, SKUA_FOREVER) == at->size - 1, "the settled future");
    release_all(futures, at->size);
}

static void use_promises(const setting *at) {
    for (long i = 0; i < at->size; i++) {
        skua_future *promise = new_promise();
        skua_future_set_drop(promise, do_nothing);
        skua_future_retain(promise);
        resolve(promise);
        skua_future_release(promise);
        check(skua_future_is_done(promise) && !skua_future_is_cancelled(promise), "the promise is resolved");
        skua_future_release(promise);
    }
}

static void await_promise(void *promise) { value_of(promise); }

static void share_promise(const setting *at) {
    skua_future *promise = new_promise();
    crowd tasks;
    crowd_start(&tasks, at->pool, at->size, await_promise, promise);
    resolve(promise);
    crowd_wait(&tasks);
    skua_future_release(promise);
}

static void chain_continuations(const setting *at) {
    skua_future **chain = new_array(at->size + 1, sizeof(skua_future *));
    chain[0] = new_promise();
    for (long i = 0; i < at->size; i++) MUST(skua_future_then(&chain[i + 1], chain[i], at->pool, add_one, NULL));
    resolve(chain[0]);
    check(value_of(chain[at->size]) == at->size, "the chain's value");
    release_all(chain, at->size + 1);
}

/* The continuations share one open source, and are cancelled oldest first. */
static void cancel_continuations(const setting *at) {
    skua_future *source = new_promise();
    skua_future **futures = new_array(at->size, sizeof(skua_future *));
    for (long i = 0; i < at->size; i++) MUST(skua_future_then(&futures[i], source, at->pool, add_one, NULL));
    for (long i = 0; i < at->size; i++) {
        check(skua_future_cancel(futures[i]), "the continuation has not started");
        skua_future_destroy(futures[i]);
    }
    free(futures);
    skua_future_release(source);
}

static int succeed(void *arg) {
    (void)arg;
    return 0;
}

static skua_group *new_group(skua_pool *pool, skua_limiter *limiter) {
    skua_group *group = NULL;
    MUST(skua_group_create(&group, &(skua_group_options){.pool = pool, .limiter = limiter, .timeout = SKUA_SEC(60)}));
    return group;
}

static void run_group_under(const setting *at, skua_limiter *limiter) {
    skua_group *group = new_group(at->pool, limiter);
    for (long i = 0; i < at->size; i++) MUST(skua_group_spawn(group, succeed, NULL));
    MUST(skua_group_wait(group, NULL, SKUA_FOREVER));
    skua_group_destroy(group);
}

static void run_group(const setting *at) { run_group_under(at, NULL); }

static void run_limited_group(const setting *at) {
    skua_limiter *limiter = NULL;
    MUST(skua_limiter_create(&limiter, 64));
    run_group_under(at, limiter);
    skua_limiter_destroy(limiter);
}

static int sleep_forever(void *started) {
    skua_waitgroup_done(started);
    return skua_sleep(SKUA_FOREVER);
}

static void cancel_group(const setting *at) {
    skua_group *group = new_group(at->pool, NULL);
    skua_waitgroup started = {0};
    skua_waitgroup_add(&started, (size_t)at->size);
    for (long i = 0; i < at->size; i++) MUST(skua_group_spawn(group, sleep_forever, &started));
    await_done(&started);
    skua_group_cancel(group);
    skua_group_destroy(group);
}

static void fire_timers(const setting *at) {
    skua_waitgroup pending = {0};
    skua_waitgroup_add(&pending, (size_t)at->size);
    for (long i = 0; i < at->size; i++) MUST(skua_schedule_once(NULL, at->pool, SKUA_US(1), mark_done, &pending));
    await_done(&pending);
}

static void reset_timers(const setting *at) {
    const skua_duration minute = SKUA_SEC(60);
    skua_timer **timers = new_array(at->size, sizeof(skua_timer *));
    for (long i = 0; i < at->size; i++)
        MUST((i % 2 ? skua_schedule_fixed_rate : skua_schedule_fixed_delay)(&timers[i], at->pool, minute, minute,
                                                                            do_nothing, NULL));
    for (long i = 0; i < at->size; i++) MUST(skua_timer_reset(timers[i], 2 * minute));
    for (long i = 0; i < at->size; i++) {
        check(skua_timer_cancel(timers[i]), "the timer was armed");
        skua_timer_destroy(timers[i]);
    }
    free(timers);
}

static void store_indices(size_t begin, size_t end, void *arg) {
    size_t *slots = arg;
    for (size_t i = begin; i < end; i++) slots[i] = i;
}

static void loop_in_parallel(const setting *at) {
    size_t *slots = new_array(at->size, sizeof *slots);
    MUST(skua_parallel_for(at->pool, 0, (size_t)at->size, 1, store_indices, slots));
    check(slots[at->size - 1] == (size_t)at->size - 1, "the last slot");
    free(slots);
}

static void count_range(size_t begin, size_t end, void *partial, void *arg) {
    (void)arg;
    *(size_t *)partial += end - begin;
}

static void add_counts(void *left, const void *right, void *arg) {
    (void)arg;
    *(size_t *)left += *(const size_t *)right;
}

static void reduce_in_parallel(const setting *at) {
    size_t count = 0;
    MUST(skua_parallel_reduce(at->pool, 0, (size_t)at->size, 1, &count, sizeof count, count_range, add_counts, NULL));
    check(count == (size_t)at->size, "the count");
}

const use flow_uses[] = {
    {"future_wait_all", wait_for_all, 0},
    {"future_wait_any", wait_for_last, 0},
    {"future_then", chain_continuations, 0},
    {"future_cancel", cancel_continuations, 0},
    {"promise_alone", use_promises, 0},
    {"promise_shared", share_promise, 0},
    {"group", run_group, 0},
    {"group_limited", run_limited_group, 0},
    {"group_cancel", cancel_group, 0},
    {"timer_fire", fire_timers, 0},
    {"timer_reset", reset_timers, 0},
    {"parallel_for", loop_in_parallel, 0},
    {"parallel_reduce", reduce_in_parallel, 0},
    {0},
};
