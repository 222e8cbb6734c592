#include "sched/steal.h"

#include "base/minmax.h"
#include "sched/job.h"
#include "sched/submit.h"

bool skua__may_take_long_work(const skua__worker *worker, bool is_idle) {
    const unsigned reserved = skua__load(&worker->sched->reserved, seq_cst); /* pairs with the wake-up as it falls */
    return SKUA__LIKELY(reserved == 0) || !skua__worker_is_spare(worker) ||
           skua__idle_workers(worker->sched) >= reserved + is_idle;
}

/* ---- Timers and sockets ---- */

static void update_timeout_soon(skua__worker *worker, skua__cluster *cluster) {
    if (cluster == skua__worker_shard(worker)->cluster)
        skua__worker_defer_timeout(worker, cluster);
    else
        skua__cluster_update_timeout(cluster);
}

void skua__fire_timers(skua__worker *worker, skua__timers *timers) {
    if (skua__timers_next_due(timers) > worker->now) return;
    skua__timers_fire(timers, worker->now);
    update_timeout_soon(worker, timers->cluster);
}

void skua__fire_cluster_timers(skua__worker *worker, const skua__shard *member, int64_t time) {
    if (skua__cluster_next_due(member->cluster) > time) return;
    const unsigned first = member->index - member->index % SKUA__CLUSTER_SIZE;
    const unsigned end = skua__min(first + SKUA__CLUSTER_SIZE, skua__sched_shard_count(worker->sched));
    for (unsigned i = first; i < end; i++) {
        skua__timers *const timers = &worker->sched->shards[i]->timers;
        if (skua__load(&member->cluster->wheels[i - first].next_due, relaxed) <= time)
            skua__fire_timers(worker, timers);
    }
}

int skua__poll_cluster(skua__worker *worker, skua__cluster *cluster) {
    const skua__poller *const poller = skua__cluster_poller(cluster);
    if (!poller || skua__cluster_sleepers(cluster) > 0) return 0;
    skua__poll_result *const polled = &worker->scratch.polled;
    skua__cluster_poll(cluster, poller, polled);
    if (polled->has_timer_expired) update_timeout_soon(worker, cluster);
    poller->dispatch(polled);
    return polled->count;
}

/* ---- Another worker's queues ---- */

/* Changes whenever the worker starts, resumes, spawns or forks something. */
static uint64_t progress_of(const skua__worker *worker) {
    return skua__worker_heartbeat(worker) + ((uint64_t)skua__load(&worker->head.deque.bottom, relaxed) << 32);
}

/* In a recursion the oldest job is half of the work, and the newer ones are what the victim will join next. So jobs are
 * taken singly, unless there are more than a recursion would hold. */
static int64_t steal_unstarted(skua__worker *worker, skua__worker *victim) {
    skua__deque *const mine = &worker->head.deque;
    skua__deque *const theirs = &victim->head.deque;
    const int64_t size = skua__deque_size(theirs); /* now: the victim may soon take that line back */
    if (skua__deque_steal(theirs, mine, 1, skua__job_moved) == 0) return 0;
    const int64_t surplus = size - 1 - (skua__newest_is_job(mine) ? SKUA__RECURSION_DEPTH : 0);
    if (surplus <= 0) return 1;
    /* The thief starts the oldest last, so it limits the batch by time. Its allowance is SKUA__COST_START for each task
     * that it has lately run in a tick, which is about as many as it would run in 0.6 ms. */
    const int64_t most = skua__min(SKUA__MIN_STEAL_BATCH + worker->ticks.allowance, SKUA__STEAL_BATCH);
    return 1 + skua__deque_steal(theirs, mine, skua__min(surplus, most), skua__job_moved);
}

static int64_t steal_next(skua__worker *worker, skua__worker *victim) {
    skua__node *const next = skua__run_queue_take_next(&victim->woken);
    if (next) skua__worker_enqueue(worker, &worker->woken.fifo, next);
    return next != NULL;
}

/* A task that wakes another often waits at once, and its worker then runs that one while the data is warm. */
static bool moves_on_soon(skua__worker *worker, const skua__worker *victim) {
    if (!skua__load(&victim->mute.futile_steals, relaxed)) return false;
    const uint64_t turns = skua__worker_turns(victim);
    for (const int64_t end = skua__clock_now() + SKUA__NEXT_GRACE_NS; skua__worker_spin(worker, end);) continue;
    return skua__worker_turns(victim) != turns;
}

static void count_steal(skua__worker *worker, const skua__worker *victim, int64_t count) {
    if (count == 0) return;
    skua__count(&worker->counters[SKUA__STOLEN], (uint64_t)count);
    skua__event_steal(worker, victim, count);
}

