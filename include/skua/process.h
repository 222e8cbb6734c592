/** @file
 * Waiting for child processes and for signals.
 *
 * The rules of `<skua/io.h>` hold here too.
 */
#ifndef SKUA_PROCESS_H
#define SKUA_PROCESS_H

#include <signal.h>
#include <skua/io.h>

SKUA_BEGIN_DECLS

/** Waits up to `timeout` for one child to end, reaps it, and fills in `status` (may be NULL) as `waitpid` does. It
 * needs no `SIGCHLD` handler, and holds one descriptor while it waits. A call that fails leaves the child as it was.
 *
 * Returns 0, or:
 * - `-ECHILD` it is not a child, it has been reaped already, or `SIGCHLD` is ignored
 * - `-ETIMEDOUT` it did not end in time
 * - `-ECANCELED` the task is cancelled, even if the child has ended
 * - `-ENOSYS` it would have to wait, and the kernel is older than Linux 5.3
 * - `-EINVAL` `child` is not positive
 */
SKUA_API int skua_waitpid(pid_t child, int *status, skua_duration timeout);

/** A set of signals that are being caught, and those of them that have come. */
typedef struct skua_signals skua_signals;

/** Starts to catch `count` signals, such as `SIGTERM` and `SIGINT`, in place of their handlers or default actions.
 *
 * It changes no thread's mask, and works even if every thread blocks them. So a child process inherits nothing: after
 * `fork()` the signals act as they did before this call, and after `exec` they have their default actions. The handler
 * has `SA_RESTART`; a system call that is never restarted, such as `poll`, may fail with `EINTR` on a thread that does
 * not block them. The set holds two descriptors and one sleeping thread. The call also opens the caller's epoll set, so
 * the caller can still wait when no descriptor is left. Plain threads share one such set, which has its own thread.
 *
 * Returns 0, or:
 * - `-EBUSY` another set has one of the signals
 * - `-EINVAL` `out` or `numbers` is NULL, `count` is 0, or a signal is unknown, cannot be caught, or reports a fault
 * - `-EAGAIN` no thread could be started
 * - `-EMFILE` or `-ENFILE` no descriptor is left
 * - `-ENOMEM` no memory
 */
SKUA_API int skua_signals_create(skua_signals **out, const int *numbers, size_t count);

/** Takes the oldest signal that has come, waiting up to `timeout` for one. A signal that comes again before it is taken
 * counts once. Any number may wait, and each signal goes to one of them.
 *
 * Returns the signal's number, or:
 * - `-ETIMEDOUT` none came in time
 * - `-ECANCELED` the task is cancelled, even if one has come
 * - `-ESHUTDOWN` the set's descriptor was shut down, or the set was inherited through `fork()`
 * - `-EINVAL` `signals` is NULL
 */
SKUA_API int skua_signals_wait(skua_signals *signals, skua_duration timeout);

/** Returns a descriptor that has `POLLIN` while there is a signal to take, or NULL for NULL. You may wait for it, as in
 * a select, and shut it down. Do not read or close it. */
SKUA_API skua_fd *skua_signals_fd(const skua_signals *signals);

/** Gives the signals back their earlier actions, forgets those that were not taken, and frees the set. Does nothing to
 * NULL. */
SKUA_API void skua_signals_destroy(skua_signals *signals);

SKUA_END_DECLS

#endif
