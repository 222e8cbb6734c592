/* Skua's side of common/loops.h. Both kinds of loop use the default grain. */
#include "common/loops.h"

#include "workloads/workloads.h"

void even_loop(size_t count, loop_body *body, void *arg) {
    MUST(skua_parallel_for(workload_pool, 0, count, 0, body, arg));
}

void uneven_loop(size_t count, loop_body *body, void *arg) { even_loop(count, body, arg); }
