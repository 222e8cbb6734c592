/* The mutex: a state word (sync/word.h) and a queue of waiters. These are all of its states:
 *
 *     LOCKED  WAITERS  WAKING  HAND_OFF
 *       0        0       0        0       free; the inline lock of skua/mutex.h takes it
 *       1        0       0        0       held; the inline unlock frees it
 *       1        1       0        0       held; the unlock must wake the first waiter
 *       0       any      1        0       free; a woken waiter is on its way, and anyone may lock before it does
 *       1       any      1        0       held; a woken waiter is on its way, so the unlock wakes no other
 *       1        1       0        1       held; the first waiter is starving, so the unlock must pass the mutex to it
 *
 * SPINLOCK is set only on top of a held state. A free mutex with waiters always has WAKING, so none is forgotten.
 *
 * To lock:
 * L1. If LOCKED is clear, set it and return, even if others are waiting.
 * L2. If no one is waiting, spin briefly, and repeat L1 meanwhile.
 * L3. Take the spinlock, join the back of the queue, set WAITERS, and park.
 * L4. If woken as the owner (U3), return. Otherwise clear WAKING, in the same atomic step as one of these:
 *     - if LOCKED is clear, set it and return;
 *     - else do L3, but join the front of the queue, and set HAND_OFF if the wait has lasted SKUA__STARVATION_NS.
 * L5. If a timeout or cancellation ends the park, set LOCKED and take the spinlock in one step, and leave the queue. If
 *     LOCKED was clear, the call succeeds after all. A waiter that set HAND_OFF clears it.
 *
 * To unlock:
 * U1. If there are no waiters, or WAKING is set, clear LOCKED and return.
 * U2. Take the spinlock and dequeue the first waiter that is still waiting. If there is none, clear all and return.
 * U3. If HAND_OFF is set, clear it, leave LOCKED set, and wake the waiter as the owner.
 * U4. Otherwise clear LOCKED, set WAKING, and wake the waiter to retry.
 *
 * Rejected: handing off at every unlock, which costs a task switch for each lock of a busy mutex. Also rejected:
 * unlocking with a subtraction, as Go does. The unlocker would then dequeue from a mutex that is already free, and
 * which its next user may have freed. */
#include <skua/base.h>
#define SKUA_SMALL_API SKUA_API /* this file also exports the inline calls */
#include "sync/mutex.h"

#include "base/tuning.h"
#include "os/clock.h"
#include "os/fatal.h"

enum {
    SPINLOCK = SKUA__WORD_SPINLOCK,
    WAITERS = SKUA__WORD_WAITERS,
    LOCKED = SKUA__MUTEX_LOCKED,
    WAKING = 8,    /* set by the unlocker that wakes a waiter, and cleared by that waiter */
    HAND_OFF = 16, /* set by the first waiter, and cleared by the unlocker that makes it the owner */
};

typedef enum wake_reason { WOKEN_TO_RETRY, WOKEN_AS_OWNER } wake_reason;

static_assert(sizeof(skua__mutex) <= sizeof(((skua_mutex *)0)->opaque), "it must fit the caller's storage");

/* Whether `state` is a row of the table. Only assertions call it. */
__attribute__((unused)) static bool is_valid(uint64_t state) {
    if (state & HAND_OFF) return state == (LOCKED | WAITERS | HAND_OFF);
    return state != WAITERS && state <= (LOCKED | WAITERS | WAKING);
}

/* Every bit but LOCKED stands for a thread of the process that set it. */
static void repair_after_fork(skua__mutex *self) {
    if (!skua__fork_repair_begin(&self->stamp)) return;
    skua__fetch_and(&self->word, LOCKED, relaxed);
    skua__fork_repair_end(&self->stamp);
}

/* Releases the spinlock, and moves to `state` with WAITERS as the queue now stands. */
static void release_spinlock(skua__mutex *self, uint64_t state) {
    state = skua__wait_queue_is_empty(&self->waiters) ? state & ~(uint64_t)WAITERS : state | WAITERS;
    assert(is_valid(state));
    skua__word_spin_unlock(&self->word, state);
}

/* L1. False only if the mutex was seen locked. */
SKUA__INLINE bool try_lock(skua__mutex *self) {
    for (uint64_t state = skua__load(&self->word, relaxed); !(state & LOCKED);)
        if (skua__cas(&self->word, &state, state | LOCKED, acquire, relaxed)) return true; /* pairs with every unlock */
    return false;
}

/* L2: outlasts a short critical section on another thread. True if it has locked the mutex. */
static bool spin(skua__mutex *self) {
    for (unsigned round = 0;
         round < SKUA__MUTEX_SPIN_ROUNDS && !(skua__load(&self->word, relaxed) & (WAITERS | WAKING));) {
        skua__backoff(&round);
        if (skua__load(&self->word, relaxed) & LOCKED) continue; /* a holder that is parked is no collision */
        skua__backoff_after_collision(SKUA__WORD_COLLISION_NS);
        if (try_lock(self)) return true;
    }
    return false;
}

/* Locks the mutex and returns true. Or, if it is held, takes the spinlock and returns false, with the next state in
 * `*state`. Either way the bits of `clear` go. */
