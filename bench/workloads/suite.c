/* Runs the workloads under Google Benchmark: each once, on a fresh pool, with its figures as counters. */
#include <stdio.h>
#include <string.h>

#include "harness/workers.h"
#include "workloads/workloads.h"

const char *workload_name;
static double wall_ms; /* of the latest timed part */

void report(const char *name, double value, const char *unit) {
    if (strcmp(name, "wall") == 0) {
        wall_ms = value;
        return;
    }
    char counter[64];
    snprintf(counter, sizeof counter, "%s_%s", name, unit);
    harness_counter(counter, value);
}

/* Linux starts the high-water mark again when 5 is written here. */
static void reset_peak_memory(void) {
    FILE *file = fopen("/proc/self/clear_refs", "we");
    check(file && fputs("5", file) >= 0 && fclose(file) == 0, "write /proc/self/clear_refs");
}

/* The timed run's figures replace those of the warm-up. */
static void drive(void *arg) {
    const workload *chosen = arg;
    workload_name = chosen->name;
    if (chosen->warm_up_size) chosen->run(chosen->warm_up_size(chosen->size));
    chosen->run(chosen->size);
}

static int64_t measure(const harness_run *run, bool from_task) {
    workload chosen = *(const workload *)run->context;
    reset_peak_memory();
    workload_workers = run->arguments[0];
    workload_pool = new_pool(workload_workers);
    if (from_task)
        run_as_task(workload_pool, drive, &chosen);
    else
        drive(&chosen);
    skua_pool_destroy(workload_pool);
    report_peak_memory();
    return (int64_t)(wall_ms * 1e6);
}

static int64_t measure_from_task(const harness_run *run) { return measure(run, true); }
static int64_t measure_from_thread(const harness_run *run) { return measure(run, false); }

static void register_all(const workload *table, harness_fn *fn) {
    for (; table->name; table++)
        harness_register(&(harness_benchmark){table->name, fn, table, {workers_parameter()}, .iterations = 1});
}

int main(int argc, char **argv) {
    register_all(task_workloads, measure_from_task);
    register_all(thread_workloads, measure_from_thread);
    return harness_main(argc, argv);
}
