/* Sources of events that workers sleep in, in place of a futex, and how the workers share them.
 *
 * While any worker is idle, one must be watching for events. But the one that wakes for an event goes on to run a task,
 * and waking another to take its place would add about a third to a lone request's cost. So a second sleeper stands by:
 * it wakes only for events that come while no one is asleep in the poller itself. The last of the two to leave owes the
 * pool a watcher. */
#ifndef SKUA_SCHED_POLLER_H
#define SKUA_SCHED_POLLER_H

#include "sched/worker.h"

/* A place for one worker to sleep. No call may change errno. */
typedef struct skua__berth skua__berth;
struct skua__berth {
    bool (*wait)(skua__berth *berth, int64_t deadline); /* true if there are events; a deadline of 0 does not block */
    void (*interrupt)(skua__berth *berth);              /* any thread: ends the current `wait`, or else the next */
    SKUA__ATOMIC(bool) is_open;                         /* once false, it stays so, and waits end at once */
    SKUA__ATOMIC(bool) taken;
};

typedef struct skua__poller skua__poller;
struct skua__poller {
    skua__berth main;                       /* its `wait` collects the events */
    skua__berth standby;                    /* its `wait` leaves them; never open in a pool of one worker */
    void (*dispatch)(skua__poller *poller); /* for the holder of `main`: wakes their waiters; never waits */
    bool (*is_ready)(skua__poller *poller); /* any thread: whether events are there; consumes none */
};

/* Gives the pool its one poller, which lasts as long as the pool's memory. */
void skua__pool_set_poller(skua_pool *pool, skua__poller *poller);

/* For a worker that is about to sleep. NULL if there is no poller, or no room in it. */
skua__berth *skua__berth_take(skua__worker *worker, bool keeps_time);

/* Gives the berth back, and dispatches the events that its wait found if `ready`. */
void skua__berth_leave(skua__worker *worker, skua__berth *berth, bool ready);

/* Polls without blocking. False if there is no poller, or another worker is at it. */
bool skua__gather_events(skua__worker *worker);

/* Whether the pool has a poller with no worker in its main berth. */
bool skua__poller_is_free(const skua_pool *pool);

/* The same, and none stands by. */
bool skua__poller_is_unwatched(const skua_pool *pool);

#endif
