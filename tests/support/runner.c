/* The main function of every test program. Left to its defaults, Criterion lets a hung test run for ever and passes a
 * test in which a sanitizer found a fault. tests/runner checks that neither happens here. */
#include "support/check.h"

#include <criterion/internal/ordered-set.h>
#include <criterion/options.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT_SECONDS = 60 };

/* The sanitizers look these up by name. A finding must end the process with a signal: Criterion ignores the exit
 * status of a test that has returned. */
const char *__asan_default_options(void);
const char *__tsan_default_options(void);
const char *__ubsan_default_options(void);
const char *__asan_default_options(void) { return "abort_on_error=1:allocator_may_return_null=1"; }
const char *__tsan_default_options(void) {
    return "halt_on_error=1:abort_on_error=1:allocator_may_return_null=1:die_after_fork=0:atexit_sleep_ms=0";
}
const char *__ubsan_default_options(void) { return "abort_on_error=1:print_stacktrace=1"; }

#if UNDER_TSAN && defined(__x86_64__)
/* Criterion maps its arena at an address drawn from rand_r, and most lie where TSan forbids. These do not. */
int rand_r(UNUSED unsigned *seed) {
    static unsigned calls;
    return (int)(0x350000 + (calls++ * 16 & 0x3fff));
}
#endif

#if UNDER_QEMU
/* Criterion runs each test by executing this program again, which the kernel cannot do without the emulator. */
int execve(const char *path, char *const argv[], char *const envp[]) {
    enum { MOST_ARGUMENTS = 64 };
    const char *emulated[MOST_ARGUMENTS] = {"env", "qemu-aarch64", path};
    for (size_t i = 1; argv[i] && i + 3 < MOST_ARGUMENTS; i++) emulated[i + 2] = argv[i];
    return (int)syscall(SYS_execve, "/usr/bin/env", emulated, envp);
}
#endif

/* --timeout only lowers the timeouts that tests already have. */
static void give_every_test_a_timeout(struct criterion_test_set *tests) {
    FOREACH_SET(struct criterion_suite_set * suite, tests->suites) {
        if (!suite->tests || (suite->suite.data && suite->suite.data->timeout > 0)) continue;
        FOREACH_SET(struct criterion_test * test, suite->tests) {
            if (test->data->timeout <= 0) test->data->timeout = DEFAULT_TIMEOUT_SECONDS;
        }
    }
}

int main(int argc, char *argv[]) {
    struct criterion_test_set *tests = criterion_initialize();
    bool passed = true;
    if (criterion_handle_args(argc, argv, true)) {
        criterion_options.jobs = 1; /* in a parallel run, an earlier deadline discards the later ones */
        give_every_test_a_timeout(tests);
        passed = criterion_run_all_tests(tests);
    }
    criterion_finalize(tests);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
