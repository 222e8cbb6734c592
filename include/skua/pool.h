/** @file
 * Pools of worker threads.
 *
 * Returning from `main` with live pools is safe, and so is `dlclose`. After `fork()` the child gets a fresh default
 * pool and may create others; the pools that it inherited answer `-ESHUTDOWN`. A child forked from a task may only
 * exec or exit.
 */
#ifndef SKUA_POOL_H
#define SKUA_POOL_H

#include <skua/time.h>

SKUA_BEGIN_DECLS

/** The settings of a pool. Zero is the default for each. */
typedef struct skua_pool_options {
    /** For thread names, dumps and traces; copied, up to 63 bytes. Default: "skua". */
    const char *name;
    /** Threads, spares aside. Default: `SKUA_WORKERS`, else the CPUs allowed by affinity and cgroup quota. */
    unsigned workers;
    /** The ceiling on threads, at most 4,096. Equal to `workers`: a fixed pool. Default: 512, or `workers` if more. */
    unsigned max_workers;
    /** A spare thread exits after this long out of use. Default: 10 s. */
    skua_duration idle_timeout;
    /** The most tasks from outside the pool that may wait to start. Default: no bound. */
    size_t queue_capacity;
    /** The most tasks from outside the pool that may have started and not finished. Default: no bound. */
    size_t max_tasks;
    /** Bytes of stack for each task: raised to 32 KiB, and at most 1 GiB. Every task and job starts with at least half
     * of it free. Default: 256 KiB. */
    size_t stack_size;
    /** Runs first on every worker thread, spares too, as on a plain thread. */
    void (*on_thread_start)(void *arg);
    /** Runs last on every worker thread. */
    void (*on_thread_stop)(void *arg);
    /** The argument of both hooks. */
    void *hook_arg;
    /** Leave zero. */
    uint64_t reserved[7];
} skua_pool_options;
static_assert(sizeof(skua_pool_options) == 128, "the size is part of the ABI");

/** A pool's counters. They are read one by one while the pool runs, so they agree exactly only when it is at rest. */
typedef struct skua_pool_stats {
    uint64_t threads;     /**< Worker threads now, spares included. */
    uint64_t idle;        /**< Those with nothing to run. */
    uint64_t blocked;     /**< Those in a blocking section. */
    uint64_t queued;      /**< Tasks accepted and not started. */
    uint64_t waiting;     /**< Tasks that are parked. */
    uint64_t stacks;      /**< Stacks that hold memory. */
    uint64_t completed;   /**< Tasks finished so far. */
    uint64_t stolen;      /**< Tasks and jobs that one worker has taken from another so far. */
    uint64_t handoffs;    /**< Times that a spare was brought in. */
    uint64_t reserved[7]; /**< Zero. */
} skua_pool_stats;
static_assert(sizeof(skua_pool_stats) == 128, "the size is part of the ABI");

/** Starts a pool. Its workers have the caller's signal mask.
 *
 * Returns 0, or:
 * - `-EINVAL` `out` is NULL, `workers` is above an explicit `max_workers`, or an option is out of range
 * - `-ENOMEM` no memory
 * - `-EAGAIN` a thread could not be started
 */
SKUA_API int skua_pool_create(skua_pool **out, const skua_pool_options *options);

/** Refuses new work from outside with `-ESHUTDOWN`, stops the pool's timers, and waits until every accepted task and
 * continuation, and all that those spawn, has finished. Cancellation does not end the wait.
 *
 * Returns 0, or:
 * - `-ETIMEDOUT` tasks remain; the pool stays closed and goes on draining
 * - `-EDEADLK` the caller is one of the pool's tasks
 * - `-EINVAL` it is the default pool
 * - `-ESHUTDOWN` the pool was inherited through `fork()`
 */
SKUA_API int skua_pool_close(skua_pool *pool, skua_duration timeout);

/** Waits until the pool has no task left, and leaves it open. Cancellation does not end the wait.
 *
 * Returns 0, `-ETIMEDOUT`, `-EDEADLK` or `-ESHUTDOWN`, as skua_pool_close() does.
 */
SKUA_API int skua_pool_wait(skua_pool *pool, skua_duration timeout);

/** Closes the pool, cancels all of its tasks, waits for them and frees it. Queued tasks still run, already cancelled.
 * Does nothing to NULL. Aborts if the caller is one of the pool's tasks. */
SKUA_API void skua_pool_destroy(skua_pool *pool);

/** Reads the pool's counters into `out`. */
SKUA_API void skua_pool_get_stats(skua_pool *pool, skua_pool_stats *out);

/** Writes a description of the pool to `fd`: its name and counters, then every task that has started, with what it
 * waits on, for how long, and its backtrace. Like tasks are grouped. The text is for people, and may change.
 *
 * The pool runs on meanwhile. The call keeps its thread until all is written, and is not safe in a signal handler.
 *
 * Returns 0, or:
 * - `-EBADF`, or another error of `write()`
 * - `-ENOMEM` no memory; nothing was written
 * - `-ESHUTDOWN` the pool was inherited through `fork()`
 */
SKUA_API int skua_pool_dump(skua_pool *pool, int fd);

/** Sets the options with which the default pool will start.
 *
 * Returns 0, or:
 * - `-EBUSY` it has started already
 * - `-EINVAL` as for skua_pool_create()
 */
SKUA_API int skua_default_pool_configure(const skua_pool_options *options);

SKUA_END_DECLS

#endif
