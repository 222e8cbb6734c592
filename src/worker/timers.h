/* Callbacks at a given time: a timing wheel under a short lock. Any thread may arm and disarm an entry, and any worker
 * may fire a wheel, so a busy or blocked owner delays nothing. worker/cluster.h says who wakes for it. */
#ifndef SKUA_WORKER_TIMERS_H
#define SKUA_WORKER_TIMERS_H

#include "base/lock.h"
#include "queue/wheel.h"
#include "worker/cluster.h"

typedef struct skua__timer_entry skua__timer_entry;

/* Runs with no lock held: on a worker of the pool, perhaps inside a task's call into Skua, or else on the monitor. It
 * must not wait, run users' code or disarm its own entry. It may arm the entry again, or free it. */
typedef void skua__timer_fn(skua__timer_entry *entry);

typedef struct skua__timers {
    alignas(SKUA__CACHE_LINE) skua__lock lock; /* guards all that is not constant */
    const skua__timer_entry *firing;           /* the one whose callback is running */
    int64_t quiet_until;                       /* `next_due` is not set below this */
    skua__cluster *cluster;                    /* constant */
    skua__due_times *times;                    /* constant; in the cluster */
    skua__wheel wheel;
} skua__timers;

/* Unarmed when zeroed. Its user sets `fire` and `home`, and keeps calls on one entry from overlapping. */
struct skua__timer_entry {
    skua__wheel_entry entry;
    skua__timer_fn *fire;
    skua__timers *home; /* lasts as long as the pool's memory */
};

/* `place` is the wheel's number within the cluster. */
void skua__timers_init(skua__timers *timers, skua__cluster *cluster, unsigned place);

/* Under the lock of `home`: arms an unarmed entry. True if skua__cluster_update_timeout() is due. */
bool skua__timer_insert(skua__timer_entry *timer, int64_t deadline);

/* The same, for a caller that does not hold the lock. */
bool skua__timer_arm_quietly(skua__timer_entry *timer, int64_t deadline);

/* Arms an unarmed entry, and sees that a worker will fire it. The caller keeps the pool's memory alive. */
void skua__timer_arm(skua__timer_entry *timer, int64_t deadline);

/* Under the lock of `home`: true if the entry was armed, and now will not fire. Its callback may be running if not. */
SKUA__INLINE bool skua__timer_remove(skua__timer_entry *timer) {
    /* `next_due` is left early: that costs one wake-up at most, and spares a line that the cluster shares. */
    const bool armed = skua__wheel_entry_is_armed(&timer->entry);
    if (armed) skua__wheel_remove(&timer->home->wheel, &timer->entry);
    return armed;
}

/* Takes the lock and removes it. Afterwards the callback is not running either, and the entry may be freed. */
void skua__timer_disarm(skua__timer_entry *timer);

/* Calls `visit` on every armed entry, under the lock; it may remove that one. Then waits out a callback that was
 * running meanwhile, so the caller must not be one. */
void skua__timers_sweep(skua__timers *timers, skua__wheel_visit_fn *visit);

SKUA__INLINE int64_t skua__timers_next_due(const skua__timers *timers) {
    return skua__load(&timers->times->next_due, relaxed);
}

/* Fires what is due by `now`, unless another thread is doing so. skua__cluster_update_timeout() is due afterwards. */
void skua__timers_fire(skua__timers *timers, int64_t now);

#endif
