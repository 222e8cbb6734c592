/* A task costs nothing until it waits: the loop runs on a fiber, and just calls it. If the task parks it keeps that
 * fiber, loop frame and all, and the worker jumps straight to a woken task, or to the loop of a free fiber. When a
 * resumed task returns, the loop beneath it carries on as whichever worker it is now on. So a park is one switch.
 *
 * A fiber may be woken before it has left its CPU. Whoever takes it from a queue then puts it back and does something
 * else: two workers that each spun for the other's fiber would deadlock. */
#include "sched/run.h"

#include "sched/bounds.h"
#include "sched/chores.h"
#include "sched/gather.h"
#include "sched/job.h"
#include "sched/search.h"
#include "sched/steal.h"
#include "sched/submit.h"

#include <skua/task.h>

enum {
    START_STREAK = 32, /* tasks that ran to their end, before a woken one gets a turn */
    RESUME_STREAK = 8, /* woken tasks that parked again, before a new one gets a turn and so, perhaps, a stack */
    NEXT_STREAK = 16,  /* turns of `next`, before the FIFO gets one */
    WARM_UP_LEAD = 4,
    SLICE = 250000, /* for a task whose calls never have to wait */
    STACK_RETRY = 1000000,
};

static skua__context_entry loop, traced_loop;

/* The second half of a switch, on the new stack. */
SKUA__INLINE void arrive(skua__fiber *previous) {
    if (SKUA__UNLIKELY(previous->roaming)) skua__stack_leave(previous->stack);
    skua__store(&previous->on_cpu, false, release); /* pairs with is_ready(): the registers are saved */
}

SKUA__INLINE void switch_to(skua__worker *worker, skua__fiber *from, skua__fiber *to) {
    worker->head.task = &to->task.head;
    skua__store(&to->on_cpu, true, relaxed);
    arrive(skua__context_switch(&from->context, &to->context, from));
}

SKUA__INLINE bool is_guarded(const skua__fiber *fiber) {
    return SKUA__LIKELY(!fiber->roaming) || skua__stack_enter(fiber->stack);
}

SKUA__INLINE bool is_ready(const skua__fiber *fiber) {
    return SKUA__LIKELY(!skua__load(&fiber->on_cpu, acquire)) && is_guarded(fiber);
}

/* In a crowd each fiber is cold by its turn: fetches its header and the frames below. */
SKUA__INLINE void warm_up(skua__node *node) {
    if (!node) return;
    const char *const header = (const char *)skua__fiber_at(node);
    for (int line = -5; line < 3; line++) __builtin_prefetch(header + line * SKUA__CACHE_LINE);
}

/* A woken fiber that can be switched to, or `self` if that was woken already, or NULL. */
SKUA__INLINE skua__fiber *take_woken(skua__worker *worker, const skua__fiber *self) {
    skua__node *node = NULL;
    if (SKUA__LIKELY(worker->next_streak < NEXT_STREAK) && (node = skua__run_queue_take_next(&worker->woken))) {
        worker->next_streak++;
    } else {
        worker->next_streak = 0;
        warm_up(skua__run_queue_peek(&worker->woken, WARM_UP_LEAD));
        if (!(node = skua__run_queue_take_oldest(&worker->woken)) &&
            !(node = skua__run_queue_take_next(&worker->woken)))
            return NULL;
    }
    skua__fiber *const fiber = skua__fiber_at(node);
    if (SKUA__LIKELY(is_ready(fiber)) || fiber == self) return fiber;
    skua__worker_enqueue(worker, node);
    skua__worker_announce(worker, SKUA__WORK_WOKEN);
    return NULL;
}

static SKUA__NOINLINE bool fill_cache(skua__worker *worker) {
    return skua__fiber_cache_fill(&worker->fibers, worker->pool, worker->track ? traced_loop : loop);
}

SKUA__INLINE skua__fiber *take_free(skua__worker *worker) {
    skua__fiber_cache *const cache = &worker->fibers;
    if (SKUA__UNLIKELY(cache->count == 0) && !fill_cache(worker)) return NULL;
    return is_guarded(cache->fibers[cache->count - 1]) ? cache->fibers[--cache->count] : NULL;
}

/* Frees the loop's own fiber, which no other worker can reach before the switch is over. */
static void retire(skua__worker *worker, skua__fiber *self, skua__fiber *next) {
    skua__fiber_cache *const cache = &worker->fibers;
    if (cache->count == SKUA__FIBER_CACHE_SIZE)
        skua__fiber_cache_spill(cache, worker->pool, SKUA__FIBER_CACHE_SIZE / 2);
    cache->fibers[cache->count++] = self;
    switch_to(worker, self, next);
}

SKUA__INLINE void pay_watch(skua__worker *worker) {
    if (SKUA__UNLIKELY(worker->owes_watch)) skua__worker_pass_watch(worker);
}

SKUA__INLINE void spend(skua__worker *worker, int32_t cost) {
    if (SKUA__UNLIKELY(!skua__spend(&worker->head, cost))) skua__chores_do(worker);
}

/* ---- The loop ---- */

