#include "sched/submit.h"

#include "base/minmax.h"

/* No address has the high bit, even with a tag. */
#define STAMPED ((UINT64_C(1) << 55) + SKUA__OWNER_BOUNDED)

uintptr_t skua__owner_stamp(uintptr_t owner, skua__spawn_sampler *spawns) {
    const skua__spawn_stamp *const record = skua__sampler_stamp_spawn(spawns, owner);
    return record ? (uintptr_t)record + STAMPED : owner;
}

uintptr_t skua__owner_stamp_outside(uintptr_t owner, skua__shard *shard) {
    if (!skua__lock_try(&shard->sampler_lock)) return owner;
    owner = skua__owner_stamp(owner, &shard->spawns);
    skua__store(&shard->until_sample, shard->spawns.sampler.left, relaxed);
    skua__lock_release(&shard->sampler_lock);
    return owner;
}

uintptr_t skua__owner_unstamp(uintptr_t owner, skua__load_meter *meter) {
    if ((owner & STAMPED) != STAMPED) return owner;
    skua__spawn_stamp *const record = (skua__spawn_stamp *)(owner - STAMPED);
    const uintptr_t original = record->owner;
    if (meter) skua__meter_add_delay(meter, &record->stamp);
    skua__store(&record->is_used, false, release); /* pairs with skua__sampler_stamp_spawn() */
    return original;
}

int skua__submit_here_slowly(skua__worker *worker, skua_task_fn *fn, void *arg, uintptr_t owner) {
    if (skua__lacks_stacks(worker->pool) || !skua__deque_reserve(&worker->head.deque, 1)) return -ENOMEM;
    skua__item item = {fn, arg, owner};
    skua__sample_spawn(worker, &item); /* a sampler that was due stays so */
    skua__submit_reserved(worker, item);
    return 0;
}

int skua__submit_urgent(skua__worker *worker, skua__item item) {
    if (skua__lacks_stacks(worker->pool) || !skua__deque_reserve(&worker->woken.fifo, 1)) return -ENOMEM;
    skua__event_spawn(item);
    skua__sample_spawn(worker, &item);
    skua__count(&worker->counters[SKUA__SPAWNED], 1);
    skua__fifo_append_item(&worker->woken.fifo, item);
    skua__announce_one(&worker->head);
    return 0;
}

void skua__post_accepted(skua_pool *pool, skua__post *post) {
    if (skua__pool_is_inherited(pool)) return;
    skua__worker *const worker = skua__worker_in(pool);
    skua__event_spawn(post->item);
    if (worker && skua__deque_reserve(&worker->head.deque, 1)) {
        skua__sample_spawn(worker, &post->item);
        skua__deque_push(&worker->head.deque, post->item);
        skua__announce_one(&worker->head);
    } else {
        skua__shard *const shard = skua__shard_here(pool);
        skua__sample_spawn_outside(shard, &post->item);
        skua__shard_send(shard, &shard->posted, &post->node);
    }
}

void skua__post_urgent(skua_pool *pool, skua__post *post) {
    skua__worker *const worker = skua__worker_in(pool);
    if (worker && skua__deque_reserve(&worker->woken.fifo, 1)) {
        skua__event_spawn(post->item);
        skua__sample_spawn(worker, &post->item);
        skua__fifo_append_item(&worker->woken.fifo, post->item);
        skua__announce_one(&worker->head);
    } else {
        skua__post_accepted(pool, post);
    }
}

void skua__take_postponed(skua__worker *worker) {
    skua__shard *const shard = skua__worker_shard(worker);
    for (skua__node *node; (node = skua__list_pop(&worker->postponed));)
        if (!skua__fifo_append_item(&worker->woken.fifo, SKUA__CONTAINER(node, skua__post, node)->item))
            skua__shard_send(shard, &shard->posted, node);
}

size_t skua__take_inboxes(skua__worker *worker, skua__shard *shard) {
    skua__deque *const fifo = &worker->woken.fifo;
    size_t count = 0;
    skua__node *next;
    for (skua__node *node = skua__inbox_take_all(&shard->woken); node; node = next, count++) {
        next = node->next;
        skua__worker_enqueue(worker, fifo, node);
    }
    if (count) skua__fetch_add(&shard->inbox_takes, (int64_t)count, relaxed);
    const size_t woken = count;
    /* Without memory the FIFO takes what fits. Going through the rest again at each tick would take quadratic time. */
    if (worker->is_fifo_full && skua__deque_size(fifo) > 0) return count;
    worker->is_fifo_full = false;
    for (skua__node *node = skua__inbox_take_all(&shard->posted); node; node = next, count++) {
        next = node->next;
        if (!worker->is_fifo_full)
            worker->is_fifo_full = !skua__fifo_append_item(fifo, SKUA__CONTAINER(node, skua__post, node)->item);
        if (worker->is_fifo_full) skua__shard_send(shard, &shard->posted, node);
    }
    if (count > woken) skua__fetch_add(&shard->inbox_takes, (int64_t)(count - woken), relaxed);
    return count;
}

/* ---- The injector, and `max_tasks`. A pool with bounds uses the injector of shard 0 alone. ---- */

static size_t reserve_starts(skua__sched *sched, size_t count) {
    if (!sched->max_started) return count;
    size_t started = skua__load(&sched->started, relaxed);
    size_t granted;
    do granted = skua__min(sched->max_started - started, count);
    while (granted && !skua__cas(&sched->started, &started, started + granted, acquire, relaxed));
    return granted;
}

void skua__release_starts(skua__sched *sched, size_t count) {
    if (!sched->max_started || count == 0) return;
    /* Also pairs with reserve_starts(), so that the next task comes after this one. */
    if (skua__fetch_sub(&sched->started, count, seq_cst) == sched->max_started &&
        !skua__injector_is_empty(&sched->shards[0]->injector))
        skua__announce_shard(sched->shards[0], SKUA__SOURCE_INJECTOR);
}

size_t skua__take_submitted(skua__worker *worker, skua__shard *shard, size_t max) {
    assert(max <= SKUA__TAKE_BATCH);
    skua__deque *const deque = &worker->head.deque;
    if (skua__injector_is_empty(&shard->injector) || !skua__deque_reserve(deque, (int64_t)max)) return 0;
    const size_t allowed = reserve_starts(worker->sched, max);
    const size_t count = allowed ? skua__injector_take(&shard->injector, worker->scratch.items, allowed) : 0;
    skua__release_starts(worker->sched, allowed - count);
    for (size_t i = count; i > 0; i--)
        skua__deque_push(deque, worker->scratch.items[i - 1]); /* the oldest pops first */
    return count;
}
