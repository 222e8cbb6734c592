/* The mutex: one word (sync/word.h), guarded only while it is locked.
 *
 * An unlock frees the mutex and wakes one waiter to compete for it, so a running task keeps it moving instead of every
 * turn costing a switch. Until that waiter has had its try, unlocks wake no other. If it loses it goes back to the head
 * of the line, and once it has waited long enough it asks for a hand-off: the next unlock leaves the mutex locked, for
 * it. Nothing interrupts a waiter, so whoever is listed is still waiting. */
#include "sync/mutex.h"

#include "os/fatal.h"
#include "sched/wait.h"

#include <skua/mutex.h>

enum {
    LOCKED = 4,
    WAKING = 8,    /* a woken waiter has yet to try; it clears this */
    HAND_OFF = 16, /* the head of the line is starving */
};

enum { PATIENCE_NANOSECONDS = 1000000, SPIN_ROUNDS = 4 };

typedef enum turn { TURN_TO_TRY, TURN_TO_OWN } turn; /* what a waiter is woken with */

static_assert(sizeof(skua__mutex) <= sizeof(((skua_mutex *)0)->opaque), "it must fit the caller's storage");

/* Harmless to a guarded word, which has the bit already. Pairs with every unlock. */
SKUA__INLINE bool try_lock(skua__mutex *self) { return !(skua__fetch_or(&self->word, LOCKED, acquire) & LOCKED); }

/* Outlasts a short critical section on another thread. Pointless once others have had to wait. */
static bool spin_for(skua__mutex *self) {
    for (unsigned round = 0; round < SPIN_ROUNDS && !(skua__load(&self->word, relaxed) & ~(uint64_t)LOCKED);) {
        skua__backoff(&round);
        if (!(skua__load(&self->word, relaxed) & LOCKED) && try_lock(self)) return true;
    }
    return false;
}

/* Locks and returns true, or returns false holding the guard, with the state in `*state`. Either way clears `mine`. */
static bool lock_or_guard(skua__mutex *self, uint64_t mine, uint64_t *state) {
    for (;;) {
        uint64_t seen = skua__word_settle(&self->word);
        *state = seen & ~mine;
        if (seen & LOCKED) {
            if (skua__word_try_guard(&self->word, seen)) return false;
        } else if (skua__cas(&self->word, &seen, *state | LOCKED, acquire, relaxed)) {
            return true;
        }
    }
}

static SKUA__NOINLINE void lock_slowly(skua__mutex *self, const char *call) {
    if (spin_for(self)) return;
    skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, SKUA_FOREVER, call);
    const int64_t starves_at = skua__clock_now() + PATIENCE_NANOSECONDS;
    uint64_t state;
    for (bool was_woken = false;; was_woken = true) {
        const bool starves = was_woken && skua__clock_now() >= starves_at;
        if (lock_or_guard(self, was_woken ? WAKING : 0, &state)) return;
        skua__waiter waiter = {.task = skua__wait_open(&wait), .listed = true};
        if (was_woken)
            skua__list_prepend(&self->waiters, &waiter.node);
        else
            skua__list_append(&self->waiters, &waiter.node);
        skua__word_publish(&self->word, state | SKUA__WORD_LISTED | (starves ? HAND_OFF : 0));
        if (skua__wait_park(&wait, self) == TURN_TO_OWN) return;
    }
}

/* Called with the guard. */
static void unlock_and_wake(skua__mutex *self, uint64_t state) {
    const turn given = state & HAND_OFF ? TURN_TO_OWN : TURN_TO_TRY;
    skua__task *const first = skua__waiters_claim_first(&self->waiters)->task;
    const uint64_t listed = self->waiters.first ? SKUA__WORD_LISTED : 0;
    skua__word_publish(&self->word, listed | (given == TURN_TO_OWN ? LOCKED : WAKING));
    skua__wake(first, (int)given, SKUA__WAKE_NEXT);
}

static void expect_locked(uint64_t state, const char *call) {
    if (SKUA__UNLIKELY(!(state & LOCKED))) skua__fatal(call, "the mutex is not locked");
}

/* Unlocks, if the word holds `state` and that is all there is to do. */
SKUA__INLINE bool unlock_quietly(skua__mutex *self, uint64_t state) {
    const uint64_t without_line = state & WAKING ? state & ~(uint64_t)(WAKING | SKUA__WORD_LISTED) : state;
    return without_line == LOCKED && skua__cas(&self->word, &state, state - LOCKED, release, relaxed);
}

static SKUA__NOINLINE void unlock_slowly(skua__mutex *self, const char *call) {
    for (;;) {
        const uint64_t state = skua__word_settle(&self->word);
        expect_locked(state, call);
        if (unlock_quietly(self, state)) return;
        if ((state & (SKUA__WORD_LISTED | WAKING)) == SKUA__WORD_LISTED && skua__word_try_guard(&self->word, state)) {
            unlock_and_wake(self, state);
            return;
        }
    }
}

SKUA__INLINE void lock(skua__mutex *self, const char *call) {
    if (SKUA__UNLIKELY(!try_lock(self))) lock_slowly(self, call);
}

SKUA__INLINE void unlock(skua__mutex *self, const char *call) {
    if (SKUA__UNLIKELY(!unlock_quietly(self, skua__load(&self->word, relaxed)))) unlock_slowly(self, call);
}

void skua__mutex_lock(skua__mutex *mutex, const char *call) { lock(mutex, call); }

void skua__mutex_unlock(skua__mutex *mutex, const char *call) { unlock(mutex, call); }

void skua__mutex_expect_locked(const skua__mutex *mutex, const char *call) {
    expect_locked(skua__load(&mutex->word, relaxed), call);
}

void skua_mutex_lock(skua_mutex *mutex) {
    skua__cooperate();
    lock((skua__mutex *)mutex, __func__);
}

bool skua_mutex_trylock(skua_mutex *mutex) { return try_lock((skua__mutex *)mutex); }

void skua_mutex_unlock(skua_mutex *mutex) { unlock((skua__mutex *)mutex, __func__); }
