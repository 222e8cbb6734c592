#include "sched/gather.h"

#include "sched/bounds.h"
#include "sched/submit.h"

enum { WOKEN_BATCH = 128 };

bool skua__gather_woken(skua__worker *worker) {
    skua_pool *const pool = worker->pool;
    if (!skua__load(&pool->woken.count, relaxed)) return false;
    skua__list taken = skua__mailbox_take(pool, &pool->woken, WOKEN_BATCH);
    const bool any = !skua__list_is_empty(&taken);
    for (skua__node *node; (node = skua__list_pop(&taken));) skua__worker_enqueue(worker, node);
    return any;
}

static size_t take_posted(skua_pool *pool, skua__item *out, size_t max) {
    if (!skua__load(&pool->posted.count, relaxed)) return 0;
    skua__list taken = skua__mailbox_take(pool, &pool->posted, max);
    size_t count = 0;
    for (skua__node *node; (node = skua__list_pop(&taken));)
        out[count++] = SKUA__CONTAINER(node, skua__post, node)->item;
    return count;
}

static size_t take_submitted(skua_pool *pool, skua__item *out, size_t max) {
    if (skua__injector_is_empty(&pool->injector)) return 0;
    const size_t allowed = skua__starts_reserve(pool, max);
    if (allowed == 0) return 0;
    const size_t count = skua__injector_take(&pool->injector, out, allowed);
    skua__starts_release(pool, allowed - count);
    return count;
}

bool skua__gather_unstarted(skua__worker *worker, size_t max) {
    skua__deque *const deque = &worker->head.deque;
    if (!skua__deque_reserve(deque, 2 * (int64_t)max)) return false;
    skua__item *const items = worker->gathered;
    size_t count = take_posted(worker->pool, items, max);
    const size_t submitted = take_submitted(worker->pool, items + count, max);
    if (max > 1) worker->pacing.is_chasing = submitted > 1 && submitted < max;
    count += submitted;
    for (size_t i = count; i > 0; i--) skua__deque_push(deque, items[i - 1]); /* so that the oldest is popped first */
    return count > 0;
}

skua__poller *skua__poller_take(skua_pool *pool) {
    /* These pair with whoever installs or gives back the poller and then looks for a sleeper. */
    skua__poller *const poller = skua__load(&pool->poller, seq_cst);
    if (!poller || skua__load(&poller->taken, seq_cst)) return NULL;
    return skua__exchange(&poller->taken, true, acquire) ? NULL : poller; /* pairs with skua__poller_finish() */
}

void skua__poller_finish(skua__worker *worker, skua__poller *poller, bool ready) {
    if (ready) poller->dispatch(poller);
    skua__store(&poller->taken, false, seq_cst); /* pairs with the next taker, and with a sleeper's last look */
    worker->owes_watch = true;                   /* another may have gone to sleep on its futex meanwhile */
}

void skua__gather_events(skua__worker *worker) {
    skua__poller *const poller = skua__poller_take(worker->pool);
    if (poller) skua__poller_finish(worker, poller, poller->wait(poller, 0));
}

void skua__pool_set_poller(skua_pool *pool, skua__poller *poller) {
    skua__store(&pool->poller, poller, seq_cst); /* pairs with a sleeper's last look */
    skua__pool_announce(pool);
}

/* Every load below is one of a sleeper's last looks, so seq_cst: see sched/idle.h. */

bool skua__pool_has_outside_work(skua_pool *pool) {
    return skua__load(&pool->woken.count, seq_cst) || skua__load(&pool->posted.count, seq_cst) ||
           (!skua__injector_is_empty(&pool->injector) && skua__starts_are_left(pool));
}

int64_t skua__pool_next_due(const skua_pool *pool) {
    int64_t due = SKUA__NEVER;
    for (unsigned i = 0; i < pool->options.workers; i++)
        due = skua__clock_earlier(due, skua__load(&pool->alarms[i].next_due, seq_cst));
    return due;
}

bool skua__poller_is_free(const skua_pool *pool) {
    const skua__poller *const poller = skua__load(&pool->poller, seq_cst);
    return poller && !skua__load(&poller->taken, seq_cst);
}

bool skua__pool_is_unwatched(const skua_pool *pool) {
    return skua__poller_is_free(pool) || skua__pool_next_due(pool) < skua__load(&pool->watched_until, seq_cst);
}

void skua__worker_pass_watch(skua__worker *worker) {
    skua_pool *const pool = worker->pool;
    worker->owes_watch = false;
    /* Pairs with a sleeper, as in skua__pool_announce(). */
    if (skua__load(&pool->idle.wanted, seq_cst) && skua__pool_is_unwatched(pool))
        skua__pool_rouse(pool, SKUA__WORK_OUTSIDE);
}
