/* Skua's side of common/transforms.h. examples/fftw.c shows the same callback in a whole program. */
#include <fftw3.h>

#include "common/transforms.h"
#include "workloads/workloads.h"

typedef struct jobs {
    void *(*work)(char *job);
    char *first;
    size_t size;
} jobs;

static void run_jobs(size_t begin, size_t end, void *arg) {
    const jobs *all = arg;
    for (size_t i = begin; i < end; i++) all->work(all->first + i * all->size);
}

static void run_on_pool(void *(*work)(char *job), char *first, size_t size, int count, void *pool) {
    MUST(skua_parallel_for(pool, 0, (size_t)count, 1, run_jobs, &(jobs){work, first, size}));
}

int prepare_fftw(void) {
    fftw_threads_set_callback(run_on_pool, workload_pool);
    return (int)workload_workers;
}
