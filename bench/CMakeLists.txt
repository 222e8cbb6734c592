# The programs, all in bench/ of the build directory:
#   skua_bench  one workload, by the protocol that the peers follow too
#   skua_suite  every workload under Google Benchmark
#   skua_calls  every public call under Google Benchmark
# Each uses libskua.so and jemalloc. NAME_static has libskua.a instead, and NAME_libc has libc's allocator.
find_package(benchmark REQUIRED)
if(NOT TARGET skua_fftw)
    message(FATAL_ERROR "The benchmarks need FFTW 3.3.9 or later, with its threads library")
endif()

add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O3>) # as for the C and C++ peers
include_directories(. ${PROJECT_SOURCE_DIR}/include)

add_library(bench_allocator INTERFACE)
target_link_libraries(bench_allocator INTERFACE $<TARGET_NAME_IF_EXISTS:PkgConfig::skua_jemalloc>)
target_link_options(bench_allocator INTERFACE LINKER:--no-as-needed)

# Skua as README.md builds it.
add_library(bench_skua INTERFACE)
target_link_libraries(bench_skua INTERFACE skua::skua bench_allocator m)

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
    workloads/loops.c
    workloads/fftw.c
    common/loops.c
    common/transforms.c
    programs/sort.c
    programs/matmul.c
    programs/stencil.c
    programs/stages.c
    programs/broadcast.c
    programs/fanout.c
    programs/sieve.c
    programs/service.c
    programs/cache.c
    programs/crawler.c
    programs/build.c
    programs/bank.c
    programs/connections.c)
target_link_libraries(bench_workloads PUBLIC bench_common PRIVATE skua_fftw)
# Rust's compiler unrolls inner loops unasked, and gcc does not.
set_source_files_properties(programs/sort.c programs/matmul.c programs/stencil.c
    PROPERTIES COMPILE_OPTIONS -funroll-loops)

add_library(bench_main OBJECT workloads/main.c common/protocol.c)

# Makes NAME, NAME_static and NAME_libc from the libraries that follow.
function(add_linked_three_ways name)
    add_executable(${name})
    target_link_libraries(${name} PRIVATE ${ARGN} bench_skua)

    add_executable(${name}_static)
    target_link_libraries(${name}_static PRIVATE ${ARGN} skua::static bench_allocator)

    add_executable(${name}_libc)
    target_link_libraries(${name}_libc PRIVATE ${ARGN} skua::skua)
endfunction()

add_linked_three_ways(skua_bench bench_main bench_workloads)

add_executable(skua_suite workloads/suite.c)
target_link_libraries(skua_suite PRIVATE bench_workloads bench_harness bench_skua)

add_library(bench_calls OBJECT calls/main.c calls/sched.c calls/sync.c calls/chan.c calls/flow.c calls/io.c
    calls/cpp.cpp
    calls/stream.c)
add_linked_three_ways(skua_calls bench_calls bench_harness)
set_target_properties(skua_calls_static skua_calls_libc PROPERTIES EXCLUDE_FROM_ALL ON)

add_subdirectory(limiters)
add_subdirectory(network)
add_subdirectory(servers)
add_subdirectory(rates)
add_subdirectory(shapes)
