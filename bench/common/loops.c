/* Every loop adds to its output, so the checks find an iteration that ran twice as well as one that did not run. */
#include "common/loops.h"

#include <string.h>

#include "common/work.h"

enum { CACHE_LINE = 64 };

/* A tight loop's speed depends on its place in a cache line, so each program gets the same place. */
#define LOOP_BODY __attribute__((aligned(CACHE_LINE)))

static void *new_zeros(size_t bytes) {
    void *array = aligned_alloc(CACHE_LINE, (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE);
    check(array != NULL, "out of memory");
    return memset(array, 0, bytes);
}

enum { PAUSE_NS = 200000, LARGEST_TERM = 4, LARGEST_EXACT_FLOAT = 1 << 24 };

typedef struct vectors {
    float *terms, *sums;
} vectors;

LOOP_BODY static void add_terms(size_t begin, size_t end, void *arg) {
    const vectors *pair = arg;
    const float *restrict terms = pair->terms;
    float *restrict sums = pair->sums;
    for (size_t i = begin; i < end; i++) sums[i] += terms[i];
}

static void repeat(long repeats, size_t count, vectors *pair) {
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < repeats; i++) even_loop(count, add_terms, pair);
    report_each(workload_name, start, repeats);
}

/* The caller computes alone before each loop. The figure leaves that time out. */
static void repeat_with_pauses(long repeats, size_t count, vectors *pair) {
    int64_t in_loops = 0;
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < repeats; i++) {
        compute_for(PAUSE_NS);
        const int64_t before = now();
        even_loop(count, add_terms, pair);
        in_loops += now() - before;
    }
    stopwatch_stop(start);
    report(workload_name, (double)in_loops / (double)repeats, "ns");
}

static void measure_even(long repeats, size_t count, void (*run)(long repeats, size_t count, vectors *pair)) {
    check(repeats <= LARGEST_EXACT_FLOAT / LARGEST_TERM, "N is at most 4,194,304");
    vectors pair = {new_zeros(count * sizeof(float)), new_zeros(count * sizeof(float))};
    for (size_t i = 0; i < count; i++) pair.terms[i] = (float)(1 + i % LARGEST_TERM);
    run(repeats, count, &pair);
    for (size_t i = 0; i < count; i++) check(pair.sums[i] == (float)repeats * pair.terms[i], workload_name);
    free(pair.terms);
    free(pair.sums);
}

void run_loop_1k(long n) { measure_even(n, 1000, repeat); }
void run_loop_30k(long n) { measure_even(n, 30000, repeat); }
void run_loop_1m(long n) { measure_even(n, 1000000, repeat); }
void run_loop_1k_paused(long n) { measure_even(n, 1000, repeat_with_pauses); }
void run_loop_30k_paused(long n) { measure_even(n, 30000, repeat_with_pauses); }
void run_loop_1m_paused(long n) { measure_even(n, 1000000, repeat_with_pauses); }

enum { ITERATIONS = 64000, MEAN_ROUNDS = 25, SPIKE_ODDS = 1000 };

typedef struct item {
    long rounds;
    uint64_t sum;
} item;

LOOP_BODY static void add_hashes(size_t begin, size_t end, void *arg) {
    item *items = arg;
    for (size_t i = begin; i < end; i++) items[i].sum += churn(i + 1, items[i].rounds);
}

static void measure_uneven(long repeats, long (*rounds_of)(long i)) {
    item *items = new_zeros(ITERATIONS * sizeof *items);
    for (long i = 0; i < ITERATIONS; i++) items[i].rounds = rounds_of(i);
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < repeats; i++) uneven_loop(ITERATIONS, add_hashes, items);
    report_each_us(workload_name, start, repeats);
    for (size_t i = 0; i < ITERATIONS; i++)
        check(items[i].sum == (uint64_t)repeats * churn(i + 1, items[i].rounds), workload_name);
    free(items);
}

static long triangle(long i) { return i * (2 * MEAN_ROUNDS + 1) / ITERATIONS; }
static long spikes(long i) { return random_below(i, SPIKE_ODDS) == 0 ? SPIKE_ODDS * MEAN_ROUNDS : 0; }
static long front(long i) { return i < ITERATIONS / 100 ? 100 * MEAN_ROUNDS : 0; }

void run_loop_triangle(long n) { measure_uneven(n, triangle); }
void run_loop_spikes(long n) { measure_uneven(n, spikes); }
void run_loop_front(long n) { measure_uneven(n, front); }
