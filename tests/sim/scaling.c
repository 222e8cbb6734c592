/* Counts what moves between simulated cores, per task, in the benchmark workloads of the same names.
 * Usage: sim_scaling WORKLOAD WORKERS [PLACES] prints "NAME VALUE" lines, and the PLACES that move most cache lines. */
#include "machine/parallel.h"
#include "programs/world.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKYNET_CHILDREN = 10, LIMITER_TASKS = 1000, LIMIT = 8, LINE = 64 };

/* Returns how many tasks it ran. */
typedef long workload_fn(long size);

static struct {
    _Alignas(LINE) skua_pool *pool;
    long *slots;
    long rounds;
    skua_limiter *limiter;
    _Alignas(LINE) skua_waitgroup pending;
} shared;

static void store_index(void *arg) {
    shared.slots[(intptr_t)arg] = (intptr_t)arg;
    skua_waitgroup_done(&shared.pending);
}

static long spawn(long count) {
    shared.slots = sim_alloc((size_t)count * sizeof *shared.slots);
    skua_waitgroup_add(&shared.pending, (size_t)count);
    for (long i = 0; i < count; i++) OK(skua_spawn(shared.pool, store_index, (void *)i));
    OK(skua_waitgroup_wait(&shared.pending, SKUA_FOREVER));
    return count;
}

/* Replaces n by the number of forks that fib(n) takes. */
static void count_fib_forks(void *arg) {
    long *const value = arg;
    long a = *value - 1;
    long b = *value - 2;
    if (b >= 0) skua_invoke(count_fib_forks, &a, count_fib_forks, &b);
    *value = *value < 2 ? 0 : a + b + 1;
}

static long fib(long n) {
    count_fib_forks(&n);
    return n;
}

/* Replaces a number of leaves by the number of nodes. */
static void count_skynet_nodes(void *arg) {
    long *const value = arg;
    if (*value <= 1) return;
    struct {
        skua_job job;
        long value;
    } children[SKYNET_CHILDREN];
    for (int i = 0; i < SKYNET_CHILDREN; i++) {
        children[i].value = *value / SKYNET_CHILDREN;
        skua_fork(&children[i].job, count_skynet_nodes, &children[i].value);
    }
    *value = 1;
    for (int i = SKYNET_CHILDREN - 1; i >= 0; i--) {
        skua_join(&children[i].job);
        *value += children[i].value;
    }
}

static long skynet(long leaves) {
    count_skynet_nodes(&leaves);
    return leaves;
}

static void take_turns(void *unused) {
    (void)unused;
    for (long round = 0; round < shared.rounds; round++) {
        OK(skua_limiter_acquire(shared.limiter, SKUA_FOREVER));
        skua_yield();
        OK(skua_limiter_release(shared.limiter));
    }
    skua_waitgroup_done(&shared.pending);
}

static long limiter(long count) {
    shared.rounds = count / LIMITER_TASKS;
    OK(skua_limiter_create(&shared.limiter, LIMIT));
    skua_waitgroup_add(&shared.pending, LIMITER_TASKS);
    for (int i = 0; i < LIMITER_TASKS; i++) OK(skua_spawn(NULL, take_turns, NULL));
    OK(skua_waitgroup_wait(&shared.pending, SKUA_FOREVER));
    return count;
}

static void never_due(void *unused) { EQ(unused, 1); }

static void arm_and_cancel(size_t begin, size_t end, void *unused) {
    (void)unused;
    const uint32_t count = (uint32_t)(end - begin);
    skua_timer **const timers = sim_alloc(count * sizeof(skua_timer *));
    for (uint32_t i = 0; i < count; i++)
        OK(skua_schedule_once(&timers[i], NULL, SKUA_SEC(10) + SKUA_MS(sim_below(60000)), never_due, NULL));
    for (uint32_t left = count; left > 0; left--) {
        const uint32_t index = sim_below(left);
        skua_timer_destroy(timers[index]);
        timers[index] = timers[left - 1];
    }
}

/* From many tasks at once, since one task alone would share nothing. */
static long timer(long count) {
    OK(skua_parallel_for(NULL, 0, (size_t)count, 1000, arm_and_cancel, NULL));
    return count;
}

typedef struct workload {
    const char *name;
    workload_fn *fn;
    long warm_up_size, size;
    bool is_driven_from_outside;
} workload;

static const workload workloads[] = {
    {"spawn", spawn, 20000, 200000, false},
    {"submit", spawn, 20000, 200000, true},
    {"fib", fib, 27, 32, false},
    {"skynet", skynet, 100000, 1000000, false},
    {"limiter", limiter, 20000, 200000, false},
    {"timer", timer, 20000, 200000, false},
};

typedef struct experiment {
    const workload *workload;
    unsigned workers, places;
    skua_waitgroup running;
} experiment;

static void measure(void *arg) {
    experiment *const self = arg;
    self->workload->fn(self->workload->warm_up_size);
    skua_pool_stats before;
    skua_pool_get_stats(shared.pool, &before);
    sim_counts_reset();
    const long tasks = self->workload->fn(self->workload->size);
    const sim_counts counts = sim_counts_read();
    sim_print_places(self->places, (uint64_t)tasks);
    skua_pool_stats after;
    skua_pool_get_stats(shared.pool, &after);
    printf("tasks %ld\nstolen %lu\nlines %lu\nfutex_calls %lu\nheavy_fences %lu\nnanoseconds %ld\n", tasks,
           after.stolen - before.stolen, counts.lines, counts.futex_calls, counts.heavy_fences, counts.time);
    skua_waitgroup_done(&self->running);
}

static void conduct(void *arg) {
    experiment *const self = arg;
    OK(skua_pool_create(&shared.pool, &(skua_pool_options){.workers = self->workers}));
    skua_waitgroup_add(&self->running, 1);
    if (self->workload->is_driven_from_outside)
        measure(self);
    else
        OK(skua_spawn(shared.pool, measure, self));
    OK(skua_waitgroup_wait(&self->running, SKUA_FOREVER));
}

static unsigned number(const char *text) { return (unsigned)strtoul(text, NULL, 10); }

int main(int argc, char **argv) {
    experiment self = {.workers = argc > 2 ? number(argv[2]) : 0, .places = argc > 3 ? number(argv[3]) : 0};
    for (size_t i = 0; argc > 2 && i < LENGTH(workloads); i++)
        if (strcmp(argv[1], workloads[i].name) == 0) self.workload = &workloads[i];
    if (!self.workload || self.workers < 1 || self.workers > MAX_WORKERS) {
        fprintf(stderr, "usage: %s spawn|submit|fib|skynet|limiter|timer 1..64 [PLACES]\n", argv[0]);
        return 2;
    }
    sim_run(1, conduct, &self);
    return 0;
}
