/* A task costs nothing until it waits: the loop runs on a fiber, and just calls it. If the task parks it keeps that
 * fiber, loop frame and all, and the worker jumps straight to a woken task, or to the loop of a free fiber. When a
 * resumed task returns, the loop beneath it carries on as whichever worker it is now on. So a park is one switch. */
#include "sched/run.h"

#include "os/futex.h"
#include "sched/fairness.h"
#include "sched/guest.h"
#include "sched/idle.h"
#include "sched/job.h"
#include "sched/steal.h"
#include "sched/submit.h"
#include "sched/switch.h"
#include "sched/tick.h"

void skua__defer(skua__deferred *call) {
    skua__worker *const worker = skua__worker_here();
    if (!worker) {
        call->fn(call);
        return;
    }
    skua__list_append(&worker->deferred, &call->node);
    worker->detours |= SKUA__DETOUR_DEFERRED;
}

static SKUA__COLD void run_deferred(skua__worker *worker) {
    if (skua__worker_has_work(worker)) skua__announce_many(&worker->head); /* in case they block */
    skua__worker_flush_timeout(worker);
    for (skua__node *node; (node = skua__list_pop(&worker->deferred));) {
        skua__deferred *const call = SKUA__CONTAINER(node, skua__deferred, node);
        call->fn(call);
    }
    worker->detours &= (uint8_t)~SKUA__DETOUR_DEFERRED;
    skua__task_finish(skua__worker_task(worker));
    skua__thread_state_reset();
}

/* Frees the loop's own fiber, which no other worker can reach before the switch is over. */
static void retire(skua__worker *worker, skua__fiber *self, skua__fiber *next) {
    skua__fiber_cache *const cache = &worker->fibers;
    if (cache->count == SKUA__CACHED_FIBERS)
        skua__fiber_cache_spill(cache, &worker->sched->fibers, SKUA__CACHED_FIBERS / 2);
    cache->fibers[cache->count++] = self;
    skua__switch(worker, self, next);
}

SKUA__INLINE void call_task(skua__fiber *self, skua__item item) {
    skua__owner *const owner = (skua__owner *)(item.owner & ~(uintptr_t)SKUA__OWNER_MARKS);
    skua__test_start();
    if (owner)
        owner->run(owner, &self->task, item.fn, item.arg);
    else
        item.fn(item.arg);
    skua__task_finish(&self->task);
}

/* For an item that is sampled, bounded or both. Returns its original `owner` word. */
static SKUA__NOINLINE uintptr_t start_marked(skua__worker *worker, uintptr_t owner) {
    owner = skua__owner_unstamp(owner, &worker->meter);
    if (owner & SKUA__OWNER_BOUNDED) worker->sched->hooks->on_bounded_start(worker->pool);
    return owner;
}

/* Returns the worker on which the item ended. */
SKUA__INLINE skua__worker *run_item(skua__worker *worker, skua__fiber *self, skua__item item, bool may_trace) {
    const bool is_job = item.owner & SKUA__OWNER_JOB;
    if (is_job) item.fn = skua__job_of(item.owner)->fn;
    skua__worker_flush_timeout(worker);
    skua__count(&worker->status.turns, 1);
    skua__store(&self->fn, item.fn, relaxed);
    if (is_job) { /* one probe ahead of both branches would cost each task a few instructions */
        skua__store(&worker->status.job_turn, skua__worker_turns(worker), relaxed);
        skua__event_start(worker, self, item, may_trace);
        skua__task *const joiner = skua__job_run(skua__job_of(item.owner), &self->task, false);
        worker = skua__worker_here();
        if (joiner) skua__wake_joiner(worker, joiner);
        skua__idle_expect_jobs(worker);
    } else {
        skua__event_start(worker, self, item, may_trace);
        skua__count(&worker->counters[SKUA__STARTED], 1);
        if (SKUA__UNLIKELY(item.owner & SKUA__OWNER_BOUNDED)) item.owner = start_marked(worker, item.owner);
        call_task(self, item);
        worker = skua__worker_here();
        if (SKUA__UNLIKELY(item.owner & SKUA__OWNER_BOUNDED)) skua__release_starts(worker->sched, 1);
        skua__count(&worker->counters[SKUA__COMPLETED], 1);
    }
    skua__event_finish(worker, may_trace);
    skua__store(&self->fn, NULL, relaxed);
    skua__thread_state_reset();
    return worker;
}

/* New tasks usually go before a woken one, which the first of them has woken and which waits for the rest. Jobs do not:
 * starting one while its forker is runnable would only spread the computation over more stacks. */
SKUA__INLINE bool take_unstarted(skua__worker *worker, skua__item *out) {
    skua__fairness *const fairness = &worker->fairness;
    if (!skua__worker_has_unstarted(worker)) return false;
    if (SKUA__UNLIKELY(fairness->first != SKUA__QUEUE_NONE)) {
        if (fairness->first != SKUA__QUEUE_DEQUE) return false;
        fairness->first = fairness->then;
    } else if (skua__newest_is_job(&worker->head.deque) &&
               (skua__worker_has_woken(worker) || skua__worker_has_yielded(worker))) {
        return false;
    }
    skua__item oldest; /* apart from `out`, which then stays in registers */
    if (SKUA__LIKELY(!fairness->promotions_owed) || !skua__fairness_pay_promotion(worker, &oldest))
        return skua__deque_pop(&worker->head.deque, out);
    *out = oldest;
    return true;
}

/* Returns the fiber to switch to, or NULL if it has run an item. */
static SKUA__NOINLINE skua__fiber *step_as_guest(skua__worker *worker, skua__fiber *self) {
    skua__item item;
    skua__fiber *const next = skua__guest_choose(worker, &item);
    if (!next) run_item(worker, self, item, true);
    return next;
}

