/* The serial parts of the workloads, and their checks, for Skua and its C and C++ peers. */
#ifndef BENCH_WORK_H
#define BENCH_WORK_H

#include <stdlib.h>

#include "common/measure.h"

static inline uint64_t splitmix64(uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* A few nanoseconds of work for each round. */
static inline uint64_t churn(uint64_t value, long rounds) {
    for (long i = 0; i < rounds; i++) value = splitmix64(value);
    return value;
}

static inline void compute_for(int64_t nanoseconds) {
    for (const int64_t start = now(); now() - start < nanoseconds;) continue;
}

static inline long random_below(long seed, long limit) { return (long)(splitmix64((uint64_t)seed) % (uint64_t)limit); }

/* spawn, submit: task i stores i in slot i. */
static inline long *new_slots(long n) { return (long *)new_array(n, sizeof(long)); }

static inline void check_and_free_slots(long *slots, long n) {
    for (long i = 0; i < n; i++) check(slots[i] == i, "slot");
    free(slots);
}

/* fib: computing fib(n) takes fib(n + 1) - 1 forks. */
static inline long fib_serial(long n) {
    long a = 0;
    long b = 1;
    for (long i = 0; i < n; i++) {
        b += a;
        a = b - a;
    }
    return a;
}

static inline void measure_fib(const char *name, long n, long (*fib)(long)) {
    check(n <= 60, "N is at most 60");
    const stopwatch start = stopwatch_start();
    const long result = fib(n);
    report_each(name, start, fib_serial(n + 1) - 1);
    check(result == fib_serial(n), name);
}

/* nqueens */
enum { MAX_QUEENS = 14 };
typedef struct board {
    int8_t size, rows, column[MAX_QUEENS];
} board;

static inline bool is_safe(const board *placed, int column) {
#pragma GCC unroll 2 /* Rust's compiler unrolls inner loops unasked, and gcc does not */
    for (int row = 0; row < placed->rows; row++) {
        const int apart = abs(placed->column[row] - column);
        if (apart == 0 || apart == placed->rows - row) return false;
    }
    return true;
}

static inline board with_queen(board placed, int column) {
    placed.column[placed.rows++] = (int8_t)column;
    return placed;
}

static inline void measure_nqueens(long n, long (*queens)(board)) {
    static const long known[] = {1, 1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14200, 73712, 365596};
    check(n <= MAX_QUEENS, "N is at most 14");
    const board empty = {(int8_t)n, 0, {0}};
    const stopwatch start = stopwatch_start();
    const long result = queens(empty);
    report_ms("nqueens", start);
    check(result == known[n], "nqueens");
}

/* tree */
enum { TREE_CHILDREN = 8 };
static inline uint64_t child_id(uint64_t id, long k) { return splitmix64(id * 31 + (uint64_t)k + 1); }
static inline long child_count(uint64_t id) { return id % 1000000 < 124500 ? TREE_CHILDREN : 0; }

static inline long tree_serial(uint64_t id, long children) {
    long nodes = 1;
    for (long k = 0; k < children; k++) nodes += tree_serial(child_id(id, k), child_count(child_id(id, k)));
    return nodes;
}

static inline void measure_tree(const char *name, long n, long (*tree)(uint64_t id, long children)) {
    const uint64_t root = 42;
    const stopwatch start = stopwatch_start();
    const long nodes = tree(root, n);
    report_each(name, start, nodes);
    check(nodes == tree_serial(root, n), name);
}

/* skynet */
static inline void measure_skynet(const char *name, long n, long (*skynet)(long first, long leaves)) {
    long power = 1;
    while (power < n) power *= 10;
    check(power == n, "N is a power of ten");
    const stopwatch start = stopwatch_start();
    const long sum = skynet(0, n);
    report_each(name, start, (n * 10 - 1) / 9);
    check(sum == n * (n - 1) / 2, name);
}

/* timer: the delay of timer i, and the order in which n of them are cancelled. */
static inline long timer_delay_ms(long i) { return 10000 + random_below(i, 60000); }

static inline long *new_shuffle(long n) {
    long *order = new_slots(n);
    for (long i = 0; i < n; i++) {
        const long j = random_below(n + i, i + 1);
        order[i] = order[j];
        order[j] = i;
    }
    return order;
}

/* wake: `submit` starts a task that calls record_delay(slot); `wait` returns when all have. */
static inline void record_delay(long *slot) { *slot = now() - *slot; }

static inline void measure_wake(long n, void (*submit)(long *slot), void (*wait)(void)) {
    long *delays = new_slots(n);
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < n; i++) {
        sleep_ms(1);
        delays[i] = now();
        submit(&delays[i]);
    }
    wait();
    const stopwatch spent = stopwatch_stop(start);
    report_percentiles("wake_p50", "wake_p99", delays, n);
    check(delays[n - 1] < spent.wall, "wake");
    report("wake_cpu", (double)spent.cpu / 1e3 / (double)n, "us");
    free(delays);
}

/* http: a request ends at a blank line. `matched` counts the bytes of "\r\n\r\n" seen so far. */
#define HTTP_REPLY "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, World!"

static inline bool ends_request(int *matched, char byte) {
    *matched = byte == "\r\n\r\n"[*matched] ? *matched + 1 : byte == '\r';
    if (*matched < 4) return false;
    *matched = 0;
    return true;
}

#endif
