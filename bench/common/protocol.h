/* The command line that Skua's benchmark program shares with its peers:
 *
 *     WORKERS=2 PROGRAM WORKLOAD [N]
 *
 * It warms up, runs the workload once, and prints lines of "NAME VALUE UNIT". */
#ifndef BENCH_PROTOCOL_H
#define BENCH_PROTOCOL_H

#include "common/measure.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { EXIT_USAGE = 2, EXIT_NO_SUCH_WORKLOAD = 3 };

/* A table of these ends with a NULL name. */
typedef struct workload {
    const char *name;
    long size;
    long (*warm_up_size)(long n); /* NULL: no warm-up */
    void (*run)(long n);
} workload;

/* The name of the workload that is running. The program's runner defines and sets it. */
extern const char *workload_name;

static inline long tenth(long n) { return n < 10 ? 1 : n / 10; }
static inline long minus2(long n) { return n < 3 ? 1 : n - 2; }
static inline long minus5(long n) { return n < 6 ? 1 : n - 5; }

static inline int workers(void) { return (int)env_or("WORKERS", 2); }

/* Runs the workload that the arguments name, and returns the exit status. */
int run_workload(const workload *table, int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif
