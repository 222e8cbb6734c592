# Tests of the test runner: a planted fault must fail the run, and for the right reason.
add_executable(planted planted.c)
target_link_libraries(planted PRIVATE test_support)

set(run_planted ${SKUA_TEST_LAUNCHER} $<TARGET_FILE:planted>)

function(must_fail fault report)
    skua_add_test(runner_fails_on_${fault}
        ${CMAKE_CURRENT_SOURCE_DIR}/must_fail.sh ${fault} ${report} ${run_planted} ${ARGN})
endfunction()

skua_add_test(runner_passes_without_a_fault ${run_planted} --filter planted/nothing)
must_fail(check "check failed")
# Criterion itself hangs if the time runs out while the test's process is still starting.
must_fail(hang "Timed out" --timeout $<IF:$<EQUAL:${SKUA_TEST_SLOWDOWN},1>,3,15>)
if(SKUA_SANITIZE MATCHES thread)
    must_fail(race "data race")
endif()
if(SKUA_SANITIZE MATCHES address)
    must_fail(overrun "heap-buffer-overflow")
    must_fail(leak "detected memory leaks")
endif()
if(SKUA_SANITIZE MATCHES undefined)
    must_fail(overflow "signed integer overflow")
endif()
if(under_valgrind)
    must_fail(overrun "Invalid write")
    must_fail(leak "definitely lost")
endif()
