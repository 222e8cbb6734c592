/* Lets the one thread that keeps taking a lock keep it, and so use it with no atomic instruction.
 *
 * After a long enough streak of turns, a thread leaves the lock held instead of releasing it, and becomes its
 * favourite. From then on it only marks its own seat for each turn. Anyone else finds the lock held, and revokes the
 * bias: it asks, and the favourite answers at its next turn. If no answer comes the revoker runs a heavy fence, after
 * which either it sees the mark and waits, or the favourite sees that it was asked. The revoker inherits the lock.
 *
 * The first streak saves about what a heavy fence costs, and each such fence doubles the streak that is needed. So a
 * lock that threads really share is seldom biased. The mark is on the seat, not on the lock, because a favourite that
 * was preempted may still write it long after another has taken its place. */
#ifndef SKUA_OS_BIAS_H
#define SKUA_OS_BIAS_H

#include "os/lock.h"

#ifndef SKUA__BIAS_STREAK /* the model checker shrinks these */
#define SKUA__BIAS_STREAK 1000
#define SKUA__BIAS_PATIENCE 100 /* spins that a revoker gives the favourite to answer */
#define SKUA__BIAS_PAUSES 64    /* spins of the first pause in giving way */
#endif

/* One thread's at a time. Never freed, since a lock may remember it for ever. A thread without one passes NULL. */
typedef struct skua__seat {
    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(bool) is_inside;
    SKUA__ATOMIC(bool) is_taken;
} skua__seat;

/* Favours no one when zeroed. */
typedef struct skua__bias {
    SKUA__ATOMIC(uintptr_t) favourite; /* a seat, perhaps marked as asked; written as bias.c says */
    /* Written by whoever has the turn. The counts wrap round. */
    SKUA__ATOMIC(uint32_t) turns; /* contenders read it too */
    uint16_t streak_start;        /* in turns */
    uint8_t last;                 /* a hash of the seat whose streak it is */
    uint8_t doublings;
} skua__bias;

/* NULL if all are taken. The next to take a seat inherits the locks that favour it. */
skua__seat *skua__seat_take(void);
void skua__seat_vacate(skua__seat *seat);

/* In the child of a fork(). */
void skua__seats_reset(void);

SKUA__INLINE uint32_t skua__bias_count_turn(skua__bias *bias) {
    const uint32_t turns = skua__load(&bias->turns, relaxed) + 1;
    skua__store(&bias->turns, turns, relaxed);
    return turns;
}

SKUA__INLINE void skua__bias_leave(skua__seat *seat) {
    skua__store(&seat->is_inside, false, release); /* pairs with a revoker that got no answer */
}

/* True if the lock favours `seat`, which then has a turn until skua__bias_leave(). It must take no lock meanwhile. */
SKUA__INLINE bool skua__bias_enter(skua__bias *bias, skua__seat *seat) {
    if (SKUA__UNLIKELY(!seat || skua__load(&bias->favourite, relaxed) != (uintptr_t)seat)) return false;
    skua__store(&seat->is_inside, true, relaxed);
    skua__light_fence(); /* pairs with the heavy fence in skua__bias_revoke() */
    if (SKUA__UNLIKELY(skua__load(&bias->favourite, relaxed) != (uintptr_t)seat)) {
        skua__bias_leave(seat);
        return false;
    }
    skua__bias_count_turn(bias);
    return true;
}

/* For the lock's holder, at the end of an ordinary turn: counts it. True if `seat` has earned the bias. */
SKUA__INLINE bool skua__bias_is_earned(skua__bias *bias, const skua__seat *seat) {
    const uint16_t turns = (uint16_t)skua__bias_count_turn(bias);
    const uint8_t hash = (uint8_t)((uintptr_t)seat / sizeof *seat);
    if (bias->last != hash) bias->streak_start = turns;
    bias->last = hash;
    return SKUA__UNLIKELY((uint16_t)(turns - bias->streak_start) >= SKUA__BIAS_STREAK << bias->doublings) && seat;
}

/* Takes the place of the release, and is likewise the last access to the lock. */
SKUA__INLINE void skua__bias_grant(skua__bias *bias, const skua__seat *seat) {
    skua__store(&bias->favourite, (uintptr_t)seat, release); /* pairs with the revoker that asks */
}

/* For one that has found the lock held. True if a favourite had it, and the caller now does. */
bool skua__bias_revoke(skua__bias *bias, const skua__seat *seat);

/* For one that has collided with the holder. Pauses, and goes on pausing for some tens of microseconds while the holder
 * takes its turns faster than the lock's cache line could travel: then two threads would do less than one. */
void skua__bias_give_way(const skua__bias *bias);

/* ---- The short internal lock, with a bias ---- */

typedef struct skua__biased_lock {
    skua__lock lock;
    skua__bias bias;
} skua__biased_lock;

void skua__biased_lock_contended(skua__biased_lock *self, const skua__seat *seat);

/* Takes the lock itself, so the caller may go on to take others. Either release will do. */
SKUA__INLINE void skua__biased_lock_take_outright(skua__biased_lock *self, const skua__seat *seat) {
    if (SKUA__UNLIKELY(!skua__lock_try(&self->lock))) skua__biased_lock_contended(self, seat);
}

/* The holder must take no other lock of Skua's. */
SKUA__INLINE void skua__biased_lock_take(skua__biased_lock *self, skua__seat *seat) {
    if (!skua__bias_enter(&self->bias, seat)) skua__biased_lock_take_outright(self, seat);
}

SKUA__INLINE void skua__biased_lock_release(skua__biased_lock *self, skua__seat *seat) {
    if (SKUA__LIKELY(seat && skua__load(&seat->is_inside, relaxed)))
        skua__bias_leave(seat);
    else if (skua__bias_is_earned(&self->bias, seat))
        skua__bias_grant(&self->bias, seat);
    else
        skua__lock_release(&self->lock);
}

#endif
