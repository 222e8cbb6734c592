/* OpenMP's loops and tasks. libgomp runs a new task inline once 64 per thread are outstanding.
 *
 * It is linked twice: as `openmp` with FFTW's OpenMP library, and as `fftw` with FFTW's own threads. */
#include <omp.h>

#include "common/loops.h"
#include "common/transforms.h"
#include "common/work.h"

enum { DYNAMIC_CHUNK = 32 };

int prepare_fftw(void) { return workers(); }

/* One range for each thread, as schedule(static) makes of the iterations themselves. */
void even_loop(size_t count, loop_body *body, void *arg) {
    const size_t parts = (size_t)omp_get_max_threads();
#pragma omp parallel for schedule(static)
    for (size_t part = 0; part < parts; part++) body(count * part / parts, count * (part + 1) / parts, arg);
}

/* The ranges that schedule(dynamic, DYNAMIC_CHUNK) makes. */
void uneven_loop(size_t count, loop_body *body, void *arg) {
#pragma omp parallel for schedule(dynamic)
    for (size_t begin = 0; begin < count; begin += DYNAMIC_CHUNK)
        body(begin, count - begin < DYNAMIC_CHUNK ? count : begin + DYNAMIC_CHUNK, arg);
}

static long sum(const long *values, long n) {
    long total = 0;
    for (long i = 0; i < n; i++) total += values[i];
    return total;
}

static void run_spawn(long n) {
    long *slots = new_slots(n);
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < n; i++) {
#pragma omp task
        slots[i] = i;
    }
#pragma omp taskwait
    report_each("spawn", start, n);
    check_and_free_slots(slots, n);
}

static long fib(long n) {
    if (n < 2) return n;
    long a;
#pragma omp task shared(a)
    a = fib(n - 1);
    long b = fib(n - 2);
#pragma omp taskwait
    return a + b;
}

static long queens(board b) {
    if (b.rows == b.size) return 1;
    long counts[MAX_QUEENS];
    long forks = 0;
    for (int column = 0; column < b.size; column++) {
        if (!is_safe(&b, column)) continue;
        long *count = &counts[forks++];
#pragma omp task
        *count = queens(with_queen(b, column));
    }
#pragma omp taskwait
    return sum(counts, forks);
}

static long tree(uint64_t id, long children) {
    if (children == 0) return 1;
    long counts[children];
    for (long k = 0; k < children; k++) {
        long *count = &counts[k];
        uint64_t child = child_id(id, k);
#pragma omp task
        *count = tree(child, child_count(child));
    }
#pragma omp taskwait
    return 1 + sum(counts, children);
}

static long skynet(long first, long leaves) {
    if (leaves <= 1) return first;
    long sums[10];
    const long step = leaves / 10;
    for (int k = 0; k < 10; k++) {
#pragma omp task shared(sums)
        sums[k] = skynet(first + k * step, step);
    }
#pragma omp taskwait
    return sum(sums, 10);
}

static void run_fib(long n) { measure_fib("fib", n, fib); }
static void run_nqueens(long n) { measure_nqueens(n, queens); }
static void run_tree(long n) { measure_tree("tree", n, tree); }
static void run_skynet(long n) { measure_skynet("skynet", n, skynet); }

int main(int argc, char **argv) {
    static const workload tasks[] = {
        {"spawn", 1000000, tenth, run_spawn},   {"fib", 32, minus5, run_fib},
        {"nqueens", 12, minus2, run_nqueens},   {"tree", 10000, tenth, run_tree},
        {"skynet", 1000000, tenth, run_skynet}, {0},
    };
    static const workload loops[] = {EVEN_LOOP_WORKLOADS(""), UNEVEN_LOOP_WORKLOADS, FFTW_WORKLOADS, {0}};
    omp_set_num_threads(workers());
    int status = run_workload(loops, argc, argv);
    if (status != EXIT_NO_SUCH_WORKLOAD) return status;
#pragma omp parallel
#pragma omp single
    status = run_workload(tasks, argc, argv);
    return status;
}
