/* The workloads over futures, groups and timers. */
#include "workloads/workloads.h"

enum { BATCH = 100 };

static skua_result return_arg(void *arg) { return (skua_result){.value = arg}; }

void run_future(long n) {
    n -= n % BATCH;
    long sum = 0;
    const stopwatch start = stopwatch_start();
    for (long first = 0; first < n; first += BATCH) {
        skua_future *batch[BATCH];
        for (long k = 0; k < BATCH; k++) MUST(skua_async(&batch[k], NULL, return_arg, to_arg(first + k)));
        for (long k = 0; k < BATCH; k++) {
            skua_result result;
            MUST(skua_future_get(batch[k], &result, SKUA_FOREVER));
            sum += from_arg(result.value);
            skua_future_release(batch[k]);
        }
    }
    report_each("future", start, n);
    check(sum == n * (n - 1) / 2, "future");
}

enum { PARTS = 4 };

static int serve_part(void *arg) {
    if (!skua_cancelled()) ++*(long *)arg;
    return 0;
}

void run_request(long n) {
    long sum = 0;
    const stopwatch start = stopwatch_start();
    for (long request = 0; request < n; request++) {
        skua_group *group = NULL;
        long values[PARTS];
        MUST(skua_group_create(&group, &(skua_group_options){.timeout = SKUA_SEC(10)}));
        for (int k = 0; k < PARTS; k++) {
            values[k] = request;
            MUST(skua_group_spawn(group, serve_part, &values[k]));
        }
        MUST(skua_group_wait(group, NULL, SKUA_FOREVER));
        skua_group_destroy(group);
        for (int k = 0; k < PARTS; k++) sum += values[k];
    }
    report_each("request", start, n);
    check(sum == PARTS * n * (n + 1) / 2, "request");
}

static void must_not_fire(void *arg) {
    (void)arg;
    fail("a timer fired");
}

void run_timer(long n) {
    long *order = new_shuffle(n);
    skua_timer **timers = new_array(n, sizeof(skua_timer *));
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < n; i++)
        MUST(skua_schedule_once(&timers[i], NULL, SKUA_MS(timer_delay_ms(i)), must_not_fire, NULL));
    for (long i = 0; i < n; i++) skua_timer_destroy(timers[order[i]]);
    report_each("timer", start, n);
    free(timers);
    free(order);
}
