/* The shapes of Go's own channel, scheduler and lock benchmarks, on Skua. Each file in peers/ has the same functions
 * and the same table in Go. */
#ifndef BENCH_SHAPES_H
#define BENCH_SHAPES_H

#include <stdalign.h>

#include "common/channels.h"

/* Rounds of work(), at about 4 ns each. */
enum { SHORT_WORK = 25, MEDIUM_WORK = 100, LONG_WORK = 400 };

enum { CACHE_LINE = 64 };

#define UNUSED __attribute__((unused))

/* One task's part of a shape. Returns how many operations it saw succeed; a run's must add up to `trial.n`. */
typedef long part_fn(long index);

/* A table of these ends with a NULL name. */
typedef struct shape {
    const char *name;
    part_fn *part;
    long per_worker; /* how many tasks run `part` for each worker; 0: the driver alone runs it */
    long size;       /* a capacity, a count or a period, as `part` says */
    long rounds;     /* of work */
    long least;      /* operations in the timed run, if the usual time is too short */
} shape;

extern const shape chan_shapes[], task_shapes[], sync_shapes[];

/* The run in progress. The driver writes it between runs. */
typedef struct run_settings {
    alignas(CACHE_LINE) long n;
    long workers, size, rounds;
} run_settings;
extern run_settings trial;

/* Runs `part` in `count` tasks, and returns the sum of their results. */
long run_parts(long count, part_fn *part);

/* Takes a batch of the run's operations, and returns its size: 0 once all are taken. */
long claim(void);

/* Repeats a statement until the tasks have together done `trial.n` operations. */
#define EACH_OPERATION for (long left = claim(); left > 0; left = left > 1 ? left - 1 : claim())

/* Each round depends on the last, so both compilers' code takes the same time. */
uint64_t hash_rounds(uint64_t state, long rounds);

static inline uint64_t work(uint64_t state, long rounds) { return rounds ? hash_rounds(state, rounds) : state; }

/* Uses the result of work(), so that the compiler cannot remove it. */
void keep(uint64_t state);

/* Starts a task that sends 1 on an unbuffered channel, and returns what it receives. */
long ask_a_task(skua_chan *reply);

#endif
