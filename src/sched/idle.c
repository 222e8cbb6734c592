#include "sched/idle.h"

#include "base/minmax.h"
#include "sched/steal.h"
#include "sched/submit.h"

typedef enum idle_state { SEARCHING, SPINNING, SLEEPING, RUNNING } idle_state;

/* One stay in the state machine. */
typedef struct idle_gap {
    int64_t began, spin_end;
    bool has_spun;
    bool lends;        /* a guest has registered it for its next sleep */
    bool was_local;    /* it found work in its own shard */
    bool has_waited;   /* it has spun or slept */
    bool was_notified; /* by a producer, rather than by a timer or a socket */
    bool has_searched; /* it may have unlisted a source, or consumed a wake-up, on another's behalf */
} idle_gap;

bool skua__worker_must_leave(const skua__worker *worker) {
    const skua__sched *const sched = worker->sched;
    /* The seq_cst loads pair with stores that are followed by skua__sched_wake_all(). */
    if (skua__load(&sched->is_stopping, seq_cst) || skua__load(&worker->status.is_altered, relaxed)) return true;
    return skua__worker_is_spare(worker) &&
           (skua__load(&sched->has_excess, seq_cst) || skua__worker_serves_cluster(worker));
}

bool skua__worker_check_leave(skua__worker *worker) {
    const bool leaves = skua__worker_must_leave(worker);
    if (leaves) worker->detours |= SKUA__DETOUR_LEAVE;
    return leaves;
}

static bool may_spin(const skua__worker *worker, const idle_gap *gap) { return worker->now < gap->spin_end; }

static bool can_run(const skua__worker *worker) { return worker->detours || skua__worker_has_work(worker); }

/* Reason 2 of sched/idle.h, for a worker that stops looking for work. */
static void announce_leftovers(skua__worker *worker, const idle_gap *gap) {
    skua__sched *const sched = worker->sched;
    if (skua__worker_queued(worker) > 1) skua__announce_many(&worker->head);
    if (!gap->has_searched) return;
    for (skua__work_source source = 0; gap->was_local && source < SKUA__SOURCE_WORKER; source++) {
        const unsigned shard = skua__worker_shard(worker)->index;
        if (skua__bitmap_has(&sched->listed[source], shard)) skua__unlist_if_empty(sched, source, shard);
    }
    if (skua__has_listed_work(worker, true)) skua__wake_idle_worker(sched, worker->index);
}

/* ---- SEARCHING ---- */

/* A sleep in the poller would return at once with any events. But if the last poll returned several there are
 * probably more, and the worker's own sockets go before others' work. */
static void poll_if_due(skua__worker *worker, skua__cluster *cluster, const idle_gap *gap) {
    const bool is_due =
        worker->idle.last_poll_count > 1 || (may_spin(worker, gap) && worker->now >= worker->ticks.next_poll);
    if (!is_due || !skua__cluster_poller(cluster)) return;
    worker->ticks.next_poll = worker->now + SKUA__POLL_NS;
    worker->idle.last_poll_count = skua__poll_cluster(worker, cluster);
}

static bool take_from_own_shard(skua__worker *worker, skua__shard *shard) {
    size_t count = skua__take_inboxes(worker, shard);
    if (count == 0 && skua__may_take_long_work(worker, false))
        count = skua__take_submitted(worker, shard, SKUA__TAKE_BATCH);
    return skua__pace_takes(worker, count);
}

static bool shard_has_work(skua__shard *shard) {
    return skua__shard_has_inbox_work(shard) || skua__shard_has_submitted(shard);
}

/* Lets a stream's next batch gather. Then a worker that its own shard has been feeding waits for that one: taking
 * another shard's work would only send its worker on to take this one's. */
static void await_stream(skua__worker *worker, skua__shard *shard, int64_t end) {
    while ((worker->now < worker->idle.next_take || (worker->local_rounds && !shard_has_work(shard))) &&
           skua__worker_spin(worker, end))
        continue;
}