static bool steal_from_worker(skua__worker *worker, skua__worker *victim, bool takes_long_work) {
    int64_t count = skua__deque_steal(&victim->woken.fifo, &worker->woken.fifo, SKUA__STEAL_BATCH, NULL);
    if (count == 0 && takes_long_work) count = steal_unstarted(worker, victim);
    if (count == 0 && takes_long_work)
        count = skua__deque_steal(&victim->yielded, &worker->yielded, SKUA__STEAL_BATCH, NULL);
    if (count == 0 && skua__load(&victim->woken.next, relaxed) && !moves_on_soon(worker, victim))
        count = steal_next(worker, victim);
    count_steal(worker, victim, count);
    return count > 0;
}

static bool is_running_job(const skua__worker *worker) {
    return skua__load(&worker->status.job_turn, relaxed) == skua__worker_turns(worker);
}

/* `progress` is the victim's from before the steal, or 0 to treat the victim as not stalled. */
static void report_futile_steal(skua__worker *victim, uint64_t progress, int64_t now) {
    if (is_running_job(victim)) return;
    const unsigned most = SKUA__FUTILE_STEALS + SKUA__MAX_MUTE_DOUBLINGS;
    const unsigned futile = skua__min(skua__load(&victim->mute.futile_steals, relaxed) + 1, most);
    skua__store(&victim->mute.futile_steals, futile, relaxed);
    /* What waits behind a stalled worker is worth taking, however small. */
    if (futile >= SKUA__FUTILE_STEALS && progress_of(victim) != progress)
        skua__mute_worker(victim, now + (SKUA__MIN_MUTE_NS << (futile - SKUA__FUTILE_STEALS)));
}

void skua__judge_steal(skua__worker *worker, bool has_run_out) {
    skua__last_steal *const steal = &worker->last_steal;
    skua__worker *const victim = steal->victim;
    if (!victim) return;
    const int64_t ran = worker->now - steal->time;
    if (!has_run_out && ran <= steal->cost) return;
    steal->victim = NULL;
    if (ran <= steal->cost)
        report_futile_steal(victim, steal->victim_progress, worker->now);
    else if (skua__load(&victim->mute.futile_steals, relaxed))
        skua__store(&victim->mute.futile_steals, 0, relaxed);
}

/* Finding nothing counts against the victim too, if the thief came for something. */
static bool steal_and_note(skua__worker *worker, skua__worker *victim, bool takes_long_work) {
    /* Only a victim that may be muted is watched, since reading its progress costs it a cache miss. */
    const bool is_suspect = skua__load(&victim->mute.futile_steals, relaxed) + 1 >= SKUA__FUTILE_STEALS;
    const uint64_t progress = is_suspect ? progress_of(victim) : 0;
    const bool has_stolen = steal_from_worker(worker, victim, takes_long_work);
    worker->now = skua__clock_now();
    const int64_t cost = SKUA__STEAL_COST_NS + SKUA__STOLEN_ENTRY_COST_NS * skua__worker_queued(worker);
    if (has_stolen)
        worker->last_steal = (skua__last_steal){victim, worker->now, cost, progress};
    else if (takes_long_work)
        report_futile_steal(victim, skua__worker_has_work(victim) ? progress : 0, worker->now);
    return has_stolen;
}

/* ---- Any source ---- */

static bool has_work(const skua__sched *sched, skua__work_source source, unsigned index, bool counts_long_work) {
    switch (source) {
    case SKUA__SOURCE_INBOX: return skua__shard_has_inbox_work(sched->shards[index]);
    case SKUA__SOURCE_INJECTOR: return counts_long_work && skua__shard_has_submitted(sched->shards[index]);
    default: return (counts_long_work ? skua__worker_has_work : skua__worker_has_woken)(sched->workers[index]);
    }
}

static bool take(skua__worker *worker, skua__work_source source, unsigned index, bool takes_long_work) {
    const skua__sched *const sched = worker->sched;
    switch (source) {
    case SKUA__SOURCE_INBOX: return skua__take_inboxes(worker, sched->shards[index]) > 0;
    case SKUA__SOURCE_INJECTOR:
        return takes_long_work &&
               skua__pace_takes(worker, skua__take_submitted(worker, sched->shards[index], SKUA__TAKE_BATCH));
    default: return index != worker->index && steal_and_note(worker, sched->workers[index], takes_long_work);
    }
}

