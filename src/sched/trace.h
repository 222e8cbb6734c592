/* The timeline that SKUA_TRACE asks for. Each worker puts events in a ring of its own, and other threads share one; a
 * thread that lives as long as any traced worker does empties them into the file. A full ring drops events, and counts
 * them. No call changes errno. */
#ifndef SKUA_SCHED_TRACE_H
#define SKUA_SCHED_TRACE_H

#include "sched/worker.h"

/* Whether the process has a trace, for threads that have no worker to ask. */
extern SKUA__ATOMIC(bool) skua__tracing;

/* A worker's track, or NULL if there is no trace. */
struct skua__track *skua__track_open(const char *pool_name, unsigned index);
/* Writes what is left of it. Ignores NULL. */
void skua__track_close(struct skua__track *closed);

/* For sched/events.h. The last two also take a NULL worker. */
SKUA__COLD void skua__trace_run(const skua__worker *worker, const skua__fiber *fiber);
SKUA__COLD void skua__trace_name(skua__fiber *fiber, const char *name);
SKUA__COLD void skua__trace_park(const skua__worker *worker, const skua__fiber *fiber);
SKUA__COLD void skua__trace_finish(const skua__worker *worker);
SKUA__COLD void skua__trace_steal(const skua__worker *worker, const skua__worker *victim, int64_t count);
SKUA__COLD void skua__trace_wake(const skua__worker *worker, skua__fiber *fiber);
SKUA__COLD void skua__trace_handoff(const skua__worker *worker);

#endif
