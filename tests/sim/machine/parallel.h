/* The counts of the policy that models one core for each thread. */
#ifndef SIM_PARALLEL_H
#define SIM_PARALLEL_H

#include <stdint.h>

typedef struct sim_counts {
    uint64_t lines;       /* fetched from another thread's cache, or taken from others' in order to write */
    uint64_t futex_calls; /* waits and wakes */
    uint64_t heavy_fences;
    int64_t time;
} sim_counts;

void sim_counts_reset(void);
sim_counts sim_counts_read(void);

/* Prints the `count` places in the code that have moved most lines since the reset, divided by `tasks`. */
void sim_print_places(unsigned count, uint64_t tasks);

#endif