static bool find_work(skua__worker *worker, idle_gap *gap) {
    skua__shard *const shard = skua__worker_shard(worker);
    if (may_spin(worker, gap)) await_stream(worker, shard, gap->began + SKUA__GRACE_NS);

    skua__fire_cluster_timers(worker, shard, worker->now);
    if ((gap->was_local = take_from_own_shard(worker, shard)) || can_run(worker)) return true;
    poll_if_due(worker, shard->cluster, gap);
    if (can_run(worker)) return true;
    gap->has_searched = true;
    skua__assist_stalled(worker);
    return can_run(worker) || skua__steal_listed(worker);
}

static idle_state search(skua__worker *worker, idle_gap *gap) {
    if (skua__worker_check_leave(worker) || find_work(worker, gap)) return RUNNING;
    return may_spin(worker, gap) ? SPINNING : SLEEPING;
}

/* ---- SPINNING ---- */

/* Pairs with try_mail() in announce.c. */
static uintptr_t mail_of(const skua__worker *worker) { return skua__load(&worker->mail, acquire); }

/* Whether a spinning worker has a reason of its own to stop. `job` is NULL, or the state of one that it waits for. */
static bool should_stop_spinning(const skua__worker *worker, skua__shard *shard, const SKUA__ATOMIC(uintptr_t) *job) {
    if (job) return !skua__load(job, relaxed);
    return skua__watches_shard(worker) && shard_has_work(shard);
}

/* Returns the mail, or 0 if none came. */
static uintptr_t await_mail(skua__worker *worker, int64_t end, const SKUA__ATOMIC(uintptr_t) *job) {
    enum { PAUSES_PER_CLOCK_READING = 16 };
    skua__sched *const sched = worker->sched;
    skua__shard *const shard = skua__worker_shard(worker);
    /* Now its cache miss delays no work. The registration orders this before the next claimant's store. */
    skua__store(&worker->mail, 0, relaxed);
    skua__bitmap_add(&sched->spinning, worker->index);
    if (skua__has_listed_work(worker, true)) end = 0; /* step 3 of sched/announce.h: search instead */
    for (unsigned pauses = 1; worker->now < end && !mail_of(worker) && !should_stop_spinning(worker, shard, job);
         pauses++) {
        skua__spin_hint();
        if (pauses % PAUSES_PER_CLOCK_READING) continue;
        worker->now = skua__clock_now();
        end = skua__min(end, skua__cluster_next_due(shard->cluster));
    }
    if (!mail_of(worker) && skua__bitmap_remove(&sched->spinning, worker->index)) return 0;
    uintptr_t mail;
    for (unsigned round = 0; !(mail = mail_of(worker));) skua__backoff(&round); /* it is claimed, so some is coming */
    return mail;
}

/* True if that brought work into the worker's queues. */
static bool follow_mail(skua__worker *worker, uintptr_t mail, idle_gap *gap) {
    const unsigned kind = mail % SKUA__MAIL_KINDS;
    const unsigned index = (unsigned)(mail / SKUA__MAIL_KINDS);
    gap->was_notified = true;
    gap->has_searched |= kind == SKUA__MAIL_SEARCH;
    if (kind == SKUA__MAIL_SEARCH) return false;
    if (kind == SKUA__MAIL_FIBER) {
        skua__worker_enqueue(worker, &worker->woken.fifo, &((skua__fiber *)mail)->node);
        return gap->was_local = true;
    }
    const skua__work_source source = (skua__work_source)(kind - SKUA__MAIL_SOURCE);
    gap->was_local = source != SKUA__SOURCE_WORKER && index == worker->index;
    return skua__steal_announced(worker, source, index);
}

static idle_state spin(skua__worker *worker, idle_gap *gap) {
    gap->has_spun = gap->has_waited = true;
    const uintptr_t mail = await_mail(worker, gap->spin_end, NULL);
    if ((gap->lends = mail == SKUA__MAIL_LEND)) return SLEEPING;
    return mail && follow_mail(worker, mail, gap) ? RUNNING : SEARCHING;
}

