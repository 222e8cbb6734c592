/* The worker loop. */
#ifndef SKUA_SCHED_RUN_H
#define SKUA_SCHED_RUN_H

#include "worker/worker.h"

/* Runs tasks on the calling thread until the worker has SKUA__DETOUR_LEAVE. What it has queued is then announced. */
void skua__worker_run(skua__worker *worker);

/* skua__idle_serve_cluster(), and then any calls that its timers have deferred. */
void skua__worker_serve_cluster(skua__worker *worker, bool (*stays)(const skua__worker *worker));

/* Where each fiber begins. */
skua__context_entry skua__worker_loop;

/* A call that may run users' code, and so must not be made inside another task's wait. */
typedef struct skua__deferred skua__deferred;
struct skua__deferred {
    skua__node node;
    void (*fn)(skua__deferred *self); /* must not wait */
};

/* Has the calling worker make the call before it runs any task. Any other thread makes it at once. */
void skua__defer(skua__deferred *call);

#endif
