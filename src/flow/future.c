/* A future's life: starting, settling, cancelling and freeing. The protocol is in flow/future.h. */
#include "flow/future.h"

#include "os/fatal.h"

enum {
    STARTED = SKUA__FUTURE_STARTED,
    SETTLED = SKUA__FUTURE_SETTLED,
    CANCELLED = SKUA__FUTURE_CANCELLED,
    LOCKED = SKUA__FUTURE_LOCKED,
    WATCHED = SKUA__FUTURE_WATCHED,
    PROMISE = SKUA__FUTURE_PROMISE,
    DEFERRED = SKUA__FUTURE_DEFERRED,
};

/* ---- The lock and the watchers ---- */

/* False, with nothing taken, as soon as one of the flags in `unless` is set. */
static bool lock_unless(skua_future *self, uint64_t unless) {
    for (unsigned round = 0;; skua__backoff(&round)) {
        uint64_t word = skua__load(&self->word, acquire); /* pairs with the step that settles it */
        if (word & unless) return false;
        /* Pairs with skua__future_unlock(). */
        if (!(word & LOCKED) && skua__cas(&self->word, &word, word | LOCKED, acquire, relaxed)) return true;
    }
}

bool skua__future_lock_if_open(skua_future *self) { return lock_unless(self, SETTLED); }

/* Called with the lock held; releases it. */
static void tell_watchers(skua_future *self) {
    skua__list waiters = {0};
    skua__list continuations = {0};
    for (skua__node *node; (node = skua__list_pop(&self->watchers));) {
        skua__waiter *const watcher = skua__waiter_at(node);
        watcher->listed = false;
        if (watcher->task ? skua__claim_try(&watcher->task->claim) : skua__continuation_claim(watcher))
            skua__list_append(watcher->task ? &waiters : &continuations, node);
    }
    skua__fetch_and(&self->word, ~(uint64_t)(LOCKED | WATCHED), release); /* the last access: pairs with dispose() */
    for (skua__node *node; (node = skua__list_pop(&continuations));) skua__continuation_post(skua__waiter_at(node));
    skua__waiters_wake(waiters, 0);
}

void skua__future_unlock(skua_future *self) {
    const uint64_t watched = skua__list_is_empty(&self->watchers) ? 0 : WATCHED;
    uint64_t word = skua__load(&self->word, acquire); /* pairs with the settler, whose result we may pass on */
    while (!(word & SETTLED))
        if (skua__cas(&self->word, &word, (word & ~(uint64_t)(LOCKED | WATCHED)) | watched, acq_rel, acquire)) return;
    tell_watchers(self);
}

void skua__future_withdraw(skua_future *self, skua__waiter *watcher) {
    lock_unless(self, 0);
    skua__waiter_withdraw(watcher, &self->watchers);
    skua__future_unlock(self);
}

/* ---- References ---- */

/* Frees a future whose last reference went with the step that left `word`. */
SKUA__INLINE void dispose(skua_future *self, uint64_t word) {
    for (unsigned round = 0; SKUA__UNLIKELY(word & LOCKED); word = skua__load(&self->word, acquire))
        skua__backoff(&round);
    skua__drop_fn *const drop = skua__load(&self->drop, relaxed);
    void *const value = self->value;
    skua__record_free(skua__worker_here(), self);
    if (drop && value) drop(value);
}

void skua__future_let_go(skua_future *self) {
    /* Every holder's accesses come before the last holder's free. */
    const uint64_t word = skua__fetch_sub(&self->word, SKUA__FUTURE_HOLD, acq_rel) - SKUA__FUTURE_HOLD;
    if (!(word & SKUA__FUTURE_REFERENCES)) dispose(self, word);
}

void skua_future_retain(skua_future *future) {
    if (future && skua__fetch_add(&future->word, SKUA__FUTURE_HANDLE, relaxed) & SKUA__FUTURE_HANDLES_FULL)
        skua__fatal(__func__, "too many references");
}

static SKUA__NOINLINE void release_shared(skua_future *self, uint64_t word) {
    do {
        if ((word & (SKUA__FUTURE_HANDLES | PROMISE | SETTLED)) == (SKUA__FUTURE_HANDLE | PROMISE)) {
            skua_future_cancel(self); /* nobody is left to resolve it */
            word = skua__load(&self->word, relaxed);
        }
        /* Pairs with every other release of a reference, so that all come before dispose(). */
    } while (!skua__cas(&self->word, &word, word - SKUA__FUTURE_HANDLE, acq_rel, relaxed));
    if ((word & SKUA__FUTURE_REFERENCES) == SKUA__FUTURE_HANDLE) dispose(self, word);
}

