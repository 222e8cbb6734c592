#include "sched/fairness.h"

#include "base/minmax.h"
#include "sched/job.h"
#include "sched/steal.h"
#include "sched/submit.h"

static int64_t bottom_of(const skua__worker *worker) { return skua__load(&worker->head.deque.bottom, relaxed); }

static bool has_backlog(const skua__worker *worker) {
    return worker->now - worker->fairness.backlog_since >= SKUA__BACKLOG_NS;
}

/* ---- Promotions ---- */

/* Moves an old deque entry to the front. Jobs are mostly passed over, since their forkers will get to them. */
static bool promote_oldest(skua__worker *worker, bool takes_job) {
    skua__deque *const deque = &worker->head.deque;
    int64_t index = skua__load(&deque->top, relaxed);
    const int64_t end = skua__min(bottom_of(worker), index + SKUA__PROMOTION_REACH);
    while (!takes_job && index < end && skua__deque_peek(deque, index) & SKUA__OWNER_JOB) index++;
    worker->fairness.next_promotion = worker->now + SKUA__PROMOTION_NS;
    if (index >= end || !skua__deque_reserve(deque, 1)) return false;

    skua__item item;
    skua__deque_share(deque); /* so that `top` passes the oldest entry, rather than the newest taking its place */
    if (skua__deque_take_at(deque, index, &item, skua__job_moved)) {
        skua__job_moved(item.owner, worker->fairness.promoted_at = bottom_of(worker));
        skua__deque_push(deque, item);
    }
    skua__announce_many(&worker->head); /* the entries were out of sight for a moment */
    return true;
}

bool skua__fairness_pay_promotion(skua__worker *worker, skua__item *out) {
    skua__fairness *const fairness = &worker->fairness;
    skua__deque *const deque = &worker->head.deque;
    if (bottom_of(worker) > fairness->promoted_at) return false;
    if (skua__deque_peek(deque, skua__load(&deque->top, relaxed)) & SKUA__OWNER_JOB) {
        fairness->promotions_owed = promote_oldest(worker, false) ? fairness->promotions_owed - 1 : 0;
        return false;
    }
    skua__deque_share(deque); /* the owner is about to act as a thief */
    const skua__slot *const slot = skua__fifo_take(deque);
    if (!slot) return false;
    *out = skua__slot_read(slot);
    fairness->promotions_owed--;
    fairness->promoted_at = bottom_of(worker);
    fairness->next_promotion = worker->now + SKUA__PROMOTION_NS;
    return true;
}

void skua__fairness_count_spawns(skua__worker *worker, bool are_stream) {
    skua__fairness *const fairness = &worker->fairness;
    const int64_t spawned = bottom_of(worker) - fairness->resumed_bottom;
    if (fairness->resumed_turn != skua__worker_turns(worker) || spawned <= 0 ||
        skua__newest_is_job(&worker->head.deque))
        return;
    if (fairness->promotions_owed == 0) { /* no stream is under way, so one of them is as urgent as its spawner */
        fairness->first = SKUA__QUEUE_DEQUE;
        fairness->promoted_at = fairness->resumed_bottom - 1;
    }
    if (!are_stream || !has_backlog(worker)) return;
    fairness->promotions_owed = skua__deque_size(&worker->head.deque);
    fairness->promoted_at = skua__min(fairness->promoted_at + spawned, bottom_of(worker));
}

/* ---- The tick ---- */

/* A task that has had its slice gives way to new ones only once in a round of the yielded FIFO. Otherwise every queued
 * task that outlasts a slice would start, and hold a stack, before the first had finished. */
static bool is_in_round(const skua__worker *worker) {
    return skua__load(&worker->yielded.top, relaxed) < worker->fairness.round_end;
}

static bool take_submitted(skua__worker *worker) {
    skua__shard *const shard = skua__worker_shard(worker);
    if (skua__injector_is_empty(&shard->injector) || !skua__may_take_long_work(worker, false)) return false;
    if (!skua__take_submitted(worker, shard, skua__worker_has_unstarted(worker) ? 1 : SKUA__TAKE_BATCH)) return false;
    skua__announce_many(&worker->head);
    return true;
}