void skua__idle_await_job(skua__worker *worker, const SKUA__ATOMIC(uintptr_t) *job) {
    idle_gap gap = {.began = worker->now = skua__clock_now()};
    /* If the job is nearly over, taking a piece of it would only move that piece's data. */
    while (skua__load(job, relaxed) && skua__worker_spin(worker, gap.began + SKUA__GRACE_NS)) continue;
    const uintptr_t mail = skua__load(job, relaxed) ? await_mail(worker, gap.began + SKUA__SPIN_NS, job) : 0;
    if (!mail) return;

    if (!follow_mail(worker, mail, &gap) && gap.has_searched) skua__steal_listed(worker);
    announce_leftovers(worker, &gap);
}

static bool was_forking(const skua__worker *worker) { return worker->idle.fork_turn == skua__worker_turns(worker); }

/* Spinning pays while a producer's work tends to come sooner than a sleeper could be woken. After a job or a join the
 * bar is lower: a repeated parallel loop has long gaps for just as long as any of its workers sleeps. */
static int64_t spin_time(const skua__worker *worker) {
    const skua__idle_history *const history = &worker->idle;
    if (was_forking(worker) && history->last_gap / 4 < SKUA__FORK_SPIN_NS) return SKUA__FORK_SPIN_NS;
    return history->long_gaps < 2 && history->skip_spins == 0 ? SKUA__SPIN_NS : 0;
}

static void record_gap(skua__idle_history *history, const idle_gap *gap, int64_t length) {
    const bool is_long = !(gap->was_notified || gap->was_local) || length > SKUA__SPIN_NS + SKUA__WAKE_LATENCY_NS;
    history->last_gap = length;
    history->long_gaps = is_long ? history->long_gaps + 1 : 0;
    if (!gap->has_spun) {
        history->skip_spins -= history->skip_spins > 0;
    } else if (length < SKUA__SPIN_NS) {
        history->spin_backoff /= 2;
    } else if (!is_long) {
        /* If work arrives just after we stop spinning, we probably held the producer's CPU. Spin less. */
        history->skip_spins = history->spin_backoff;
        history->spin_backoff = (2 * history->spin_backoff + 1) & SKUA__MAX_SPIN_BACKOFF;
    }
}

/* ---- SLEEPING ---- */

/* For a lender that has woken: leaves its timers and tasks to others until the guest has gone. */
static SKUA__COLD void await_guest(skua__worker *worker, skua__cluster *cluster) {
    skua__worker_flush_timeout(worker);
    if (skua__worker_has_work(worker)) skua__announce_many_slowly(&worker->head);
    skua__cluster_await_return(cluster);
    worker->now = skua__clock_now();
}

/* Sleeps if `stays`, which is asked once the worker has registered. That is NULL if a guest has registered it, and so
 * takes the last look. True if it consumed a wake-up. */
static bool sleep_in(skua__worker *worker, skua__cluster *cluster, bool (*stays)(const skua__worker *worker)) {
    skua__poll_result *const polled = &worker->scratch.polled;
    polled->count = 0;
    polled->was_signalled = polled->has_timer_expired = false;
    skua__worker_defer_timeout(worker, cluster);              /* it may be the sleeper that wakes for the timers */
    skua__store(&worker->status.sleeps_in, cluster, relaxed); /* published by the registration */
    if (stays) skua__cluster_begin_sleep(cluster);
    skua__worker_share_fibers(worker);
    /* The pool's size may have changed since the cluster was chosen. */
    if (!stays ||
        (stays(worker) && (skua__worker_serves_cluster(worker) || cluster == skua__worker_shard(worker)->cluster)))
        skua__cluster_sleep(cluster, polled);
    const skua__sleep_end end = skua__cluster_end_sleep(cluster, polled);
    skua__store(&worker->status.sleeps_in, NULL, relaxed);
    worker->now = skua__clock_now();
    if (polled->count > 0) {
        worker->ticks.next_poll = worker->now + SKUA__POLL_NS;
        skua__cluster_poller(cluster)->dispatch(polled);
    }
    worker->idle.last_poll_count = polled->count;
    if (end == SKUA__SLEEP_RECALLED) await_guest(worker, cluster);
    return end == SKUA__SLEEP_WOKEN;
}

