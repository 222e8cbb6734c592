// oneTBB. The thread that enters an arena is one of its WORKERS; for a plain thread all are TBB's own.
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <cstring>
#include <latch>
#include <optional>
#include <string_view>

#include "common/loops.h"
#include "fork_join.hpp"

using Group = tbb::task_group;

static tbb::task_arena arena;
static tbb::task_group_context *context; // one for all forks, where the default makes one for each
static std::optional<std::latch> pending;
static bool partition_statically;

template <class Partitioner> static void loop(size_t count, loop_body *body, void *arg) {
    using Range = tbb::blocked_range<size_t>;
    tbb::parallel_for(
        Range(0, count), [=](const Range &range) { body(range.begin(), range.end(), arg); }, Partitioner(), *context);
}

void even_loop(size_t count, loop_body *body, void *arg) {
    if (partition_statically)
        loop<tbb::static_partitioner>(count, body, arg);
    else
        loop<tbb::auto_partitioner>(count, body, arg);
}

void uneven_loop(size_t count, loop_body *body, void *arg) { loop<tbb::auto_partitioner>(count, body, arg); }

static long fib(long n) {
    if (n < 2) return n;
    long a, b;
    tbb::parallel_invoke([&] { a = fib(n - 1); }, [&] { b = fib(n - 2); }, *context);
    return a + b;
}

static void run_submit(long n) {
    long *slots = new_slots(n);
    const stopwatch start = stopwatch_start();
    pending.emplace(n);
    for (long i = 0; i < n; i++) arena.enqueue([=] { slots[i] = i, pending->count_down(); });
    pending->wait();
    report_each("submit", start, n);
    check_and_free_slots(slots, n);
}

static void run_wake(long n) {
    pending.emplace(n);
    measure_wake(
        n, [](long *slot) { arena.enqueue([=] { record_delay(slot), pending->count_down(); }); },
        [] { pending->wait(); });
}

int main(int argc, char **argv) {
    static const workload inside[] = {
        {"spawn", 1000000, tenth, run_spawn<Group>},
        {"fib", 32, minus5, [](long n) { measure_fib("fib", n, fib); }},
        {"nqueens", 12, minus2, [](long n) { measure_nqueens(n, queens<Group>); }},
        {"tree", 10000, tenth, [](long n) { measure_tree("tree", n, tree<Group>); }},
        {"skynet", 1000000, tenth, [](long n) { measure_skynet("skynet", n, skynet<Group>); }},
        EVEN_LOOP_WORKLOADS(""),
        EVEN_LOOP_WORKLOADS("_static"),
        UNEVEN_LOOP_WORKLOADS,
        {},
    };
    static const workload outside[] = {{"submit", 1000000, tenth, run_submit}, {"wake", 1000, tenth, run_wake}, {}};

    partition_statically = argc > 1 && std::string_view(argv[1]).ends_with("_static");
    bool plain = argc > 1 && (!strcmp(argv[1], "submit") || !strcmp(argv[1], "wake"));
    tbb::global_control threads(tbb::global_control::max_allowed_parallelism, workers() + plain);
    arena.initialize(workers(), plain ? 0 : 1);
    if (plain) return run_workload(outside, argc, argv);
    tbb::task_group_context shared;
    context = &shared;
    return arena.execute([&] { return run_workload(inside, argc, argv); });
}
