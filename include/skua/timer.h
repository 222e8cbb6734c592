/** @file
 * Timers: tasks that start later, once or again and again.
 *
 * A callback is a task that starts clean, and may wait. It never starts early, and runs of one timer never overlap;
 * different timers that are due together start in no particular order. A delay of zero or less is due now. Every call
 * works from any thread, and a handle may outlive its pool. Closing a pool stops its timers.
 *
 * A timer that is stopped before its run never calls its function, and only skua_timer_cancel() says so. Give a
 * callback an argument to free only if you keep the handle and ask.
 */
#ifndef SKUA_TIMER_H
#define SKUA_TIMER_H

#include <skua/time.h>

SKUA_BEGIN_DECLS

/** A scheduled callback. */
typedef struct skua_timer skua_timer;

/** Runs `fn(arg)` as a task of `pool` after `delay`. Never waits, and the pool's bounds do not apply. `*out` is set
 * before the run can start. If `out` is NULL the timer frees itself, after its run or when the pool closes.
 *
 * Returns 0, or:
 * - `-ESHUTDOWN` the pool is closed, even if the caller is one of its tasks
 * - `-EINVAL` `fn` is NULL
 * - `-ENOMEM` no memory
 */
SKUA_API int skua_schedule_once(skua_timer **out, skua_pool *pool, skua_duration delay, skua_task_fn *fn, void *arg);

/** Like skua_schedule_once(), but runs at `first + k * period` from now, without drift. Ticks that pass before a run
 * has ended are skipped.
 *
 * Also returns `-EINVAL` if `out` is NULL or `period` is not above 0.
 */
SKUA_API int skua_schedule_fixed_rate(skua_timer **out, skua_pool *pool, skua_duration first, skua_duration period,
                                      skua_task_fn *fn, void *arg);

/** Like skua_schedule_once(), but runs after `first`, and then `delay` after the end of each run.
 *
 * Also returns `-EINVAL` if `out` is NULL or `delay` is not above 0.
 */
SKUA_API int skua_schedule_fixed_delay(skua_timer **out, skua_pool *pool, skua_duration first, skua_duration delay,
                                       skua_task_fn *fn, void *arg);

/** Moves the next run to `delay` from now, or to the end of the current run if that is later. It re-arms a timer that
 * was cancelled or has run. A fixed rate counts its ticks from the new time.
 *
 * Returns 0, or:
 * - `-ESHUTDOWN` the pool is closed or destroyed
 * - `-ECANCELED` the caller is the callback, and the timer is being destroyed
 * - `-EINVAL` `timer` is NULL
 */
SKUA_API int skua_timer_reset(skua_timer *timer, skua_duration delay);

/** Stops the timer until it is reset. A run that has started goes on undisturbed, and the call does not wait for it.
 *
 * Returns true if it prevented a run, and false for NULL.
 */
SKUA_API bool skua_timer_cancel(skua_timer *timer);

/** Stops the timer, cancels a run that has started, waits for it, and frees the timer. From its own callback, or a job
 * of that, it does all this but wait. Does nothing to NULL. */
SKUA_API void skua_timer_destroy(skua_timer *timer);

SKUA_END_DECLS

#endif
