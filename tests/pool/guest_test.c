/* A plain thread runs its loop in an idle worker's place. */
#include "support/tasks.h"

#include <fenv.h>
#include <sys/syscall.h>

static _Thread_local bool is_caller;
static atomic_int on_caller, elsewhere;

struct body {
    skua_task_fn *fn;
    bool has_run;
};

static void call_if_on_caller(UNUSED size_t begin, UNUSED size_t end, void *arg) {
    struct body *body = arg;
    if ((body->has_run = is_caller)) body->fn(NULL);
}

/* Runs fn(NULL) once, as the only range of a loop that starts on the calling thread. No worker may be idle at first. */
static void run_as_guest(skua_pool *pool, skua_task_fn *fn) {
    struct body body = {fn, false};
    is_caller = true;
    POLL_UNTIL((skua_parallel_for(pool, 0, 1, 1, call_if_on_caller, &body), body.has_run),
               sleep_thread_for(SKUA_US(200)), CHECK(body.has_run));
}

static void count_place(UNUSED size_t begin, UNUSED size_t end, UNUSED void *arg) {
    ++*(is_caller ? &on_caller : &elsewhere);
}

/* ---- Where ranges run ---- */

Test(guest, repeats_a_loop_while_the_worker_sleeps) {
    enum { LOOPS = 2000 };
    skua_pool *pool = POOL(.name = "host", .workers = 1);
    run_as_guest(pool, do_nothing);
    const int64_t switches = threads_named("host-0").switches;
    for (int i = 0; i < LOOPS; i++) OK(skua_parallel_for(pool, 0, 4, 1, count_place, NULL));
    EQ(on_caller + elsewhere, 4 * LOOPS);
    if (!EMULATED) LT(threads_named("host-0").switches - switches, LOOPS / 4);
    GT(on_caller, 0);
    finish_pool(pool);
}

static void check_has_no_guest(skua_pool *pool) {
    is_caller = true;
    AWAIT_EQ(stats_of(pool).idle, 1);
    for (int i = 0; i < 20; i++) OK(skua_parallel_for(pool, 0, 4, 1, count_place, NULL));
    EQ(on_caller, 0);
    finish_pool(pool);
}

Test(guest, is_no_thread_with_a_fork_open_even_if_its_first_is_joined) {
    skua_job first;
    skua_job second;
    skua_fork(&first, do_nothing, NULL);
    skua_fork(&second, do_nothing, NULL);
    skua_join(&first);
    check_has_no_guest(POOL(.workers = 1));
    skua_join(&second);
    skua_pool *pool = POOL(.workers = 1);
    run_as_guest(pool, do_nothing);
    finish_pool(pool);
}

Test(guest, is_not_taken_by_a_pool_with_hooks_bounds_or_a_hard_ceiling_on_spares) {
    check_has_no_guest(POOL(.workers = 1, .on_thread_start = do_nothing));
    check_has_no_guest(POOL(.workers = 1, .on_thread_stop = do_nothing));
    check_has_no_guest(POOL(.workers = 1, .queue_capacity = 4));
    check_has_no_guest(POOL(.workers = 1, .max_tasks = 4));
    check_has_no_guest(POOL(.workers = 1, .max_workers = 2));
}

TASK(finish_elsewhere) {
    CHECK(!is_caller);
    finished++;
}

TASK(spawn_and_wait) {
    OK(skua_spawn(NULL, finish_elsewhere, NULL));
    AWAIT_EQ(finished, 1);
    OK(skua_spawn(NULL, finish_elsewhere, NULL));
}

TASK(spawn_and_return) { OK(skua_spawn(NULL, finish_elsewhere, NULL)); }

Test(guest, leaves_the_tasks_that_it_spawns_to_the_pool) {
    skua_pool *pool = fixed_pool(1);
    run_as_guest(pool, spawn_and_wait);
    run_as_guest(pool, spawn_and_return);
    OK(skua_pool_wait(pool, LONG));
    EQ(finished, 3);
    finish_pool(pool);
}

static __attribute__((noinline)) bool is_on_caller(void) {
    __asm__ volatile("" ::: "memory");
    return is_caller;
}

TASK(open_section) {
    skua_blocking_begin();
    CHECK(!is_on_caller());
    skua_blocking_end();
}

Test(guest, opens_a_blocking_section_on_one_of_the_pools_threads) {
    skua_pool *pool = POOL(.workers = 1);
    run_as_guest(pool, open_section);
    finish_pool(pool);
}

/* ---- The pool meanwhile ---- */

static skua_pool *host;
static atomic_int running;

static void run_alone(void) {
    EQ(++running, 1);
    spin(SKUA_US(20));
    running--;
}

static void run_range_alone(UNUSED size_t begin, UNUSED size_t end, UNUSED void *arg) { run_alone(); }

TASK(tick_until_go) {
    for (; !go; run_alone()) OK(skua_sleep(SKUA_US(100)));
}

TASK(repeat_loops) {
    run_as_guest(host, do_nothing);
    for (int i = 0; i < SCALED(200); i++) {
        OK(skua_parallel_for(host, 0, 8, 1, run_range_alone, NULL));
        sleep_thread_for(SKUA_US(50));
    }
}

Test(guest, never_runs_beside_the_only_worker_of_a_fixed_pool) {
    host = fixed_pool(1);
    OK(skua_spawn(host, tick_until_go, NULL));
    run_threads(3, repeat_loops);
    go = true;
    finish_pool(host);
}

TASK(sleep_then_go) {
    started++;
    do OK(skua_sleep(SKUA_MS(1)));
    while (started < 2);
    go = true;
}

