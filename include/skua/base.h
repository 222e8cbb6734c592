/** @file
 * What every Skua header relies on, and the rules that hold for every call.
 *
 * - Zero or more is success, and failure is a negative errno: `-EINVAL` for a bad argument, `-ENOMEM` for no memory.
 *   A call that fails has had no effect, unless it says otherwise.
 * - Every wait works from a task, which parks, and from a plain thread, which sleeps. Objects work across pools.
 * - A `pool` of NULL means the calling task's pool, else the default pool, which starts on first use.
 * - After a call that can wait, a task may be on another thread. `errno`, the rounding mode and C++'s exception state
 *   follow it; thread-locals and pthread mutexes do not.
 * - In an options struct zero is the default, and NULL is all defaults.
 */
#ifndef SKUA_BASE_H
#define SKUA_BASE_H

#include <assert.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SKUA_VERSION "0.1.0" /**< The version of these headers. */

#define SKUA_API __attribute__((visibility("default")))

#ifdef __cplusplus
#define SKUA_BEGIN_DECLS extern "C" {
#define SKUA_END_DECLS }
#else
#define SKUA_BEGIN_DECLS
#define SKUA_END_DECLS
#endif

SKUA_BEGIN_DECLS

/** The function of a task, a job or a callback. */
typedef void skua_task_fn(void *arg);

/** A set of worker threads and the tasks that they run. */
typedef struct skua_pool skua_pool;

/** Returns the version of the library that is loaded, such as "0.1.0". */
SKUA_API const char *skua_version(void);

/** Returns the address of the calling thread's `errno`. Compilers assume that libc's own never changes within a
 * function, which is false for a task, so this header redefines `errno` to ask afresh. */
SKUA_API int *skua_errno_location(void);

#undef errno
#define errno (*skua_errno_location())

SKUA_END_DECLS

#endif
