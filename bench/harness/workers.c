#include "harness/workers.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "common/measure.h"

enum { MAX_COUNTS = 32 };

long allowed_cpus(void) {
    cpu_set_t allowed;
    check(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "sched_getaffinity");
    return CPU_COUNT(&allowed);
}

static size_t parse_counts(const char *text, long *counts) {
    char *copy = strdup(text);
    check(copy != NULL, "out of memory");
    size_t count = 0;
    for (char *rest = copy; rest; count++) {
        check(count < MAX_COUNTS, "WORKERS lists at most 32 counts");
        counts[count] = parse_positive(strsep(&rest, ","));
        check(counts[count] > 0, "WORKERS lists positive integers, such as 1,2,16");
    }
    free(copy);
    return count;
}

static size_t default_counts(long *counts) {
    const long cpus = allowed_cpus();
    size_t count = 0;
    for (long workers = 1; workers < cpus; workers *= 2) counts[count++] = workers;
    counts[count] = cpus;
    return count + 1;
}

harness_parameter workers_parameter(void) {
    static long counts[MAX_COUNTS];
    const char *text = getenv("WORKERS");
    return (harness_parameter){"workers", counts, text ? parse_counts(text, counts) : default_counts(counts)};
}
