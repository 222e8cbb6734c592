# The programs, all in bench/ of the build directory:
#   skua_bench         one workload, by the protocol that the peers follow too; static, with jemalloc
#   skua_bench_shared  the same with libskua.so
#   skua_bench_libc    the same with libc's allocator
#   skua_suite         every workload under Google Benchmark
#   skua_calls         every public call under Google Benchmark; skua_calls_shared and _libc are built on request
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
    workloads/corners.c
    workloads/flow.c
    workloads/http.c
    programs/sort.c
    programs/matmul.c
    programs/stencil.c
    programs/stages.c
    programs/broadcast.c
    programs/fanout.c
    programs/sieve.c
    programs/service.c
    programs/cache.c)
target_link_libraries(bench_workloads PUBLIC bench_common)
# Rust's compiler unrolls inner loops unasked, and gcc does not.
set_source_files_properties(programs/sort.c programs/matmul.c programs/stencil.c
    PROPERTIES COMPILE_OPTIONS -funroll-loops)

add_library(bench_main OBJECT workloads/main.c common/protocol.c)

# Makes NAME, NAME_shared and NAME_libc from the libraries that follow.
function(add_linked_three_ways name)
    add_executable(${name})
    target_link_libraries(${name} PRIVATE ${ARGN} skua_program)

    add_executable(${name}_shared)
    target_link_libraries(${name}_shared PRIVATE ${ARGN} skua::skua $<TARGET_NAME_IF_EXISTS:PkgConfig::skua_jemalloc>)
    target_link_options(${name}_shared PRIVATE LINKER:--no-as-needed)

    add_executable(${name}_libc)
    target_link_libraries(${name}_libc PRIVATE ${ARGN} skua::static)
endfunction()

add_linked_three_ways(skua_bench bench_main bench_workloads)

add_executable(skua_suite workloads/suite.c)
target_link_libraries(skua_suite PRIVATE bench_workloads bench_harness skua_program)

add_library(bench_calls OBJECT calls/main.c calls/sched.c calls/sync.c calls/chan.c calls/flow.c calls/io.c)
add_linked_three_ways(skua_calls bench_calls bench_harness)
set_target_properties(skua_calls_shared skua_calls_libc PROPERTIES EXCLUDE_FROM_ALL ON)

add_subdirectory(limiters)
add_subdirectory(servers)
