/* errno, the floating-point state and C++'s exception state follow a task from thread to thread. */
#include "support/support.h"

#include <atomic>
#include <cfenv>
#include <exception>
#include <unistd.h>

namespace {

constexpr int tasks = 16;
std::atomic<int> moves;

/* Waits in every way that can move a task, until some have moved. */
void wander() {
    const int64_t give_up = now() + LONG;
    for (int round = 0; round < 10 || moves < tasks; round++) {
        LT(now(), give_up);
        const pid_t thread = gettid();
        OK(skua_sleep(SKUA_US(20)));
        skua_yield();
        for (int call = 0; call < 100; call++) OK(skua_sleep(0));
        if (gettid() != thread) moves++;
    }
}

void run_many(skua_task_fn *fn, unsigned workers, int count) {
    skua_pool *pool = fixed_pool(workers);
    for (int i = 0; i < count; i++) OK(skua_spawn(pool, fn, PTR(i)));
    finish_pool(pool);
}

void keep_errno(void *arg) {
    errno = 1000 + INT(arg);
    wander();
    EQ(errno, 1000 + INT(arg));
}

double third() {
    const volatile double one = 1;
    const volatile double result = one / 3;
    return result;
}

void keep_rounding(void *arg) {
    const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    EQ(std::fegetround(), FE_TONEAREST);
    OK(std::fesetround(modes[INT(arg) % 4]));
    const double before = third();
    if (INT(arg) % 3 != 0) wander();
    EQ(std::fegetround(), modes[INT(arg) % 4]);
    CHECK(third() == before);
}

void keep_flags(void *arg) {
    const int flags[] = {0, FE_INEXACT, FE_DIVBYZERO, FE_OVERFLOW | FE_INEXACT};
    EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
    OK(std::feraiseexcept(flags[INT(arg) % 4]));
    if (INT(arg) % 3 != 0) wander();
    EQ(std::fetestexcept(FE_ALL_EXCEPT), flags[INT(arg) % 4]);
}

struct numbered : std::exception {
    explicit numbered(int value) noexcept : number(value) {}
    int number; /* NOLINT(misc-non-private-member-variables-in-classes) */
};

void rethrow_after_waiting(void *arg) {
    CHECK(!std::current_exception());
    try {
        try {
            throw numbered(INT(arg));
        } catch (...) {
            wander();
            throw;
        }
    } catch (const numbered &error) {
        EQ(error.number, INT(arg));
    }
    CHECK(!std::current_exception());
}

struct wanders_when_destroyed {
    ~wanders_when_destroyed() {
        wander();
        EQ(std::uncaught_exceptions(), 1);
    }
};

void wait_while_unwinding(void *arg) {
    EQ(std::uncaught_exceptions(), 0);
    try {
        const wanders_when_destroyed guard;
        throw numbered(INT(arg));
    } catch (const numbered &error) {
        EQ(error.number, INT(arg));
    }
    EQ(std::uncaught_exceptions(), 0);
}

} // namespace

Test(thread_state, errno_is_the_tasks_own) { run_many(keep_errno, 3, tasks); }
Test(thread_state, the_rounding_mode_is_the_tasks_own) { run_many(keep_rounding, 3, 2 * tasks); }
Test(thread_state, a_task_that_waits_in_catch_rethrows_its_own) { run_many(rethrow_after_waiting, 3, tasks); }
Test(thread_state, a_task_may_wait_while_it_unwinds) { run_many(wait_while_unwinding, 3, tasks); }

Test(thread_state, workers_do_not_inherit_their_creators_rounding) {
    OK(std::fesetround(FE_UPWARD));
    run_many(keep_rounding, 1, 1);
}

Test(thread_state, floating_point_flags_are_the_tasks_own_and_skua_raises_none) {
    if (UNDER_VALGRIND) cr_skip_test("valgrind has no floating-point flags");
    run_many(keep_flags, 3, 2 * tasks);
}

Test(thread_state, a_plain_threads_exception_is_hidden_from_the_ranges_that_it_runs) {
    static thread_local bool has_run_range;
    const auto range = [](size_t, size_t, void *) {
        has_run_range = true;
        CHECK(!std::current_exception());
        OK(skua_sleep(SKUA_US(200)));
    };
    skua_pool *pool = fixed_pool(1);
    try {
        throw 1;
    } catch (int) {
        POLL_UNTIL(has_run_range, skua_parallel_for(pool, 0, 1, 1, range, nullptr), CHECK(has_run_range));
        CHECK(std::current_exception());
    }
    finish_pool(pool);
}
