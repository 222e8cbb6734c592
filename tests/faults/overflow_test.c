/* A task that overflows dies by SIGSEGV at its own guard. The program's handler runs, or else Skua says what happened.
 */
#include "stack/guard.h"
#include "support/old_kernel.h"
#include "support/tasks.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STACK_SIZE = 128 << 10, NEIGHBOURS = 8 };

static uintptr_t first_frame;
static skua_waitgroup never_done;

/* If it returns, the access is made again, and kills. */
static void check_address(UNUSED int number, siginfo_t *about, UNUSED void *context) {
    const uintptr_t depth = first_frame - (uintptr_t)about->si_addr;
    if (depth < STACK_SIZE / 2 || depth > STACK_SIZE + SKUA__WIDE_GUARD_SIZE / 2) _exit(1);
    (void)!write(STDERR_FILENO, "handled", strlen("handled"));
}

static void install_handler(void) {
    const struct sigaction action = {.sa_sigaction = check_address,
                                     .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND)};
    OK(sigaction(SIGSEGV, &action, NULL));
}

/* Without instrumentation, since a sanitizer may move locals off the stack. */
#define ON_THE_STACK __attribute__((noinline, no_sanitize("address", "thread")))
#define KEEP_WHOLE(array) __asm__ volatile("" : : "r"(array)) /* or clang keeps only the element in use */

static ON_THE_STACK int recurse(int depth) {
    volatile char frame[200];
    KEEP_WHOLE(frame);
    frame[0] = 1;
    return depth == 0 ? 0 : recurse(depth - 1) + frame[0];
}

static ON_THE_STACK int leap(int value) {
    volatile char frame[4 * STACK_SIZE];
    KEEP_WHOLE(frame);
    frame[0] = (char)value;
    return frame[0];
}

TASK(overflow) {
    OK(skua_sleep(SKUA_MS(1))); /* a stack that borrows its guard must get one again */
    skua_task_set_name("deep");
    first_frame = (uintptr_t)__builtin_frame_address(0);
    CHECK((arg ? leap : recurse)(1 << 20) < 0);
}

TASK(stay_parked) { skua_waitgroup_wait(&never_done, SKUA_FOREVER); }

static void overflow_among(uint64_t parked, bool leaps) {
    skua_pool *const pool = POOL(.workers = 1, .max_workers = 1, .stack_size = STACK_SIZE);
    skua_waitgroup_add(&never_done, 1);
    for (uint64_t i = 0; i < parked; i++) OK(skua_spawn(pool, stay_parked, NULL));
    AWAIT_EQ(stats_of(pool).waiting, parked);
    run_in_task(pool, overflow, PTR(leaps));
}

/* Runs `fn` in a child that starts with the default action for SIGSEGV, and must die by it. Returns what it printed. */
static const char *last_words(skua_task_fn *fn) {
    static char text[1024];
    FILE *const log = tmpfile();
    CHECK(log);
    const int own_stderr = dup(STDERR_FILENO);
    GE(dup2(fileno(log), STDERR_FILENO), 0);
    NE(signal(SIGSEGV, SIG_DFL), SIG_ERR);
    const int status = status_of_child(fn);
    GE(dup2(own_stderr, STDERR_FILENO), 0);
    close(own_stderr);
    GE(pread(fileno(log), text, sizeof text - 1, 0), 0);
    fclose(log);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGSEGV) FAIL("status %#x: %s", status, text);
    return text;
}

/* Defines a test whose body must die by SIGSEGV, having printed `expected`, or no report of an overflow if that is
 * NULL. */
#define TEST_DIES(name, expected, is_disabled)                                                                         \
    TASK(name##_body);                                                                                                 \
    Test(overflow, name, .disabled = (is_disabled)) { check_words(last_words(name##_body), expected); }                \
    TASK(name##_body)

static void check_words(const char *text, const char *expected) {
    if (expected ? !strstr(text, expected) : strstr(text, "overflow") != NULL) FAIL("it printed \"%s\"", text);
}

TEST_DIES(runs_the_programs_handler, "handled", false) {
    install_handler();
    overflow_among(NEIGHBOURS, false);
}

TEST_DIES(by_one_huge_frame_cannot_leap_the_guard, "handled", false) {
    install_handler();
    overflow_among(NEIGHBOURS, true);
}

/* An emulator has no seccomp, and is like an old kernel as it is. */
TEST_DIES(dies_at_the_guard_on_an_old_kernel, "handled", EMULATED) {
    old_kernel_without(KERNEL_ALL_FEATURES);
    install_handler();
    overflow_among(NEIGHBOURS, false);
}

TEST_DIES(dies_at_a_borrowed_guard, "task deep (function 0x", UNDER_TSAN) { /* too many fibers for TSan */
    if (!EMULATED) old_kernel_without(KERNEL_ALL_FEATURES);
    overflow_among(SKUA__FIXED_GUARDS + SKUA__BORROWED_GUARDS + NEIGHBOURS, false);
}

TEST_DIES(is_reported_with_the_size_and_the_cure, "128 KiB.\nskua: raise stack_size", false) {
    overflow_among(NEIGHBOURS, false);
}

TEST_DIES(is_still_the_cause_of_death_if_no_one_reads_the_report, NULL, false) {
    int ends[2];
    OK(pipe(ends));
    GE(dup2(ends[1], STDERR_FILENO), 0);
    OK(close(ends[0]));
    overflow_among(NEIGHBOURS, false);
}

static void overflow_on_thread(UNUSED size_t begin, UNUSED size_t end, void *thread) {
    if (gettid() == INT(thread)) CHECK(recurse(1 << 20) < 0);
}

TEST_DIES(is_reported_in_a_range_that_a_plain_thread_runs, "128 KiB.\nskua: raise stack_size", false) {
    skua_pool *const pool = POOL(.workers = 1, .stack_size = STACK_SIZE);
    for (;; sleep_thread_for(SKUA_MS(1))) OK(skua_parallel_for(pool, 0, 1, 1, overflow_on_thread, PTR(gettid())));
}

TASK(write_to) { *(volatile char *)arg = 1; }

TEST_DIES(is_not_blamed_for_another_fault, NULL, false) {
    run_in_task(NULL, write_to, mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

TEST_DIES(handler_does_not_swallow_a_signal_that_was_sent, NULL, false) {
    run_in_task(NULL, do_nothing, NULL);
    OK(raise(SIGSEGV));
}

static char hook_stack[1 << 17];

TASK(install_signal_stack) { OK(sigaltstack(&(stack_t){.ss_sp = hook_stack, .ss_size = sizeof hook_stack}, NULL)); }

TASK(expect_hook_stack) {
    stack_t current;
    OK(sigaltstack(NULL, &current));
    EQ(current.ss_sp, hook_stack);
}

/* AddressSanitizer unmaps whichever signal stack a thread has at its exit. */
Test(overflow, leaves_a_hooks_signal_stack_in_place, .disabled = UNDER_ASAN) {
    skua_pool *const pool = POOL(.workers = 1, .max_workers = 1, .on_thread_start = install_signal_stack,
                                 .on_thread_stop = expect_hook_stack);
    run_in_task(pool, expect_hook_stack, NULL);
    finish_pool(pool);
}
