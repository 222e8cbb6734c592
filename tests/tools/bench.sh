#!/usr/bin/env bash
# Every workload runs at a tiny size, passes its own check and prints its figures.
set -euo pipefail

bench=$1/bench

die() { echo "$*" >&2 && exit 1; }

# runs PROGRAM WORKLOAD N
runs() {
    local output
    output=$(timeout 60 "$bench/$1" "$2" "$3") || die "WORKERS=$WORKERS $* failed"
    for figure in "$2(_p50)?" cpu peak_memory; do
        grep -qE "^$figure [0-9.]+ " <<<"$output" || die "$* printed no $figure: $output"
    done
}

# exits STATUS ARGUMENT...
exits() {
    local status=0
    "$bench/skua_bench" "${@:2}" &>/dev/null || status=$?
    [[ $status -eq $1 ]] || die "skua_bench ${*:2} ended with $status, not $1"
}

declare -A sizes=([fib]=12 [fib_fork]=12 [fib_typed]=12 [nqueens]=6 [sleep]=3 [wake]=10 [blocking]=1 [pipeline]=50
    [sort]=10000 [matmul]=70 [stencil]=10 [build]=2 [fftw]=1 [fftw_nested]=1)
workloads=$("$bench/skua_bench" --list | cut -d' ' -f1 | grep -vx http)
for WORKERS in 1 2; do
    export WORKERS
    for workload in $workloads; do
        [[ $workload == loop_* ]] && size=3 || size=${sizes[$workload]:-1000}
        runs skua_bench "$workload" "$size"
    done
done
[[ $(ldd "$bench/skua_bench") == *libskua.so* ]] || die "skua_bench does not use the shared library"
runs skua_bench_static spawn 1000
runs skua_bench_libc spawn 1000

exits 1 nqueens 15
exits 2 spawn 0
exits 2 spawn ten
exits 3 no_such_workload

json=$("$bench/skua_suite" --benchmark_filter='^(fib|submit)/' --benchmark_format=json)
for counter in fib_ns submit_ns cpu_ms peak_memory_MiB; do
    grep -q "\"$counter\":" <<<"$json" || die "skua_suite gave no $counter"
done

# Every use of a call passes its own checks, and tools/corners reads the results.
results=$(mktemp)
trap 'rm -f "$results"' EXIT
WORKERS=1,2 "$bench/skua_calls" --benchmark_filter=size:1/ --benchmark_min_time=1e-9 --benchmark_out="$results" \
    >/dev/null
corners=$("$(dirname "$0")/../../tools/corners" --factor 0 "$results")
grep -q 'spawn/thread: size 1, 1 to 2 workers' <<<"$corners" || die "tools/corners did not compare worker counts"