SKUA__INLINE void call_task(skua__fiber *self, skua__item item) {
    skua__owner *const owner = (skua__owner *)(item.owner & ~(uintptr_t)SKUA__OWNER_MARKS);
    if (owner)
        owner->run(owner, &self->task, item.fn, item.arg);
    else
        item.fn(item.arg);
    skua__task_finish(&self->task);
}

/* Returns the worker on which the item ended. */
SKUA__INLINE skua__worker *run_item(skua__worker *worker, skua__fiber *self, skua__item item, bool may_trace) {
    const bool is_job = item.owner & SKUA__OWNER_JOB;
    if (is_job) item.fn = skua__job_of(item.owner)->fn;
    pay_watch(worker);
    skua__count(&worker->turns, 1);
    skua__store(&self->fn, item.fn, relaxed);
    if (is_job) {
        skua__event_start(worker, self, item, may_trace);
        skua__job_run(skua__job_of(item.owner), &self->task);
        worker = skua__worker_here();
    } else {
        skua__event_start(worker, self, item, may_trace);
        skua__count(&worker->counters.started, 1);
        if (SKUA__UNLIKELY(item.owner & SKUA__OWNER_BOUNDED)) skua__room_release(worker->pool);
        call_task(self, item);
        worker = skua__worker_here();
        if (SKUA__UNLIKELY(item.owner & SKUA__OWNER_BOUNDED)) skua__starts_release(worker->pool, 1);
        skua__count(&worker->counters.completed, 1);
    }
    skua__event_finish(worker, may_trace);
    skua__store(&self->fn, NULL, relaxed);
    if (SKUA__UNLIKELY(!skua__thread_state_is_plain(&worker->thread_state))) {
        skua__saved_state left_behind;
        skua__thread_state_save(&worker->thread_state, &left_behind);
    }
    return worker;
}

/* A few new tasks go before a woken one, which has usually been woken by the first of them and waits for the rest.
 * Jobs do not: starting one while its forker is runnable would only spread the computation over more stacks. */
SKUA__INLINE bool should_start(skua__worker *worker) {
    const skua__deque *const deque = &worker->head.deque;
    if (skua__deque_size(deque) <= 0) return worker->start_is_due = false;
    if (SKUA__LIKELY(skua__run_queue_size(&worker->woken) <= 0)) return true;
    return (worker->start_is_due ||
            !(skua__deque_peek(deque, skua__load(&deque->bottom, relaxed) - 1) & SKUA__OWNER_JOB)) &&
           ++worker->start_streak <= START_STREAK;
}

SKUA__INLINE void serve(void *previous, bool may_trace) {
    arrive(previous);
    skua__worker *worker = skua__worker_here();
    skua__fiber *const self = skua__fiber_of(skua__worker_task(worker));
    for (unsigned round = 0;;) {
        spend(worker, SKUA__COST_START);
        skua__fiber *next = &worker->home;
        skua__item item;
        if (SKUA__LIKELY(!worker->leaves)) {
            if (should_start(worker) && skua__deque_pop(&worker->head.deque, &item)) {
                worker->start_is_due = false;
                worker = run_item(worker, self, item, may_trace);
                continue;
            }
            worker->start_streak = 0;
            next = take_woken(worker, NULL);
        }
        if (next) {
            retire(worker, self, next);
            worker = skua__worker_here();
            round = 0;
        } else if (skua__deque_size(&worker->head.deque) > 0) {
            worker->start_is_due = true;
        } else if (skua__run_queue_size(&worker->woken) > 0) {
            skua__backoff(&round);
        } else {
            skua__search(worker);
        }
    }
}

static void loop(void *previous) { serve(previous, false); }
static void traced_loop(void *previous) { serve(previous, true); }

/* On the thread's own stack, when no other can be had: runs what needs none, and starts nothing. */
static skua__fiber *await_fiber(skua__worker *worker) {
    skua_pool *const pool = worker->pool;
    skua__fiber *fiber = NULL;
    skua__fetch_add(&pool->stackless, 1, relaxed);
    for (unsigned i = 0; i < skua__pool_worker_count(pool); i++) skua__worker_rouse(pool->workers[i]); /* to share */
    while (!skua__load(&pool->stopping, relaxed) && !(fiber = take_free(worker))) {
        worker->now = skua__clock_now();
        skua__gather_woken(worker);
        skua__gather_events(worker);
        for (unsigned i = 0; i < skua__pool_worker_count(pool); i++) {
            skua__gather_alarms(worker, pool->workers[i]->alarms);
            if (pool->workers[i] != worker && skua__run_queue_size(&worker->woken) <= 0)
                skua__steal_woken(worker, pool->workers[i]);
        }
        if ((fiber = take_woken(worker, NULL))) break;
        pay_watch(worker);
        skua__parker_wait(&worker->parker, worker->now + STACK_RETRY);
    }
    skua__fetch_sub(&pool->stackless, 1, relaxed);
    return fiber;
}

void skua__worker_run(skua__worker *worker) {
    worker->leaves = false;
    while (!worker->leaves) {
        skua__fiber *fiber = take_free(worker);
        if (!fiber && !(fiber = await_fiber(worker))) return;
        switch_to(worker, &worker->home, fiber);
    }
}

