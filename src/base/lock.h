/* The short internal lock: free when zeroed, never held across a wait.
 *
 * Unlocking is one plain store and the last access to the lock, so whoever sees it may free the memory. For that, a
 * contender is never woken: it backs off, first spinning and then in brief futex sleeps, and tries again. */
#ifndef SKUA_BASE_LOCK_H
#define SKUA_BASE_LOCK_H

#include "base/tuning.h"
#include "os/compiler.h"
#include "os/generation.h"

#include <skua/internal/atomic.h>
#include <stdint.h>

typedef struct skua__lock {
    SKUA__ATOMIC(uint32_t) held; /* 0, or skua__lock_held_value() in the holder's process */
} skua__lock;

/* The round to start at for a busy lock: left alone, its holder can lock it many times with no cache miss. */
enum { SKUA__BACKOFF_LONG = SKUA__BACKOFF_SHORT_ROUNDS };

/* Pauses before the next look at something that another thread is about to finish. `*round` starts at 0. Spins at
 * first, then sleeps, so that a preempted thread of any priority gets to run. */
void skua__backoff(unsigned *round);

/* Exponential back-off from one call to the next, for a thread that has met another at a lock or an atomic word.
 *
 * Threads that collide all the time mostly wait for each other's cache lines, and would be faster taking turns. So the
 * pause doubles if the thread's last one ended less than `gap` ago, and otherwise halves. A rare collision has none. */
void skua__backoff_after_collision(int64_t gap);

/* Whether some thread of the process sleeps in skua__backoff(): a sign of preemption rather than of blocking. */
bool skua__backoff_has_sleepers(void);

void skua__lock_contended(skua__lock *lock);

static inline uint32_t skua__lock_held_value(void) { return skua__process_generation + 1; }

/* Marks the lock as held, and returns what it held before. */
static inline uint32_t skua__lock_exchange(skua__lock *lock) {
    return skua__exchange(&lock->held, skua__lock_held_value(), acquire); /* pairs with skua__lock_release() */
}

static inline bool skua__lock_try(skua__lock *lock) { return !skua__lock_exchange(lock); }

static inline void skua__lock_take(skua__lock *lock) {
    if (SKUA__UNLIKELY(!skua__lock_try(lock))) skua__lock_contended(lock);
}

/* For a caller that holds other locks, and will take this one next: waits without the pause that follows a collision.
 */
static inline void skua__lock_await_release(const skua__lock *lock) {
    for (unsigned round = 0; skua__load(&lock->held, relaxed) == skua__lock_held_value();) skua__backoff(&round);
}

/* Whether it is held by a thread that fork() left behind. */
static inline bool skua__lock_is_inherited(const skua__lock *lock) {
    const uint32_t holder = skua__load(&lock->held, relaxed);
    return holder && holder != skua__lock_held_value();
}

/* The rest of skua__lock_take_or_inherit(), after an exchange that returned `holder`. */
static inline bool skua__lock_inherit_or_wait(skua__lock *lock, uint32_t holder) {
    if (SKUA__LIKELY(!holder)) return false;
    if (holder != skua__lock_held_value()) return true;
    skua__lock_contended(lock);
    return false;
}

/* Takes the lock of an object that may have come through fork(). If a thread of the parent held the lock then, takes it
 * over and returns true: what the lock protects may be half changed. */
static inline bool skua__lock_take_or_inherit(skua__lock *lock) {
    return skua__lock_inherit_or_wait(lock, skua__lock_exchange(lock));
}

static inline void skua__lock_release(skua__lock *lock) { skua__store(&lock->held, 0, release); }

#endif
