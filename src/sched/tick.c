#include "sched/tick.h"

#include "base/minmax.h"
#include "os/thread.h"
#include "sched/fairness.h"
#include "sched/guest.h"
#include "sched/idle.h"
#include "sched/steal.h"
#include "sched/submit.h"

/* After a long step the budget stays small for one tick's time. The quick steps of a switch would otherwise raise it,
 * and the next long step would end with no tick, and be charged to the task after it. */
static void renew_budget(skua__worker *worker, int64_t elapsed) {
    int32_t allowance = worker->ticks.allowance;
    if (elapsed > SKUA__SLICE_NS) worker->ticks.grows_from = worker->now + SKUA__TICK_NS;
    if (elapsed / 2 > SKUA__TICK_NS)
        allowance = (int32_t)((int64_t)allowance * SKUA__TICK_NS / elapsed);
    else if (elapsed < SKUA__TICK_NS && worker->now >= worker->ticks.grows_from)
        allowance = skua__min(2 * allowance + SKUA__COST_START, SKUA__MAX_BUDGET);
    worker->ticks.allowance = allowance;
    skua__store(&worker->head.budget, allowance, relaxed);
}

/* Undoes what the monitor arranged for a long turn, which is over. */
static void end_long_turn(skua__worker *worker) {
    skua__store(&worker->status.has_long_slice, false, relaxed);
    skua__thread_set_slice(0, 0);
    /* A spare that was kept for short work must not go on with a backlog of long tasks. */
    if (skua__worker_is_spare(worker) && skua__worker_has_unstarted(worker) && !skua__may_take_long_work(worker, false))
        worker->detours |= SKUA__DETOUR_LEAVE;
}

/* The part that makes system calls, or reads lines that others write. True if it may have taken work. */
static bool tick_slowly(skua__worker *worker) {
    worker->ticks.next_poll = worker->now + SKUA__POLL_NS;
    skua__count(&worker->status.polls, 1);
    const skua__shard *const shard = skua__worker_shard(worker);
    skua__fire_cluster_timers(worker, shard, worker->now - SKUA__POLL_NS); /* those that their own worker has not */
    skua__poll_cluster(worker, shard->cluster);
    const int64_t unstarted = skua__deque_size(&worker->head.deque);
    const bool has_assisted = skua__assist_stalled(worker);
    if (skua__deque_size(&worker->head.deque) > unstarted && skua__deque_size(&worker->woken.fifo) <= 0)
        worker->fairness.first = SKUA__QUEUE_DEQUE;
    skua__judge_steal(worker, false);
    skua__worker_share_fibers(worker);
    skua__worker_trim_queues(worker, false);
    if (SKUA__UNLIKELY(skua__load(&worker->status.has_long_slice, relaxed))) end_long_turn(worker);
    skua__worker_check_leave(worker);
    return has_assisted;
}

/* Whether others should help with a watched shard. Just after a take, only a nearly full batch shows a backlog. */
static bool falls_behind(const skua__worker *worker, skua__shard *shard, int64_t elapsed) {
    if (elapsed / 2 > SKUA__TICK_NS) return true;
    const int64_t most = elapsed > SKUA__GRACE_NS ? SKUA__WATCHED_BACKLOG : SKUA__TAKE_BATCH - SKUA__WATCHED_BACKLOG;
    return skua__worker_queued(worker) > most && skua__shard_has_submitted(shard);
}

int64_t skua__tick(skua__worker *worker) {
    const int64_t now = skua__clock_now();
    const int64_t elapsed = now - worker->now;
    worker->now = now;
    renew_budget(worker, elapsed);
    if (SKUA__UNLIKELY(skua__worker_is_guest(worker))) {
        skua__guest_tick(worker);
        return elapsed;
    }

    skua__shard *const shard = skua__worker_shard(worker);
    skua__fire_timers(worker, &shard->timers);
    if (worker->local_rounds && falls_behind(worker, shard, elapsed)) skua__worker_stop_watching(worker);
    bool must_announce = skua__take_inboxes(worker, shard) > 0;
    if (!skua__list_is_empty(&worker->postponed) && now >= worker->postponed_until) {
        skua__take_postponed(worker);
        must_announce = true;
    }
    if (now >= worker->ticks.next_poll) must_announce |= tick_slowly(worker);
    if (skua__load(&worker->mute.end, relaxed)) {
        skua__resume_announcing(worker);
        must_announce = true;
    }
    if (must_announce && skua__worker_has_work(worker)) skua__announce_many(&worker->head);
    skua__fairness_tick(worker, elapsed);
    return elapsed;
}
