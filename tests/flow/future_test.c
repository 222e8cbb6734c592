/* Futures and promises. */
#include "common.h"

static skua_future *future;
static atomic_int dropped;

static void drop(void *value) { dropped += INT(value); }

Test(future, bad_arguments_are_refused_or_ignored) {
    EQ(skua_async(NULL, NULL, echo, NULL), -EINVAL);
    EQ(skua_async(&future, NULL, NULL, NULL), -EINVAL);
    EQ(skua_promise_create(NULL), -EINVAL);
    EQ(skua_promise_resolve(NULL, value_of(1)), -EINVAL);
    EQ(skua_future_get(NULL, NULL, LONG), -EINVAL);
    EQ(skua_future_wait_all(NULL, 1, LONG), -EINVAL);
    EQ(skua_future_wait_all(&future, 1, LONG), -EINVAL);
    EQ(skua_future_wait_any(&future, 1, LONG), -EINVAL);
    OK(skua_future_wait_all(NULL, 0, LONG));
    CHECK(!skua_future_cancel(NULL) && !skua_future_is_done(NULL) && !skua_future_is_cancelled(NULL));
    skua_future_release(NULL);
    skua_future_destroy(NULL);
    future = new_async(NULL, echo, PTR(1));
    EQ(skua_future_wait_any(&future, 0, LONG), -EINVAL);
    EQ(skua_promise_resolve(future, value_of(2)), -EINVAL);
    SETTLES_WITH(future, 1, 0);
    OK(skua_future_get(future, NULL, SKUA_NOWAIT));
    EQ(skua_future_get(future, NULL, -1), -ETIMEDOUT);
    skua_future_release(future);
}

Test(future, a_closed_pool_refuses_it_and_leaves_the_handle_alone) {
    skua_pool *pool = fixed_pool(1);
    OK(skua_pool_close(pool, LONG));
    future = PTR(8);
    EQ(skua_async(&future, pool, echo, NULL), -ESHUTDOWN);
    EQ(future, 8);
    skua_pool_destroy(pool);
}

TASK(get_7) {
    SETTLES_WITH(future, 7, 0);
    finished++;
}

TEST_BOTH(future, serves_every_getter_though_others_have_given_up) {
    skua_pool *pool = POOL(.workers = 2);
    future = new_promise();
    spawn_many(pool, 20, get_7);
    const pthread_t thread = thread_start(get_7, NULL);
    TIMES_OUT(skua_future_get(future, NULL, timeout));
    spawn_many(pool, 20, get_7);
    AWAIT_EQ(stats_of(pool).waiting, 40);
    resolve_with_7(future);
    thread_join(thread);
    finish_pool(pool);
    EQ(finished, 41);
    EQ(skua_promise_resolve(future, value_of(8)), -EALREADY);
    CHECK(!skua_future_cancel(future) && !skua_future_is_cancelled(future));
    get_7(NULL);
    skua_future_release(future);
}

Test(future, cancelled_before_it_starts_it_settles_at_once_and_never_runs) {
    skua_pool *pool = stall(fixed_pool(1));
    future = new_async(pool, echo, PTR(1));
    CHECK(skua_future_cancel(future) && !skua_future_cancel(future));
    CHECK(skua_future_is_done(future) && skua_future_is_cancelled(future));
    SETTLES_WITH(future, NULL, -ECANCELED);
    skua_future_release(future);
    skua_future_destroy(new_async(pool, echo, NULL));
    go = true;
    finish_pool(pool);
    EQ(finished, 0);
}

TEST_BOTH(future, cancelled_while_it_runs_it_settles_with_what_it_returns) {
    future = new_async(NULL, echo_once_cancelled, PTR(7));
    AWAIT(started);
    CHECK(!skua_future_cancel(future) && skua_future_is_cancelled(future));
    SETTLES_WITH(future, 7, 0);
    skua_future_release(future);
    future = new_async(NULL, echo_once_cancelled, NULL);
    AWAIT_EQ(started, 2);
    skua_future_destroy(future);
    EQ(finished, 2);
}

Test(future, outlives_its_pool_whose_destruction_cancels_it) {
    skua_pool *pool = fixed_pool(1);
    future = new_async(pool, echo_once_cancelled, PTR(7));
    skua_pool_destroy(pool);
    SETTLES_WITH(future, 7, 0);
    skua_future_destroy(future);
}

ASYNC(echo_after_gate) {
    park_at_gate(NULL);
    CHECK(!skua_cancelled());
    return value_of(INT(arg));
}

