/* Runs FFTW's threaded transforms on Skua, so that FFTW starts no threads of its own.
 *
 *     fftw FREQUENCY...
 *
 * Makes a tone of each frequency, and prints the strongest frequency in its spectrum. The tones are shared out by one
 * parallel loop and each transform by more, all on the same workers. */
#include <fftw3.h>
#include <math.h>
#include <skua/skua.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 1 << 16, BINS = SAMPLES / 2 + 1, MAX_TONES = 64, PIECES = 8 };

typedef struct job_array {
    void *(*work)(char *job);
    char *first;
    size_t size;
} job_array;

static void run_jobs(size_t begin, size_t end, void *arg) {
    const job_array *jobs = arg;
    for (size_t i = begin; i < end; i++) jobs->work(jobs->first + i * jobs->size);
}

/* FFTW's callback cannot fail, so the caller does the work if the pool refuses it. */
static void run_on_pool(void *(*work)(char *job), char *first, size_t size, int count, void *pool) {
    job_array *const jobs = &(job_array){work, first, size};
    if (skua_parallel_for(pool, 0, (size_t)count, 1, run_jobs, jobs) < 0) run_jobs(0, (size_t)count, jobs);
}

typedef struct tone {
    long frequency, strongest;
    double *samples;
    fftw_complex *spectrum;
} tone;

static fftw_plan plan;

static double power(const fftw_complex bin) { return bin[0] * bin[0] + bin[1] * bin[1]; }

static void analyse(size_t begin, size_t end, void *tones) {
    for (size_t i = begin; i < end; i++) {
        tone *each = (tone *)tones + i;
        for (long t = 0; t < SAMPLES; t++) each->samples[t] = cos(2 * M_PI * (double)(each->frequency * t) / SAMPLES);
        fftw_execute_dft_r2c(plan, each->samples,
                             each->spectrum); /* tasks may share a plan, but not make one at once */
        for (long bin = 0; bin < BINS; bin++)
            if (power(each->spectrum[bin]) > power(each->spectrum[each->strongest])) each->strongest = bin;
    }
}

static bool analyse_all(tone *tones, size_t count) {
    if (!fftw_init_threads()) return false;
    fftw_threads_set_callback(run_on_pool, NULL); /* the caller's pool, or else the default one */
    fftw_plan_with_nthreads(PIECES);
    plan = fftw_plan_dft_r2c_1d(SAMPLES, tones[0].samples, tones[0].spectrum, FFTW_ESTIMATE);
    const bool done = plan && skua_parallel_for(NULL, 0, count, 1, analyse, tones) == 0;
    fftw_destroy_plan(plan);
    fftw_cleanup_threads();
    return done;
}

static bool parse_frequency(const char *text, long *out) {
    char *end;
    *out = strtol(text, &end, 10);
    return end != text && !*end && *out >= 0 && *out < BINS;
}

int main(int argc, char **argv) {
    tone tones[MAX_TONES] = {0};
    const int count = argc - 1;
    bool ok = count >= 1 && count <= MAX_TONES;
    for (int i = 0; i < count && ok; i++) ok = parse_frequency(argv[i + 1], &tones[i].frequency);
    if (!ok) {
        fprintf(stderr, "usage: fftw FREQUENCY... (up to %d of them, from 0 to %d)\n", MAX_TONES, BINS - 1);
        return 2;
    }
    for (int i = 0; i < count && ok; i++) {
        tones[i].samples = fftw_alloc_real(SAMPLES);
        tones[i].spectrum = fftw_alloc_complex(BINS);
        ok = tones[i].samples && tones[i].spectrum;
    }
    ok = ok && analyse_all(tones, (size_t)count);
    for (int i = 0; i < count; i++) {
        if (ok) printf("%ld\n", tones[i].strongest);
        fftw_free(tones[i].samples);
        fftw_free(tones[i].spectrum);
    }
    if (!ok) fputs("fftw: out of memory or threads\n", stderr);
    return ok ? 0 : 1;
}
