/* What the servers of the study do for a request, which the first letter of its path chooses:
 *
 *     /             nothing
 *     /b/MS  /B/MS  block the thread for MS milliseconds
 *     /c/N   /C/N   compute for N steps
 *
 * With a capital, the handler tells its runtime first. The reply is that of the http workload. */
#ifndef BENCH_SERVERS_HANDLERS_H
#define BENCH_SERVERS_HANDLERS_H

#include <stdint.h>

/* Each step needs the one before, so every compiler makes it take the same time. Never 0. */
static inline uint64_t compute_steps(long steps) {
    uint64_t state = 1;
    for (long i = 0; i < steps; i++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    return state;
}

#endif