Test(drop, runs_once_with_the_last_reference_and_never_on_null) {
    skua_pool *pool = fixed_pool(1);
    close_gate();
    future = new_async(pool, echo_after_gate, PTR(1));
    skua_future_set_drop(future, drop);
    skua_future_release(future);
    EQ(dropped, 0);
    open_gate();
    finish_pool(pool);
    EQ(dropped, 1);

    future = new_promise();
    skua_future_retain(future);
    resolve_with_7(future);
    skua_future_set_drop(future, drop);
    skua_future_destroy(future);
    EQ(dropped, 1);
    skua_future_release(future);
    EQ(dropped, 8);

    future = new_promise();
    skua_future_set_drop(future, finish);
    skua_future_release(future);
    EQ(finished, 1);
}

static void drop_slowly(void *value) {
    OK(skua_sleep(SKUA_US(50)));
    drop(value);
}

TEST_ON_WORKERS(drop, may_wait, 2) {
    FOR(i, 200) {
        skua_future *own = new_async(NULL, echo, PTR(1));
        skua_future_set_drop(own, drop_slowly);
        if (i % 2) SETTLES_WITH(own, 1, 0);
        skua_future_release(own);
    }
    AWAIT_EQ(dropped, 200);
}

static skua_key *key;

ASYNC(set_key) { return value_of(skua_key_set(key, arg)); }

Test(future, settles_only_after_its_tasks_key_destructors) {
    OK(skua_key_create(&key, drop_slowly));
    future = new_async(NULL, set_key, PTR(3));
    SETTLES_WITH(future, 0, 0);
    EQ(dropped, 3);
    skua_future_release(future);
    skua_key_destroy(key);
}

TASK(resolve_soon) {
    OK(skua_sleep(SKUA_MS(2)));
    resolve_with_7(arg);
}

TEST_BOTH(many, wait_any_gives_the_lowest_settled_index_and_wait_all_waits_for_the_last) {
    skua_future *futures[100];
    for (size_t count = 4; count <= LENGTH(futures); count *= 25) {
        for (size_t i = 0; i < count; i++) futures[i] = new_promise();
        TIMES_OUT(skua_future_wait_any(futures, count, timeout));
        OK(skua_spawn(NULL, resolve_soon, futures[count - 1]));
        EQ(skua_future_wait_any(futures, count, LONG), count - 1);
        for (size_t i = 2; i < count; i++) skua_future_cancel(futures[i]);
        EQ(skua_future_wait_any(futures, count, SKUA_NOWAIT), 2);
        TIMES_OUT(skua_future_wait_all(futures, count, timeout));
        FOR(i, 2) OK(skua_spawn(NULL, resolve_soon, futures[i]));
        OK(skua_future_wait_all(futures, count, LONG));
        FOR(i, 2) CHECK(skua_future_is_done(futures[i]));
        for (size_t i = 0; i < count; i++) skua_future_release(futures[i]);
    }
}

TEST_BOTH(many, one_future_may_be_listed_twice) {
    skua_future *twice[2];
    twice[0] = twice[1] = new_promise();
    OK(skua_spawn(NULL, resolve_soon, twice[0]));
    EQ(skua_future_wait_any(twice, 2, LONG), 0);
    skua_future_release(twice[0]);
}

Test(many, one_that_settles_during_the_search_is_found_at_its_first_place) {
    static skua_future *copies[10000];
    for (int round = 0; round < SCALED(20); round++) {
        skua_future *const promise = new_promise();
        for (size_t i = 0; i < LENGTH(copies); i++) copies[i] = promise;
        OK(skua_spawn(NULL, resolve_soon, promise));
        int index = 0;
        SPIN_UNTIL((index = skua_future_wait_any(copies, LENGTH(copies), SKUA_NOWAIT)) >= 0);
        EQ(index, 0);
        skua_future_release(promise);
    }
}

ASYNC(fibonacci) {
    if (INT(arg) < 2) return value_of(INT(arg));
    skua_future *left = new_async(NULL, fibonacci, PTR(INT(arg) - 1));
    const int right = INT(fibonacci(PTR(INT(arg) - 2)).value);
    skua_result result;
    OK(skua_future_get(left, &result, SKUA_FOREVER));
    skua_future_release(left);
    return value_of(INT(result.value) + right);
}

Test(future, nests_on_one_worker_with_a_queue_of_one) {
    skua_pool *pool = POOL(.workers = 1, .max_workers = 1, .queue_capacity = 1);
    future = new_async(pool, fibonacci, PTR(20));
    SETTLES_WITH(future, 6765, 0);
    skua_future_release(future);
    finish_pool(pool);
}

enum { LINKS = 2000 };
static skua_future *links[LINKS];
static int waiting_links, most_waiting_links;

ASYNC(follow_previous_link) {
    if (INT(arg) == 0) return value_of(0);
    if (++waiting_links > most_waiting_links) most_waiting_links = waiting_links;
    SETTLES_WITH(links[INT(arg) - 1], INT(arg) - 1, 0);
    waiting_links--;
    return value_of(INT(arg));
}

