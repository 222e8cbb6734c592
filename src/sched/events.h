/* The scheduler's events, for probes and traces. `worker` is the caller's, or NULL on a plain thread. */
#ifndef SKUA_SCHED_EVENTS_H
#define SKUA_SCHED_EVENTS_H

#include "sched/worker.h"

SKUA__INLINE void skua__event_spawn(const skua__worker *worker, skua__item item) { (void)worker, (void)item; }
SKUA__INLINE void skua__event_start(const skua__worker *worker, const skua__fiber *fiber, skua__item item) {
    (void)worker, (void)fiber, (void)item;
}
SKUA__INLINE void skua__event_finish(const skua__worker *worker, const skua__fiber *fiber) {
    (void)worker, (void)fiber;
}
SKUA__INLINE void skua__event_park(const skua__worker *worker, const skua__fiber *fiber) { (void)worker, (void)fiber; }
SKUA__INLINE void skua__event_resume(const skua__worker *worker, const skua__fiber *fiber) {
    (void)worker, (void)fiber;
}
SKUA__INLINE void skua__event_wake(const skua__worker *worker, const skua__fiber *fiber) { (void)worker, (void)fiber; }
SKUA__INLINE void skua__event_steal(const skua__worker *worker, const skua__worker *victim, int64_t count) {
    (void)worker, (void)victim, (void)count;
}
SKUA__INLINE void skua__event_handoff(const skua_pool *pool) { (void)pool; }
SKUA__INLINE void skua__event_timer(const skua__worker *worker, int64_t lateness) { (void)worker, (void)lateness; }

#endif
