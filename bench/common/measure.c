#include "common/measure.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(const char *what) {
    fprintf(stderr, "failed: %s\n", what);
    _Exit(1);
}

void sleep_ms(long ms) {
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

stopwatch stopwatch_start(void) {
    const int64_t cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    return (stopwatch){.wall = now(), .cpu = cpu};
}

stopwatch stopwatch_stop(stopwatch start) {
    const int64_t wall = now() - start.wall;
    const int64_t cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start.cpu;
    report("wall", (double)wall / 1e6, "ms");
    report("cpu", (double)cpu / 1e6, "ms");
    return (stopwatch){.wall = wall, .cpu = cpu};
}

void report_each(const char *name, stopwatch start, long operations) {
    report(name, (double)stopwatch_stop(start).wall / (double)(operations > 0 ? operations : 1), "ns");
}

void report_each_us(const char *name, stopwatch start, long operations) {
    report(name, (double)stopwatch_stop(start).wall / 1e3 / (double)operations, "us");
}

void report_ms(const char *name, stopwatch start) { report(name, (double)stopwatch_stop(start).wall / 1e6, "ms"); }

static int compare_longs(const void *a, const void *b) {
    const long x = *(const long *)a;
    const long y = *(const long *)b;
    return (x > y) - (x < y);
}

void report_percentiles(const char *p50_name, const char *p99_name, long *delays, long count) {
    qsort(delays, (size_t)count, sizeof *delays, compare_longs);
    check(delays[0] >= 0, "a delay is negative or was never recorded");
    const long p50 = delays[count / 2];
    const long p99 = delays[count * 99 / 100];
    report(p50_name, (double)p50 / 1e3, "us");
    report(p99_name, (double)p99 / 1e3, "us");
}

long status_bytes(const char *field) {
    FILE *status = fopen("/proc/self/status", "re");
    check(status != NULL, "open /proc/self/status");
    char line[256];
    long kib = -1;
    while (kib < 0 && fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0) kib = strtol(line + strlen(field), NULL, 10);
    fclose(status);
    check(kib >= 0, field);
    return kib * 1024;
}

void report_peak_memory(void) { report("peak_memory", (double)status_bytes("VmHWM:") / (1024.0 * 1024.0), "MiB"); }

long parse_positive(const char *text) {
    char *end = NULL;
    const long value = strtol(text, &end, 10);
    return *end == '\0' && value > 0 && value <= INT32_MAX ? value : 0;
}

long env_or(const char *name, long fallback) {
    const char *text = getenv(name);
    if (!text) return fallback;
    const long value = parse_positive(text);
    if (value > 0) return value;
    fprintf(stderr, "%s must be a positive integer, not \"%s\"\n", name, text);
    _Exit(2);
}

void *new_array(long count, size_t element_size) {
    void *array = reallocarray(NULL, (size_t)count, element_size);
    check(array != NULL, "out of memory");
    return memset(array, -1, (size_t)count * element_size);
}
