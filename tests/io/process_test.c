/* skua_waitpid and skua_signals. Every signal goes to the test's own process, or to its own child. */
#include "io/sockets.h"

#include <sys/resource.h>
#include <sys/wait.h>

/* The child exits with 3 once `*release` is closed. */
static pid_t start_child(int *release) {
    int ends[2];
    OK(pipe(ends));
    const pid_t child = fork();
    GE(child, 0);
    if (child == 0) {
        close(ends[1]);
        while (read(ends[0], &(char){0}, 1) != 0) continue;
        _exit(3);
    }
    close(ends[0]);
    *release = ends[1];
    return child;
}

static int await_child(void *child) { return skua_waitpid(INT(child), NULL, HOUR); }

TASK(close_later) {
    OK(skua_sleep(SKUA_MS(2)));
    close(INT(arg));
}

TestSuite(waitpid, .disabled = UNDER_VALGRIND); /* it does not know pidfd_open */

TEST_BOTH(waitpid, reaps_a_child_only_when_it_succeeds) {
    int release = -1;
    int status = 0;
    const pid_t child = start_child(&release);
    TIMES_OUT(skua_waitpid(child, &status, timeout));
    check_cancellation_ends(await_child, PTR(child));
    OK(skua_spawn(NULL, close_later, PTR(release)));
    errno = EDOM;
    OK(skua_waitpid(child, &status, HOUR));
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
    EQ(await_child(PTR(child)), -ECHILD);
    EQ(await_child(PTR(getpid())), -ECHILD);
    EQ(await_child(PTR(0)), -EINVAL);
    EQ(await_child(PTR(-1)), -EINVAL);
    EQ(errno, EDOM);
}

static skua_signals *catch_both(void) {
    skua_signals *signals = NULL;
    OK(skua_signals_create(&signals, (int[]){SIGUSR1, SIGUSR2, SIGUSR1}, 3));
    return signals;
}

static int await_signal(void *signals) { return skua_signals_wait(signals, HOUR); }

TEST_BOTH(signals, come_in_order_and_merge) {
    skua_signals *const signals = catch_both();
    TIMES_OUT(skua_signals_wait(signals, timeout));
    check_cancellation_ends(await_signal, signals);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 100; i++) OK(raise(i % 2 ? SIGUSR1 : SIGUSR2));
        EQ(skua_fd_wait(skua_signals_fd(signals), POLLIN, HOUR), POLLIN);
        EQ(await_signal(signals), SIGUSR2);
        EQ(await_signal(signals), SIGUSR1);
        EQ(skua_signals_wait(signals, SKUA_NOWAIT), -ETIMEDOUT);
    }
    OK(skua_fd_shutdown(skua_signals_fd(signals)));
    EQ(await_signal(signals), -ESHUTDOWN);
    skua_signals_destroy(signals);
}

TEST_BOTH(signals, can_be_awaited_when_no_descriptor_is_left) {
    skua_signals *const signals = catch_both();
    struct rlimit limit;
    OK(getrlimit(RLIMIT_NOFILE, &limit));
    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}));
    const int status = skua_signals_wait(signals, SKUA_MS(1));
    OK(setrlimit(RLIMIT_NOFILE, &limit));
    EQ(status, -ETIMEDOUT);
    skua_signals_destroy(signals);
}

TASK(signal_later) {
    OK(skua_sleep(SKUA_MS(2)));
    OK(kill(getpid(), SIGUSR1));
}

static void check_arrival(int how) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    OK(pthread_sigmask(how, &set, NULL));
    skua_signals *const signals = catch_both();
    OK(skua_spawn(NULL, signal_later, NULL));
    EQ(skua_signals_wait(signals, SKUA_FOREVER), SIGUSR1);
    OK(pthread_sigmask(SIG_BLOCK, NULL, &set));
    EQ(sigismember(&set, SIGUSR1), how == SIG_BLOCK);
    skua_signals_destroy(signals);
}

Test(signals, arrive_if_no_thread_blocks_them) { check_arrival(SIG_UNBLOCK); }
Test(signals, arrive_if_every_thread_blocks_them) { check_arrival(SIG_BLOCK); }

/* ThreadSanitizer runs no handler in the child of a process that has threads. */
Test(signals, act_as_before_in_a_child_and_afterwards, .disabled = UNDER_TSAN) {
    CHECK(signal(SIGUSR2, SIG_IGN) != SIG_ERR);
    skua_signals *const signals = catch_both();
    const pid_t child = fork();
    if (child == 0) {
        EQ(await_signal(signals), -ESHUTDOWN);
        OK(raise(SIGUSR2));
        OK(raise(SIGUSR1));
        _exit(0);
    }
    int status = 0;
    EQ(waitpid(child, &status, 0), child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
    EQ(skua_signals_wait(signals, SKUA_NOWAIT), -ETIMEDOUT);
    skua_signals_destroy(signals);
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL && signal(SIGUSR2, SIG_DFL) == SIG_IGN);
}

Test(signals, can_be_caught_again_in_a_child, .disabled = !FORKS_AMONG_THREADS) {
    skua_signals *const inherited = catch_both();
    const pid_t child = fork();
    if (child == 0) {
        skua_signals *const own = catch_both();
        skua_signals_destroy(inherited);
        OK(raise(SIGUSR1));
        EQ(await_signal(own), SIGUSR1);
        skua_signals_destroy(own);
        _exit(signal(SIGUSR1, SIG_DFL) != SIG_DFL);
    }
    int status = -1;
    EQ(waitpid(child, &status, 0), child);
    OK(status);
    skua_signals_destroy(inherited);
}

Test(signals, refuse_what_cannot_be_caught) {
    skua_signals_destroy(catch_both()); /* the epoll set of plain threads stays */
    const int descriptors = open_descriptors();
    skua_signals *const first = catch_both();
    skua_signals *signals = NULL;
    EQ(skua_signals_create(&signals, (int[]){SIGWINCH, SIGUSR2}, 2), -EBUSY);
    CHECK(signal(SIGWINCH, SIG_DFL) == SIG_DFL);
    const int refused[] = {0, -1, NSIG, SIGKILL, SIGSTOP, SIGSEGV, SIGRTMIN - 1};
    for (size_t i = 0; i < LENGTH(refused); i++) EQ(skua_signals_create(&signals, &refused[i], 1), -EINVAL);
    EQ(skua_signals_create(NULL, &(int){SIGHUP}, 1), -EINVAL);
    EQ(skua_signals_create(&signals, NULL, 1), -EINVAL);
    EQ(skua_signals_create(&signals, &(int){SIGHUP}, 0), -EINVAL);
    EQ(await_signal(NULL), -EINVAL);
    CHECK(!signals && !skua_signals_fd(NULL));
    skua_signals_destroy(NULL);
    skua_signals_destroy(first);
    EQ(open_descriptors(), descriptors);
}
