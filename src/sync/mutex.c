/* The mutex: one word (sync/word.h). A free mutex is taken by the inline calls of skua/mutex.h, whose turns are only
 * sampled: counting each would cost as much as its atomic instruction. The samples may earn it one of two biases
 * (os/bias.h):
 * - A worker that has it to itself, in a tight loop, keeps the guard, and locks and unlocks with plain stores.
 * - Otherwise a busy mutex that no one waits for becomes CALM, and favours everyone: any worker unlocks it with a plain
 *   store. That would wipe out a waiter's flags, so the word has none while it is calm, and a waiter revokes first.
 *
 * An unlock frees the mutex and wakes one waiter to compete for it, so a running task keeps it moving instead of every
 * turn costing a switch. Until that waiter has had its try, unlocks wake no other. If it loses it goes back to the head
 * of the line, and once it has waited long enough it asks for a hand-off: the next unlock leaves the mutex locked, for
 * it. Nothing interrupts a waiter, so whoever is listed is still waiting.
 *
 * The inline unlock subtracts LOCKED, which is cheaper than a compare-and-swap but cannot fail. If a waiter has slipped
 * in just before, the mutex does not count as free, and the unlocker puts LOCKED back and starts again. */
#include <skua/base.h>
#define SKUA_SMALL_API SKUA_API /* this file also exports the inline calls */
#include "sync/mutex.h"

#include "os/fatal.h"
#include "sched/wait.h"

#include <skua/mutex.h>

enum {
    LOCKED = SKUA__MUTEX_LOCKED,
    CALM = SKUA__MUTEX_CALM,
    WAKING = 8,    /* a woken waiter has yet to try; it clears this */
    HAND_OFF = 16, /* the head of the line is starving */
};

enum {
    PATIENCE_NANOSECONDS = 1000000,
    SPIN_ROUNDS = 4,
    CALM_SPIN_ROUNDS = 7, /* about what a heavy fence costs */
    /* From one call to the next. Any more work hides the atomic instruction, but not the favourite's longer path. */
    TIGHT_NANOSECONDS = 12,
    CALM_SAMPLES = 2, /* that make a mutex calm; a single one may well fall on a mutex that is used once */
};

/* How many more it takes after a wait or a calm: over 30,000 turns, which pay for the next fence. */
#ifndef SKUA__CALM_SETBACK /* the checkers shrink this */
#define SKUA__CALM_SETBACK 126
#endif

typedef enum turn { TURN_TO_TRY, TURN_TO_OWN } turn; /* what a waiter is woken with */

static_assert(sizeof(skua__mutex) <= sizeof(((skua_mutex *)0)->opaque), "it must fit the caller's storage");
static_assert(offsetof(skua__mutex, bias.favourite) == sizeof(skua__word), "the inline unlock reads it there");

/* Whether the word is someone's to change: it is guarded, or an unlock is about to put LOCKED back. */
SKUA__INLINE bool is_unsettled(uint64_t state) {
    return state & SKUA__WORD_GUARD || (state & (LOCKED | WAKING | SKUA__WORD_LISTED)) == SKUA__WORD_LISTED;
}

/* Waits until the word is settled and has none of `unwanted`, revoking the bias that is in the way, and returns it. */
static uint64_t settle(skua__mutex *self, uint64_t unwanted) {
    for (unsigned round = 0;;) {
        const uint64_t state = skua__load(&self->word, relaxed);
        if (!is_unsettled(state) && !(state & unwanted)) return state;
        if (state & (SKUA__WORD_GUARD | unwanted) && skua__bias_revoke(&self->bias, skua__seat_here()))
            skua__fetch_and(&self->word, ~(uint64_t)(SKUA__WORD_GUARD | CALM), release); /* pairs with every lock */
        else
            skua__backoff(&round);
    }
}

/* If the mutex favours the caller, changes LOCKED from `from` to `to` and returns true. */
SKUA__INLINE bool change_as_favourite(skua__mutex *self, skua__seat *seat, uint64_t from, uint64_t to) {
    if (!skua__bias_enter(&self->bias, seat)) return false;
    const uint64_t state = skua__load(&self->word, relaxed);
    const bool changes = (state & LOCKED) == from;
    if (SKUA__LIKELY(changes)) skua__store(&self->word, state - from + to, relaxed);
    skua__bias_leave(seat);
    return changes;
}

