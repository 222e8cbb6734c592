/* The worker counts that a Google Benchmark program sweeps. */
#ifndef BENCH_WORKERS_H
#define BENCH_WORKERS_H

#include "harness/harness.h"

/* The parameter "workers": the list in WORKERS, such as 1,2,16; by default 1, 2, 4... up to the CPUs allowed. */
harness_parameter workers_parameter(void);

/* The CPUs on which this process may run. */
long allowed_cpus(void);

#endif
