#include "sched/suspend.h"

#include "os/thread.h"
#include "sched/fairness.h"
#include "sched/switch.h"
#include "sched/tick.h"

#include <skua/task.h>

typedef enum suspension { PARK, YIELD, PREEMPT } suspension;

/* For a task that yields when no other is runnable: itself, if there is nothing to start either. */
static SKUA__NOINLINE skua__fiber *find_other(skua__worker *worker, skua__fiber *self) {
    if (!skua__worker_has_unstarted(worker)) {
        skua__tick(worker); /* perhaps it yields to something that has yet to reach the worker's queues */
        if (worker->detours) return NULL;
        skua__fiber *const other = skua__take_runnable_fiber(worker, self);
        if (other || !skua__worker_has_unstarted(worker)) return other ? other : self;
    }
    worker->fairness.first = SKUA__QUEUE_DEQUE;
    return NULL;
}

/* Returns the worker that resumes the task. The thread's state is plain. */
SKUA__INLINE skua__worker *leave_cpu(skua__worker *worker, skua__fiber *self, skua__fiber *next, suspension why,
                                     bool may_trace) {
    if (why == PARK) {
        skua__store(&self->waits_since, worker->now, relaxed);
        skua__count(&worker->counters[SKUA__PARKED], 1);
    }
    skua__event_park(worker, self, may_trace);
    if (why != PARK) {
        skua__worker_enqueue(worker, &worker->yielded, &self->node);
        skua__announce_one(&worker->head);
    }
    skua__switch(worker, self, next);
    worker = skua__worker_here();
    if (why == PARK) skua__count(&worker->counters[SKUA__RESUMED], 1);
    skua__event_resume(worker, self, may_trace);
    return worker;
}

static SKUA__NOINLINE skua__worker *leave_cpu_with_state(skua__worker *worker, skua__fiber *self, skua__fiber *next,
                                                         suspension why) {
    skua__saved_state saved;
    skua__thread_state_save(&worker->thread_state, &saved);
    worker = leave_cpu(worker, self, next, why, true);
    skua__thread_state_restore(&worker->thread_state, &saved);
    return worker;
}

/* The fiber that should run next, which is entered unless it is `self`. */
SKUA__INLINE skua__fiber *choose_next(skua__worker *worker, skua__fiber *self, suspension why) {
    skua__fiber *next = NULL;
    if (why != PREEMPT) skua__worker_spend(worker, SKUA__COST_SWITCH);
    if (SKUA__LIKELY(!worker->detours)) {
        next = skua__take_runnable_fiber(worker, self);
        if (why == YIELD && !next) next = find_other(worker, self);
    }
    if (!next) next = skua__take_free_fiber(worker);
    return SKUA__LIKELY(next) ? next : &worker->home;
}

SKUA__INLINE void suspend(skua__worker *worker, suspension why, bool waits_for_input) {
    skua__fiber *const self = skua__fiber_of(skua__worker_task(worker));
    if (!self) __builtin_unreachable(); /* a worker always has a task */
    const int error = *worker->thread_state.errno_location;
    skua__fairness_on_suspend(worker, waits_for_input);
    skua__fiber *const next = choose_next(worker, self, why);
    /* The floating-point state is slow to read. After the queue's atomic instruction, that overlaps the switch. */
    if (SKUA__LIKELY(next != self))
        worker = SKUA__LIKELY(skua__thread_state_is_plain(&worker->thread_state))
                     ? leave_cpu(worker, self, next, why, false)
                     : leave_cpu_with_state(worker, self, next, why);
    if (why == PARK) skua__store(&self->waits_in, NULL, relaxed);
    if (why == PARK && SKUA__UNLIKELY(self->has_stamp)) {
        self->has_stamp = false;
        skua__meter_add_delay(&worker->meter, &self->woken);
    }
    skua__count(&worker->status.turns, 1);
    skua__fairness_on_resume(worker);
    skua__worker_flush_timeout(worker);
    *worker->thread_state.errno_location = error;
}

void skua__park(skua__worker *worker, bool waits_for_input) { suspend(worker, PARK, waits_for_input); }

void skua_yield(void) {
    skua__test_step();
    skua__worker *const worker = skua__worker_here();
    if (SKUA__LIKELY(worker && !skua__worker_task(worker)->pinned))
        suspend(worker, YIELD, true);
    else
        skua__thread_yield();
}

void skua__checkpoint(skua__worker *worker, bool waits_for_input) {
    if (skua__worker_task(worker)->pinned) {
        skua__store(&worker->head.budget, 0, relaxed);
        return;
    }
    const int64_t elapsed = skua__tick(worker);
    if (worker->detours & ~SKUA__DETOUR_GUEST || skua__fairness_preempts(worker, elapsed))
        suspend(worker, PREEMPT, waits_for_input);
    else
        skua__worker_flush_timeout(worker);
}
