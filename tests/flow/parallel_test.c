/* Parallel loops and reductions. */
#include "common.h"

enum { MOST = 10000 };
static atomic_int visits[MOST];
static size_t base, shortest;

static void visit(size_t begin, size_t end, UNUSED void *arg) {
    CHECK(begin < end && end - begin >= shortest);
    for (; begin < end; begin++) visits[begin - base]++;
}

TEST_BOTH(loop, visits_each_index_once_in_ranges_no_shorter_than_the_grain) {
    skua_pool *pool = POOL(.workers = 3);
    rng random = rng_seeded(0);
    FOR(round, SCALED(300)) {
        const size_t count = rng_below(&random, MOST) >> rng_below(&random, 14);
        const size_t grain = round % 2 ? 0 : rng_next(&random) >> (round % 5 ? 56 : 0);
        base = round % 3 ? rng_below(&random, 100) : SIZE_MAX - count;
        shortest = grain < count ? grain : count;
        OK(skua_parallel_for(round % 4 < 2 ? pool : NULL, base, base + count, grain, visit, NULL));
        for (size_t i = 0; i <= count; i++) EQ(atomic_exchange(&visits[i], 0), i < count);
    }
    finish_pool(pool);
}

static void add_length(size_t begin, size_t end, void *total) {
    *(atomic_size_t *)total += end - begin;
    started++;
}

/* All the work is in the first hundredth, and none of it ends until two ranges are in it. */
static void meet_near_the_start(size_t begin, UNUSED size_t end, UNUSED void *arg) {
    if (begin >= MOST / 100) return;
    started++;
    AWAIT(started >= 2);
}

TEST_ON_WORKERS(loop, with_no_grain_a_slow_range_holds_up_no_other, 2) {
    OK(skua_parallel_for(NULL, 0, MOST, 0, meet_near_the_start, NULL));
    GE(started, 2);
}

static size_t slow_begin, slow_end;

/* A sleep lets another task take what is on offer, even on one worker. */
static void visit_slowly(size_t begin, size_t end, UNUSED void *arg) {
    if (begin < slow_end && end > slow_begin) OK(skua_sleep(SKUA_US(50)));
    visit(begin, end, NULL);
}

TEST_BOTH(loop, with_no_grain_visits_each_index_once_wherever_it_is_slow) {
    rng random = rng_seeded(1);
    FOR(round, SCALED(60)) {
        const size_t count = rng_below(&random, MOST) >> rng_below(&random, 10);
        base = round % 3 ? 0 : SIZE_MAX - count;
        slow_begin = base + (round % 2 ? rng_below(&random, count + 1) : 0);
        slow_end = slow_begin + (base + count - slow_begin) / 16;
        OK(skua_parallel_for(NULL, base, base + count, 0, visit_slowly, NULL));
        for (size_t i = 0; i <= count; i++) EQ(atomic_exchange(&visits[i], 0), i < count);
    }
}

static void add_length_slowly(size_t begin, size_t end, void *total) {
    for (const int64_t until = skua_now() + SKUA_US(20); skua_now() < until;) continue;
    add_length(begin, end, total);
}

TEST_ON_WORKERS(loop, with_no_grain_a_cost_for_each_call_does_not_multiply_the_calls, 1) {
    atomic_size_t total = 0;
    OK(skua_parallel_for(NULL, 0, SIZE_MAX, 0, add_length_slowly, &total));
    CHECK(total == SIZE_MAX);
    LE(started, 1000);
}

static skua_mutex mutex;

static void loop_under_mutex(size_t begin, size_t end, void *total) {
    for (; begin < end; begin++) {
        skua_mutex_lock(&mutex);
        OK(skua_parallel_for(NULL, 0, 100, 1, add_length, total));
        skua_mutex_unlock(&mutex);
    }
}

Test(loop, an_inner_loop_under_a_mutex_does_not_deadlock) {
    const unsigned workers[] = {1, 2, 8};
    FOR(i, 3) {
        skua_pool *pool = fixed_pool(workers[i]);
        atomic_size_t total = 0;
        OK(skua_parallel_for(pool, 0, 100, 1, loop_under_mutex, &total));
        EQ(total, 100 * 100);
        finish_pool(pool);
    }
}

static skua_pool *pools[2];

static void descend(size_t begin, UNUSED size_t end, void *depth) {
    volatile char locals[1024] = {1};
    if (begin == 0 && depth) OK(skua_parallel_for(pools[INT(depth) / 100 % 2], 0, 2, 1, descend, PTR(INT(depth) - 1)));
    finished += locals[0];
}