TASK(start_and_await_links) {
    FOR(i, LINKS) links[i] = new_async(NULL, follow_previous_link, PTR(i));
    SETTLES_WITH(links[LINKS - 1], LINKS - 1, 0);
    FOR(i, LINKS) skua_future_release(links[i]);
}

Test(future, those_that_depend_on_older_ones_do_not_all_wait_at_once) {
    skua_pool *pool = fixed_pool(1);
    run_in_task(pool, start_and_await_links, NULL);
    cr_assert_lt(most_waiting_links, 10);
    finish_pool(pool);
}

TASK(resolve_then_compute) {
    resolve_with_7(future);
    SPIN_UNTIL(finished);
}

Test(promise, its_waiter_runs_though_the_resolver_computes_on) {
    skua_pool *pool = fixed_pool(2);
    future = new_promise();
    OK(skua_spawn(pool, get_7, NULL));
    AWAIT_EQ(stats_of(pool).waiting, 1);
    run_in_task(pool, resolve_then_compute, NULL);
    finish_pool(pool);
    skua_future_release(future);
}

TASK(destroy_future) { skua_future_destroy(future); }

ASYNC(destroy_own_future) {
    if (arg)
        run_stolen(destroy_future, NULL);
    else
        destroy_future(NULL);
    return value_of(0);
}

TEST_ABORTS(future, destroy_from_its_own_task_aborts, skua_future_destroy) {
    OK(skua_async(&future, NULL, destroy_own_future, NULL));
    sleep_thread_for(LONG);
}

TEST_ABORTS(future, destroy_from_its_own_job_aborts, skua_future_destroy) {
    OK(skua_async(&future, fixed_pool(2), destroy_own_future, PTR(true)));
    sleep_thread_for(LONG);
}

/* ---- Races ---- */

TEST_BOTH(race, cancel_against_the_start_runs_it_once_or_says_so) {
    skua_pool *pool = POOL(.workers = 2);
    rng random = rng_seeded(1);
    int ran = 0;
    FOR(i, SCALED(5000)) {
        skua_future *own = new_async(i % 2 ? pool : NULL, echo, PTR(1));
        skua_future_set_drop(own, drop);
        jitter(&random, 20000);
        const bool prevented = skua_future_cancel(own);
        SETTLES_WITH(own, !prevented, prevented ? -ECANCELED : 0);
        ran += !prevented;
        skua_future_release(own);
        AWAIT_EQ(dropped, ran);
    }
    finish_pool(pool);
    EQ(finished, ran);
}

enum { PROMISES = SCALED(20000) };
static skua_future *promises[PROMISES];
static atomic_int winners[PROMISES];

/* Threads 0 and 1 resolve, 2 cancels, and 3 and 4 watch with short timeouts. */
TASK(contend_for_promises) {
    const int role = INT(arg);
    FOR(i, PROMISES) {
        if (role >= 3) {
            const int index = skua_future_wait_any(&promises[i], i + 1 < PROMISES ? 2 : 1, 1);
            CHECK(index == -ETIMEDOUT || skua_future_is_done(promises[i + index]));
            continue;
        }
        if (role == 2 ? skua_future_cancel(promises[i]) : skua_promise_resolve(promises[i], value_of(role + 1)) == 0)
            EQ(atomic_exchange(&winners[i], role + 1), 0);
        CHECK(skua_future_is_done(promises[i]));
    }
}

Test(race, exactly_one_resolver_or_canceller_settles_a_promise) {
    FOR(i, PROMISES) promises[i] = new_promise();
    run_threads(5, contend_for_promises);
    FOR(i, PROMISES) {
        const bool cancelled = winners[i] == 3;
        SETTLES_WITH(promises[i], cancelled ? 0 : winners[i], cancelled ? -ECANCELED : 0);
        EQ(skua_future_is_cancelled(promises[i]), cancelled);
        skua_future_release(promises[i]);
    }
}

TASK(cancel_promise) { CHECK(skua_future_cancel(arg)); }

/* The settler has no reference of its own. A late access shows under AddressSanitizer. */
TEST_BOTH(race, the_woken_side_may_free_a_promise_at_once) {
    skua_pool *pool = POOL(.workers = 1);
    rng random = rng_seeded(2);
    FOR(i, SCALED(5000)) {
        skua_future *promise = new_promise();
        OK(skua_spawn(pool, i % 2 ? resolve_with_7 : cancel_promise, promise));
        skua_result result;
        while (skua_future_get(promise, &result, (skua_duration)rng_below(&random, i % 3 ? 3 : 50000)) != 0) continue;
        EQ(result.error, i % 2 ? 0 : -ECANCELED);
        skua_future_release(promise);
    }
    finish_pool(pool);
}
