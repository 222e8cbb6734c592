#include "worker/cluster.h"

#include "base/minmax.h"
#include "os/clock.h"
#include "os/futex.h"

#include <assert.h>

enum { SLEEPER = 1, LENT = SKUA__CLUSTER_LENT, RECALLED = SKUA__CLUSTER_RECALLED, WAKE_UP = 1 << 16 };

void skua__cluster_init(skua__cluster *cluster) {
    for (int i = 0; i < SKUA__CLUSTER_SIZE; i++) {
        skua__store(&cluster->wheels[i].next_due, SKUA__NEVER, relaxed);
        skua__store(&cluster->wheels[i].second_due, SKUA__NEVER, relaxed);
    }
    skua__store(&cluster->timeouts[0], SKUA__NEVER, relaxed);
    skua__store(&cluster->timeouts[1], SKUA__NEVER, relaxed);
    skua__store(&cluster->poller_timer, SKUA__NEVER, relaxed);
}

/* ---- Waking ---- */

/* Unchecked seq_cst: the signal that follows a wake-up orders it too. */
static bool has_wake_up(const skua__cluster *cluster) { return skua__load(&cluster->sleepers, seq_cst) >= WAKE_UP; }

static void signal_futex(skua__cluster *cluster) {
    /* Pairs with skua__cluster_sleep(), which reads this and then the reasons not to wait. */
    /* Unchecked seq_cst: a release is enough for that. */
    skua__fetch_add(&cluster->signals, 1, seq_cst);
    skua__futex_wake(&cluster->signals);
}

bool skua__cluster_wake_one(skua__cluster *cluster) {
    uint32_t word = skua__load(&cluster->sleepers, seq_cst);
    do {
        if (word % LENT == 0) return false;
        /* Unchecked seq_cst: the load above is the ordered look, and the signal publishes the change. */
    } while (!skua__cas(&cluster->sleepers, &word, word - SLEEPER + WAKE_UP, seq_cst, seq_cst));
    const skua__poller *const poller = skua__cluster_poller(cluster);
    if (poller)
        poller->signal(poller);
    else
        signal_futex(cluster);
    return true;
}

void skua__cluster_wake_all(skua__cluster *cluster) {
    for (unsigned left = skua__cluster_sleepers(cluster); left > 0 && skua__cluster_wake_one(cluster);) left--;
}

void skua__cluster_set_poller(skua__cluster *cluster, const skua__poller *poller) {
    assert(!skua__cluster_poller(cluster));
    skua__store(&cluster->poller, poller, seq_cst);
    /* Empties the futex for good: a sleeper that is not counted here will see the poller. */
    const uint32_t word = skua__load(&cluster->sleepers, seq_cst);
    for (uint32_t left = word % LENT + !!(word & LENT) + word / WAKE_UP; left > 0; left--) signal_futex(cluster);
}

/* ---- Timers ---- */

int64_t skua__cluster_next_due(const skua__cluster *cluster) {
    int64_t due = SKUA__NEVER;
    for (int i = 0; i < SKUA__CLUSTER_SIZE; i++)
        due = skua__min(due, skua__load(&cluster->wheels[i].next_due, seq_cst));
    return due;
}

/* An estimate. */
static int64_t first_due_after(const skua__cluster *cluster, int64_t time) {
    int64_t first = SKUA__NEVER;
    for (int i = 0; i < SKUA__CLUSTER_SIZE; i++) {
        int64_t due = skua__load(&cluster->wheels[i].next_due, relaxed);
        if (due <= time) due = skua__load(&cluster->wheels[i].second_due, relaxed);
        if (due > time) first = skua__min(first, due);
    }
    return first;
}

static void update_poller_timeout(skua__cluster *cluster, const skua__poller *poller, int64_t due) {
    if (due >= skua__load(&cluster->poller_timer, seq_cst)) return; /* an early expiry costs only a wake-up */
    skua__lock_take(&cluster->lock);
    if (due < skua__load(&cluster->poller_timer, relaxed)) {
        poller->set_timer(poller, due);
        /* Unchecked seq_cst: whoever misses it only takes the lock. */
        skua__store(&cluster->poller_timer, due, seq_cst);
    }
    skua__lock_release(&cluster->lock);
}

/* Returns the time by which a sleeper on the futex must wake. */
static int64_t take_timeout(skua__cluster *cluster) {
    int64_t due = skua__cluster_next_due(cluster);
    if (due == SKUA__NEVER) return due;
    skua__lock_take(&cluster->lock);
    /* Unchecked seq_cst: the lock orders them. */
    const int64_t taken[] = {skua__load(&cluster->timeouts[0], seq_cst), skua__load(&cluster->timeouts[1], seq_cst)};
    const bool later = taken[1] > taken[0];
    if (due >= taken[!later]) due = first_due_after(cluster, taken[!later]);
    if (due < taken[later])
        skua__store(&cluster->timeouts[later], due, seq_cst); /* Unchecked seq_cst: a miss costs only a wake-up */
    else
        due = SKUA__NEVER;
    skua__lock_release(&cluster->lock);
    return due;
}

