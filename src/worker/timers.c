#include "worker/timers.h"

#include "base/minmax.h"
#include "os/clock.h"
#include "trace/probe.h"

/* A wheel that has fired stays quiet until a point of the grid, so that a dense series shares its wake-ups, on all
 * wheels alike. A timer that comes after a pause is exact. */
static int64_t end_of_quiet(int64_t fired_at) {
    const int64_t earliest = skua__clock_add(fired_at, SKUA__TIMER_GRID_NS / 4);
    return skua__clock_add(earliest, SKUA__TIMER_GRID_NS - 1 - earliest % SKUA__TIMER_GRID_NS);
}

void skua__timers_init(skua__timers *timers, skua__cluster *cluster, unsigned place) {
    timers->cluster = cluster;
    timers->times = &cluster->wheels[place];
    skua__wheel_init(&timers->wheel, skua__clock_now());
}

/* Under the lock. Pairs with a worker that begins to sleep and then reads `next_due`. */
static void publish(const skua__timers *timers, int64_t first, int64_t following) {
    skua__store(&timers->times->second_due, skua__max(following, end_of_quiet(first)), relaxed);
    skua__store(&timers->times->next_due, first, seq_cst);
}

bool skua__timer_insert(skua__timer_entry *timer, int64_t deadline) {
    skua__timers *const timers = timer->home;
    skua__wheel_insert(&timers->wheel, &timer->entry, deadline);
    /* Whoever is firing will publish it. No other worker can fire it before then, and one that tried would spin. */
    if (timers->firing) return false;
    const int64_t due = skua__max(deadline, timers->quiet_until);
    const int64_t next = skua__timers_next_due(timers);
    if (due < next) publish(timers, due, next);
    return due < next;
}

bool skua__timer_arm_quietly(skua__timer_entry *timer, int64_t deadline) {
    skua__timers *const timers = timer->home;
    skua__lock_take(&timers->lock);
    const bool is_earliest = skua__timer_insert(timer, deadline);
    skua__lock_release(&timers->lock);
    return is_earliest;
}

void skua__timer_arm(skua__timer_entry *timer, int64_t deadline) {
    skua__cluster *const cluster = timer->home->cluster;
    if (skua__timer_arm_quietly(timer, deadline)) skua__cluster_update_timeout(cluster);
}

void skua__timer_disarm(skua__timer_entry *timer) {
    skua__timers *const timers = timer->home;
    if (!timers) return;
    for (unsigned round = 0;; skua__backoff(&round)) {
        skua__lock_take(&timers->lock);
        skua__timer_remove(timer);
        const bool is_firing = timers->firing == timer;
        skua__lock_release(&timers->lock);
        if (!is_firing) return;
    }
}

void skua__timers_sweep(skua__timers *timers, skua__wheel_visit_fn *visit) {
    skua__lock_take(&timers->lock);
    skua__wheel_visit(&timers->wheel, visit);
    const skua__timer_entry *const firing = timers->firing;
    for (unsigned round = 0; firing && timers->firing == firing; skua__lock_take(&timers->lock)) {
        skua__lock_release(&timers->lock);
        skua__backoff(&round);
    }
    skua__lock_release(&timers->lock);
}

void skua__timers_fire(skua__timers *timers, int64_t now) {
    skua__lock_take(&timers->lock);
    if (!timers->firing) {
        /* So that no other worker spins on timers that we are firing. */
        skua__store(&timers->times->next_due, SKUA__NEVER, relaxed);
        for (skua__wheel_entry *entry; (entry = skua__wheel_expire(&timers->wheel, now));) {
            skua__timer_entry *const timer = SKUA__CONTAINER(entry, skua__timer_entry, entry);
            timers->firing = timer;
            timers->quiet_until = end_of_quiet(now);
            SKUA__PROBE1(timer, now - entry->deadline);
            skua__lock_release(&timers->lock);
            timer->fire(timer);
            skua__lock_take(&timers->lock);
        }
        timers->firing = NULL;
        publish(timers, skua__max(skua__wheel_next(&timers->wheel), timers->quiet_until),
                skua__wheel_second(&timers->wheel));
    }
    skua__lock_release(&timers->lock);
}
