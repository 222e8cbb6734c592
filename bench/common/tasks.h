/* Starting and awaiting tasks, for the benchmarks of Skua itself. */
#ifndef BENCH_TASKS_H
#define BENCH_TASKS_H

#include <skua/skua.h>

#include "common/measure.h"

/* Ends the process unless a call of Skua's returns zero or more. */
#define MUST(call) check((call) >= 0, #call)

static inline void *to_arg(long value) { return (void *)(intptr_t)value; }
static inline long from_arg(const void *arg) { return (long)(intptr_t)arg; }

skua_pool *new_pool(long workers);

/* Runs fn(arg) as a task of `pool`, and waits for it. */
void run_as_task(skua_pool *pool, skua_task_fn *fn, void *arg);

/* Runs fn(i, context) as a task of the caller's pool for each i below `count`, and waits for them. */
void run_tasks(long count, void (*fn)(long index, void *context), void *context);

#endif
