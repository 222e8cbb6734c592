/* Which reactor watches for the caller.
 *
 * Each pool has one, which its workers run, so no task depends on another pool. Those who keep their thread while they
 * wait, plain threads and tasks in blocking sections, share one that a thread of its own runs. A forked child finds
 * neither, and makes new ones. No call changes errno. */
#ifndef SKUA_IO_REACTORS_H
#define SKUA_IO_REACTORS_H

#include "io/reactor.h"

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

#endif
