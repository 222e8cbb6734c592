#include "programs/programs.h"
#include "workloads/workloads.h"

skua_pool *workload_pool;

const workload task_workloads[] = {
    {"spawn", 1000000, tenth, run_spawn},
    {"fib", 32, minus5, run_fib},
    {"fib_fork", 32, minus5, run_fib_fork},
    {"nqueens", 12, minus2, run_nqueens},
    {"tree", 10000, tenth, run_tree},
    {"tree_split", 10000, tenth, run_tree_split},
    {"skynet", 1000000, tenth, run_skynet},
    {"skynet_split", 1000000, tenth, run_skynet_split},
    {"join_forward", 4000000, tenth, run_join_forward},
    {"join_reverse", 4000000, tenth, run_join_reverse},
    {"yield", 5000000, tenth, run_yield},
    {"sleep", 1000, tenth, run_sleep},
    {"park", 100000, NULL, run_park},
    {"blocking", 64, NULL, run_blocking},
    {"sort", 3000000, tenth, run_sort},
    {0},
};

const workload thread_workloads[] = {
    {"submit", 1000000, tenth, run_submit},
    {"wake", 2000, tenth, run_wake},
    {0},
};

const workload server_workloads[] = {
    {0},
};
