# The programs, all in bench/ of the build directory:
#   skua_bench         one workload, by the protocol that the peers follow too; static, with jemalloc
#   skua_bench_shared  the same with libskua.so
#   skua_bench_libc    the same with libc's allocator
#   skua_suite         every workload under Google Benchmark
#   skua_calls         every public call under Google Benchmark
find_package(benchmark REQUIRED)

add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O3>) # as for the C and C++ peers
include_directories(. ${PROJECT_SOURCE_DIR}/include)

add_library(bench_common STATIC common/measure.c common/tasks.c)

add_library(bench_harness STATIC harness/harness.cpp harness/workers.c)
target_link_libraries(bench_harness PUBLIC bench_common PRIVATE benchmark::benchmark)

add_library(bench_workloads STATIC
    workloads/table.c
    workloads/tasks.c
    workloads/fork_join.c
    workloads/sync.c
    workloads/flow.c
    workloads/http.c
    programs/sort.c
    programs/matmul.c
    programs/stencil.c
    programs/stages.c
    programs/broadcast.c
    programs/fanout.c)
target_link_libraries(bench_workloads PUBLIC bench_common)
# Rust's compiler unrolls inner loops unasked, and gcc does not.
set_source_files_properties(programs/sort.c programs/matmul.c programs/stencil.c
    PROPERTIES COMPILE_OPTIONS -funroll-loops)

add_library(bench_main OBJECT workloads/main.c common/protocol.c)

add_executable(skua_bench)
target_link_libraries(skua_bench PRIVATE bench_main bench_workloads skua_program)

add_executable(skua_bench_shared)
target_link_libraries(skua_bench_shared PRIVATE bench_main bench_workloads skua::skua
    $<TARGET_NAME_IF_EXISTS:PkgConfig::skua_jemalloc>)
target_link_options(skua_bench_shared PRIVATE LINKER:--no-as-needed)

add_executable(skua_bench_libc)
target_link_libraries(skua_bench_libc PRIVATE bench_main bench_workloads skua::static)

add_executable(skua_suite workloads/suite.c)
target_link_libraries(skua_suite PRIVATE bench_workloads bench_harness skua_program)

add_executable(skua_calls calls/main.c calls/sched.c calls/sync.c calls/chan.c calls/flow.c calls/io.c)
target_link_libraries(skua_calls PRIVATE bench_harness skua_program)

add_subdirectory(limiters)
