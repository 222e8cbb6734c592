#include "common/loops.h"
#include "common/transforms.h"
#include "programs/programs.h"
#include "workloads/workloads.h"

skua_pool *workload_pool;
long workload_workers;

const workload task_workloads[] = {
    {"spawn", 1000000, tenth, run_spawn},
    {"fib", 32, minus5, run_fib},
    {"fib_fork", 32, minus5, run_fib_fork},
    {"fib_typed", 32, minus5, run_fib_typed},
    {"nqueens", 12, minus2, run_nqueens},
    {"tree", 10000, tenth, run_tree},
    {"tree_fork", 10000, tenth, run_tree_fork},
    {"tree_split", 10000, tenth, run_tree_split},
    {"skynet", 1000000, tenth, run_skynet},
    {"skynet_fork", 1000000, tenth, run_skynet_fork},
    {"skynet_split", 1000000, tenth, run_skynet_split},
    {"join_forward", 4000000, tenth, run_join_forward},
    {"join_reverse", 4000000, tenth, run_join_reverse},
    {"yield", 5000000, tenth, run_yield},
    {"sleep", 1000, tenth, run_sleep},
    {"park", 100000, NULL, run_park},
    {"blocking", 64, NULL, run_blocking},
    {"pingpong", 1000000, tenth, run_pingpong},
    {"timed_wait", 500000, tenth, run_timed_wait},
    {"pipeline", 10000, tenth, run_pipeline},
    {"chan", 4000000, tenth, run_chan},
    {"chan_batch", 4000000, tenth, run_chan_batch},
    {"mutex", 4000000, tenth, run_mutex},
    {"limiter", 2000000, tenth, run_limiter},
    {"limited", 1000000, tenth, run_limited},
    {"mutex_held", 500000, tenth, run_mutex_held},
    {"mutex_work", 500000, tenth, run_mutex_work},
    {"rwlock", 4000000, tenth, run_rwlock},
    {"cond", 2000000, tenth, run_cond},
    {"chan_large", 300000, tenth, run_chan_large},
    {"select_busy", 100000, tenth, run_select_busy},
    {"select_idle", 100000, tenth, run_select_idle},
    {"future", 1000000, tenth, run_future},
    {"request", 200000, tenth, run_request},
    {"timer", 1000000, tenth, run_timer},
    EVEN_LOOP_WORKLOADS(""),
    UNEVEN_LOOP_WORKLOADS,
    FFTW_WORKLOADS,
    {"sort", 3000000, tenth, run_sort},
    {"matmul", 768, tenth, run_matmul},
    {"stencil", 5000, tenth, run_stencil},
    {"stages", 40000, tenth, run_stages},
    {"broadcast", 10000, tenth, run_broadcast},
    {"fanout", 30000, tenth, run_fanout},
    {"sieve", 12000, tenth, run_sieve},
    {"service", 500000, tenth, run_service},
    {"cache", 2000000, tenth, run_cache},
    {"crawler", 100000, tenth, run_crawler},
    {"build", 12, tenth, run_build},
    {"bank", 150000, tenth, run_bank},
    {"connections", 60000, tenth, run_connections},
    {0},
};

const workload thread_workloads[] = {
    {"submit", 1000000, tenth, run_submit},
    {"wake", 1000, tenth, run_wake},
    EVEN_LOOP_WORKLOADS("_main"),
    {0},
};

const workload server_workloads[] = {
    {"http", 8080, NULL, run_http},
    {0},
};