/* Whether `state` is locked, and its unlock has no one to wake. That stays so while a favourite has the guard. */
SKUA__INLINE bool is_quietly_locked(uint64_t state) {
    return (state & ~(uint64_t)(state & WAKING ? WAKING | SKUA__WORD_LISTED : CALM)) == LOCKED;
}

/* For the holder, which has earned the bias. */
static SKUA__COLD void keep_guard(skua__mutex *self, const skua__seat *seat) {
    const uint64_t state = settle(self, CALM);
    if (is_quietly_locked(state) && skua__word_try_guard(&self->word, state))
        skua__bias_grant(&self->bias, (uintptr_t)seat);
}

/* For the holder. */
static void count_toward_calm(skua__mutex *self) {
    uint64_t state = LOCKED;
    if (skua__load(&self->word, relaxed) != state || ++self->bias.calm < CALM_SAMPLES) return;
    self->bias.calm = -SKUA__CALM_SETBACK;
    /* Unchecked acquire: the model keeps stores in order. Pairs with the last revoker, which cleared the favourite. */
    if (skua__cas(&self->word, &state, LOCKED | CALM, acquire, relaxed)) skua__bias_grant(&self->bias, SKUA__EVERYONE);
}

/* What one lock call counts for. */
typedef struct sample {
    unsigned turns;
    bool is_tight;
} sample;

#define ONE_TURN ((sample){1, true})

/* For the holder, while the mutex has no favourite. */
SKUA__INLINE void count(skua__mutex *self, sample taken) {
    skua__seat *const seat = skua__seat_here();
    if (!taken.is_tight) {
        skua__trail_follow(&self->bias.last, seat, taken.turns);
    } else if (skua__bias_count_turns(&self->bias, seat, taken.turns)) {
        if (skua__bias_is_earned(&self->bias, seat)) keep_guard(self, seat);
        return;
    }
    /* A smaller sample means slow calls, which have nothing to gain. */
    if (4 * taken.turns >= (unsigned)SKUA__BIAS_STREAK) count_toward_calm(self);
}

/* May fail although the mutex is free. */
SKUA__INLINE bool try_lock(skua__mutex *self, sample taken) {
    uint64_t state = skua__load(&self->word, relaxed);
    if (is_unsettled(state) || state & LOCKED) return change_as_favourite(self, skua__seat_here(), 0, LOCKED);
    if (!skua__cas(&self->word, &state, state | LOCKED, acquire, relaxed)) return false; /* pairs with every unlock */
    count(self, taken);
    return true;
}

/* Outlasts a short critical section on another thread. Pointless once others have had to wait. */
static bool spin_for(skua__mutex *self) {
    const unsigned rounds = settle(self, 0) & CALM ? CALM_SPIN_ROUNDS : SPIN_ROUNDS;
    for (unsigned round = 0; !try_lock(self, ONE_TURN); skua__backoff(&round))
        if (round == rounds || skua__load(&self->word, relaxed) & ~(uint64_t)(LOCKED | CALM)) return false;
    return true;
}

/* Locks and returns true, or returns false holding the guard, with the state in `*state`. Either way clears `mine`. */
static bool lock_or_guard(skua__mutex *self, uint64_t mine, uint64_t *state) {
    for (;;) {
        uint64_t seen = settle(self, CALM);
        *state = seen & ~mine;
        if (seen & LOCKED) {
            if (skua__word_try_guard(&self->word, seen)) return false;
        } else if (skua__cas(&self->word, &seen, *state | LOCKED, acquire, relaxed)) { /* pairs with every unlock */
            return true;
        }
    }
}