static bool has_nothing_to_do(const skua__worker *worker) {
    return !skua__has_listed_work(worker, true) && !skua__worker_must_leave(worker);
}

static void sleep(skua__worker *worker, idle_gap *gap) {
    skua__worker_stop_watching(worker);
    skua__worker_trim_queues(worker, false);
    worker->sched->hooks->on_idle(worker->pool, true);
    gap->was_notified = sleep_in(worker, skua__worker_shard(worker)->cluster, gap->lends ? NULL : has_nothing_to_do);
    gap->lends = false;
    gap->has_waited = gap->has_searched = true;
    /* If it has come too late for this loop, it should be in time for the next. */
    if (gap->was_notified && was_forking(worker)) gap->spin_end = worker->now + SKUA__FORK_SPIN_NS;
}

void skua__idle_serve_cluster(skua__worker *worker, bool (*stays)(const skua__worker *worker)) {
    const skua__shard *const shard = worker->sched->shards[worker->index];
    if (sleep_in(worker, shard->cluster, stays))
        skua__wake_idle_worker(worker->sched, 0); /* it was meant for another */
    skua__fire_cluster_timers(worker, shard, worker->now);
    if (!skua__worker_has_work(worker)) return;
    skua__announce_many_slowly(&worker->head);
    skua__sched_alert_monitor(worker->sched, SKUA__MONITOR_FAST); /* in case no one is idle */
}

/* ---- RUNNING ---- */

static void begin_running(skua__worker *worker, const idle_gap *gap) {
    skua__sched *const sched = worker->sched;
    if (gap->has_waited) {
        record_gap(&worker->idle, gap, worker->now - gap->began);
        skua__store(&worker->status.activity, SKUA__WORKER_RUNNING, relaxed);
        skua__meter_set_busy(&worker->meter, true, worker->now);
        /* With no idle worker left in the cluster, only the monitor can notice that its timers and sockets wait. */
        if (skua__load(&sched->monitor_pace, seq_cst) != SKUA__MONITOR_FAST &&
            (!skua__has_idle_worker(skua__worker_shard(worker)) || skua__load(&sched->turn_limit, relaxed)))
            skua__sched_alert_monitor(sched, SKUA__MONITOR_FAST);
    }
    if (gap->was_local)
        skua__worker_count_local_round(worker);
    else
        skua__worker_stop_watching(worker);
    /* If a stream's last batch was over before a sleeper could have come, the worker mutes itself for this one.
     * No thief would do that: one that is woken for such a batch finds nothing listed. */
    if (skua__watches_shard(worker) && gap->began - worker->idle.last_gap_end < SKUA__WAKE_LATENCY_NS)
        skua__mute_worker(worker, worker->now + SKUA__MIN_MUTE_NS);
    worker->idle.last_gap_end = worker->now;
    skua__resume_announcing(worker);
    announce_leftovers(worker, gap);
}

void skua__idle(skua__worker *worker) {
    idle_gap gap = {.began = worker->now = skua__clock_now()};
    gap.spin_end = gap.began + spin_time(worker);
    skua__judge_steal(worker, true);
    worker->sched->hooks->on_idle(worker->pool, false);
    skua__store(&worker->head.must_announce, SKUA__SILENT, relaxed); /* what it finds is announced once, at the end */
    skua__bitmap_remove(&worker->sched->listed[SKUA__SOURCE_WORKER], worker->index);

    for (idle_state state = SEARCHING; (state = search(worker, &gap)) != RUNNING;) {
        if (!gap.has_waited) {
            skua__deque_share(
                &worker->head.deque); /* others are short of work too, so they will want what comes next */
            skua__store(&worker->status.activity, SKUA__WORKER_IDLE, relaxed);
            skua__meter_set_busy(&worker->meter, false, gap.began);
        }
        if (state == SPINNING && (state = spin(worker, &gap)) == RUNNING) break;
        if (state == SLEEPING) sleep(worker, &gap);
    }
    begin_running(worker, &gap);
}