static bool lock_or_take_spinlock(skua__mutex *self, uint64_t clear, uint64_t *state) {
    for (;;) {
        uint64_t seen = skua__word_read(&self->word);
        assert(is_valid(seen) && (seen & clear) == clear);
        *state = seen & ~clear;
        if (seen & LOCKED) {
            if (skua__word_try_spin_lock(&self->word, seen)) return false;
        } else if (skua__cas(&self->word, &seen, *state | LOCKED, acquire, relaxed)) { /* pairs with every unlock */
            return true;
        }
    }
}

/* L5. True if it has locked the mutex. */
static bool withdraw(skua__mutex *self, skua__waiter *waiter, bool is_starving) {
    uint64_t seen;
    do {
        seen = skua__word_read(&self->word);
    } while (!skua__cas(&self->word, &seen, seen | LOCKED | SPINLOCK, acquire, relaxed)); /* pairs with every unlock */
    const uint64_t clear = is_starving && waiter->is_queued ? HAND_OFF : 0;
    skua__wait_queue_remove(&self->waiters, waiter);
    release_spinlock(self, (seen | LOCKED) & ~clear);
    return !(seen & LOCKED);
}

/* L2 to L5. */
static SKUA__NOINLINE int wait_for_lock(skua__mutex *self, skua__wait *wait) {
    repair_after_fork(self);
    if (spin(self)) return 0;
    const int64_t starves_at = skua__clock_now() + SKUA__STARVATION_NS;
    for (bool was_woken = false;; was_woken = true) {
        const bool is_starving = was_woken && skua__clock_now() >= starves_at;
        uint64_t state;
        if (lock_or_take_spinlock(self, was_woken ? WAKING : 0, &state)) return 0;
        skua__waiter waiter;
        if (was_woken)
            skua__wait_queue_push_front(&self->waiters, &waiter, skua__wait_open(wait));
        else
            skua__wait_queue_push(&self->waiters, &waiter, skua__wait_open(wait));
        release_spinlock(self, is_starving ? state | HAND_OFF : state);
        const int result = skua__wait_park(wait, self);
        if (result == WOKEN_AS_OWNER) return 0;
        if (skua__wait_was_interrupted(result)) return withdraw(self, &waiter, is_starving) ? 0 : result;
    }
}

int skua__mutex_lock_within(skua__mutex *mutex, skua__wait *wait) {
    if (try_lock(mutex)) return 0;
    return wait->timeout == SKUA_NOWAIT ? -ETIMEDOUT : wait_for_lock(mutex, wait);
}

void skua__mutex_lock_contended(skua__mutex *mutex, const char *call) {
    if (try_lock(mutex)) return;
    skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, SKUA_FOREVER, call);
    wait_for_lock(mutex, &wait);
}

/* U1. False if there is a waiter to wake, if someone has the spinlock, or if the mutex is not locked. */
SKUA__INLINE bool try_unlock(skua__mutex *self) {
    uint64_t state = skua__load(&self->word, relaxed);
    while (state == LOCKED || (state & ~(uint64_t)WAITERS) == (LOCKED | WAKING))
        if (skua__cas(&self->word, &state, state - LOCKED, release, relaxed)) return true; /* pairs with every lock */
    return false;
}

static void expect_locked(uint64_t state, const char *call) {
    if (SKUA__UNLIKELY(!(state & LOCKED))) skua__fatal(call, "the mutex is not locked");
}

/* U2 to U4, unless the state has changed so that U1 will do. */
static SKUA__NOINLINE void unlock_and_wake(skua__mutex *self, const char *call) {
    repair_after_fork(self);
    uint64_t state;
    do {
        if (try_unlock(self)) return;
        state = skua__word_read(&self->word);
        expect_locked(state, call);
    } while ((state & (WAITERS | WAKING)) != WAITERS || !skua__word_try_spin_lock(&self->word, state));
    const wake_reason reason = state & HAND_OFF ? WOKEN_AS_OWNER : WOKEN_TO_RETRY;
    const skua__waiter *const first = skua__wait_queue_claim_first(&self->waiters);
    if (!first) {
        release_spinlock(self, 0);
        return;
    }
    release_spinlock(self, reason == WOKEN_AS_OWNER ? LOCKED : WAKING);
    skua__wake(first->task, (int)reason, SKUA__WAKE_NEXT);
}

void skua__mutex_unlock_contended(skua__mutex *mutex, const char *call) {
    if (!try_unlock(mutex)) unlock_and_wake(mutex, call);
}

void skua__mutex_expect_locked(const skua__mutex *mutex, const char *call) {
    expect_locked(skua__load(&mutex->word, relaxed), call);
}

void skua__mutex_lock_slowly(skua_mutex *mutex) {
    skua__cooperate();
    skua__mutex_lock_contended((skua__mutex *)mutex, "skua_mutex_lock");
}

void skua__mutex_unlock_slowly(skua_mutex *mutex) {
    skua__mutex_unlock_contended((skua__mutex *)mutex, "skua_mutex_unlock");
}

int skua_mutex_lock_for(skua_mutex *mutex, skua_duration timeout) {
    if (!mutex) return -EINVAL;
    skua__wait wait;
    const int status = skua__wait_begin(&wait, SKUA__WAIT_TAKE, timeout, __func__);
    return status < 0 ? status : skua__mutex_lock_within((skua__mutex *)mutex, &wait);
}

bool skua_mutex_trylock(skua_mutex *mutex) { return try_lock((skua__mutex *)mutex); }
