#include "sched/guest.h"

#include "sched/fairness.h"
#include "sched/idle.h"
#include "sched/job.h"
#include "sched/steal.h"
#include "sched/submit.h"
#include "sched/switch.h"

/* ---- The place ---- */

/* A joiner spins too, but is in the middle of a task. */
static bool is_idle(const skua__worker *worker) {
    return skua__load(&worker->status.activity, relaxed) == SKUA__WORKER_IDLE;
}

/* Workers below SKUA__CLUSTER_SIZE sleep in the first cluster, whatever the pool's size. */
static bool send_spinner_to_sleep(skua__sched *sched) {
    for (unsigned index = 0; index < SKUA__CLUSTER_SIZE; index++) {
        if (!skua__bitmap_has(&sched->spinning, index) || !is_idle(sched->workers[index]) ||
            !skua__bitmap_remove(&sched->spinning, index))
            continue;
        const bool lends = is_idle(sched->workers[index]); /* now that it is claimed, the answer holds */
        if (lends) skua__cluster_add_lender(skua__sched_cluster(sched, 0));
        /* Pairs with the spinner's load of its mail. */
        skua__store(&sched->workers[index]->mail, lends ? SKUA__MAIL_LEND : SKUA__MAIL_SEARCH, release);
        if (lends) return true;
    }
    return false;
}

static bool try_borrow(skua__sched *sched) {
    skua__cluster *const cluster = skua__sched_cluster(sched, 0);
    return !skua__cluster_has_lender(cluster) && (skua__cluster_borrow(cluster) || send_spinner_to_sleep(sched));
}

bool skua__guest_borrow_place(skua__sched *sched) {
    if (skua__load(&sched->reserved, relaxed)) return false; /* the idle worker may be kept for short work */
    if (SKUA__LIKELY(try_borrow(sched))) return true;
    /* The worker that ran the caller's last job is not idle yet. If the caller sent it the next, it never would be. */
    for (const int64_t end = skua__clock_now() + SKUA__BORROW_NS; skua__clock_now() < end; skua__spin_hint())
        if (try_borrow(sched)) return true;
    return false;
}

/* A thief that has just ended its job is still listed, so this unlists empty sources rather than wake a worker to. */
static bool has_waiting_work(skua__sched *sched) {
    for (skua__work_source source = 0; source < SKUA__SOURCES; source++) {
        if (SKUA__LIKELY(skua__bitmap_is_empty(&sched->listed[source]))) continue;
        skua__bitmap_pass pass = skua__bitmap_begin(&sched->listed[source], 0);
        for (int index; (index = skua__bitmap_next(&pass)) != SKUA__BITMAP_NONE;) {
            skua__unlist_if_empty(sched, source, (unsigned)index);
            if (skua__bitmap_has(&sched->listed[source], (unsigned)index)) return true;
        }
    }
    return !skua__bitmap_is_empty(&sched->stalled);
}

void skua__guest_return_place(skua__sched *sched) {
    skua__cluster *const cluster = skua__sched_cluster(sched, 0);
    if (!skua__cluster_return(cluster)) return; /* its thread is awake, and searches */
    skua__cluster_update_timeout(cluster);
    /* Pairs with skua__threads_stop(), whose wake-ups pass over a lender. The monitor repeats all others. */
    if (skua__load(&sched->is_stopping, seq_cst)) skua__cluster_wake_all(cluster);
    if (has_waiting_work(sched)) skua__wake_idle_worker(sched, 0);
}

/* ---- What a guest runs ---- */

static bool is_over(const skua__visit *visit) { return skua__load(visit->job_state, relaxed) == SKUA__JOB_DONE; }

static bool is_own_item(const skua__visit *visit, skua__item item) {
    if (!(item.owner & SKUA__OWNER_JOB)) return item.arg == SKUA__CONTAINER(visit->job_state, skua_job, state);
    const uintptr_t state = skua__load(&skua__job_of(item.owner)->state, relaxed);
    return skua__task_root((skua__task *)(state & ~(uintptr_t)SKUA__JOB_FLAGS)) == visit->caller;
}

static skua__fiber *resume_if_own(skua__worker *worker, skua__node *node) {
    skua__fiber *const fiber = skua__fiber_at(node);
    if (fiber->task.root == worker->visit.caller && skua__fiber_try_enter(fiber)) return fiber;
    skua__worker_enqueue(worker, &worker->woken.fifo, node);
    return &worker->home;
}