static SKUA__NOINLINE void lock_slowly(skua__mutex *self, const char *call) {
    const int64_t began = skua__clock_now();
    if (spin_for(self)) {
        skua__seat_lose_time(skua__seat_here(), began);
        return;
    }
    skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, SKUA_FOREVER, call);
    const int64_t starves_at = began + PATIENCE_NANOSECONDS;
    uint64_t state;
    for (bool was_woken = false;; was_woken = true) {
        const bool starves = was_woken && skua__clock_now() >= starves_at;
        if (lock_or_guard(self, was_woken ? WAKING : 0, &state)) break;
        skua__waiter waiter = {.task = skua__wait_open(&wait), .listed = true};
        if (was_woken)
            skua__list_prepend(&self->waiters, &waiter.node);
        else
            skua__list_append(&self->waiters, &waiter.node);
        skua__word_publish(&self->word, state | SKUA__WORD_LISTED | (starves ? HAND_OFF : 0));
        if (skua__wait_park(&wait, self) == TURN_TO_OWN) break;
    }
    skua__seat *const seat = skua__seat_here();
    if (!skua__bias_count_turns(&self->bias, seat, 1)) skua__seat_count_hop(seat);
    self->bias.calm = -SKUA__CALM_SETBACK;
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

static SKUA__NOINLINE void unlock_slowly(skua__mutex *self, const char *call) {
    for (;;) {
        uint64_t state = settle(self, 0);
        expect_locked(state, call);
        if (is_quietly_locked(state)) {
            if (skua__cas(&self->word, &state, state - LOCKED, release, relaxed)) return; /* pairs with every lock */
        } else if (skua__word_try_guard(&self->word, state)) {
            unlock_and_wake(self, state);
            return;
        }
    }
}

SKUA__INLINE void lock(skua__mutex *self, sample taken, const char *call) {
    if (SKUA__UNLIKELY(!try_lock(self, taken))) lock_slowly(self, call);
}

SKUA__INLINE void unlock(skua__mutex *self, const char *call) {
    if (SKUA__UNLIKELY(!change_as_favourite(self, skua__seat_here(), LOCKED, 0))) unlock_slowly(self, call);
}

SKUA__NOINLINE void skua__mutex_lock(skua__mutex *mutex, const char *call) { lock(mutex, ONE_TURN, call); }

void skua__mutex_unlock(skua__mutex *mutex, const char *call) { unlock(mutex, call); }

void skua__mutex_expect_locked(const skua__mutex *mutex, const char *call) {
    expect_locked(skua__load(&mutex->word, relaxed), call);
}

static const char lock_call[] = "skua_mutex_lock", unlock_call[] = "skua_mutex_unlock";

static SKUA__NOINLINE void lock_as_sample(skua__mutex *self, skua__worker *worker) {
    const int64_t began = worker->now;
    const unsigned turns = skua__checkpoint(worker);
    lock(self, (sample){turns, skua__worker_here()->now - began < (int64_t)turns * TIGHT_NANOSECONDS}, lock_call);
}

void skua__mutex_lock_slowly(skua_mutex *mutex) {
    skua__worker *const worker = skua__worker_here();
    if (skua__charge_call(worker))
        lock_as_sample((skua__mutex *)mutex, worker);
    else if (!worker || !change_as_favourite((skua__mutex *)mutex, worker->seat, 0, LOCKED))
        skua__mutex_lock((skua__mutex *)mutex, lock_call);
}

bool skua_mutex_trylock(skua_mutex *mutex) {
    skua__mutex *const self = (skua__mutex *)mutex;
    while (!try_lock(self, ONE_TURN))
        if (skua__load(&self->word, relaxed) & LOCKED || settle(self, 0) & LOCKED) return false;
    return true;
}

void skua__mutex_unlock_slowly(skua_mutex *mutex) { unlock((skua__mutex *)mutex, unlock_call); }

void skua__mutex_unlock_again(skua_mutex *mutex, uint64_t state) {
    skua__mutex *const self = (skua__mutex *)mutex;
    expect_locked(state, unlock_call);
    if (is_quietly_locked(state)) return; /* only CALM had changed */
    /* A waiter that has the guard puts it back unawares, as it publishes. Adding, unlike storing, passes on what an
     * earlier waiter released. */
    if (!(state & SKUA__WORD_GUARD)) skua__fetch_add(&self->word, LOCKED, relaxed);
    unlock_slowly(self, unlock_call);
}
