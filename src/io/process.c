/* Waiting for child processes and for signals. Each becomes a wait on a descriptor: a pidfd, or a pipe.
 *
 * A signal that is being caught:
 * 1. Some thread runs the handler. There is always one that can: a thread that only sleeps, with the signal unblocked.
 * 2. The handler sets `is_pending` and, if that was clear, writes the number to the pipe. So the pipe never fills.
 * 3. A waiter reads the number, and clears `is_pending`.
 *
 * Rejected: signalfd and sigwait, which need the signal blocked in every thread. A library cannot arrange that, and
 * children inherit the mask. */
#include "io/call.h"
#include "io/reactors.h"
#include "os/keep_errno.h"
#include "os/memory.h"
#include "os/thread.h"

#include <fcntl.h>
#include <skua/process.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- Children ---- */

typedef struct child_wait {
    pid_t child;
    int *status;
} child_wait;

static ssize_t try_reap(skua_fd *pidfd, void *arg) {
    SKUA__KEEP_ERRNO();
    (void)pidfd;
    const child_wait *const self = arg;
    const pid_t reaped = waitpid(self->child, self->status, WNOHANG);
    return reaped < 0 ? -errno : reaped == 0 ? -EAGAIN : 0;
}

static int open_pidfd(pid_t child) {
    SKUA__KEEP_ERRNO();
    const long raw = syscall(SYS_pidfd_open, child, 0);
    return raw >= 0 ? (int)raw : errno == ESRCH ? -ECHILD : -errno;
}

int skua_waitpid(pid_t child, int *status, skua_duration timeout) { /* NOLINT(readability-non-const-parameter) */
    if (child <= 0) return -EINVAL;
    child_wait self = {child, status};
    int result = skua__wait_admit(SKUA__WAIT_TAKE, timeout);
    if (result == 0) result = (int)try_reap(NULL, &self);
    if (result != -EAGAIN) return result;
    if (timeout == SKUA_NOWAIT) return -ETIMEDOUT;
    skua_fd *pidfd = NULL;
    result = skua__fd_create(&pidfd, SKUA__FD_DEVICE);
    if ((result = skua__fd_finish(&pidfd, pidfd, result < 0 ? result : open_pidfd(child))) < 0) return result;
    skua__io io;
    result = skua__io_begin(&io, pidfd, SKUA__READING, timeout, __func__);
    if (result == 0) result = (int)skua__io_perform(&io, try_reap, &self);
    skua__io_end(&io);
    skua_fd_close(pidfd);
    return result;
}

/* ---- Signals ---- */

struct skua_signals {
    pid_t process; /* all but the parker are constant */
    sigset_t caught;
    skua_fd *reader;
    int writer;
    skua__thread thread;
    skua__parker parker; /* ends the thread */
};

/* The state of one signal. It is static, since a handler may run after its skua_signals has gone. */
typedef struct slot {
    SKUA__ATOMIC(pid_t) process;     /* that catches it, or 0; whoever sets this owns `previous` */
    SKUA__ATOMIC(int) writer;        /* the pipe, or -1 */
    SKUA__ATOMIC(unsigned) handlers; /* that may be using `writer` */
    SKUA__ATOMIC(bool) is_pending;
    struct sigaction previous;
} slot;

static slot slots[NSIG];

static void on_signal(int number) {
    SKUA__KEEP_ERRNO();
    slot *const self = &slots[number];
    const pid_t process = skua__load(&self->process, relaxed);
    if (process != 0 && process != getpid()) { /* a child of fork(): act as if it had never been caught */
        sigaction(number, &self->previous, NULL);
        (void)raise(number);
        return;
    }
    /* Both pair with stop_catching(): it sees the count, or we see -1. */
    skua__fetch_add(&self->handlers, 1, seq_cst);
    const int writer = skua__load(&self->writer, seq_cst);
    /* Pairs with skua_signals_wait(), so that what came before a merged signal is visible to its waiter. */
    if (writer >= 0 && !skua__exchange(&self->is_pending, true, release))
        (void)!write(writer, &(uint8_t){(uint8_t)number}, 1);
    skua__fetch_sub(&self->handlers, 1, release);
}

