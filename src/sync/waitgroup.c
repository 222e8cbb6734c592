/* The wait group: a word that holds the count and a WAITERS flag, and a wait queue under a short lock.
 *
 *     count  WAITERS
 *       0       0      a wait returns at once
 *      > 0      0      no one has waited since the count left zero
 *      > 0      1      the queue may have waiters
 *       0       1      the last `done` is emptying the queue; adds and waits spin until it has finished
 *
 * 1. A waiter takes the lock, sets WAITERS if the count is still above zero, and joins the queue.
 * 2. The `done` that brings the count to zero, if it finds WAITERS, takes the lock and dequeues every waiter.
 * 3. It stores 0, which is its last access, and then wakes them. So no one who sees zero frees the group under it. */
#include "sync/waitgroup.h"

#include "os/fatal.h"
#include "wait/wait.h"

#include <assert.h>

enum { WAITERS = 1, ONE = 2 };
#define MAX_COUNT (UINT64_C(1) << 62)

typedef struct SKUA__OVERLAY waitgroup {
    SKUA__ATOMIC(uint64_t) word;
    skua__lock lock;
    skua__wait_queue waiters;
} waitgroup;
static_assert(sizeof(waitgroup) <= sizeof(((skua_waitgroup *)0)->opaque), "it must fit the caller's storage");

/* Pairs with each `done`. */
SKUA__INLINE uint64_t load_word(const waitgroup *self) { return skua__load(&self->word, acquire); }

/* Waits out steps 2 and 3. */
static uint64_t read_word(const waitgroup *self) {
    for (unsigned round = 0;; skua__backoff(&round)) {
        const uint64_t word = load_word(self);
        if (SKUA__LIKELY(word != WAITERS)) return word;
    }
}

SKUA__INLINE bool try_add(waitgroup *self, uint64_t word, size_t count) {
    return word != WAITERS && count <= MAX_COUNT - word / ONE &&
           skua__cas(&self->word, &word, word + count * ONE, relaxed, relaxed);
}

static SKUA__NOINLINE void add_slowly(waitgroup *self, size_t count) {
    skua__backoff_after_collision(SKUA__WORD_COLLISION_NS);
    for (uint64_t word; !try_add(self, word = read_word(self), count);)
        if (count > MAX_COUNT - word / ONE) skua__fatal("skua_waitgroup_add", "the count overflows");
}

void skua_waitgroup_add(skua_waitgroup *group, size_t count) {
    waitgroup *const self = (waitgroup *)group;
    if (SKUA__UNLIKELY(!try_add(self, load_word(self), count))) add_slowly(self, count);
}

static SKUA__NOINLINE void release_waiters(waitgroup *self) {
    skua__lock_take_or_inherit(&self->lock);
    const skua__list claimed = skua__wait_queue_claim_all(&self->waiters);
    skua__lock_release(&self->lock);
    assert(skua__load(&self->word, relaxed) == WAITERS);
    skua__store(&self->word, 0, release); /* pairs with load_word() */
    skua__waiters_wake(claimed, 0);
}

void skua_waitgroup_done(skua_waitgroup *group) {
    waitgroup *const self = (waitgroup *)group;
    /* The acquire lets the last `done` pass every earlier one's writes on to the waiters. */
    const uint64_t word = skua__fetch_sub(&self->word, ONE, acq_rel);
    if (SKUA__UNLIKELY(word < ONE)) skua__fatal(__func__, "the count is already zero");
    if (word == ONE + WAITERS) release_waiters(self);
}

int skua__waitgroup_wait(skua_waitgroup *group, skua_duration timeout, const char *call) {
    waitgroup *const self = (waitgroup *)group;
    skua__wait wait;
    const int status = skua__wait_begin(&wait, SKUA__WAIT_FINISH, timeout, call);
    if (status < 0) return status;
    for (uint64_t word; (word = read_word(self)) != 0;) {
        if (timeout == SKUA_NOWAIT) return -ETIMEDOUT;
        skua__lock_take_or_inherit(&self->lock);
        if (skua__cas(&self->word, &word, word | WAITERS, relaxed, relaxed)) {
            skua__waiter waiter;
            return skua__wait_in(&wait, &waiter, &self->waiters, &self->lock);
        }
        skua__lock_release(&self->lock);
    }
    return 0;
}

int skua_waitgroup_wait(skua_waitgroup *group, skua_duration timeout) {
    if (!group) return -EINVAL;
    if (load_word((waitgroup *)group) == 0 && skua__wait_admits_at_once(SKUA__WAIT_FINISH, timeout)) return 0;
    return skua__waitgroup_wait(group, timeout, __func__);
}