bool skua__steal_announced(skua__worker *worker, skua__work_source source, unsigned index) {
    skua__sched *const sched = worker->sched;
    const bool has_taken = take(worker, source, index, skua__may_take_long_work(worker, false));
    /* A worker's other entries have announcements of their own. A shard's may have been held back by `max_tasks`. */
    const bool is_answered =
        source == SKUA__SOURCE_WORKER && (has_taken || skua__load(&sched->workers[index]->mute.end, relaxed));
    if (!is_answered && has_work(sched, source, index, true)) skua__list_source(sched, source, index);
    return has_taken;
}

void skua__unlist_if_empty(skua__sched *sched, skua__work_source source, unsigned index) {
    if (has_work(sched, source, index, true)) return;
    skua__unlist_source(sched, source, index);
    /* The caller takes it, or wakes another as it leaves the idle state. */
    if (has_work(sched, source, index, true)) skua__bitmap_add(&sched->listed[source], index);
}

bool skua__steal_listed(skua__worker *worker) {
    skua__sched *const sched = worker->sched;
    const bool takes_long_work = skua__may_take_long_work(worker, false);
    for (skua__work_source source = 0; source < SKUA__SOURCES; source++) {
        skua__bitmap_pass pass = skua__bitmap_begin(&sched->listed[source], worker->index);
        for (int next; (next = skua__bitmap_next(&pass)) != SKUA__BITMAP_NONE;) {
            const unsigned index = (unsigned)next;
            const bool has_taken =
                has_work(sched, source, index, takes_long_work) && take(worker, source, index, takes_long_work);
            skua__unlist_if_empty(sched, source, index);
            if (has_taken) return true;
        }
    }
    return false;
}

bool skua__has_listed_work(const skua__worker *worker, bool is_idle) {
    const skua__sched *const sched = worker->sched;
    const bool takes_long_work = skua__may_take_long_work(worker, is_idle);
    for (skua__work_source source = 0; source < SKUA__SOURCES; source++) {
        skua__bitmap_pass pass = skua__bitmap_begin(&sched->listed[source], worker->index);
        for (int index; (index = skua__bitmap_next(&pass)) != SKUA__BITMAP_NONE;)
            /* A spare that may not take long work ignores a source that has only that. An empty one needs unlisting. */
            if (takes_long_work || has_work(sched, source, (unsigned)index, false) ||
                !has_work(sched, source, (unsigned)index, true))
                return true;
    }
    return false;
}

/* ---- A stalled worker ---- */

static void steal_woken(skua__worker *worker, skua__worker *victim) {
    int64_t count = steal_next(worker, victim);
    for (int64_t left = skua__deque_size(&victim->woken.fifo), stolen = 1; left > 0 && stolen > 0; left -= stolen) {
        stolen = skua__deque_steal(&victim->woken.fifo, &worker->woken.fifo, left, NULL);
        count += stolen;
    }
    count_steal(worker, victim, count);
}

void skua__steal_started(skua__worker *worker, skua__worker *victim) {
    steal_woken(worker, victim);
    count_steal(worker, victim, skua__deque_steal(&victim->yielded, &worker->yielded, SKUA__STEAL_BATCH, NULL));
}

static void assist(skua__worker *worker, unsigned index, bool takes_long_work) {
    const skua__sched *const sched = worker->sched;
    if (index < skua__sched_shard_count(sched)) {
        skua__shard *const shard = sched->shards[index];
        skua__fire_timers(worker, &shard->timers);
        skua__poll_cluster(worker, shard->cluster);
        skua__take_inboxes(worker, shard);
        if (takes_long_work)
            skua__take_submitted(worker, shard, skua__worker_has_unstarted(worker) ? 1 : SKUA__TAKE_BATCH);
    }
    skua__worker *const victim = sched->workers[index];
    if (victim == worker) return;
    (takes_long_work ? skua__steal_started : steal_woken)(worker, victim);
    if (takes_long_work)
        count_steal(worker, victim, skua__deque_steal(&victim->head.deque, &worker->head.deque, 1, skua__job_moved));
}

bool skua__assist_stalled(skua__worker *worker) {
    skua__sched *const sched = worker->sched;
    bool has_assisted = false;
    skua__bitmap_pass pass = skua__bitmap_begin(&sched->stalled, worker->index);
    for (int index; (index = skua__bitmap_next(&pass)) != SKUA__BITMAP_NONE;) {
        if (!skua__bitmap_remove(&sched->stalled, (unsigned)index)) continue;
        const bool takes_long_work = skua__may_take_long_work(worker, false);
        assist(worker, (unsigned)index, takes_long_work);
        if (!takes_long_work && skua__worker_has_work(sched->workers[index]))
            skua__bitmap_add(&sched->stalled, (unsigned)index); /* for a worker that may take the rest */
        has_assisted = true;
    }
    return has_assisted;
}
