/* Skua's side of each workload. bench/README.md defines them; bench/peers has the other sides. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "common/protocol.h"
#include "common/tasks.h"
#include "common/work.h"

/* The pool under test, and its size. The runner sets them before a workload starts. */
extern skua_pool *workload_pool;
extern long workload_workers;

extern const workload task_workloads[];   /* driven by a task of the pool */
extern const workload thread_workloads[]; /* driven by a plain thread */
extern const workload server_workloads[]; /* driven by a task, until the process is killed */

/* tasks.c */
void run_spawn(long n);
void run_submit(long n);
void run_yield(long n);
void run_sleep(long n);
void run_park(long n);
void run_wake(long n);
void run_blocking(long n);

/* fork_join.c */
void run_fib(long n);
void run_fib_fork(long n);
void run_fib_typed(long n);
void run_nqueens(long n);
void run_tree(long n);
void run_tree_fork(long n);
void run_tree_split(long n);
void run_skynet(long n);
void run_skynet_fork(long n);
void run_skynet_split(long n);
void run_join_forward(long n);
void run_join_reverse(long n);

/* sync.c */
void run_pingpong(long n);
void run_timed_wait(long n);
void run_pipeline(long n);
void run_chan(long n);
void run_chan_batch(long n);
void run_mutex(long n);
void run_limiter(long n);
void run_limited(long n);

/* corners.c */
void run_mutex_held(long n);
void run_mutex_work(long n);
void run_rwlock(long n);
void run_cond(long n);
void run_chan_large(long n);
void run_select_busy(long n);
void run_select_idle(long n);

/* flow.c */
void run_future(long n);
void run_request(long n);
void run_timer(long n);

/* http.c */
void run_http(long port);

#endif
