/* A state word that contains its own spinlock. The mutex, the reader-writer lock and the limiter each have one.
 *
 * A fast path changes the word with one compare-and-swap, and only while SPINLOCK is clear. A slow path:
 * 1. Sets SPINLOCK. No one else may now change the word, or touch the object's wait queues.
 * 2. Works on the queues, and computes the next state.
 * 3. Stores that state, which also clears SPINLOCK. This is its last access to the object.
 * 4. Wakes the waiters that it dequeued.
 *
 * Rejected: a separate lock for the queues. It would be released after the state had changed, and by then another
 * thread may have acquired the object, released it and freed it. */
#ifndef SKUA_SYNC_WORD_H
#define SKUA_SYNC_WORD_H

#include "base/lock.h"

#include <assert.h>

typedef SKUA__ATOMIC(uint64_t) skua__word;

/* The other bits are the object's. */
enum {
    SKUA__WORD_SPINLOCK = 1,
    SKUA__WORD_WAITERS = 2, /* a wait queue is not empty; changes only in step 3; the rwlock does not use it */
};

/* Waits until SPINLOCK is clear, and returns the state. */
static inline uint64_t skua__word_read(const skua__word *word) {
    for (unsigned round = 0;; skua__backoff(&round)) {
        const uint64_t state = skua__load(word, acquire); /* pairs with every release of the object */
        if (SKUA__LIKELY(!(state & SKUA__WORD_SPINLOCK))) return state;
    }
}

/* Step 1, if the word still holds `state`. */
SKUA__INLINE bool skua__word_try_spin_lock(skua__word *word, uint64_t state) {
    /* Pairs with skua__word_spin_unlock(), and with the fast paths' releases, which step 3 must pass on. */
    return !(state & SKUA__WORD_SPINLOCK) && skua__cas(word, &state, state | SKUA__WORD_SPINLOCK, acquire, relaxed);
}

/* Step 1. Returns the state, without SPINLOCK. */
SKUA__INLINE uint64_t skua__word_spin_lock(skua__word *word) {
    for (unsigned round = SKUA__BACKOFF_LONG;; skua__backoff(&round)) {
        const uint64_t state = skua__load(word, relaxed);
        if (SKUA__LIKELY(skua__word_try_spin_lock(word, state))) return state;
        if (round == SKUA__BACKOFF_LONG) skua__backoff_after_collision(SKUA__LOCK_COLLISION_NS);
    }
}

/* Step 3. */
SKUA__INLINE void skua__word_spin_unlock(skua__word *word, uint64_t state) {
    assert(!(state & SKUA__WORD_SPINLOCK));
    skua__store(word, state, release); /* pairs with the next spin lock, read or fast path */
}

#endif