static bool offer_deque(skua__worker *worker) {
    skua__fairness *const fairness = &worker->fairness;
    if (!skua__worker_has_unstarted(worker)) return false;
    if (worker->now >= fairness->next_promotion)
        promote_oldest(worker, ++fairness->promotions % SKUA__JOB_PROMOTION_RATIO == 0);
    return true;
}

/* Whether that queue has work. If so, it is ready to give it. */
static bool offer(skua__worker *worker, skua__queue_kind kind) {
    switch (kind) {
    case SKUA__QUEUE_NEXT: return skua__load(&worker->woken.next, relaxed) != NULL;
    case SKUA__QUEUE_DEQUE: return !is_in_round(worker) && offer_deque(worker);
    case SKUA__QUEUE_INJECTOR: return !is_in_round(worker) && take_submitted(worker);
    default: return skua__worker_has_yielded(worker);
    }
}

static skua__queue_kind rotate(skua__worker *worker) {
    skua__queue_kind *const kind = &worker->fairness.rotation;
    for (int tried = 0; tried < SKUA__QUEUE_YIELDED; tried++) {
        *kind = (skua__queue_kind)(*kind % SKUA__QUEUE_YIELDED + 1);
        if (offer(worker, *kind)) return *kind == SKUA__QUEUE_INJECTOR ? SKUA__QUEUE_DEQUE : *kind;
    }
    return SKUA__QUEUE_NONE;
}

void skua__fairness_tick(skua__worker *worker, int64_t elapsed) {
    skua__fairness *const fairness = &worker->fairness;
    if (!skua__worker_has_unstarted(worker)) {
        fairness->backlog_since = worker->now;
        fairness->next_promotion = worker->now + SKUA__PROMOTION_NS;
        fairness->promotions_owed = 0;
        if (fairness->first == SKUA__QUEUE_DEQUE) fairness->first = SKUA__QUEUE_NONE;
    }
    fairness->watches_spawns = has_backlog(worker) || (skua__worker_has_yielded(worker) && elapsed / 2 > SKUA__TICK_NS);

    const bool has_woken = skua__deque_size(&worker->woken.fifo) > 0;
    /* The woken FIFO pays for the turns that it got first, and earns during all others. */
    const uint64_t turn = skua__worker_turns(worker);
    const bool pays = fairness->credited_turn == turn ||
                      (fairness->then == SKUA__QUEUE_WOKEN && fairness->credited_turn > fairness->ticked_turn);
    const int64_t earned = pays ? -elapsed : elapsed + 1;
    fairness->woken_credit = has_woken ? skua__max(fairness->woken_credit + earned, (int64_t)0) : 0;
    fairness->ticked_turn = turn;

    fairness->then = fairness->woken_credit > 0 ? SKUA__QUEUE_WOKEN : SKUA__QUEUE_NONE;
    if (fairness->first != SKUA__QUEUE_NONE && fairness->first != SKUA__QUEUE_WOKEN)
        return; /* it has yet to get its turn */
    fairness->first = fairness->woken_credit > 0 ? SKUA__QUEUE_WOKEN : rotate(worker);
}

bool skua__fairness_preempts(skua__worker *worker, int64_t elapsed) {
    skua__fairness *const fairness = &worker->fairness;
    if (fairness->slice_turn != skua__worker_turns(worker)) {
        fairness->slice_turn = skua__worker_turns(worker);
        fairness->slice_end = worker->now - elapsed + SKUA__SLICE_NS;
    }
    if (worker->now < fairness->slice_end || fairness->first == SKUA__QUEUE_NONE) return false;
    /* The caller is about to join the FIFO, and will end the new round. */
    if (fairness->first == SKUA__QUEUE_DEQUE) fairness->round_end = skua__load(&worker->yielded.bottom, relaxed) + 1;
    return true;
}