static void check_timer_is_served(skua_task_fn *range) {
    skua_pool *pool = POOL(.workers = 1);
    OK(skua_spawn(pool, sleep_then_go, NULL));
    AWAIT_EQ(started, 1);
    run_as_guest(pool, range);
    finish_pool(pool);
}

Test(guest, that_computes_holds_up_no_timer) { check_timer_is_served(compute_until_go); }
Test(guest, that_blocks_holds_up_no_timer) { check_timer_is_served(block_until_go); }

TASK(fork_until_go) {
    started++;
    POLL_UNTIL(go, skua_invoke(do_nothing, NULL, do_nothing, NULL), CHECK(go));
}

Test(guest, hands_a_long_loop_to_a_fixed_pool_which_serves_its_timers) {
    skua_pool *pool = fixed_pool(1);
    OK(skua_spawn(pool, sleep_then_go, NULL));
    AWAIT_EQ(started, 1);
    run_as_guest(pool, fork_until_go);
    finish_pool(pool);
}

TASK(check_pool_is_busy) {
    EQ(stats_of(NULL).idle, 0);
    EQ(skua_pool_wait(NULL, SKUA_NOWAIT), -EDEADLK);
    FILE *dump = tmpfile();
    OK(skua_pool_dump(NULL, fileno(dump)));
    char text[4096] = "";
    char expected[32];
    GT(pread(fileno(dump), text, sizeof text - 1, 0), 0);
    snprintf(expected, sizeof expected, "on thread %d", gettid());
    CHECK(strstr(text, expected));
    fclose(dump);
}

Test(guest, shows_in_stats_and_dumps_as_a_busy_worker) {
    skua_pool *pool = fixed_pool(1);
    run_as_guest(pool, check_pool_is_busy);
    AWAIT_EQ(stats_of(pool).idle, 1);
    EQ(stats_of(pool).threads, 1);
    GT(stats_of(pool).busy_ns, 0);
    finish_pool(pool);
}

TASK(be_blocked_guest) { run_as_guest(host, block_until_go); }

Test(guest, keeps_a_closed_pool_from_draining) {
    host = fixed_pool(2);
    const pthread_t thread = thread_start(be_blocked_guest, NULL);
    AWAIT_EQ(started, 1);
    EQ(skua_pool_close(host, SHORT), -ETIMEDOUT);
    EQ(skua_parallel_for(host, 0, 1, 1, count_place, NULL), -ESHUTDOWN);
    go = true;
    finish_pool(host);
    thread_join(thread);
}

TASK(grow_pool) { OK(skua_pool_set_workers(NULL, 3)); }

Test(guest, gives_up_its_record_when_the_pool_grows) {
    skua_pool *pool = POOL(.workers = 1, .idle_timeout = SKUA_MS(1));
    run_as_guest(pool, grow_pool);
    AWAIT_EQ(stats_of(pool).threads, 3);
    run_as_guest(pool, do_nothing);
    OK(skua_pool_set_workers(pool, 5));
    GE(stats_of(pool).threads, 5);
    run_as_guest(pool, do_nothing);
    finish_pool(pool);
}

/* ---- The caller's thread ---- */

TASK(change_thread_state) {
    EQ(fetestexcept(FE_DIVBYZERO), 0);
    if (!UNDER_VALGRIND) EQ(fegetround(), FE_UPWARD);
    feraiseexcept(FE_OVERFLOW);
    errno = EDOM;
}

Test(guest, keeps_its_errno_and_floating_point_state) {
    skua_pool *pool = fixed_pool(1);
    OK(fesetround(FE_UPWARD));
    OK(feraiseexcept(FE_DIVBYZERO));
    errno = 0;
    run_as_guest(pool, change_thread_state);
    NE(errno, EDOM);
    EQ(fegetround(), FE_UPWARD);
    if (!UNDER_VALGRIND) EQ(fetestexcept(FE_DIVBYZERO | FE_OVERFLOW), FE_DIVBYZERO);
    finish_pool(pool);
}

static void *signal_stack;

TASK(note_signal_stack) {
    stack_t current;
    OK(sigaltstack(NULL, &current));
    CHECK(!(current.ss_flags & SS_DISABLE));
    signal_stack = current.ss_sp;
}

TASK(be_guest_once) { run_as_guest(host, note_signal_stack); }

Test(guest, has_a_signal_stack_until_its_thread_exits, .disabled = UNDER_ASAN) {
    host = fixed_pool(1);
    thread_join(thread_start(be_guest_once, NULL));
    CHECK(!is_mapped(signal_stack));
    finish_pool(host);
}

TASK(cancel_own_thread) {
    OK(pthread_cancel(pthread_self()));
    pthread_testcancel();
    finished++;
}

TASK(be_cancelled_guest) {
    run_as_guest(host, cancel_own_thread);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
}

Test(guest, is_not_unwound_by_pthread_cancel) {
    host = fixed_pool(1);
    thread_join(thread_start(be_cancelled_guest, NULL));
    EQ(finished, 1);
    finish_pool(host);
}

/* The first version of the kernel's sched_attr. */
static uint64_t own_time_slice(void) {
    uint64_t attributes[6] = {0};
    syscall(SYS_sched_getattr, 0, attributes, sizeof attributes, 0);
    return attributes[3];
}

TASK(compute_for_long) { spin(5 * SHORT); }

Test(guest, that_computes_keeps_its_time_slice) {
    skua_pool *pool = POOL(.workers = 1);
    const uint64_t slice = own_time_slice();
    run_as_guest(pool, compute_for_long);
    EQ(own_time_slice(), slice);
    finish_pool(pool);
}
