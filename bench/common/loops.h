/* The parallel loops, for Skua, OpenMP and oneTBB. Only the call that shares out a loop differs between them. */
#ifndef BENCH_LOOPS_H
#define BENCH_LOOPS_H

#include "common/protocol.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef void loop_body(size_t begin, size_t end, void *arg);

/* Each program defines these. They run `body` in parallel on ranges that cover the indices below `count`, and wait. */
void even_loop(size_t count, loop_body *body, void *arg);
void uneven_loop(size_t count, loop_body *body, void *arg);

void run_loop_1k(long n);
void run_loop_30k(long n);
void run_loop_1m(long n);
void run_loop_1k_paused(long n);
void run_loop_30k_paused(long n);
void run_loop_1m_paused(long n);
void run_loop_triangle(long n);
void run_loop_spikes(long n);
void run_loop_front(long n);

/* Rows for a table of workloads. */
/* clang-format off */
#define EVEN_LOOP_WORKLOADS(suffix)                              \
    {"loop_1k" suffix, 30000, tenth, run_loop_1k},               \
    {"loop_30k" suffix, 8000, tenth, run_loop_30k},              \
    {"loop_1m" suffix, 250, tenth, run_loop_1m},                 \
    {"loop_1k_paused" suffix, 200, tenth, run_loop_1k_paused},   \
    {"loop_30k_paused" suffix, 200, tenth, run_loop_30k_paused}, \
    {"loop_1m_paused" suffix, 120, tenth, run_loop_1m_paused}

#define UNEVEN_LOOP_WORKLOADS                        \
    {"loop_triangle", 10, tenth, run_loop_triangle}, \
    {"loop_spikes", 10, tenth, run_loop_spikes},     \
    {"loop_front", 10, tenth, run_loop_front}
/* clang-format on */

#ifdef __cplusplus
}
#endif

#endif