SKUA__INLINE void loop(bool may_trace) {
    skua__worker *worker = skua__worker_here();
    skua__fiber *const self = skua__fiber_of(skua__worker_task(worker));
    for (unsigned round = 0;;) {
        /* A start is charged more than a switch, since the task may run long. */
        skua__worker_spend(worker, SKUA__COST_START);
        skua__fiber *next = &worker->home;
        skua__item item;
        if (SKUA__UNLIKELY(worker->detours & SKUA__DETOUR_DEFERRED)) run_deferred(worker);
        if (SKUA__LIKELY(!worker->detours)) {
            if (take_unstarted(worker, &item)) {
                worker = run_item(worker, self, item, may_trace);
                continue;
            }
            next = skua__take_runnable_fiber(worker, NULL);
        } else if (worker->detours == SKUA__DETOUR_GUEST && !(next = step_as_guest(worker, self))) {
            worker = skua__worker_here();
            continue;
        }
        if (next) {
            retire(worker, self, next);
            worker = skua__worker_here();
            round = 0;
        } else if (skua__worker_has_unstarted(worker)) {
            worker->fairness.first = SKUA__QUEUE_DEQUE;
        } else if (skua__worker_has_work(worker)) {
            /* The fiber has yet to leave another worker's CPU. `round` outlasts a steal of it by a third. */
            skua__backoff(&round);
        } else if (!skua__list_is_empty(&worker->postponed)) {
            skua__take_postponed(worker);
            if (skua__worker_queued(worker) > 1) skua__announce_many(&worker->head);
        } else {
            skua__idle(worker);
            skua__fairness_on_idle_end(worker);
        }
    }
}

static SKUA__NOINLINE void traced_loop(void) { loop(true); }

void skua__worker_loop(void *previous) {
    skua__fiber_leave(previous);
    if (skua__worker_here()->track) traced_loop();
    loop(false);
}

/* Brings in what can run without a new stack, from all over the pool. */
static skua__fiber *find_runnable_fiber(skua__worker *worker) {
    skua__sched *const sched = worker->sched;
    worker->now = skua__clock_now();
    for (unsigned i = 0; i < skua__sched_shard_count(sched); i++) {
        skua__shard *const shard = sched->shards[i];
        skua__fire_timers(worker, &shard->timers);
        skua__take_inboxes(worker, shard);
        if (i % SKUA__CLUSTER_SIZE == 0) skua__poll_cluster(worker, shard->cluster);
    }
    for (unsigned i = 0; i < skua__sched_worker_count(sched) && !skua__worker_has_woken(worker); i++)
        if (i != worker->index) skua__steal_started(worker, sched->workers[i]);
    if (worker->detours & SKUA__DETOUR_DEFERRED) run_deferred(worker);
    skua__fiber *fiber = NULL;
    for (int64_t left = skua__run_queue_size(&worker->woken) + 1; !fiber && left > 0; left--) {
        if (worker->fairness.first == SKUA__QUEUE_DEQUE) worker->fairness.first = SKUA__QUEUE_YIELDED;
        fiber = skua__take_runnable_fiber(worker, NULL);
    }
    if (skua__worker_has_work(worker)) skua__announce_many(&worker->head);
    skua__worker_flush_timeout(worker);
    return fiber;
}

/* On the thread's own stack, when no other can be had: resumes tasks, and starts none. NULL if it must leave. */
static skua__fiber *await_fiber(skua__worker *worker) {
    skua__sched *const sched = worker->sched;
    skua__fiber *fiber = NULL;
    skua__fetch_add(&sched->stackless, 1, seq_cst); /* pairs with skua__worker_share_fibers() */
    while (!skua__worker_check_leave(worker) && !(fiber = skua__take_free_fiber(worker)) &&
           !(fiber = find_runnable_fiber(worker))) {
        skua__sched_wake_all(sched); /* to give up their free fibers */
        SKUA__ATOMIC(uint32_t) never_woken = 0;
        skua__futex_wait(&never_woken, 0, worker->now + SKUA__STACK_RETRY_NS);
    }
    skua__fetch_sub(&sched->stackless, 1, relaxed);
    return fiber;
}

void skua__worker_run(skua__worker *worker) {
    skua__store(&worker->status.activity, SKUA__WORKER_RUNNING, relaxed);
    skua__sched_alert_monitor(worker->sched, SKUA__MONITOR_FAST);
    worker->detours = 0;
    worker->now = skua__clock_now();
    skua__meter_set_busy(&worker->meter, true, worker->now);
    skua__resume_announcing(worker);
    skua__fairness_on_idle_end(worker);
    while (!(worker->detours & SKUA__DETOUR_LEAVE)) {
        skua__fiber *fiber = skua__take_free_fiber(worker);
        if (!fiber && !(fiber = await_fiber(worker))) continue;
        skua__switch(worker, &worker->home, fiber);
        skua__scavenger_request_pass(&worker->sched->fibers.scavenger);
    }
    if (worker->detours & SKUA__DETOUR_DEFERRED) run_deferred(worker);
    skua__meter_set_busy(&worker->meter, false, skua__clock_now());
    skua__take_postponed(worker);
    skua__worker_stop_watching(worker);
    if (skua__worker_has_work(worker)) skua__announce_many_slowly(&worker->head);
    skua__fiber_cache_spill(&worker->fibers, &worker->sched->fibers, worker->fibers.count);
    skua__worker_trim_queues(worker, true);
}

void skua__worker_serve_cluster(skua__worker *worker, bool (*stays)(const skua__worker *worker)) {
    skua__idle_serve_cluster(worker, stays);
    if (worker->detours & SKUA__DETOUR_DEFERRED) run_deferred(worker);
    skua__worker_flush_timeout(worker);
}
