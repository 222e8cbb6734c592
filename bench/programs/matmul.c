/* matmul: the product of two N by N matrices of doubles, in blocks of 64 by 64. Bands of 64 rows run in parallel.
 * The entries are small integers, so every sum is exact. */
#include <string.h>

#include "programs/programs.h"

enum { BLOCK = 64 };

typedef struct product {
    const double *a, *b;
    double *c;
    size_t n;
} product;

static size_t block_end(size_t first, size_t n) { return first + BLOCK < n ? first + BLOCK : n; }

static void add_scaled(double *restrict to, const double *restrict from, size_t count, double scale) {
    for (size_t j = 0; j < count; j++) to[j] += scale * from[j];
}

static void multiply_bands(size_t begin, size_t end, void *arg) {
    const product p = *(const product *)arg;
    const size_t n = p.n;
    for (size_t top = begin * BLOCK; top < end * BLOCK; top += BLOCK) {
        const size_t bottom = block_end(top, n);
        memset(&p.c[top * n], 0, (bottom - top) * n * sizeof *p.c);
        for (size_t left = 0; left < n; left += BLOCK)
            for (size_t first = 0; first < n; first += BLOCK)
                for (size_t i = top; i < bottom; i++)
                    for (size_t k = first; k < block_end(first, n); k++)
                        add_scaled(&p.c[i * n + left], &p.b[k * n + left], block_end(left, n) - left, p.a[i * n + k]);
    }
}

static double *new_matrix(long n, long seed) {
    double *matrix = new_array(n * n, sizeof *matrix);
    for (long i = 0; i < n * n; i++) matrix[i] = (double)random_below(seed + i, 8);
    return matrix;
}

static double dot(const double *a, const double *b, long n) {
    double sum = 0;
    for (long i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

/* C x = A (B x), for x = 1, 2, 3... */
static void check_product(const double *a, const double *b, const double *c, long n) {
    double *x = new_array(2 * n, sizeof *x);
    double *bx = x + n;
    for (long i = 0; i < n; i++) x[i] = (double)(i + 1);
    for (long i = 0; i < n; i++) bx[i] = dot(&b[i * n], x, n);
    for (long i = 0; i < n; i++) check(dot(&c[i * n], x, n) == dot(&a[i * n], bx, n), "matmul");
    free(x);
}

void run_matmul(long n) {
    double *a = new_matrix(n, 0);
    double *b = new_matrix(n, n * n);
    double *c = new_array(n * n, sizeof *c);
    product job = {a, b, c, (size_t)n};
    const stopwatch start = stopwatch_start();
    MUST(skua_parallel_for(NULL, 0, (job.n + BLOCK - 1) / BLOCK, 1, multiply_bands, &job));
    report_ms("matmul", start);
    check_product(a, b, c, n);
    free(a);
    free(b);
    free(c);
}
