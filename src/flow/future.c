/* A future's life: starting, settling, cancelling and freeing. The protocol is in flow/future.h. */
#include "flow/future.h"

#include "os/fatal.h"

enum {
    STARTED = SKUA__FUTURE_STARTED,
    SETTLED = SKUA__FUTURE_SETTLED,
    CANCELLED = SKUA__FUTURE_CANCELLED,
    LOCKED = SKUA__FUTURE_LOCKED,
    WAITERS = SKUA__FUTURE_WAITERS,
    PROMISE = SKUA__FUTURE_PROMISE,
    PENDING = SKUA__FUTURE_PENDING,
};

/* ---- The lock and the waiters ---- */

/* Unlocks it for a thread that fork() left behind, and reopens a promise that such a thread had begun to resolve. Only
 * for a promise or a settled future: any other must stay inherited. */
SKUA__INLINE void repair_after_fork(skua_future *self) {
    if (!skua__fork_repair_begin(&self->stamp)) return;
    const uint64_t word = skua__fetch_and(&self->word, ~(uint64_t)(LOCKED | WAITERS), relaxed);
    assert(word & (PROMISE | SETTLED));
    if ((word & (STARTED | SETTLED)) == STARTED) {
        self->value = NULL;
        self->error = -ECANCELED;
        skua__fetch_sub(&self->word, STARTED + SKUA__FUTURE_INTERNAL_REF, relaxed);
    }
    skua__fork_repair_end(&self->stamp);
}

/* False, with nothing taken, as soon as one of the flags in `unless` is set. */
static bool lock_unless(skua_future *self, uint64_t unless) {
    repair_after_fork(self);
    for (unsigned round = 0;; skua__backoff(&round)) {
        uint64_t word = skua__load(&self->word, acquire); /* pairs with the step that settles it */
        if (word & unless) return false;
        /* Pairs with skua__future_unlock(). */
        if (!(word & LOCKED) && skua__cas(&self->word, &word, word | LOCKED, acquire, relaxed)) return true;
    }
}

bool skua__future_lock_if_open(skua_future *self) { return lock_unless(self, SETTLED); }

/* Steps 2 and 3. */
static void notify_and_unlock(skua_future *self) {
    skua__list claimed = {0};
    skua__list continuations = {0};
    assert((skua__load(&self->word, relaxed) & (LOCKED | SETTLED)) == (LOCKED | SETTLED));
    for (skua__waiter *waiter; (waiter = skua__wait_queue_pop(&self->waiters));) {
        if (waiter->task ? skua__claim_try(&waiter->task->claim) : skua__continuation_claim(waiter))
            skua__list_append(waiter->task ? &claimed : &continuations, &waiter->node);
    }
    skua__fetch_and(&self->word, ~(uint64_t)(LOCKED | WAITERS),
                    release); /* the last access: pairs with free_future() */
    for (skua__node *node; (node = skua__list_pop(&continuations));) skua__continuation_post(skua__waiter_at(node));
    skua__waiters_wake(claimed, 0);
}

void skua__future_unlock(skua_future *self) {
    const uint64_t waiters = skua__wait_queue_is_empty(&self->waiters) ? 0 : WAITERS;
    uint64_t word = skua__load(&self->word, acquire); /* pairs with the settler, whose result we may pass on */
    while (!(word & SETTLED))
        if (skua__cas(&self->word, &word, (word & ~(uint64_t)(LOCKED | WAITERS)) | waiters, acq_rel, acquire)) return;
    notify_and_unlock(self);
}

void skua__future_withdraw(skua_future *self, skua__waiter *waiter) {
    lock_unless(self, 0);
    skua__wait_queue_remove(&self->waiters, waiter);
    skua__future_unlock(self);
}

/* ---- References ---- */

/* Frees a future whose last reference went with the step that left `word`. */
static SKUA__NOINLINE void free_future(skua_future *self, uint64_t word) {
    /* Pairs with step 3. */
    for (unsigned round = 0; SKUA__UNLIKELY(word & LOCKED); word = skua__load(&self->word, acquire)) {
        repair_after_fork(self);
        skua__backoff(&round);
    }
    skua__drop_fn *const drop = skua__load(&self->drop, relaxed);
    void *const value = self->value;
    skua__record_free(skua__worker_here(), self);
    if (drop && value) drop(value);
}

void skua__future_unref(skua_future *self) {
    /* Pairs with every other drop of a reference, so that all accesses come before free_future(). */
    const uint64_t word = skua__fetch_sub(&self->word, SKUA__FUTURE_INTERNAL_REF, acq_rel) - SKUA__FUTURE_INTERNAL_REF;
    if (!(word & SKUA__FUTURE_REFS)) free_future(self, word);
}

void skua_future_retain(skua_future *future) {
    if (future && skua__fetch_add(&future->word, SKUA__FUTURE_USER_REF, relaxed) & SKUA__FUTURE_USER_REFS_FULL)
        skua__fatal(__func__, "too many references");
}

static SKUA__NOINLINE void release_shared(skua_future *self, uint64_t word) {
    do {
        if ((word & (SKUA__FUTURE_USER_REFS | PROMISE | SETTLED)) == (SKUA__FUTURE_USER_REF | PROMISE)) {
            skua_future_cancel(self); /* nobody is left to resolve it */
            word = skua__load(&self->word, relaxed);
        }
        /* Pairs with every other release of a reference, so that all come before free_future(). */
    } while (!skua__cas(&self->word, &word, word - SKUA__FUTURE_USER_REF, acq_rel, relaxed));
    if ((word & SKUA__FUTURE_REFS) == SKUA__FUTURE_USER_REF) free_future(self, word);
}

void skua_future_release(skua_future *future) {
    if (!future) return;
    const uint64_t word = skua__load(&future->word, acquire); /* pairs with earlier drops of a reference */
    if (SKUA__UNLIKELY((word & (SKUA__FUTURE_REFS | SETTLED)) != (SKUA__FUTURE_USER_REF | SETTLED)))
        release_shared(future, word);
    else if (SKUA__UNLIKELY(word & LOCKED || skua__load(&future->drop, relaxed)))
        free_future(future, word);
    else
        skua__record_free(skua__worker_here(), future);
}

void skua_future_set_drop(skua_future *future, void (*drop)(void *value)) {
    if (future) skua__store(&future->drop, drop, relaxed); /* published by the caller's release */
}

/* ---- Settling ---- */

static bool settler_notifies(uint64_t word) { return (word & (WAITERS | LOCKED)) == WAITERS; }
static uint64_t settled(uint64_t word) { return word | SETTLED | (settler_notifies(word) ? LOCKED : 0); }

SKUA__INLINE void settle(skua_future *self, skua_result result) {
    self->value = result.value;
    self->error = result.error;
    uint64_t word = skua__load(&self->word, relaxed);
    /* Publishes the result. Pairs with the last unlock, for step 2, and with earlier drops of a reference. */
    while (!skua__cas(&self->word, &word, settled(word) - SKUA__FUTURE_INTERNAL_REF, acq_rel, relaxed)) continue;
    if (settler_notifies(word))
        notify_and_unlock(self);
    else if ((word & SKUA__FUTURE_REFS) == SKUA__FUTURE_INTERNAL_REF)
        free_future(self, word);
}

void skua__future_settle(skua_future *self, skua_result result) { settle(self, result); }

static void run_async(skua__owner *owner, skua__task *task, skua_task_fn *fn, void *arg) {
    skua_future *const self = SKUA__CONTAINER(owner, skua_future, owner);
    if (SKUA__UNLIKELY(!skua__future_start(self))) {
        skua__future_unref(self);
        return;
    }
    skua__task_start_in(task, &self->scope);
    const skua_result result = SKUA__FUNCTION_AS(skua_async_fn, fn)(arg);
    skua__task_finish(task);
    settle(self, result);
}