void skua_future_release(skua_future *future) {
    if (!future) return;
    const uint64_t word = skua__load(&future->word, acquire); /* pairs with those who let go before */
    if (SKUA__LIKELY((word & (SKUA__FUTURE_REFERENCES | SETTLED)) == (SKUA__FUTURE_HANDLE | SETTLED)))
        dispose(future, word);
    else
        release_shared(future, word);
}

void skua_future_set_drop(skua_future *future, void (*drop)(void *value)) {
    if (future) skua__store(&future->drop, drop, relaxed); /* published by the caller's release */
}

/* ---- Settling ---- */

static bool settler_tells(uint64_t word) { return (word & (WATCHED | LOCKED)) == WATCHED; }
static uint64_t settled(uint64_t word) { return word | SETTLED | (settler_tells(word) ? LOCKED : 0); }

SKUA__INLINE void settle(skua_future *self, skua_result result) {
    self->value = result.value;
    self->error = result.error;
    uint64_t word = skua__load(&self->word, relaxed);
    /* Publishes the result; and acquires the list, or what those who have let go did. */
    while (!skua__cas(&self->word, &word, settled(word) - SKUA__FUTURE_HOLD, acq_rel, relaxed)) continue;
    if (settler_tells(word))
        tell_watchers(self);
    else if ((word & SKUA__FUTURE_REFERENCES) == SKUA__FUTURE_HOLD)
        dispose(self, word);
}

void skua__future_settle(skua_future *self, skua_result result) { settle(self, result); }

static void run_async(skua__owner *owner, skua__task *task, skua_task_fn *fn, void *arg) {
    skua_future *const self = SKUA__CONTAINER(owner, skua_future, owner);
    if (SKUA__UNLIKELY(!skua__future_start(self))) {
        skua__future_let_go(self);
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
    skua_future *const self = skua__future_create(worker, SKUA__FUTURE_HOLD, (skua__owner){run_async});
    if (SKUA__UNLIKELY(!self)) return -ENOMEM;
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

/* For one who lost the race for a promise: the winner is two stores from settling it, and to report the loss sooner
 * would show a promise that can be neither resolved nor read. */
static void await_resolver(const skua_future *self) {
    for (unsigned round = 0; !skua__future_is_settled(self);) skua__backoff(&round);
}

int skua_promise_resolve(skua_future *promise, skua_result result) {
    if (!promise) return -EINVAL;
    uint64_t word = skua__load(&promise->word, relaxed);
    if (!(word & PROMISE)) return -EINVAL;
    do {
        if (word & (STARTED | SETTLED)) {
            await_resolver(promise);
            return -EALREADY;
        }
    } while (!skua__cas(&promise->word, &word, word + STARTED + SKUA__FUTURE_HOLD, relaxed, relaxed));
    settle(promise, result);
    return 0;
}

/* ---- Cancelling ---- */

bool skua_future_cancel(skua_future *future) {
    if (!future) return false;
    uint64_t word = skua__load(&future->word, acquire); /* pairs with settle() */
    uint64_t next;
    do {
        if (word & (SETTLED | CANCELLED) || skua__future_is_stranded(future)) return false;
        if (word & STARTED && word & PROMISE) {
            await_resolver(future);
            return false;
        }
        /* With a hold, because whoever this wakes may release the caller's reference. */
        next = ((word & STARTED ? word : settled(word) & ~(uint64_t)DEFERRED) | CANCELLED) + SKUA__FUTURE_HOLD;
        /* Acquires the list, as a settler does; and pairs with whoever finds the future cancelled. */
    } while (!skua__cas(&future->word, &word, next, acq_rel, acquire));
    if (word & STARTED) {
        skua__scope_cancel(&future->scope);
    } else {
        if (settler_tells(word)) tell_watchers(future);
        if (future->source) skua__continuation_abandon(future, word & DEFERRED);
    }
    skua__future_let_go(future);
    return !(word & STARTED);
}

bool skua_future_is_cancelled(const skua_future *future) {
    return future && skua__load(&future->word, acquire) & CANCELLED; /* pairs with skua_future_cancel() */
}

bool skua_future_is_done(const skua_future *future) { return future && skua__future_is_settled(future); }

void skua_future_destroy(skua_future *future) {
    if (future && !skua__future_is_settled(future)) {
        if (skua__task_is_in(skua__task_here(), &future->scope))
            skua__fatal(__func__, "called from the future's own task");
        skua_future_cancel(future);
        skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, SKUA_FOREVER, __func__);
        skua__future_await(future, &wait);
    }
    skua_future_release(future);
}
