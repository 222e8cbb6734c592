/* Whole programs, which mix computing with scheduling. Each file opens with its program's definition, which the
 * peers follow too. */
#ifndef BENCH_PROGRAMS_H
#define BENCH_PROGRAMS_H

#include "common/tasks.h"
#include "common/work.h"

void run_sort(long n);
void run_matmul(long n);
void run_stencil(long n);
void run_stages(long n);
void run_broadcast(long n);
void run_fanout(long n);
void run_sieve(long n);
void run_service(long n);
void run_cache(long n);
void run_crawler(long n);
void run_build(long n);
void run_bank(long n);
void run_connections(long n);

#endif
