/* Google Benchmark for programs written in C.
 *
 * A benchmark times itself, since the work usually runs on other threads than the one that called it. The Time column
 * is what it returns. The CPU column is the whole process's, set-up included. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { HARNESS_MAX_PARAMETERS = 4 };

typedef struct harness_run {
    const void *context;
    long arguments[HARNESS_MAX_PARAMETERS]; /* one value of each parameter */
    long iterations;
} harness_run;

/* Does the work `run->iterations` times, and returns how many nanoseconds that took. */
typedef int64_t harness_fn(const harness_run *run);

typedef struct harness_parameter {
    const char *name; /* NULL in the unused entries of a benchmark */
    const long *values;
    size_t count;
} harness_parameter;

typedef struct harness_benchmark {
    const char *name;
    harness_fn *fn;
    const void *context;
    harness_parameter parameters[HARNESS_MAX_PARAMETERS]; /* it runs with every combination */
    long iterations;                                      /* 0: as many as fill --benchmark_min_time */
} harness_benchmark;

/* Copies `benchmark` and its parameters. Only the context must stay alive. */
void harness_register(const harness_benchmark *benchmark);

/* Shows a figure beside the running benchmark. Any thread may call it, one at a time. */
void harness_counter(const char *name, double value);

/* Records a fact about this run in the heading of the output. */
void harness_describe(const char *key, const char *value);

/* Takes Google Benchmark's flags, such as --benchmark_filter and --benchmark_format=json. Returns the exit status. */
int harness_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif
