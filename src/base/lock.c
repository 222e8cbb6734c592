#include "base/lock.h"

#include "base/minmax.h"
#include "base/tuning.h"
#include "os/clock.h"
#include "os/futex.h"

enum {
    SHORT_ROUNDS = SKUA__BACKOFF_SHORT_ROUNDS,
    LONG_PAUSES = 1 << SHORT_ROUNDS,                        /* spin hints in each later round */
    SPIN_ROUNDS = SHORT_ROUNDS + SKUA__BACKOFF_LONG_ROUNDS, /* rounds before it sleeps instead */
};

static SKUA__ATOMIC(int64_t) last_sleep_end;

bool skua__backoff_has_sleepers(void) {
    return skua__clock_now() < skua__load(&last_sleep_end, relaxed) + SKUA__BACKOFF_LATE_WAKE_NS;
}

void skua__backoff(unsigned *round) {
    if (*round >= SPIN_ROUNDS) {
        SKUA__ATOMIC(uint32_t) never_woken = 0;
        const int64_t end = skua__clock_now() + (SKUA__BACKOFF_SLEEP_NS << (*round - SPIN_ROUNDS));
        *round += *round < SPIN_ROUNDS + SKUA__BACKOFF_SLEEP_DOUBLINGS;
        if (end > skua__load(&last_sleep_end, relaxed)) skua__store(&last_sleep_end, end, relaxed);
        skua__futex_wait(&never_woken, 0, end);
        return;
    }
    for (unsigned pauses = *round < SHORT_ROUNDS ? 1U << *round : LONG_PAUSES; pauses > 0; pauses--) skua__spin_hint();
    ++*round;
}

/* Never inlined, so that a caller that has changed threads does not reuse the address of the thread-locals. */
SKUA__NOINLINE void skua__backoff_after_collision(int64_t gap) {
    static SKUA__THREAD_LOCAL int64_t pause;
    static SKUA__THREAD_LOCAL int64_t pause_end;
    int64_t now = skua__clock_now();
    if (now - pause_end < gap)
        pause = skua__min(2 * pause + SKUA__FIRST_COLLISION_PAUSE_NS, SKUA__MAX_COLLISION_PAUSE_NS);
    else if (now - pause_end < SKUA__RARE_COLLISION_NS)
        pause = skua__max((pause - SKUA__FIRST_COLLISION_PAUSE_NS) / 2, 0);
    else
        pause = 0;
    for (pause_end = now + pause; now < pause_end; now = skua__clock_now()) skua__spin_hint();
}

void skua__lock_contended(skua__lock *lock) {
    skua__backoff_after_collision(SKUA__LOCK_COLLISION_NS);
    unsigned round = SKUA__BACKOFF_LONG;
    do {
        skua__backoff(&round);
    } while (skua__load(&lock->held, relaxed) || !skua__lock_try(lock));
}