/* Clearing another's equal timeout by mistake costs only a wake-up. */
static void give_up_timeout(skua__cluster *cluster, int64_t timeout) {
    skua__lock_take(&cluster->lock);
    for (int i = 0; i < 2; i++)
        if (skua__load(&cluster->timeouts[i], relaxed) == timeout)
            /* Unchecked seq_cst: skua__cluster_end_sleep() publishes it too. */
            skua__store(&cluster->timeouts[i], SKUA__NEVER, seq_cst);
    skua__lock_release(&cluster->lock);
}

void skua__cluster_update_timeout(skua__cluster *cluster) {
    if (skua__cluster_sleepers(cluster) == 0) return;
    const int64_t due = skua__cluster_next_due(cluster);
    const skua__poller *const poller = skua__cluster_poller(cluster);
    if (poller) update_poller_timeout(cluster, poller, due);
    /* Unchecked seq_cst: the load of `sleepers` has acquired any timeout that was given up. */
    else if (due < skua__load(&cluster->timeouts[0], seq_cst) && due < skua__load(&cluster->timeouts[1], seq_cst))
        skua__cluster_wake_one(cluster);
}

/* ---- Sleeping ---- */

/* Acts on the poller's own two events, which the caller may have taken from a sleeper. */
static void pass_on(skua__cluster *cluster, const skua__poll_result *polled) {
    if (polled->has_timer_expired) {
        skua__lock_take(&cluster->lock);
        skua__store(&cluster->poller_timer, SKUA__NEVER, seq_cst);
        skua__lock_release(&cluster->lock);
    }
    if (polled->was_signalled && has_wake_up(cluster)) {
        const skua__poller *const poller = skua__cluster_poller(cluster);
        poller->signal(poller);
    }
}

void skua__cluster_poll(skua__cluster *cluster, const skua__poller *poller, skua__poll_result *polled) {
    poller->wait(poller, polled, false);
    pass_on(cluster, polled);
}

void skua__cluster_begin_sleep(skua__cluster *cluster) { skua__fetch_add(&cluster->sleepers, SLEEPER, seq_cst); }

void skua__cluster_sleep(skua__cluster *cluster, skua__poll_result *polled) {
    /* Unchecked seq_cst: an acquire is enough. */
    const uint32_t signals = skua__load(&cluster->signals, seq_cst);
    const skua__poller *const poller = skua__cluster_poller(cluster);
    if (has_wake_up(cluster)) return;
    if (poller) {
        update_poller_timeout(cluster, poller, skua__cluster_next_due(cluster));
        poller->wait(poller, polled, true);
        return;
    }
    const int64_t timeout = take_timeout(cluster);
    skua__futex_wait(&cluster->signals, signals, timeout);
    if (timeout != SKUA__NEVER) give_up_timeout(cluster, timeout);
}

static uint32_t without_one_sleeper(uint32_t word) {
    return word >= WAKE_UP ? word - WAKE_UP : word % LENT ? word - SLEEPER : RECALLED;
}

skua__sleep_end skua__cluster_end_sleep(skua__cluster *cluster, const skua__poll_result *polled) {
    uint32_t word = skua__load(&cluster->sleepers, relaxed);
    /* Pairs with skua__cluster_wake_one(): whoever consumes a wake-up sees the work that it was for. */
    /* Unchecked seq_cst: every change of the word is a read-modify-write, so acq_rel does that. */
    while (!skua__cas(&cluster->sleepers, &word, without_one_sleeper(word), seq_cst, relaxed)) continue;
    assert(word > 0 && word != RECALLED);
    pass_on(cluster, polled);
    return word >= WAKE_UP ? SKUA__SLEEP_WOKEN : word == LENT ? SKUA__SLEEP_RECALLED : SKUA__SLEEP_ENDED;
}

/* ---- Lending ---- */

bool skua__cluster_borrow(skua__cluster *cluster) {
    uint32_t word = skua__load(&cluster->sleepers, relaxed);
    /* Unchecked seq_cst: no model has a guest. It acquires what the sleeper did, and precedes the look at the pace. */
    while (word % LENT && !skua__cas(&cluster->sleepers, &word, word - SLEEPER + LENT, seq_cst, relaxed)) continue;
    return word % LENT;
}

/* The mail that tells the worker publishes it. */
void skua__cluster_add_lender(skua__cluster *cluster) { skua__fetch_add(&cluster->sleepers, LENT, relaxed); }

bool skua__cluster_return(skua__cluster *cluster) {
    uint32_t word = skua__load(&cluster->sleepers, relaxed);
    /* Unchecked seq_cst: no model has a guest. It pairs with wakers, as skua__cluster_begin_sleep() does. */
    while (word & LENT && !skua__cas(&cluster->sleepers, &word, word - LENT + SLEEPER, seq_cst, relaxed)) continue;
    if (word & RECALLED) skua__parker_signal(&cluster->recall);
    return word & LENT;
}

void skua__cluster_await_return(skua__cluster *cluster) {
    skua__parker_wait(&cluster->recall, SKUA__NEVER);
    /* Unchecked release: no model has a guest. It pairs with skua__cluster_has_lender(). */
    skua__fetch_sub(&cluster->sleepers, RECALLED, release);
}
