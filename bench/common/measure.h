/* Clocks, checks and reports, for every benchmark written in C or C++. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Receives one figure. The program's runner defines it: protocol.c prints, a Google Benchmark runner counts. */
void report(const char *name, double value, const char *unit);

/* Ends the process with status 1. */
__attribute__((noreturn)) void fail(const char *what);

static inline void check(bool ok, const char *what) {
    if (!ok) fail(what);
}

static inline int64_t clock_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static inline int64_t now(void) { return clock_ns(CLOCK_MONOTONIC); }

/* Sleeps in the kernel, unknown to any scheduler. */
void sleep_ms(long ms);

/* Wall time and the process's CPU time, in nanoseconds. */
typedef struct stopwatch {
    int64_t wall, cpu;
} stopwatch;

stopwatch stopwatch_start(void);

/* Reports the time since `start` as `wall` and `cpu`, and returns it. */
stopwatch stopwatch_stop(stopwatch start);

/* These stop the watch too. */
void report_each(const char *name, stopwatch start, long operations);
void report_each_us(const char *name, stopwatch start, long operations);
void report_ms(const char *name, stopwatch start);

/* Sorts `delays` (nanoseconds, none negative), and reports their median and 99th percentile. */
void report_percentiles(const char *p50_name, const char *p99_name, long *delays, long count);

/* A size from /proc/self/status, such as "VmRSS:", in bytes. */
long status_bytes(const char *field);

void report_peak_memory(void);

/* A positive integer from the environment. */
long env_or(const char *name, long fallback);

/* Returns `text` as a positive integer, or 0 if it is none. */
long parse_positive(const char *text);

/* An array with every bit set: its page faults are taken here, before the timed part. */
void *new_array(long count, size_t element_size);

#ifdef __cplusplus
}
#endif

#endif