skua__fiber *skua__guest_choose(skua__worker *worker, skua__item *out) {
    const skua__visit *const visit = &worker->visit;
    for (int64_t spin_end = 0; !is_over(visit) && !skua__worker_has_yielded(worker);) {
        skua__node *const node = skua__worker_has_woken(worker) ? skua__take_runnable_node(worker) : NULL;
        if (node) return resume_if_own(worker, node);
        worker->fairness.first = SKUA__QUEUE_NONE;
        if (skua__worker_has_unstarted(worker) && skua__deque_pop(&worker->head.deque, out)) {
            if (is_own_item(visit, *out)) return NULL;
            skua__job_moved(out->owner, skua__load(&worker->head.deque.bottom, relaxed));
            skua__deque_push(&worker->head.deque, *out);
            break;
        }
        if (!spin_end) spin_end = (worker->now = skua__clock_now()) + SKUA__FORK_SPIN_NS;
        if (worker->now >= spin_end || worker->now >= visit->end) break;
        skua__worker_flush_timeout(worker);
        skua__idle_await_job(worker, visit->job_state);
    }
    return &worker->home;
}

void skua__guest_tick(skua__worker *worker) {
    if (worker->now >= worker->visit.end) worker->detours |= SKUA__DETOUR_LEAVE;
    if (!skua__load(&worker->mute.end, relaxed)) return;
    skua__resume_announcing(worker);
    if (skua__worker_has_work(worker)) skua__announce_many(&worker->head);
}

/* ---- A visit ---- */

static void arrive(skua__worker *worker) {
    skua__sched *const sched = worker->sched;
    worker->detours = SKUA__DETOUR_GUEST;
    worker->now = skua__clock_now();
    worker->visit.end = worker->now + SKUA__VISIT_NS;
    skua__store(&worker->status.activity, SKUA__WORKER_RUNNING, relaxed);
    skua__meter_set_busy(&worker->meter, true, worker->now);
    /* As for a worker that stops being idle. */
    if (skua__load(&sched->monitor_pace, seq_cst) != SKUA__MONITOR_FAST &&
        (!skua__has_idle_worker(sched->shards[0]) || skua__load(&sched->turn_limit, relaxed)))
        skua__sched_alert_monitor(sched, SKUA__MONITOR_FAST);
    skua__resume_announcing(worker);
    skua__fairness_on_idle_end(worker);
}

static void leave(skua__worker *worker) {
    skua__sched *const sched = worker->sched;
    assert(!(worker->detours & SKUA__DETOUR_DEFERRED)); /* only timers defer calls */
    worker->now = skua__clock_now();
    skua__meter_set_busy(&worker->meter, false, worker->now);
    skua__store(&worker->status.activity, SKUA__WORKER_INACTIVE, relaxed);
    skua__worker_flush_timeout(worker);
    if (!skua__list_is_empty(&worker->postponed)) skua__take_postponed(worker);
    skua__worker_share_fibers(worker);
    skua__worker_trim_queues(worker, true);
    if (skua__worker_has_work(worker)) {
        skua__deque_share(&worker->head.deque); /* no owner will answer a thief */
        skua__announce_many_slowly(&worker->head);
        skua__sched_alert_monitor(sched, SKUA__MONITOR_FAST); /* in case no one is idle */
    } else {
        skua__bitmap_remove(&sched->listed[SKUA__SOURCE_WORKER], worker->index);
    }
}

bool skua__guest_run(skua__worker *worker, skua__item item) {
    skua__fiber *const fiber = skua__deque_reserve(&worker->head.deque, 1) ? skua__take_free_fiber(worker) : NULL;
    if (!fiber) return false;
    const uint64_t turns = skua__worker_turns(worker);
    arrive(worker);
    skua__event_spawn(item);
    skua__deque_push(&worker->head.deque, item);
    skua__switch(worker, &worker->home, fiber);
    /* A job that ran in one turn leaves one free fiber, which holds no more than an idle worker's does. */
    if (skua__worker_turns(worker) != turns + 1 || !is_over(&worker->visit))
        skua__scavenger_request_pass(&worker->sched->fibers.scavenger);
    leave(worker);
    return true;
}
