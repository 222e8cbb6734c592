/* An epoll set, with a source for each descriptor number.
 *
 * Each pool has one, which its workers run, so no task depends on another pool. Those who keep their thread while they
 * wait, plain threads and tasks in blocking sections, share one that a thread of its own runs. A forked child finds
 * neither, and makes new ones. No call changes errno. */
#ifndef SKUA_IO_REACTOR_H
#define SKUA_IO_REACTOR_H

#include "io/event_set.h"
#include "io/source.h"

enum { SKUA__REACTOR_BATCH = 256, SKUA__REACTOR_SHELVES = 26 };

struct skua__reactor {
    skua__poller poller;
    skua__service service;
    skua_pool *pool; /* NULL for the shared one */
    skua__event_set set;
    skua__event_set outer; /* holds `set`, for the standby; open only if that has a `wait` */

    /* Shelf k holds 64 << k sources, so that none ever moves. Each is set once. */
    SKUA__ATOMIC(skua__source *) shelves[SKUA__REACTOR_SHELVES];

    /* For whoever holds the poller's main berth. */
    alignas(SKUA__CACHE_LINE) int event_count;
    struct epoll_event events[SKUA__REACTOR_BATCH];
};

extern SKUA__ATOMIC(skua__reactor *) skua__shared_reactor;

/* The pool whose workers would watch for the caller, or NULL. */
SKUA__INLINE skua_pool *skua__watching_pool(void) {
    const skua__worker *const worker = skua__worker_here();
    return SKUA__LIKELY(worker && !skua__worker_task(worker)->pinned) ? worker->pool : NULL;
}

/* The caller's reactor, or NULL if there is none yet. */
SKUA__INLINE skua__reactor *skua__reactor_here(void) {
    const skua_pool *const pool = skua__watching_pool();
    /* Both pair with the store that installs it. */
    return pool ? (skua__reactor *)skua__load(&pool->poller, acquire) : skua__load(&skua__shared_reactor, acquire);
}

/* The caller's reactor, made if need be. Returns 0 or a negative errno. */
int skua__reactor_get(skua__reactor **out);

/* The source for a number that is not negative, or NULL if there is no memory. */
skua__source *skua__reactor_source(skua__reactor *reactor, int number);

/* Asks for `events` of the file that `number` names now. `is_known` guesses whether that file is in the set already.
 * Returns 0 or the error of epoll_ctl. */
int skua__reactor_arm(skua__reactor *reactor, int number, skua__source *source, uint32_t events, bool is_known);
void skua__reactor_forget(const skua__reactor *reactor, int number);

/* A reference keeps the set and its sources past the end of the pool. */
static inline void skua__reactor_retain(const skua__reactor *reactor) {
    if (reactor->pool) skua__pool_retain(reactor->pool);
}

static inline void skua__reactor_release(const skua__reactor *reactor) {
    if (reactor->pool) skua__pool_release(reactor->pool);
}

#endif
