/* Continuations. One is accepted by its pool when it is made, and DEFERRED until one of three takes that flag: its
 * source, which queues it; its canceller, who retracts it; or the destruction of its pool, which queues it ORPHANED.
 *
 * Settling only ever queues a continuation, and a continuation lets go of its source before it settles. So neither
 * running, cancelling nor freeing a chain recurses. Lock order: a source, then a list of deferrals. */
#include "flow/future.h"

/* Continuations that their pool must be able to find. Whoever starts or retracts one takes it off the list, so that
 * settling its source takes no lock. */
typedef struct skua__deferrals {
    alignas(SKUA__CACHE_LINE) skua__lock lock;
    skua__list futures;
    skua_pool *pool;
} skua__deferrals;

typedef struct registry {
    skua__service service;
    size_t count;
    skua__deferrals lists[]; /* one for each core worker, and the last for outsiders */
} registry;

static size_t registry_size(size_t count) { return sizeof(registry) + count * sizeof(skua__deferrals); }

static int create_registry(skua__service **out, skua_pool *pool) {
    const size_t count = (size_t)pool->options.workers + 1;
    registry *const self = skua__alloc_lines(registry_size(count));
    if (!self) return -ENOMEM;
    self->count = count;
    for (size_t i = 0; i < count; i++) self->lists[i].pool = pool;
    *out = &self->service;
    return 0;
}

static void destroy_registry(skua__service *service) {
    registry *const self = SKUA__CONTAINER(service, registry, service);
    skua__free_lines(self, registry_size(self->count));
}

/* Takes the DEFERRED flag, and sets `flags` with it. The queue publishes them to the task. */
static bool claim(skua_future *self, uint64_t flags) {
    uint64_t word = skua__load(&self->word, relaxed);
    while (word & SKUA__FUTURE_DEFERRED)
        if (skua__cas(&self->word, &word, word - SKUA__FUTURE_DEFERRED + flags, relaxed, relaxed)) return true;
    return false;
}

static void orphan_all(skua__service *service) {
    registry *const self = SKUA__CONTAINER(service, registry, service);
    for (skua__deferrals *list = self->lists; list < self->lists + self->count; list++) {
        skua__list claimed = {0};
        skua__lock_take(&list->lock);
        for (skua__node *node = list->futures.first; node; node = node->next) {
            skua_future *const future = SKUA__CONTAINER(node, skua_future, deferred);
            if (claim(future, SKUA__FUTURE_ORPHANED)) skua__list_append(&claimed, &future->post.node);
        }
        skua__lock_release(&list->lock);
        for (skua__node *node; (node = skua__list_pop(&claimed));)
            skua__post_accepted(list->pool, SKUA__CONTAINER(node, skua__post, node));
    }
}

static const skua__service_type registry_type = {
    .create = create_registry, .cancel = orphan_all, .destroy = destroy_registry};

static int deferrals_here(skua_pool *pool, skua__deferrals **out) {
    skua__service *service;
    const int status = skua__pool_service(pool, &registry_type, &service);
    if (status < 0) return status;
    registry *const self = SKUA__CONTAINER(service, registry, service);
    const skua__worker *const worker = skua__worker_in(pool);
    const size_t last = self->count - 1;
    *out = &self->lists[worker && worker->index < last ? worker->index : last];
    return 0;
}

static void unregister(skua_future *self) {
    skua__deferrals *const list = self->deferrals;
    if (!list) return;
    skua__lock_take(&list->lock);
    skua__list_remove(&list->futures, &self->deferred);
    skua__lock_release(&list->lock);
}

bool skua__continuation_claim(skua__waiter *watcher) {
    return claim(SKUA__CONTAINER(watcher, skua_future, watcher), 0);
}

void skua__continuation_post(skua__waiter *watcher) {
    skua_future *const self = SKUA__CONTAINER(watcher, skua_future, watcher);
    skua__post_accepted(self->deferrals->pool, &self->post);
}

void skua__continuation_abandon(skua_future *self, bool was_deferred) {
    skua__future_withdraw(self->source, &self->watcher);
    if (was_deferred) {
        unregister(self);
        skua__retract(self->deferrals->pool);
        skua__future_let_go(self); /* the hold of the task that it will never have */
    }
    skua__future_let_go(self->source);
}

static void run_continuation(skua__owner *owner, skua__task *task, skua_task_fn *fn, void *arg) {
    skua_future *const self = SKUA__CONTAINER(owner, skua_future, owner);
    unregister(self);
    const uint64_t flags = skua__future_start(self);
    if (!flags) {
        skua__future_let_go(self);
        return;
    }
    skua_future *const source = self->source;
    if (flags & SKUA__FUTURE_ORPHANED) skua__future_withdraw(source, &self->watcher);
    const skua_result previous =
        skua__future_is_settled(source) ? skua__future_result(source) : (skua_result){NULL, -ECANCELED};
    skua__task_start_in(task, &self->scope);
    const skua_result result = SKUA__FUNCTION_AS(skua_then_fn, fn)(previous, arg);
    skua__task_finish(task);
    skua__future_let_go(source);
    skua__future_settle(self, result);
}

/* Leaves the continuation for its source to queue. False if there is no point: it has settled, or the pool is dying. */
static bool defer(skua_future *self, skua__deferrals *list) {
    skua_future *const source = self->source;
    if (!skua__future_lock_if_open(source)) return false;
    skua__lock_take(&list->lock);
    const bool defers = !skua__pool_is_cancelled(list->pool); /* if so, orphan_all() has yet to take this lock */
    if (defers) {
        skua__fetch_or(&self->word, SKUA__FUTURE_DEFERRED, relaxed);
        self->deferrals = list;
        skua__list_append(&list->futures, &self->deferred);
        skua__waiter_enlist(&self->watcher, NULL, &source->watchers);
    }
    skua__lock_release(&list->lock);
    skua__future_unlock(source);
    return defers;
}

int skua_future_then(skua_future **out, skua_future *source, skua_pool *pool, skua_then_fn *fn, void *arg) {
    if (!out || !source || !fn) return -EINVAL;
    if (!skua__future_is_settled(source) && skua__future_is_stranded(source)) return -ESHUTDOWN;
    if (skua__load(&source->word, relaxed) & SKUA__FUTURE_FULL) return -ENOMEM;
    skua__deferrals *list = NULL;
    int status = skua__pool_resolve(&pool);
    if (status >= 0) status = deferrals_here(pool, &list);
    if (status < 0) return status;
    skua__worker *const worker = skua__worker_here();
    skua_future *const self = skua__future_create(worker, SKUA__FUTURE_HOLD, (skua__owner){run_continuation});
    if (!self) return -ENOMEM;
    status = skua__accept(pool);
    if (status < 0) {
        skua__record_free(worker, self);
        return status;
    }
    skua__fetch_add(&source->word, SKUA__FUTURE_HOLD, relaxed);
    self->source = source;
    self->deferrals = NULL;
    self->watcher.listed = false;
    self->post.item = skua__item_of(&self->owner, SKUA__FUNCTION_AS(skua_task_fn, fn), arg);
    *out = self;
    if (!defer(self, list)) skua__post_accepted(pool, &self->post);
    return 0;
}
