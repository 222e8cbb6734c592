/* A cluster: up to eight neighbouring workers, which sleep in one place and watch each other's timers and sockets.
 *
 * Sleepers are interchangeable. They wait on one futex or, once the cluster has a poller, in its epoll set, where the
 * kernel wakes one of them for each event. So a worker that is stuck in a task holds up no socket while another sleeps.
 *
 * Waking, as with a semaphore:
 *   1. A sleeper adds itself to `sleepers`, looks for work once more, and waits unless a wake-up is pending.
 *   2. A waker turns one sleeper into a pending wake-up, and signals the futex or the poller.
 *   3. Whoever stops sleeping, for any reason, consumes a pending wake-up if there is one, and else removes a sleeper.
 *
 * Lending. A guest (sched/guest.h) runs in one sleeper's place. That lender is any of them, and is not counted:
 *   1. The guest turns one sleeper into the mark LENT, and in the end turns that back into a sleeper.
 *   2. Meanwhile a thread that stops sleeping, and finds no wake-up and no sleeper to remove, is the lender. It turns
 *      LENT into RECALLED, and waits on `recall`. The guest then signals that instead, and the lender clears the mark.
 *
 * Timers. While anyone sleeps, some sleeper has a timeout no later than the earliest `next_due`:
 *   1. A sleeper, once counted, reads `next_due` and takes it as its timeout, unless another has.
 *   2. Whoever lowers a `next_due`, or stops sleeping, later calls skua__cluster_update_timeout(). All of these
 *      accesses are seq_cst, so one of the two sees the other.
 * A poller's timeout is a timerfd. On the futex two sleepers have timeouts, for the earliest timer and for the one
 * after it. So the first can go on to run its task without waking another to take over the time.
 *
 * Rejected: an epoll set for each worker, which nobody watches while that worker is stuck; and nesting such sets, for
 * which Linux takes a machine-wide lock on every new connection. */
#ifndef SKUA_WORKER_CLUSTER_H
#define SKUA_WORKER_CLUSTER_H

#include "base/bitmap.h"
#include "base/lock.h"
#include "base/parker.h"
#include "base/tuning.h"

#include <sys/epoll.h>

enum { SKUA__CLUSTER_SIZE = SKUA__BITMAP_RUN };
enum { SKUA__CLUSTER_LENT = 1 << 14, SKUA__CLUSTER_RECALLED = 1 << 15 };

/* What one wait in a poller collected. */
typedef struct skua__poll_result {
    bool was_signalled, has_timer_expired;
    int count;
    struct epoll_event events[SKUA__POLL_BATCH];
} skua__poll_result;

/* An epoll set, as src/io supplies it. Any number of threads may call it at once. No call changes errno. */
typedef struct skua__poller skua__poller;
struct skua__poller {
    void (*wait)(const skua__poller *poller, skua__poll_result *out, bool blocks);
    void (*dispatch)(const skua__poll_result *result); /* wakes the events' waiters; never waits */
    void (*signal)(const skua__poller *poller);        /* ends one wait, now or later; signals may merge */
    void (*set_timer)(const skua__poller *poller, int64_t time);
    bool (*has_events)(const skua__poller *poller); /* consumes none */
};

/* When one timer wheel is to fire, and an estimate of the time after that. Written under that wheel's lock. */
typedef struct skua__due_times {
    SKUA__ATOMIC(int64_t) next_due, second_due;
} skua__due_times;

typedef struct skua__cluster {
    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(const skua__poller *) poller; /* set once */

    /* The low half counts sleepers, below LENT and RECALLED. The high half counts pending wake-ups. */
    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(uint32_t) sleepers;
    SKUA__ATOMIC(uint32_t) signals; /* the futex: raised before each wake call */
    skua__parker recall;

    alignas(SKUA__CACHE_LINE) skua__due_times wheels[SKUA__CLUSTER_SIZE];

    /* Written under the lock. */
    alignas(SKUA__CACHE_LINE) skua__lock lock;
    SKUA__ATOMIC(int64_t) timeouts[2];  /* of two sleepers on the futex */
    SKUA__ATOMIC(int64_t) poller_timer; /* when the timerfd expires */
} skua__cluster;

void skua__cluster_init(skua__cluster *cluster);

/* Gives the cluster its one poller, which lasts as long as the pool's memory. */
void skua__cluster_set_poller(skua__cluster *cluster, const skua__poller *poller);

SKUA__INLINE const skua__poller *skua__cluster_poller(const skua__cluster *cluster) {
    return skua__load(&cluster->poller, seq_cst); /* pairs with skua__cluster_set_poller() */
}

/* Those for whom no wake-up is pending. */
SKUA__INLINE unsigned skua__cluster_sleepers(const skua__cluster *cluster) {
    return skua__load(&cluster->sleepers, seq_cst) % SKUA__CLUSTER_LENT; /* pairs with skua__cluster_begin_sleep() */
}

SKUA__INLINE bool skua__cluster_has_lender(const skua__cluster *cluster) {
    /* Unchecked acquire: no model has a guest. It pairs with the last lender, which is done with `recall`. */
    return skua__load(&cluster->sleepers, acquire) & (SKUA__CLUSTER_LENT | SKUA__CLUSTER_RECALLED);
}

/* Why a sleep has ended. After SKUA__SLEEP_RECALLED the caller may run no task before skua__cluster_await_return(). */
typedef enum skua__sleep_end { SKUA__SLEEP_ENDED, SKUA__SLEEP_WOKEN, SKUA__SLEEP_RECALLED } skua__sleep_end;

/* The three steps of a sleep. The second may be skipped, and may return early. After the third
 * the caller dispatches `polled`, which starts with a count of 0 and no flag. */
void skua__cluster_begin_sleep(skua__cluster *cluster);
void skua__cluster_sleep(skua__cluster *cluster, skua__poll_result *polled);
skua__sleep_end skua__cluster_end_sleep(skua__cluster *cluster, const skua__poll_result *polled);

/* For one guest at a time, while the cluster has no lender. The first is false if no one sleeps. The second is for a
 * worker that is about to sleep, in place of its skua__cluster_begin_sleep(). */
bool skua__cluster_borrow(skua__cluster *cluster);
void skua__cluster_add_lender(skua__cluster *cluster);

/* True if the lender counts as a sleeper again; false if it had woken. */
bool skua__cluster_return(skua__cluster *cluster);
void skua__cluster_await_return(skua__cluster *cluster);

/* Collects events without blocking. The caller dispatches them, and later calls skua__cluster_update_timeout(). */
void skua__cluster_poll(skua__cluster *cluster, const skua__poller *poller, skua__poll_result *polled);

/* False if no one sleeps. */
bool skua__cluster_wake_one(skua__cluster *cluster);
void skua__cluster_wake_all(skua__cluster *cluster);

int64_t skua__cluster_next_due(const skua__cluster *cluster);

/* Sees that, if anyone sleeps, someone wakes for the earliest timer. */
void skua__cluster_update_timeout(skua__cluster *cluster);

#endif
