/* One conformance suite for every style of limiter in bench/limiters. */
#include "limiters/style.h"
#include "sync/scenes.h"

static const limit_style *style;
static limit *limiter;

#define TEST_STYLE(kind, name)                                                                                         \
    Test(kind, name) {                                                                                                 \
        style = &kind##_style;                                                                                         \
        name();                                                                                                        \
        style->destroy(limiter);                                                                                       \
    }
#define TEST_RESIZABLE(name)                                                                                           \
    static void name(void);                                                                                            \
    TEST_STYLE(atomic, name) TEST_STYLE(lock, name) static void name(void)
#define TEST_ALL(name)                                                                                                 \
    static void name(void);                                                                                            \
    TEST_STYLE(atomic, name)                                                                                           \
    TEST_STYLE(lock, name) TEST_STYLE(chan0, name) TEST_STYLE(chan8, name) static void name(void)

static void create(size_t max) { CHECK((limiter = style->create(max)) != NULL); }
TASK(enter) {
    OK(style->add(limiter));
    finished++;
}
TASK(leave) { OK(style->done(limiter)); }
TASK(await_zero) {
    OK(style->wait_zero(limiter));
    started++;
}

TEST_ALL(admits_up_to_the_limit_and_one_more_for_each_done) {
    skua_pool *const pool = fixed_pool(1);
    create(1000);
    for (int i = 0; i < 1000; i++) enter(NULL);
    for (int i = 0; i < 2; i++) spawn_and_await_park(pool, enter, NULL);
    leave(NULL);
    SETTLES_AT(finished, 1001);
    leave(NULL);
    finish_pool(pool);
    EQ(style->count(limiter), 1000);
    EQ(style->max(limiter), 1000);
}

TEST_ALL(a_spare_done_is_refused_and_changes_nothing) {
    create(1);
    EQ(style->done(limiter), -EINVAL);
    EQ(style->count(limiter), 0);
    enter(NULL);
    EQ(style->count(limiter), 1);
}

TEST_ALL(wait_zero_returns_for_every_caller_after_the_last_done) {
    skua_pool *const pool = fixed_pool(1);
    create(5);
    OK(style->wait_zero(limiter));
    for (int i = 0; i < 2; i++) enter(NULL);
    for (int i = 0; i < 3; i++) spawn_and_await_park(pool, await_zero, NULL);
    leave(NULL);
    SETTLES_AT(started, 0);
    leave(NULL);
    finish_pool(pool);
    EQ(style->count(limiter), 0);
}

static atomic_int inside;
TASK(come_and_go) {
    for (size_t i = 0; i < SCALED(1000); i++) {
        if (INT(arg) < 2 && style->set_max) {
            OK(style->set_max(limiter, i % 3));
            OK(style->set_max(limiter, 3));
        }
        enter(NULL);
        LT(atomic_fetch_add(&inside, 1), 3);
        LE(style->count(limiter), 3);
        LE(style->max(limiter), 3);
        if (i % 16 == 0) OK(skua_sleep(SKUA_US(20)));
        inside--;
        leave(NULL);
    }
}
TEST_ALL(a_crowd_that_reads_and_resizes_never_passes_the_limit_or_deadlocks) {
    create(3);
    run_crowd(9, come_and_go);
    EQ(style->count(limiter), 0);
}

TEST_RESIZABLE(a_limit_of_zero_admits_nobody) {
    skua_pool *const pool = fixed_pool(1);
    create(0);
    for (int i = 0; i < 3; i++) spawn_and_await_park(pool, enter, NULL);
    EQ(style->done(limiter), -EINVAL);
    SETTLES_AT(finished, 0);
    OK(style->set_max(limiter, 3));
    finish_pool(pool);
}

Test(chan0, a_limit_of_zero_is_refused) { CHECK(!chan0_style.create(0)); }

TEST_RESIZABLE(lowering_revokes_nothing_and_raising_admits_at_once) {
    skua_pool *const pool = fixed_pool(1);
    create(10);
    for (int i = 0; i < 3; i++) enter(NULL);
    OK(style->set_max(limiter, 2));
    for (int i = 0; i < 4; i++) spawn_and_await_park(pool, enter, NULL);
    leave(NULL);
    SETTLES_AT(finished, 3);
    OK(style->set_max(limiter, 5));
    SETTLES_AT(finished, 6);
    leave(NULL);
    finish_pool(pool);
    EQ(style->count(limiter), 5);
}
