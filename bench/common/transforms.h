/* FFTW's transforms, for Skua and for FFTW's two threaded builds. */
#ifndef BENCH_TRANSFORMS_H
#define BENCH_TRANSFORMS_H

#include "common/protocol.h"

/* Each program defines this. It chooses what runs FFTW's jobs, and returns the number of threads to plan for. */
int prepare_fftw(void);

void run_fftw(long n);
void run_fftw_nested(long n);

/* Rows for a table of workloads. */
/* clang-format off */
#define FFTW_WORKLOADS             \
    {"fftw", 20, tenth, run_fftw}, \
    {"fftw_nested", 40, tenth, run_fftw_nested}
/* clang-format on */

#endif
