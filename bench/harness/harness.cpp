#include "harness/harness.h"

#include <benchmark/benchmark.h>

#include <string>
#include <vector>

namespace {

benchmark::State *running;

void run(benchmark::State &state, harness_fn *fn, const void *context, size_t parameters) {
    harness_run batch{context, {}, state.max_iterations};
    for (size_t i = 0; i < parameters; i++) batch.arguments[i] = state.range(i);
    running = &state;
    while (state.KeepRunningBatch(batch.iterations)) state.SetIterationTime(static_cast<double>(fn(&batch)) / 1e9);
    running = nullptr;
}

} // namespace

void harness_register(const harness_benchmark *benchmark) {
    std::vector<std::string> names;
    std::vector<std::vector<int64_t>> values;
    for (const harness_parameter &parameter : benchmark->parameters) {
        if (!parameter.name) break;
        names.emplace_back(parameter.name);
        values.emplace_back(parameter.values, parameter.values + parameter.count);
    }
    auto *added = benchmark::RegisterBenchmark(benchmark->name, run, benchmark->fn, benchmark->context, names.size());
    added->UseManualTime()->MeasureProcessCPUTime();
    if (!names.empty()) added->ArgNames(names)->ArgsProduct(values);
    if (benchmark->iterations > 0) added->Iterations(benchmark->iterations);
}

void harness_counter(const char *name, double value) { running->counters[name] = value; }

void harness_describe(const char *key, const char *value) { benchmark::AddCustomContext(key, value); }

int harness_main(int argc, char **argv) {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
    const size_t matched = benchmark::RunSpecifiedBenchmarks();
    benchmark::Shutdown();
    return matched > 0 ? 0 : 1;
}
