/* build: N builds of a graph of 5,000 targets. Each target but the first 100 depends on three, chosen at random from
 * those before it. A build starts a future for every target, in order. The future waits for those of its
 * dependencies, and hashes the sum of their outputs and its own number 50 times. */
#include "programs/programs.h"

enum { TARGETS = 5000, SOURCES = 100, DEPENDENCIES = 3, ROUNDS = 50 };

static skua_future *futures[TARGETS];
static uint64_t expected[TARGETS];

static uint64_t make(long target, uint64_t (*output_of)(long target)) {
    uint64_t inputs = (uint64_t)target;
    for (long k = 0; k < DEPENDENCIES && target >= SOURCES; k++)
        inputs += output_of(random_below(target * DEPENDENCIES + k, target));
    return churn(inputs, ROUNDS);
}

static uint64_t expected_output(long target) { return expected[target]; }

static uint64_t await_output(long target) {
    skua_result result;
    MUST(skua_future_get(futures[target], &result, SKUA_FOREVER));
    return (uint64_t)from_arg(result.value);
}

static skua_result make_in_task(void *target) {
    return (skua_result){.value = to_arg((long)make(from_arg(target), await_output))};
}

static void build(void) {
    for (long i = 0; i < TARGETS; i++) MUST(skua_async(&futures[i], NULL, make_in_task, to_arg(i)));
    for (long i = 0; i < TARGETS; i++) check(await_output(i) == expected[i], "build");
    for (long i = 0; i < TARGETS; i++) skua_future_release(futures[i]);
}

void run_build(long n) {
    for (long i = 0; i < TARGETS; i++) expected[i] = make(i, expected_output);
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < n; i++) build();
    report_ms("build", start);
}
