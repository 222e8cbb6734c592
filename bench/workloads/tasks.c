/* The workloads that start, switch and wake plain tasks. */
#include "workloads/workloads.h"

/* Each on a cache line of its own, as the tasks write one and read the other. */
static struct {
    _Alignas(64) skua_waitgroup pending;
    _Alignas(64) long *slots;
} shared;

static void await_pending(void) { MUST(skua_waitgroup_wait(&shared.pending, SKUA_FOREVER)); }

static void store_index(void *arg) {
    shared.slots[from_arg(arg)] = from_arg(arg);
    skua_waitgroup_done(&shared.pending);
}

static void fill_slots(const char *name, skua_pool *pool, long n) {
    shared.slots = new_slots(n);
    const stopwatch start = stopwatch_start();
    skua_waitgroup_add(&shared.pending, (size_t)n);
    for (long i = 0; i < n; i++) MUST(skua_spawn(pool, store_index, to_arg(i)));
    await_pending();
    report_each(name, start, n);
    check_and_free_slots(shared.slots, n);
}

void run_spawn(long n) { fill_slots("spawn", NULL, n); }
void run_submit(long n) { fill_slots("submit", workload_pool, n); }

enum { YIELDERS = 100 };

static void yield_often(long index, void *context) {
    (void)index;
    for (long left = from_arg(context); left > 0; left--) skua_yield();
}

void run_yield(long n) {
    const long each = n / YIELDERS;
    const stopwatch start = stopwatch_start();
    run_tasks(YIELDERS, yield_often, to_arg(each));
    report_each("yield", start, each * YIELDERS);
}

enum { SLEEPS = 10 };

static void sleep_often(long index, void *context) {
    long *late = context;
    for (long i = index * SLEEPS; i < (index + 1) * SLEEPS; i++) {
        const skua_duration span = SKUA_US(1000 + random_below(i, 19001));
        const int64_t start = now();
        MUST(skua_sleep(span));
        late[i] = now() - start - span;
    }
}

void run_sleep(long n) {
    long *late = new_slots(n * SLEEPS);
    const stopwatch start = stopwatch_start();
    run_tasks(n, sleep_often, late);
    const stopwatch spent = stopwatch_stop(start);
    report_percentiles("sleep_p50", "sleep_p99", late, n * SLEEPS);
    report("sleep_cpu", (double)spent.cpu / 1e6, "ms");
    free(late);
}

typedef struct parking {
    skua_waitgroup arrived, event, finished;
} parking;

static void await_event(void *arg) {
    parking *lot = arg;
    skua_waitgroup_done(&lot->arrived);
    MUST(skua_waitgroup_wait(&lot->event, SKUA_FOREVER));
    skua_waitgroup_done(&lot->finished);
}

static long memory_bytes(void) { return status_bytes("VmRSS:") + status_bytes("VmPTE:"); }

void run_park(long n) {
    parking lot = {0};
    skua_waitgroup_add(&lot.arrived, (size_t)n);
    skua_waitgroup_add(&lot.event, 1);
    skua_waitgroup_add(&lot.finished, (size_t)n);
    const long before = memory_bytes();
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < n; i++) MUST(skua_spawn(NULL, await_event, &lot));
    MUST(skua_waitgroup_wait(&lot.arrived, SKUA_FOREVER));
    const long parked = memory_bytes();
    skua_waitgroup_done(&lot.event);
    MUST(skua_waitgroup_wait(&lot.finished, SKUA_FOREVER));
    report_each("park", start, n);
    report("park_bytes", (double)(parked - before) / (double)n, "bytes");
}

static void note_start(void *arg) {
    record_delay(arg);
    skua_waitgroup_done(&shared.pending);
}

static void submit_note(long *slot) { MUST(skua_spawn(workload_pool, note_start, slot)); }

void run_wake(long n) {
    skua_waitgroup_add(&shared.pending, (size_t)n);
    measure_wake(n, submit_note, await_pending);
}

static void block_unannounced(long index, void *context) {
    (void)index, (void)context;
    for (int i = 0; i < 5; i++) sleep_ms(20);
}

void run_blocking(long n) {
    const stopwatch start = stopwatch_start();
    run_tasks(n, block_unannounced, NULL);
    report_ms("blocking", start);
}
