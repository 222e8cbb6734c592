/* Plans are estimated, not measured, so every program runs the same one. Planning is not timed. */
#include "common/transforms.h"

#include <fftw3.h>
#include <math.h>
#include <string.h>

#include "common/loops.h"

/* Signal i is a tone of frequency_of(i), so its spectrum is `points` in that bin and zero in the rest. */
typedef struct batch {
    size_t signals, points;
    fftw_complex *samples, *spectra;
    fftw_plan plan;
} batch;

static size_t frequency_of(size_t signal) { return 1001 + 37 * signal; }

static fftw_complex *new_points(size_t count) {
    fftw_complex *points = fftw_alloc_complex(count);
    check(points != NULL, "out of memory");
    return memset(points, -1, count * sizeof *points); /* not a number */
}

static batch new_batch(size_t signals, size_t points) {
    check(fftw_init_threads(), "fftw_init_threads");
    fftw_plan_with_nthreads(prepare_fftw());
    batch made = {signals, points, new_points(signals * points), new_points(signals * points), NULL};
    made.plan = fftw_plan_dft_1d((int)points, made.samples, made.spectra, FFTW_FORWARD, FFTW_ESTIMATE);
    check(made.plan != NULL, "fftw_plan_dft_1d");
    for (size_t i = 0; i < signals * points; i++) {
        const double angle = 2 * M_PI * (double)(frequency_of(i / points) * i % points) / (double)points;
        made.samples[i][0] = cos(angle);
        made.samples[i][1] = sin(angle);
    }
    return made;
}

static void check_and_free(batch done) {
    for (size_t i = 0; i < done.signals * done.points; i++) {
        const double expected = i % done.points == frequency_of(i / done.points) ? (double)done.points : 0;
        check(fabs(done.spectra[i][0] - expected) + fabs(done.spectra[i][1]) < 1e-6, workload_name);
    }
    fftw_destroy_plan(done.plan);
    fftw_free(done.samples);
    fftw_free(done.spectra);
}

static void transform(size_t begin, size_t end, void *arg) {
    const batch *all = arg;
    for (size_t i = begin; i < end; i++)
        fftw_execute_dft(all->plan, all->samples + i * all->points, all->spectra + i * all->points);
}

void run_fftw(long n) {
    batch one = new_batch(1, 1 << 18);
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < n; i++) transform(0, 1, &one);
    report_each_us(workload_name, start, n);
    check_and_free(one);
}

void run_fftw_nested(long n) {
    batch many = new_batch(16, 1 << 14);
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < n; i++) even_loop(many.signals, transform, &many);
    report_each_us(workload_name, start, n);
    check_and_free(many);
}
