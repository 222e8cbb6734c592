/* Lets the one thread that keeps taking a lock keep it, and so use it with no atomic instruction.
 *
 * After a long enough streak of turns, a thread leaves the lock held instead of releasing it, and becomes its
 * favourite. From then on it only marks its own seat for each turn. Anyone else finds the lock held, and revokes the
 * bias: it asks, and the favourite answers at its next turn. If no answer comes the revoker runs a heavy fence, after
 * which either it sees the mark and waits, or the favourite sees that it was asked. The revoker inherits the lock.
 *
 * The first streak saves about what a heavy fence costs, and each such fence doubles the streak that is needed. So a
 * lock that threads really share is seldom biased. The mark is on the seat, not on the lock, because a favourite that
 * was preempted may still write it long after another has taken its place. It names the lock, so that a revoker does
 * not wait for the favourite's turns at others. */
#ifndef SKUA_OS_BIAS_H
#define SKUA_OS_BIAS_H

#include "os/lock.h"

#ifndef SKUA__BIAS_STREAK /* the model checker shrinks these */
#define SKUA__BIAS_STREAK 1000
#define SKUA__BIAS_PATIENCE 100 /* spins that a revoker gives the favourite to answer */
#endif

/* What sharing locks with other threads has cost one thread. */
typedef struct skua__losses {
    int64_t time;  /* spent pausing */
    int64_t trips; /* of cache lines, for objects and tasks that another worker had last */
    int64_t hops;  /* mutexes that came from another thread by way of a wait */
} skua__losses;

/* One thread's at a time. Never freed, since a lock may remember it for ever. A thread without one passes NULL. */
typedef struct skua__seat {
    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(const struct skua__bias *) inside; /* or NULL */
    SKUA__ATOMIC(bool) is_taken;
    skua__losses losses;
} skua__seat;

/* Which worker used an object last: the low bits of its seat, or 0. A mere hint, so races do no harm. */
typedef SKUA__ATOMIC(uint32_t) skua__trail;

/* Favours no one when zeroed. */
typedef struct skua__bias {
    SKUA__ATOMIC(uintptr_t) favourite; /* a seat, perhaps marked as asked; written as bias.c says */
    skua__trail last;
    /* Under the lock. */
    uint16_t streak; /* of that worker's turns */
    uint8_t doublings;
} skua__bias;

/* NULL if all are taken. The next to take a seat inherits the locks that favour it. */
skua__seat *skua__seat_take(void);
void skua__seat_vacate(skua__seat *seat);

/* Counts the pause after one collision, from `since` until now. */
void skua__seat_lose_time(skua__seat *seat, int64_t since);

SKUA__INLINE void skua__seat_count_trips(skua__seat *seat, int64_t trips) {
    if (seat) seat->losses.trips += trips;
}

/* The totals since the last call. */
skua__losses skua__seat_collect_losses(skua__seat *seat);

/* In the child of a fork(). */
void skua__seats_reset(void);

SKUA__INLINE void skua__bias_leave(skua__seat *seat) {
    skua__store(&seat->inside, NULL, release); /* pairs with a revoker that got no answer */
}

/* True if the lock favours `seat`, which then has a turn until skua__bias_leave(). It must take no lock meanwhile. */
SKUA__INLINE bool skua__bias_enter(const skua__bias *bias, skua__seat *seat) {
    if (SKUA__UNLIKELY(!seat || skua__load(&bias->favourite, relaxed) != (uintptr_t)seat)) return false;
    /* Pairs with the revoker of the lock that it left last, which may miss the NULL in between. */
    skua__store(&seat->inside, bias, release);
    skua__light_fence(); /* pairs with the heavy fence in skua__bias_revoke() */
    if (SKUA__UNLIKELY(skua__load(&bias->favourite, relaxed) != (uintptr_t)seat)) {
        skua__bias_leave(seat);
        return false;
    }
    return true;
}

/* Notes that `seat` uses the object. True if it was the last to do so too. Among many shared locks that is a toss-up,
 * so nothing may branch on it: a wrong guess would stop the processor from fetching the next lock meanwhile. */
SKUA__INLINE bool skua__trail_follow(skua__trail *trail, skua__seat *seat) {
    const uint32_t last = skua__load(trail, relaxed);
    const bool is_same = last == (uint32_t)(uintptr_t)seat;
    skua__store(trail, (uint32_t)(uintptr_t)seat, relaxed);
    skua__seat_count_trips(seat, !is_same & (last != 0));
    return is_same;
}

/* For the lock's holder: counts an ordinary turn. Returns how many `seat` had in a row before it. */
SKUA__INLINE unsigned skua__bias_count_turn(skua__bias *bias, skua__seat *seat) {
    return bias->streak = (uint16_t)((bias->streak + 1U) * skua__trail_follow(&bias->last, seat));
}

/* The same, at the end of the turn. True if `seat` has earned the bias. */
SKUA__INLINE bool skua__bias_is_earned(skua__bias *bias, skua__seat *seat) {
    return SKUA__UNLIKELY(skua__bias_count_turn(bias, seat) >= (unsigned)SKUA__BIAS_STREAK << bias->doublings) && seat;
}

/* Takes the place of the release, and is likewise the last access to the lock. */
SKUA__INLINE void skua__bias_grant(skua__bias *bias, const skua__seat *seat) {
    skua__store(&bias->favourite, (uintptr_t)seat, release); /* pairs with the revoker that asks */
}

/* For one that has found the lock held. True if a favourite had it, and the caller now does. */
bool skua__bias_revoke(skua__bias *bias, const skua__seat *seat);

/* ---- The short internal lock, with a bias ---- */

typedef struct skua__biased_lock {
    skua__lock lock;
    skua__bias bias;
} skua__biased_lock;

void skua__biased_lock_contended(skua__biased_lock *self, skua__seat *seat);

/* Takes the lock itself, so the caller may go on to take others. Either release will do. */
SKUA__INLINE void skua__biased_lock_take_outright(skua__biased_lock *self, skua__seat *seat) {
    if (SKUA__UNLIKELY(!skua__lock_try(&self->lock))) skua__biased_lock_contended(self, seat);
}

/* The holder must take no other lock of Skua's. */
SKUA__INLINE void skua__biased_lock_take(skua__biased_lock *self, skua__seat *seat) {
    if (!skua__bias_enter(&self->bias, seat)) skua__biased_lock_take_outright(self, seat);
}

SKUA__INLINE void skua__biased_lock_release(skua__biased_lock *self, skua__seat *seat) {
    if (SKUA__LIKELY(seat && skua__load(&seat->inside, relaxed) == &self->bias))
        skua__bias_leave(seat);
    else if (skua__bias_is_earned(&self->bias, seat))
        skua__bias_grant(&self->bias, seat);
    else
        skua__lock_release(&self->lock);
}

#endif
