/** @file
 * Loops whose iterations run in parallel.
 *
 * The ranges of a loop run as jobs of its pool, so they share the caller's cancellation, deadline and keys, and may
 * wait or start loops of their own. They have the caller's floating-point mode. All of them run, even in a cancelled
 * task.
 *
 * A plain thread that calls a loop may run ranges itself, on the pool's stacks and in the place of an idle worker. It
 * runs no other task, and keeps its `errno`, floating-point state, signal mask, affinity and priority. If it has no
 * alternate signal stack, it gets one until it exits. Only a pool's own threads run the ranges if it has a thread hook,
 * `queue_capacity`, `max_tasks`, or an explicit `max_workers` above `workers`.
 */
#ifndef SKUA_PARALLEL_H
#define SKUA_PARALLEL_H

#include <skua/base.h>

SKUA_BEGIN_DECLS

/** Does the iterations from `begin` up to, and not including, `end`. The range is never empty. */
typedef void skua_range_fn(size_t begin, size_t end, void *arg);

/** Adds the iterations from `begin` up to `end` to what `partial` holds already. */
typedef void skua_fold_fn(size_t begin, size_t end, void *partial, void *arg);

/** Adds `right`, whose iterations come just after those of `left`, to `left`. `right` is not used again. */
typedef void skua_combine_fn(void *left, const void *right, void *arg);

/** Calls `fn` on ranges that together hold each index from `begin` up to `end` once, and waits for them. The loop is
 * halved for as long as both halves have `grain` iterations. From outside the pool the call first waits for room, if
 * the queue is bounded. Cancellation and deadlines end neither wait. An empty loop calls nothing.
 *
 * A `grain` of 0 splits on demand: from 8 to a few dozen ranges for each worker where iterations are quick, and finer
 * ones where they prove slow or other workers run out. However long the loop, that is at most a few thousand for each.
 * A range is never split once `fn` has it, so give a grain if one short stretch of a quick loop may be slow.
 *
 * Returns 0, or:
 * - `-EINVAL` `fn` is NULL, or `begin` is above `end`
 * - `-ESHUTDOWN` the pool is closed, and the caller is not one of its tasks
 * - `-ENOMEM` the caller is outside the pool, and there is no memory to queue the loop
 */
SKUA_API int skua_parallel_for(skua_pool *pool, size_t begin, size_t end, size_t grain, skua_range_fn *fn, void *arg);

/** Like skua_parallel_for(), but computes a value of `size` bytes. `result` holds the identity on entry. Each partial
 * result starts as a byte copy of it, aligned to 64 bytes. Partial results are combined in index order, so `combine`
 * must be associative and need not be commutative. Where there is no memory for one, a range is not split.
 *
 * With a `grain` above 0 the grouping is otherwise the same in every run, and so is a floating-point sum. With 0
 * it varies: consecutive ranges share a partial result until another worker takes one.
 *
 * Also returns `-EINVAL` if `result`, `fold` or `combine` is NULL, or `size` is 0.
 */
SKUA_API int skua_parallel_reduce(skua_pool *pool, size_t begin, size_t end, size_t grain, void *result, size_t size,
                                  skua_fold_fn *fold, skua_combine_fn *combine, void *arg);

SKUA_END_DECLS

#endif