bool skua__worker_prime(skua__worker *worker) { return worker->fibers.count > 0 || fill_cache(worker); }

/* ---- Suspending a task ---- */

typedef enum suspension { PARK, YIELD, PREEMPT } suspension;

/* False if the last has yet to end. The caller is about to join the run queue, as the last of this one. */
static bool begin_lap(skua__worker *worker) {
    if (skua__worker_is_in_lap(worker)) return false;
    worker->chores.lap_end = skua__load(&worker->woken.fifo.bottom, relaxed) + 1;
    worker->start_streak = 0;
    return true;
}

/* Whether a new task should get the worker rather than a woken one. */
SKUA__INLINE bool start_comes_first(skua__worker *worker, suspension why) {
    if (SKUA__LIKELY(skua__deque_size(&worker->head.deque) <= 0)) return false;
    if (why == PREEMPT) return worker->start_is_due && begin_lap(worker);
    if (++worker->resume_streak >= RESUME_STREAK) {
        worker->resume_streak = 0;
        worker->start_is_due = true;
    }
    return worker->start_is_due;
}

/* Returns the worker that resumes the task. The thread's state is plain. */
SKUA__INLINE skua__worker *leave_cpu(skua__worker *worker, suspension why, bool may_trace) {
    skua__fiber *const self = skua__fiber_of(skua__worker_task(worker));
    skua__fiber *next = NULL;
    if (why != PREEMPT) spend(worker, SKUA__COST_SWITCH);
    if (SKUA__LIKELY(!worker->leaves)) {
        if (!start_comes_first(worker, why)) next = take_woken(worker, self);
        if (why == YIELD && !next && skua__deque_size(&worker->head.deque) <= 0) {
            skua__chores_do(worker); /* perhaps it yields to something that has yet to be gathered */
            if (skua__deque_size(&worker->head.deque) <= 0 && !(next = take_woken(worker, self))) next = self;
        } else if (why == YIELD && !next) {
            worker->start_is_due = true;
        }
        if (!next) next = take_free(worker);
    }
    if (SKUA__UNLIKELY(!next)) next = &worker->home;
    if (SKUA__LIKELY(next != self)) {
        if (why == PARK) {
            skua__store(&self->waits_since, worker->now, relaxed);
            skua__count(&worker->counters.parked, 1);
        }
        skua__event_park(worker, self, may_trace);
        if (why != PARK) {
            skua__worker_enqueue(worker, &self->node);
            skua__worker_announce(worker, SKUA__WORK_WOKEN);
        }
        switch_to(worker, self, next);
        worker = skua__worker_here();
        if (why == PARK) skua__count(&worker->counters.resumed, 1);
        skua__event_resume(worker, self, may_trace);
    }
    if (why == PARK) skua__store(&self->waits_in, NULL, relaxed);
    skua__count(&worker->turns, 1);
    pay_watch(worker);
    return worker;
}

static SKUA__COLD skua__worker *leave_cpu_with_state(skua__worker *worker, suspension why) {
    skua__saved_state saved;
    skua__thread_state_save(&worker->thread_state, &saved);
    worker = leave_cpu(worker, why, true);
    skua__thread_state_restore(&worker->thread_state, &saved);
    return worker;
}

SKUA__INLINE void suspend(skua__worker *worker, suspension why) {
    const int error = *worker->thread_state.errno_location;
    worker = SKUA__LIKELY(skua__thread_state_is_plain(&worker->thread_state)) ? leave_cpu(worker, why, false)
                                                                              : leave_cpu_with_state(worker, why);
    *worker->thread_state.errno_location = error;
}

void skua__park(skua__worker *worker) { suspend(worker, PARK); }

SKUA__INLINE bool may_suspend(const skua__worker *worker) {
    return !skua__worker_task(worker)->pinned && !worker->hooks;
}

void skua_yield(void) {
    skua__worker *const worker = skua__worker_here();
    if (SKUA__LIKELY(worker && may_suspend(worker)))
        suspend(worker, YIELD);
    else
        skua__thread_yield();
}

void skua__checkpoint(skua__worker *worker) {
    if (!may_suspend(worker)) {
        skua__store(&worker->head.budget, 0, relaxed);
        return;
    }
    const int error = *worker->thread_state.errno_location; /* an alarm may run a cancel hook */
    skua__chores_do(worker);
    *worker->thread_state.errno_location = error;
    skua__chores *const chores = &worker->chores;
    const uint64_t turns = skua__load(&worker->turns, relaxed);
    if (chores->slice_turns != turns) {
        chores->slice_turns = turns;
        chores->slice_end = worker->now + SLICE;
    }
    if (skua__deque_size(&worker->head.deque) <= 0) worker->start_is_due = false;
    if (worker->leaves ||
        (worker->now >= chores->slice_end && (worker->start_is_due || skua__run_queue_size(&worker->woken) > 0))) {
        suspend(worker, PREEMPT);
        skua__worker_here()->start_streak = START_STREAK; /* when this task ends, the lap goes on */
    } else {
        pay_watch(worker);
    }
}
