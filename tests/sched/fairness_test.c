/* Nothing runnable starves, whatever the other tasks do. */
#include "support/tasks.h"

static skua_pool *pool;

TASK(respawn) {
    if (!go) OK(skua_spawn(NULL, respawn, NULL));
}

TASK(respawn_slowly) {
    spin(SKUA_MS(6)); /* longer than any period of the maintenance tick */
    if (!go) OK(skua_spawn(NULL, respawn_slowly, NULL));
}

TASK(keep_yielding) {
    while (!go) skua_yield();
}

TASK(keep_forking) {
    while (!go) skua_invoke(do_nothing, NULL, do_nothing, NULL);
}

TASK(keep_calling) {
    while (!go) OK(skua_sleep(0));
}

TASK(keep_calling_back) {
    while (!go) run_in_task(NULL, do_nothing, NULL);
}

TASK(sleep_and_finish) {
    OK(skua_sleep(SKUA_MS(1)));
    finished++;
}

TASK(keep_waiting_for_an_idle_pool) {
    skua_pool *idle = fixed_pool(1);
    while (!go) OK(skua_pool_wait(idle, SKUA_FOREVER));
    skua_pool_destroy(idle);
}

static skua_result return_nothing(UNUSED void *arg) { return (skua_result){0}; }

TASK(keep_starting_futures_elsewhere) {
    skua_pool *const elsewhere = fixed_pool(1);
    while (!go) {
        skua_future *future = NULL;
        OK(skua_async(&future, elsewhere, return_nothing, NULL));
        skua_future_release(future);
    }
    finish_pool(elsewhere);
}

static void skip_range(UNUSED size_t begin, UNUSED size_t end, UNUSED void *arg) {}

TASK(keep_looping_over_one_index) {
    while (!go) OK(skua_parallel_for(NULL, 0, 1, 0, skip_range, NULL));
}

static skua_task_fn *hog;

TASK(bury_and_hog) {
    spawn_many(NULL, 4, finish);
    OK(skua_spawn(NULL, sleep_and_finish, NULL));
    OK(skua_spawn(NULL, hog, NULL));
    started++;
}

static void check_starves_nothing(skua_task_fn *fn) {
    hog = fn;
    pool = fixed_pool(1);
    close_gate();
    OK(skua_spawn(pool, park_at_gate, NULL));
    OK(skua_spawn(pool, bury_and_hog, NULL));
    AWAIT_EQ(started, 2);
    OK(skua_spawn(pool, finish, NULL));
    open_gate();
    AWAIT_EQ(finished, 7);
    go = true;
    finish_pool(pool);
}

Test(fairness, a_task_that_respawns_starves_nothing) { check_starves_nothing(respawn); }
Test(fairness, a_long_task_that_respawns_starves_no_outside_work) {
    pool = fixed_pool(1);
    OK(skua_spawn(pool, respawn_slowly, NULL));
    AWAIT(stats_of(pool).completed >= 10);
    spawn_many(pool, 3, finish);
    AWAIT_EQ(finished, 3);
    go = true;
    finish_pool(pool);
}

Test(fairness, a_task_that_yields_starves_nothing) { check_starves_nothing(keep_yielding); }
Test(fairness, a_loop_of_forks_starves_nothing) { check_starves_nothing(keep_forking); }
Test(fairness, a_loop_of_calls_that_never_wait_starves_nothing) { check_starves_nothing(keep_calling); }
Test(fairness, a_loop_of_spawns_and_waits_starves_nothing) { check_starves_nothing(keep_calling_back); }
Test(fairness, a_loop_of_waits_for_an_idle_pool_starves_nothing) {
    check_starves_nothing(keep_waiting_for_an_idle_pool);
}
Test(fairness, a_loop_of_futures_for_another_pool_starves_nothing) {
    check_starves_nothing(keep_starting_futures_elsewhere);
}
Test(fairness, a_loop_of_loops_too_short_to_split_starves_nothing) {
    check_starves_nothing(keep_looping_over_one_index);
}

/* Two tasks that wake each other in turn, and each compute for their own time. */
typedef struct pair {
    skua_chan *chan;
    skua_duration sender_work, receiver_work;
} pair;

TASK(receive_until_closed) {
    const pair *const self = arg;
    while (skua_chan_recv(self->chan, NULL, SKUA_FOREVER) == 0) spin(self->receiver_work);
}

TASK(send_until_stopped) {
    const pair *const self = arg;
    OK(skua_spawn(NULL, receive_until_closed, arg));
    for (int sent = 0; !go; sent++) {
        OK(skua_chan_send(self->chan, NULL, SKUA_FOREVER));
        spin(self->sender_work);
        if (sent == 4) started++;
    }
    OK(skua_chan_close(self->chan));
}

TASK(keep_sleeping) {
    while (!go) OK(skua_sleep(SKUA_US(50)));
}

TASK(spawn_yield_and_finish) {
    OK(skua_spawn(NULL, finish, NULL));
    for (int i = 0; i < 3; i++) skua_yield();
    finished++;
}

enum { MOST_PAIRS = 3 };

static void check_pairs_starve_nothing(int count, pair each, bool has_sleeper) {
    pair pairs[MOST_PAIRS];
    go = false;
    started = finished = 0;
    pool = fixed_pool(1);
    if (has_sleeper) OK(skua_spawn(pool, keep_sleeping, NULL));
    for (int i = 0; i < count; i++) {
        pairs[i] = each;
        OK(skua_chan_create(&pairs[i].chan, 0, 0));
        OK(skua_spawn(pool, send_until_stopped, &pairs[i]));
    }
    AWAIT_EQ(started, count);
    OK(skua_spawn(pool, spawn_yield_and_finish, NULL));
    AWAIT_EQ(finished, 2);
    go = true;
    finish_pool(pool);
    for (int i = 0; i < count; i++) skua_chan_destroy(pairs[i].chan);
}

