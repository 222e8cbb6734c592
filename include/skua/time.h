/** @file
 * The clock, sleeping and deadlines.
 *
 * A timeout is relative, never expires early and never overflows. With SKUA_NOWAIT, a call that would have to wait
 * returns `-ETIMEDOUT`. A negative timeout has already run out: the call returns `-ETIMEDOUT` without trying. A passed
 * deadline gives `-ETIMEDOUT` too.
 *
 * An isolated sleep, timeout or timer is due at its exact time. A dense series shares wake-ups on a grid of 100
 * microseconds, so each may be that much later, or a little more. When long computations hold every worker, a task
 * that is due waits about 2 ms for a spare; in a fixed pool, until one of them waits, yields or returns.
 */
#ifndef SKUA_TIME_H
#define SKUA_TIME_H

#include <skua/base.h>

SKUA_BEGIN_DECLS

/** Nanoseconds on the monotonic clock. */
typedef int64_t skua_duration;

#define SKUA_NOWAIT INT64_C(0)                                 /**< Try, but do not wait. */
#define SKUA_FOREVER INT64_MAX                                 /**< Wait without a time limit. */
#define SKUA_US(n) ((skua_duration)((n)*INT64_C(1000)))        /**< `n` microseconds. */
#define SKUA_MS(n) ((skua_duration)((n)*INT64_C(1000000)))     /**< `n` milliseconds. */
#define SKUA_SEC(n) ((skua_duration)((n)*INT64_C(1000000000))) /**< `n` seconds. */

/** Returns CLOCK_MONOTONIC in nanoseconds. */
SKUA_API int64_t skua_now(void);

/** Waits for `duration`; zero or less is over at once.
 *
 * Returns 0, or:
 * - `-ECANCELED` the task is cancelled, whatever the duration
 * - `-ETIMEDOUT` the caller's deadline came first
 */
SKUA_API int skua_sleep(skua_duration duration);

/** Bounds a series of waits. Once `timeout` has passed, the calls that cancellation would end with `-ECANCELED` end
 * with `-ETIMEDOUT`, in the caller and in the jobs that it forks meanwhile. Deadlines nest, and only ever shorten. A
 * `timeout` of zero or less has passed already. Groups and spawned tasks inherit no deadline; a plain thread may have
 * one.
 *
 * Returns the value to give to skua_deadline_pop().
 */
SKUA_API int64_t skua_deadline_push(skua_duration timeout);

/** Restores the deadline that was in force before the skua_deadline_push() that returned `previous`. */
SKUA_API void skua_deadline_pop(int64_t previous);

SKUA_END_DECLS

#endif