int skua_async(skua_future **out, skua_pool *pool, skua_async_fn *fn, void *arg) {
    static const skua__spawner spawner = {SKUA__WAIT_FINISH, __func__};
    if (SKUA__UNLIKELY(!out || !fn)) return -EINVAL;
    skua__worker *const worker = skua__worker_here();
    skua_future *const self = skua__future_create(worker, SKUA__FUTURE_INTERNAL_REF, (skua__owner){run_async});
    if (SKUA__UNLIKELY(!self)) return -ENOMEM;
    if (worker) self->spawner = skua__worker_task(worker);
    skua_future *const before = *out;
    *out = self;
    const int status =
        skua__spawn(worker, pool, SKUA__FUNCTION_AS(skua_task_fn, fn), arg, &self->owner, SKUA_FOREVER, &spawner);
    if (SKUA__UNLIKELY(status < 0)) {
        *out = before;
        skua__record_free(skua__worker_here(), self);
    }
    return status;
}

int skua_promise_create(skua_future **out) {
    if (!out) return -EINVAL;
    skua_future *const self = skua__future_create(skua__worker_here(), PROMISE, (skua__owner){NULL});
    if (!self) return -ENOMEM;
    *out = self;
    return 0;
}

/* For one who lost the race for a promise. The winner settles it within a few instructions. If the loser returned
 * sooner, its caller could find the promise neither resolvable nor done. */
static void await_resolver(const skua_future *self) {
    for (unsigned round = 0; !skua__future_is_settled(self);) skua__backoff(&round);
}

int skua_promise_resolve(skua_future *promise, skua_result result) {
    if (!promise || !(skua__load(&promise->word, relaxed) & PROMISE)) return -EINVAL;
    repair_after_fork(promise);
    uint64_t word = skua__load(&promise->word, relaxed);
    do {
        if (word & (STARTED | SETTLED)) {
            await_resolver(promise);
            return -EALREADY;
        }
    } while (!skua__cas(&promise->word, &word, word + STARTED + SKUA__FUTURE_INTERNAL_REF, relaxed, relaxed));
    settle(promise, result);
    return 0;
}

/* ---- Cancelling ---- */

bool skua_future_cancel(skua_future *future) {
    if (!future || skua__future_is_inherited(future)) return false;
    repair_after_fork(future);
    uint64_t word = skua__load(&future->word, acquire); /* pairs with settle() */
    uint64_t next;
    do {
        if (word & (SETTLED | CANCELLED)) return false;
        if (word & STARTED && word & PROMISE) {
            await_resolver(future);
            return false;
        }
        /* Takes a reference, because whoever this wakes may release the caller's. */
        next = ((word & STARTED ? word : settled(word) & ~(uint64_t)PENDING) | CANCELLED) + SKUA__FUTURE_INTERNAL_REF;
        /* Pairs with the last unlock, as a settler does, and with whoever finds the future cancelled. */
    } while (!skua__cas(&future->word, &word, next, acq_rel, acquire));
    if (word & STARTED) {
        skua__scope_cancel(&future->scope);
    } else {
        if (settler_notifies(word)) notify_and_unlock(future);
        if (future->source) skua__continuation_detach(future, word & PENDING);
    }
    skua__future_unref(future);
    return !(word & STARTED);
}

bool skua_future_is_cancelled(const skua_future *future) {
    return future && skua__load(&future->word, acquire) & CANCELLED; /* pairs with skua_future_cancel() */
}

bool skua_future_is_done(const skua_future *future) { return future && skua__future_is_settled(future); }

void skua_future_destroy(skua_future *future) {
    if (future) skua__test_step();
    if (future && !skua__future_is_settled(future)) {
        if (skua__task_is_in(skua__task_here(), &future->scope))
            skua__fatal(__func__, "called from the future's own task");
        skua_future_cancel(future);
        skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, SKUA_FOREVER, __func__);
        skua__future_await(future, &wait);
    }
    skua_future_release(future);
}