Test(fairness, pairs_that_wake_each_other_starve_nothing) {
    const skua_duration work[] = {0, SKUA_US(10), SKUA_US(300)};
    for (int count = 1; count <= MOST_PAIRS; count++)
        for (int mix = 0; mix < 3 * 3 * 2; mix++)
            check_pairs_starve_nothing(count, (pair){NULL, work[mix % 3], work[mix / 3 % 3]}, mix >= 3 * 3);
}

/* By turns rather than by the clock, which runs on while the task is not running. */
TASK(outlast_a_few_slices) {
    LE(++started - finished, 40);
    for (int turn = 0; turn < 200; turn++) {
        spin(SKUA_US(5));
        OK(skua_sleep(0));
    }
    finished++;
}

Test(fairness, tasks_that_outlast_a_slice_do_not_all_get_stacks_at_once) {
    pool = fixed_pool(1);
    spawn_many(pool, 300, outlast_a_few_slices);
    finish_pool(pool);
    EQ(finished, 300);
}

/* Whichever end of the deque is served, and whatever fills the gap, there is a respawner to be found. */
TEST_ON_WORKERS(fairness, tasks_between_respawners_run, 1) {
    for (int i = 0; i < 1000; i++) skua_invoke(do_nothing, NULL, do_nothing, NULL); /* no thief comes: private mode */
    spawn_many(NULL, 3, respawn);
    spawn_many(NULL, 3, finish);
    spawn_many(NULL, 8, respawn);
    AWAIT_EQ(finished, 3);
    go = true;
}

static atomic_int requests, served;

/* Ends only once its successor is queued, and lasts long enough for the worker to look outside after each one. */
TASK(serve_request) {
    const int turn = ++served;
    BLOCK_UNTIL(requests > turn || go);
    spin(SKUA_US(200));
}

TASK(take_a_while) {
    spin(SKUA_US(100));
    started++;
}

Test(fairness, a_stream_of_single_outside_tasks_starves_no_woken_one) {
    pool = fixed_pool(1);
    close_gate();
    OK(skua_spawn(pool, park_at_gate, NULL));
    spawn_many(pool, 200, take_a_while); /* so that the worker learns that tasks are long */
    for (int opened_at = 0; !finished;) {
        if (opened_at) LT(requests - opened_at, 500);
        if (!opened_at && started == 201) {
            opened_at = requests + 1;
            open_gate();
        }
        OK(skua_spawn(pool, serve_request, NULL));
        requests++;
        BLOCK_UNTIL(served == requests);
    }
    go = true;
    finish_pool(pool);
}

TASK(meet) {
    started++;
    POLL_UNTIL(started == 3, sched_yield(), EQ(started, 3));
}

TEST_ON_WORKERS(fairness, spinners_spawned_by_a_yielding_task_all_start, 4) {
    spawn_many(NULL, 3, meet);
    POLL_UNTIL(started == 3, skua_yield(), EQ(started, 3));
}

TEST_ON_WORKERS(fairness, an_idle_worker_takes_what_a_busy_one_spawns_forks_or_wakes, 2) {
    rng generator = rng_seeded(0);
    for (int round = 0; round < SCALED(200); round++) {
        finished = started = 0;
        close_gate();
        OK(skua_spawn(NULL, park_at_gate, NULL));
        BLOCK_UNTIL(started == 1);
        sleep_thread_for(
            (int64_t)rng_below(&generator, SKUA_MS(1))); /* so that the other is found searching, spinning or asleep */
        open_gate();
        BLOCK_UNTIL(finished == 1);
        sleep_thread_for((int64_t)rng_below(&generator, SKUA_US(200)));
        run_stolen(do_nothing, NULL);
    }
}

TASK(strand_work) {
    close_gate();
    OK(skua_spawn(NULL, park_at_gate, NULL));
    OK(skua_spawn(NULL, sleep_and_finish, NULL));
    while (stats_of(NULL).waiting + (uint64_t)finished < 2) skua_yield();
    open_gate();
    OK(skua_spawn(NULL, finish, NULL));
    go = true;
    BLOCK_UNTIL(finished == 4);
}

TASK(block_then_respawn) {
    if (!arg) block_until_go(NULL);
    if (finished < 4) OK(skua_spawn(NULL, block_then_respawn, PTR(1)));
}

Test(fairness, a_busy_worker_takes_over_the_tasks_and_timers_of_a_blocked_one) {
    pool = fixed_pool(2);
    OK(skua_spawn(pool, block_then_respawn, NULL));
    AWAIT_EQ(started, 1);
    OK(skua_spawn(pool, strand_work, NULL));
    finish_pool(pool);
    EQ(finished, 4);
}

TASK(sleep_then_block) {
    OK(skua_sleep(SKUA_MS(2)));
    started++;
    BLOCK_UNTIL(finished);
}

TASK(outsleep_the_blocker) {
    while (!started) OK(skua_sleep(SKUA_MS(3)));
    finished++;
}

Test(fairness, time_is_still_kept_when_the_worker_that_kept_it_blocks) {
    pool = fixed_pool(2);
    for (int round = 0; round < 20; round++) {
        started = finished = 0;
        OK(skua_spawn(pool, outsleep_the_blocker, NULL));
        OK(skua_spawn(pool, sleep_then_block, NULL));
        OK(skua_pool_wait(pool, LONG));
    }
    skua_pool_destroy(pool);
}
