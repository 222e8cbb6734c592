/* The scheduler's events, for probes and traces. `worker` is the caller's, or NULL on a plain thread. docs/debugging.md
 * lists the probes, each of which is a no-op until it is watched.
 *
 * Starts and switches do not even test for a trace. Their code is compiled twice, and `may_trace` is a constant: a
 * traced worker's fibers run their own loop, and its thread never seems plain, so its tasks leave by the slow path. */
#ifndef SKUA_WORKER_EVENTS_H
#define SKUA_WORKER_EVENTS_H

#include "trace/probe.h"
#include "worker/worker.h"

/* Each event as a mark on the caller's track. The last also takes a NULL worker. */
SKUA__COLD void skua__trace_run(const skua__worker *worker, const skua__fiber *fiber);
SKUA__COLD void skua__trace_name(skua__fiber *fiber, const char *name);
SKUA__COLD void skua__trace_park(const skua__worker *worker, const skua__fiber *fiber);
SKUA__COLD void skua__trace_finish(const skua__worker *worker);
SKUA__COLD void skua__trace_steal(const skua__worker *worker, const skua__worker *victim, int64_t count);
SKUA__COLD void skua__trace_handoff(const skua__worker *worker);

SKUA__INLINE bool skua__is_traced(const skua__worker *worker) {
    return SKUA__UNLIKELY(worker ? worker->track != NULL : skua__load(&skua__tracing, relaxed));
}

SKUA__INLINE void skua__event_spawn(skua__item item) { SKUA__PROBE2(spawn, item.fn, item.arg); }

SKUA__INLINE void skua__event_start(const skua__worker *worker, const skua__fiber *fiber, skua__item item,
                                    bool may_trace) {
    SKUA__PROBE3(start, &fiber->task, item.fn, item.arg);
    if (may_trace && worker->track) skua__trace_run(worker, fiber);
}

SKUA__INLINE void skua__event_finish(const skua__worker *worker, bool may_trace) {
    if (may_trace && worker->track) skua__trace_finish(worker);
}

/* Also when it yields or is preempted: it then waits in no call. */
SKUA__INLINE void skua__event_park(const skua__worker *worker, const skua__fiber *fiber, bool may_trace) {
    SKUA__PROBE3(park, &fiber->task, SKUA__PROBED(fiber->fn), SKUA__PROBED(fiber->waits_in));
    if (may_trace && worker->track) skua__trace_park(worker, fiber);
}

SKUA__INLINE void skua__event_resume(const skua__worker *worker, const skua__fiber *fiber, bool may_trace) {
    SKUA__PROBE3(resume, &fiber->task, SKUA__PROBED(fiber->fn), SKUA__PROBED(fiber->waits_in));
    if (may_trace && worker->track) skua__trace_run(worker, fiber);
}

/* Stamps the fiber and traces its wake. A traced worker samples every wake, so that one test serves for both. If this
 * were marked cold, gcc would take the rest of each wake for cold too. */
void skua__sample_wake(skua__worker *worker, skua__fiber *fiber);

SKUA__INLINE void skua__event_wake(skua__worker *worker, skua__fiber *fiber) {
    SKUA__PROBE1(wake, &fiber->task);
    if (SKUA__UNLIKELY(worker ? skua__sampler_is_due(&worker->meter.wakes)
                              : skua__sampler_is_due(skua__thread_sampler()) || skua__is_traced(NULL)))
        skua__sample_wake(worker, fiber);
}

SKUA__INLINE void skua__event_name(skua__task *task, const char *name) {
    if (SKUA__UNLIKELY(skua__load(&skua__tracing, relaxed) && task->pool)) skua__trace_name(skua__fiber_of(task), name);
}

SKUA__INLINE void skua__event_steal(const skua__worker *worker, const skua__worker *victim, int64_t count) {
    SKUA__PROBE3(steal, worker->index, victim->index, count);
    if (SKUA__UNLIKELY(worker->track)) skua__trace_steal(worker, victim, count);
}

SKUA__INLINE void skua__event_handoff(const skua_pool *pool) {
    const skua__worker *const worker = skua__worker_here();
    SKUA__PROBE1(handoff, pool);
    if (skua__is_traced(worker)) skua__trace_handoff(worker);
}

#endif