Test(loop, nests_deeply_on_small_stacks_and_across_pools) {
    FOR(i, 2) pools[i] = POOL(.workers = 2, .stack_size = 64 << 10);
    const int depth = SCALED(5000);
    descend(0, 1, PTR(depth));
    EQ(finished, 2 * depth + 1);
    FOR(i, 2) finish_pool(pools[i]);
}

static void expect_cancelled(size_t begin, size_t end, UNUSED void *arg) {
    EQ(skua_sleep(SKUA_FOREVER), -ECANCELED);
    finished += (int)(end - begin);
}

ASYNC(loop_until_cancelled) {
    started++;
    return value_of(skua_parallel_for(arg, 0, 50, 1, expect_cancelled, NULL));
}

Test(loop, every_range_runs_and_is_cancelled_with_the_caller_on_any_pool) {
    skua_pool *pool = POOL(.workers = 2);
    FOR(i, 2) {
        skua_future *future = new_async(NULL, loop_until_cancelled, i ? pool : NULL);
        AWAIT_EQ(started, i + 1);
        skua_future_destroy(future);
        EQ(finished, 50 * (i + 1));
    }
    finish_pool(pool);
}

/* The run of indices that has been folded, then padding that must come from the identity. */
typedef struct span {
    size_t begin, end;
    unsigned char padding[5000];
} span;
static span result;
static size_t size;

static void extend(span *left, size_t begin, size_t end) {
    CHECK(left == &result || (uintptr_t)left % 64 == 0);
    EQ(((const unsigned char *)left)[size - 1], 0xA5);
    if (left->begin == SIZE_MAX) left->begin = left->end = begin;
    EQ(left->end, begin);
    left->end = end;
}

static void fold_span(size_t begin, size_t end, void *partial, UNUSED void *arg) {
    if (begin % 7 == 0) skua_yield();
    extend(partial, begin, end);
}

static void combine_spans(void *left, const void *right, UNUSED void *arg) {
    extend(left, ((const span *)right)->begin, ((const span *)right)->end);
}

TEST_BOTH(reduce, combines_aligned_partials_of_any_size_in_index_order) {
    const size_t sizes[] = {17, 128, 129, sizeof(span)};
    FOR(round, 24) {
        size = sizes[round % 4];
        memset(&result, 0xA5, sizeof result);
        result.begin = SIZE_MAX;
        OK(skua_parallel_reduce(NULL, 3, 2000, (size_t)(round % 3), &result, size, fold_span, combine_spans, NULL));
        CHECK(result.begin == 3 && result.end == 2000);
    }
}

static void fold_sum(size_t begin, size_t end, void *sum, UNUSED void *arg) {
    for (; begin < end; begin++) *(double *)sum += 1.0 / (double)(begin + 1);
}

static void add(void *left, const void *right, UNUSED void *arg) { *(double *)left += *(const double *)right; }

Test(reduce, with_a_grain_rounds_alike_on_any_number_of_workers) {
    double sums[3] = {0};
    FOR(i, 3) {
        skua_pool *pool = fixed_pool(1U << i);
        OK(skua_parallel_reduce(pool, 0, 100000, 50, &sums[i], sizeof *sums, fold_sum, add, NULL));
        CHECK(sums[i] == sums[0] && sums[i] > 12.09 && sums[i] < 12.1);
        finish_pool(pool);
    }
}

Test(loop, bad_arguments_and_closed_pools_run_nothing) {
    double sum = 5;
    skua_pool *pool = fixed_pool(1);
    EQ(skua_parallel_for(pool, 0, 1, 0, NULL, NULL), -EINVAL);
    EQ(skua_parallel_for(pool, 2, 1, 0, visit, NULL), -EINVAL);
    EQ(skua_parallel_reduce(pool, 0, 1, 0, NULL, sizeof sum, fold_sum, add, NULL), -EINVAL);
    EQ(skua_parallel_reduce(pool, 0, 1, 0, &sum, 0, fold_sum, add, NULL), -EINVAL);
    EQ(skua_parallel_reduce(pool, 0, 1, 0, &sum, sizeof sum, NULL, add, NULL), -EINVAL);
    EQ(skua_parallel_reduce(pool, 0, 1, 0, &sum, sizeof sum, fold_sum, NULL, NULL), -EINVAL);
    OK(skua_parallel_reduce(pool, 4, 4, 0, &sum, sizeof sum, fold_sum, add, NULL));
    OK(skua_pool_close(pool, LONG));
    EQ(skua_parallel_for(pool, 0, 1, 0, visit, NULL), -ESHUTDOWN);
    EQ(skua_parallel_reduce(pool, 0, 1, 0, &sum, sizeof sum, fold_sum, add, NULL), -ESHUTDOWN);
    CHECK(sum == 5 && visits[0] == 0);
    skua_pool_destroy(pool);
}