static int start_catching(skua_signals *self, int number) {
    slot *const state = &slots[number];
    pid_t before = skua__load(&state->process, relaxed);
    /* Pairs with stop_catching(). */
    if (before == self->process || !skua__cas(&state->process, &before, self->process, acquire, relaxed)) return -EBUSY;
    if (before != 0) skua__store(&state->handlers, 0, relaxed); /* those were the parent's threads */
    skua__store(&state->is_pending, false, relaxed);
    skua__store(&state->writer, self->writer, seq_cst);
    struct sigaction replaced;
    sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK}, &replaced);
    if (replaced.sa_handler != on_signal) state->previous = replaced;
    sigaddset(&self->caught, number);
    return 0;
}

static void stop_catching(int number) {
    slot *const state = &slots[number];
    sigaction(number, &state->previous, NULL);
    skua__store(&state->writer, -1, seq_cst);
    for (unsigned round = 0; skua__load(&state->handlers, seq_cst) > 0;) skua__backoff(&round);
    skua__store(&state->process, 0, release);
}

static void *sleep_until_destroyed(void *arg) {
    skua__thread_prepare("skua-signals");
    skua__parker_wait(arg, SKUA__NEVER);
    return NULL;
}

static int start_thread(skua_signals *self) {
    skua__thread_attributes attributes;
    skua__thread_attributes_capture(&attributes, SKUA__MAIN_THREAD);
    sigfillset(&attributes.signal_mask);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&self->caught, number) == 1) sigdelset(&attributes.signal_mask, number);
    return skua__thread_start(&self->thread, &attributes, sleep_until_destroyed, &self->parker);
}

/* The C library refuses the signals that it keeps for itself. A fault would recur as soon as its handler returned. */
static bool can_be_caught(int number) {
    SKUA__KEEP_ERRNO();
    switch (number) {
    case SIGKILL:
    case SIGSTOP:
    case SIGSEGV:
    case SIGBUS:
    case SIGILL:
    case SIGFPE: return false;
    default: return number > 0 && number < NSIG && sigaction(number, NULL, &(struct sigaction){0}) == 0;
    }
}

/* Returns the end to read, or a negative errno. */
static int open_pipe(int *writer) {
    SKUA__KEEP_ERRNO();
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) return -errno;
    *writer = ends[1];
    return ends[0];
}

static void release(skua_signals *self) {
    SKUA__KEEP_ERRNO();
    for (int number = 1; number < NSIG && self->process == getpid(); number++)
        if (sigismember(&self->caught, number) == 1) stop_catching(number);
    skua_fd_close(self->reader);
    if (self->writer >= 0) close(self->writer);
    skua__free(self, sizeof *self);
}

int skua_signals_create(skua_signals **out, const int *numbers, size_t count) {
    if (!out || !numbers || count == 0) return -EINVAL;
    for (size_t i = 0; i < count; i++)
        if (!can_be_caught(numbers[i])) return -EINVAL;
    /* Make the epoll set now: by the first wait, a server's clients may have used up the descriptors. */
    skua__reactor *reactor = NULL;
    int status = skua__reactor_get(&reactor);
    if (status < 0) return status;
    skua_signals *const self = skua__alloc(sizeof *self);
    if (!self) return -ENOMEM;
    *self = (skua_signals){.process = getpid(), .writer = -1};
    sigemptyset(&self->caught);
    skua_fd *reader = NULL;
    status = skua__fd_create(&reader, SKUA__FD_PIPE);
    status = skua__fd_finish(&self->reader, reader, status < 0 ? status : open_pipe(&self->writer));
    for (size_t i = 0; i < count && status == 0; i++)
        if (!sigismember(&self->caught, numbers[i])) status = start_catching(self, numbers[i]);
    if (status == 0) status = start_thread(self);
    if (status < 0)
        release(self);
    else
        *out = self;
    return status;
}

int skua_signals_wait(skua_signals *signals, skua_duration timeout) {
    if (!signals) return -EINVAL;
    if (signals->process != getpid()) return -ESHUTDOWN;
    uint8_t number = 0;
    const ssize_t length = skua_read(signals->reader, &number, 1, timeout);
    if (length <= 0) return length < 0 ? (int)length : -ESHUTDOWN;
    skua__exchange(&slots[number].is_pending, false, acquire); /* pairs with on_signal() */
    return number;
}

skua_fd *skua_signals_fd(const skua_signals *signals) { return signals ? signals->reader : NULL; }

void skua_signals_destroy(skua_signals *signals) {
    if (!signals) return;
    if (signals->process == getpid()) {
        skua__parker_signal(&signals->parker);
        skua__thread_join(&signals->thread);
    }
    release(signals);
}
