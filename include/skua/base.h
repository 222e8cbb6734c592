/** @file
 * The rules that hold for every call.
 *
 * Errors:
 * - Zero or more is success, and failure is a negative errno: `-EINVAL` for a bad argument, `-ENOMEM` for no memory.
 *   A call that fails has had no effect, unless it says otherwise.
 * - A call that returns no status takes NULL for an object only where it says so. Where a call aborts, it first names
 *   itself and the misuse on standard error.
 * - No call is safe in a signal handler.
 *
 * Arguments:
 * - A `pool` of NULL means the calling task's pool, else the default pool, which starts on first use. If it cannot, the
 *   call returns the error of skua_pool_create().
 * - In an options struct zero is the default, and NULL is all defaults. Options are copied.
 *
 * Waiting:
 * - Any function that Skua runs as a task or job may wait: spawned, forked, a future's, a group's or a timer's.
 * - Every wait works from a task, which parks while its worker runs others, and from a plain thread, which sleeps.
 *   Objects work across pools. Timeouts and deadlines are in `<skua/time.h>`, and cancellation in `<skua/task.h>`.
 * - After a call that can wait, even if it did not, a task may be on another thread. skua_blocking_begin() is such a
 *   call. A task never moves inside a blocking section, in an unlock, signal, release, done or fork, in a spawn into
 *   its own pool, or in a call with SKUA_NOWAIT.
 * - The floating-point mode and exception flags belong to the task, which starts with the default mode and no flag
 *   raised. C++'s exception state and `errno` follow the task too, in files that include a Skua header.
 * - Never write `errno = f()` if `f` can wait: the compiler may take the address first, and then stores to the old
 *   thread's `errno`. Keep the result in a variable, and assign that.
 * - Thread-locals and pthread mutexes stay with the thread: use a skua_key, a skua_mutex, or skua_blocking_begin().
 *   That includes another library's thread-locals, such as OpenSSL's error queue, and `errno` in code that was compiled
 *   without a Skua header. If such a library calls a function of yours that waits, wait in a blocking section.
 *
 * Lifetimes:
 * - Destroying a pool, future, group or timer cancels it and waits, even in a cancelled task. Afterwards none of its
 *   functions is running or will run.
 * - Whoever a release, send, unlock or done wakes may free that object at once. Any other call on an object must have
 *   returned before it is destroyed, unless it says otherwise.
 */
#ifndef SKUA_BASE_H
#define SKUA_BASE_H

#include <assert.h>
#include <errno.h>
#include <skua/internal/cxx_runtime.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SKUA_VERSION "0.1.0" /**< The version of these headers. */

#define SKUA__EXPORT __attribute__((visibility("default")))

/* For functions. A call through the PLT would cost one more jump, which is 5% of a channel operation. */
#if __has_attribute(noplt)
#define SKUA_API SKUA__EXPORT __attribute__((noplt))
#else
#define SKUA_API SKUA__EXPORT
#endif

#ifdef __cplusplus
#define SKUA_BEGIN_DECLS extern "C" {
#define SKUA_END_DECLS }
#else
#define SKUA_BEGIN_DECLS
#define SKUA_END_DECLS
#endif

SKUA_BEGIN_DECLS

/** The function of a task, a job or a callback. Like every function that Skua runs, it must end by returning: not by
 * an exception, `longjmp` or `pthread_exit`. */
typedef void skua_task_fn(void *arg);

/** A set of worker threads and the tasks that they run. */
typedef struct skua_pool skua_pool;

/** Returns the version of the library that is loaded, such as "0.1.0". The text is static. */
SKUA_API const char *skua_version(void);

/** Returns the address of the calling thread's `errno`. Compilers assume that libc's own never changes within a
 * function, which is false for a task, so this header redefines `errno` to ask afresh. */
SKUA_API int *skua_errno_location(void);

#undef errno
#define errno (*skua_errno_location())

SKUA_END_DECLS

#endif
