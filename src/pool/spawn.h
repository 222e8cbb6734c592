/* Accepting new tasks into a pool, from inside or outside it. All but skua__spawn() and its slow path want `pool`
 * resolved. */
#ifndef SKUA_POOL_SPAWN_H
#define SKUA_POOL_SPAWN_H

#include "pool/pool.h"
#include "sched/submit.h"
#include "wait/wait.h"

/* Counts a task from outside. The caller holds a reference to the shard. Returns 0 or -ESHUTDOWN. */
int skua__admit(skua__shard *shard);

/* Queues a task from outside the pool, waiting for room as `wait` allows. `wait` is made or begun, and not open.
 * Adds marks to `*item`. Returns 0, -ESHUTDOWN, -ENOMEM, or the error of the wait. */
int skua__submit_outside(skua_pool *pool, skua__item *item, skua__wait *wait);

/* Whichever of the two applies. A caller in `pool` neither waits nor moves. */
SKUA__INLINE int skua__submit(skua_pool *pool, skua__item item, skua__wait *wait) {
    skua__worker *const worker = skua__worker_in(pool);
    return worker ? skua__submit_here(worker, item) : skua__submit_outside(pool, &item, wait);
}

/* A public call that starts a task, and how it waits for room. */
typedef struct skua__spawner {
    skua__wait_kind kind;
    const char *call;
} skua__spawner;

/* The slow path of skua__spawn(). With the item in parts, it is a tail call. */
int skua__submit_elsewhere(skua_pool *pool, skua_task_fn *fn, void *arg, skua__owner *owner, skua_duration timeout,
                           const skua__spawner *spawner);

/* All that such a call does, given the caller's worker, if any, and the `pool` and `timeout` that the user passed. */
SKUA__INLINE int skua__spawn(skua__worker *worker, skua_pool *pool, skua_task_fn *fn, void *arg, skua__owner *owner,
                             skua_duration timeout, const skua__spawner *spawner) {
    if (worker && (!pool || pool == worker->pool) && timeout >= 0)
        return skua__submit_here(worker, skua__item_of(owner, fn, arg));
    return skua__submit_elsewhere(pool, fn, arg, owner, timeout, spawner);
}

/* Accepts a task now, to be queued later: the pool does not drain until it has been posted and has run, or has been
 * retracted. No bound applies. Returns 0, -ENOMEM, or -ESHUTDOWN if the pool is closed and the caller is not its
 * worker. */
int skua__accept(skua_pool *pool);

/* Any thread: gives up a task that was accepted. */
void skua__retract(skua_pool *pool);

#endif
