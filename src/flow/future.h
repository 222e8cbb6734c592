/* A future's record. One word holds its state, its reference counts, and the lock of its wait queue.
 *
 *     open --> STARTED --> SETTLED     its function, or the promise's resolver, writes the result in between
 *     open --------------> SETTLED     cancelled first; the result stays as it was made, -ECANCELED
 *
 * To wait, or to add a continuation: set LOCKED unless it is SETTLED, join the queue, and unlock, which sets WAITERS.
 *
 * To settle:
 * 1. In one compare-and-swap, set SETTLED and drop the settler's reference. If WAITERS is set and LOCKED is not, take
 * the lock in that same step. So settling never waits for the lock.
 * 2. Whoever has the lock empties the queue: the settler, or else the earlier holder, who finds SETTLED as it unlocks.
 * 3. It clears LOCKED, which is its last access, and then queues the continuations and wakes the waiters.
 *
 * The settler's reference goes in step 1 so that the user's last release, and not the settler, drops the value. During
 * step 2 the lock keeps the record alive: whoever drops the last reference waits for LOCKED to clear.
 *
 * Rejected: a lock-free stack of waiters, from which one that times out could not unlink itself in constant time. */
#ifndef SKUA_FLOW_FUTURE_H
#define SKUA_FLOW_FUTURE_H

#include "base/fork_repair.h"
#include "pool/spawn.h"

#include <assert.h>
#include <skua/future.h>

enum {
    SKUA__FUTURE_STARTED = 1 << 0,
    SKUA__FUTURE_SETTLED = 1 << 1,
    SKUA__FUTURE_CANCELLED = 1 << 2,
    SKUA__FUTURE_LOCKED = 1 << 3,
    SKUA__FUTURE_WAITERS = 1 << 4, /* the queue was not empty when it was last unlocked */
    SKUA__FUTURE_PROMISE = 1 << 5, /* constant */
    SKUA__FUTURE_PENDING = 1 << 6, /* a continuation that is not queued yet; whoever clears it queues or retracts it */
    SKUA__FUTURE_POOL_CANCELLED = 1 << 7, /* a continuation that was queued because its pool is being destroyed */
};

/* Two counts of 28 bits: the user's references, and Skua's own. The top bit of each says that it is full. */
#define SKUA__FUTURE_USER_REF (UINT64_C(1) << 8)
#define SKUA__FUTURE_INTERNAL_REF (UINT64_C(1) << 36)
#define SKUA__FUTURE_USER_REFS (SKUA__FUTURE_INTERNAL_REF - SKUA__FUTURE_USER_REF)
#define SKUA__FUTURE_REFS (~(SKUA__FUTURE_USER_REF - 1))
#define SKUA__FUTURE_USER_REFS_FULL (SKUA__FUTURE_USER_REF << 27)
#define SKUA__FUTURE_FULL (SKUA__FUTURE_USER_REFS_FULL | SKUA__FUTURE_INTERNAL_REF << 27)

typedef void skua__drop_fn(void *value);

struct skua_future {
    SKUA__ATOMIC(uint64_t) word;
    void *value; /* these two are written by whoever set STARTED, and read once SETTLED */
    int error;
    skua__fork_stamp stamp; /* an open future that is not a promise keeps that of the process that made it */
    SKUA__ATOMIC(skua__drop_fn *) drop;
    skua__owner owner;
    skua__wait_queue waiters; /* under the lock; a continuation's waiter has no task */
    /* The first cache line ends here: it is all that a plain run and its settling touch. */
    const skua__task *spawner; /* the task that called skua_async(), or NULL; only compared */
    union {
        skua__scope scope;       /* once STARTED: of its task */
        skua__node pending_node; /* until then, in a continuation: under the lock of `pending_list` */
    };

    /* The rest is set only in a continuation. */
    skua_future *source; /* an internal reference; whoever starts or cancels this future must drop it */
    struct skua__pending_list *pending_list;
    skua__waiter waiter;
    skua__post post;
};
static_assert(sizeof(skua_future) <= SKUA__RECORD_SIZE, "a future is one record");

/* An open future with one user reference, or NULL. */
SKUA__INLINE skua_future *skua__future_create(skua__worker *worker, uint64_t word, skua__owner owner) {
    skua_future *const self = skua__record_alloc(worker);
    if (SKUA__UNLIKELY(!self)) return NULL;
    skua__store(&self->word, word + SKUA__FUTURE_USER_REF, relaxed);
    self->value = NULL;
    self->error = -ECANCELED;
    skua__store(&self->stamp, skua__process_generation, relaxed);
    skua__store(&self->drop, NULL, relaxed);
    self->owner = owner;
    self->spawner = NULL;
    self->waiters = (skua__wait_queue){0};
    self->scope = (skua__scope){0};
    self->source = NULL;
    return self;
}

static inline bool skua__future_is_settled(const skua_future *self) {
    return skua__load(&self->word, acquire) & SKUA__FUTURE_SETTLED; /* pairs with the step that settles it */
}

/* Whether an open future came through fork(), without the threads that would have settled it. */
static inline bool skua__future_is_inherited(const skua_future *self) {
    return skua__load(&self->stamp, relaxed) != skua__process_generation &&
           !(skua__load(&self->word, relaxed) & SKUA__FUTURE_PROMISE);
}

static inline skua_result skua__future_result(const skua_future *self) {
    return (skua_result){self->value, self->error};
}

/* For its queued task: false if it was cancelled first. Otherwise returns the word's flags, STARTED among them. */
SKUA__INLINE uint64_t skua__future_start(skua_future *self) {
    uint64_t word = skua__load(&self->word, relaxed);
    do {
        if (SKUA__UNLIKELY(word & SKUA__FUTURE_SETTLED)) return 0;
        /* Pairs with skua_future_cancel(), which uses `scope` if it sees STARTED. */
    } while (!skua__cas(&self->word, &word, word | SKUA__FUTURE_STARTED, release, relaxed));
    return word | SKUA__FUTURE_STARTED;
}

/* Settles a started future, and drops the caller's internal reference. */
void skua__future_settle(skua_future *self, skua_result result);

/* Drops an internal reference. It may run the user's `drop`, which may wait. */
void skua__future_unref(skua_future *self);

/* Takes the lock, unless the future has settled. */
bool skua__future_lock_if_open(skua_future *self);

/* Releases the lock, and does steps 2 and 3 if the future has settled. Never waits. */
void skua__future_unlock(skua_future *self);

/* Queues a waiter for a task whose wait is open. False if the future has settled. */
SKUA__INLINE bool skua__future_enlist(skua_future *self, skua__waiter *waiter, skua__task *task) {
    if (!skua__future_lock_if_open(self)) return false;
    skua__wait_queue_push(&self->waiters, waiter, task);
    skua__future_unlock(self);
    return true;
}

/* Afterwards the waiter is out of the queue, and no settler is reading it. */
void skua__future_withdraw(skua_future *self, skua__waiter *waiter);

/* Waits until the future has settled. Returns 0, -ESHUTDOWN, or the error of `wait`, which must not be open yet. */
int skua__future_await(skua_future *self, skua__wait *wait);

/* Under the source's lock: true if the caller must queue the continuation, with skua__continuation_post(). */
bool skua__continuation_claim(skua__waiter *waiter);
void skua__continuation_post(skua__waiter *waiter);

/* For whoever cancelled an unstarted continuation, and has a reference to it: drops its source, and its place in
 * the pool if it `was_pending`. */
void skua__continuation_detach(skua_future *self, bool was_pending);

#endif
