#include "pool/spawn.h"

#include "pool/drain.h"
#include "pool/room.h"

#include <skua/task.h>

int skua__admit(skua__shard *shard) {
    skua_pool *const pool = shard->pool;
    /* Looking first keeps refused callers from disturbing the drain for ever. */
    if (skua__pool_is_closed(pool)) return -ESHUTDOWN;
    /* Pairs with a closer, which sets the flag and then sums the counts: it sees this, or we see the flag. */
    skua__fetch_add(&shard->admitted, 1, seq_cst);
    if (SKUA__LIKELY(!skua__pool_is_closed(pool))) return 0;
    skua__pool_retract(pool);
    return -ESHUTDOWN;
}

static int inject(skua__shard *shard, skua__item *item) {
    const int status = skua__admit(shard);
    if (status < 0) return status;
    skua__event_spawn(*item); /* first, or its start could come before it */
    skua__sample_spawn_outside(shard, item);
    if (SKUA__UNLIKELY(skua__lacks_stacks(shard->pool) || !skua__injector_push(&shard->injector, item))) {
        item->owner = skua__owner_unstamp(item->owner, NULL);
        skua__pool_retract(shard->pool);
        return -ENOMEM;
    }
    skua__announce_shard(shard, SKUA__SOURCE_INJECTOR);
    return 0;
}

/* One injector keeps the tasks in order, and is where a freed place under `max_tasks` is announced. */
static int inject_bounded(skua_pool *pool, skua__item *item, skua__wait *wait) {
    int status = skua__room_take(pool, wait);
    if (status < 0) return status;
    item->owner |= SKUA__OWNER_BOUNDED;
    status = inject(pool->sched.shards[0], item);
    if (status < 0) skua__room_release(pool);
    return status;
}

int skua__submit_outside(skua_pool *pool, skua__item *item, skua__wait *wait) {
    /* The task may finish, and the pool be destroyed, before we have announced it. */
    skua__shard *const shard = skua__pool_retain(pool);
    const int status = pool->is_bounded ? inject_bounded(pool, item, wait) : inject(shard, item);
    skua__shard_release(shard);
    return status;
}

int skua__accept(skua_pool *pool) {
    if (skua__lacks_stacks(pool)) return -ENOMEM;
    skua__worker *const worker = skua__worker_in(pool);
    if (worker) {
        skua__count(&worker->counters[SKUA__SPAWNED], 1);
        return 0;
    }
    skua__shard *const shard = skua__pool_retain(pool);
    const int status = skua__admit(shard);
    skua__shard_release(shard);
    return status;
}

void skua__retract(skua_pool *pool) {
    skua__shard *const shard = skua__pool_retain(pool);
    skua__pool_retract(pool);
    skua__shard_release(shard);
}

SKUA__NOINLINE int skua__submit_elsewhere(skua_pool *pool, skua_task_fn *fn, void *arg, skua__owner *owner,
                                          skua_duration timeout, const skua__spawner *spawner) {
    skua__wait wait;
    int status = skua__wait_begin(&wait, spawner->kind, timeout, spawner->call);
    if (status == 0) status = skua__pool_resolve(&pool);
    skua__item item = skua__item_of(owner, fn, arg);
    return status < 0 ? status : skua__submit_outside(pool, &item, &wait);
}

int skua_spawn(skua_pool *pool, skua_task_fn *fn, void *arg) {
    static const skua__spawner spawner = {SKUA__WAIT_FINISH, __func__};
    return SKUA__LIKELY(fn) ? skua__spawn(skua__worker_here(), pool, fn, arg, NULL, SKUA_FOREVER, &spawner) : -EINVAL;
}

int skua_submit(skua_pool *pool, skua_task_fn *fn, void *arg, skua_duration timeout) {
    static const skua__spawner spawner = {SKUA__WAIT_GIVE, __func__};
    return SKUA__LIKELY(fn) ? skua__spawn(skua__worker_here(), pool, fn, arg, NULL, timeout, &spawner) : -EINVAL;
}
