#include "pool/survey.h"

#include "base/minmax.h"
#include "os/thread.h"
#include "pool/threads.h"
#include "pool/watchdog.h"
#include "sched/idle.h"
#include "sched/submit.h"

static skua__activity_state activity_of(const skua__worker *worker) {
    return skua__load(&worker->status.activity, relaxed);
}

static int64_t turn_cpu_time(const skua__observation *observed) {
    return observed->cpu_time - observed->first_cpu_time;
}

/* ---- What waits ---- */

/* Whether the shard has timers or sockets that are ready, and no idle worker to notice. `polled` is the last cluster
 * whose poller was asked. */
static bool has_unwatched_events(const skua__shard *shard, int64_t now, const skua__cluster **polled) {
    if (skua__cluster_sleepers(shard->cluster) > 0) return false;
    if (skua__timers_next_due(&shard->timers) <= now) return true;
    const skua__poller *const poller = skua__cluster_poller(shard->cluster);
    if (!poller || shard->cluster == *polled) return false;
    *polled = shard->cluster;
    return poller->has_events(poller);
}

static void survey_work(skua__worker *worker, bool is_stalled, skua__survey *survey, const skua__cluster **polled) {
    skua__sched *const sched = worker->sched;
    skua__shard *const shard = worker->index < skua__sched_shard_count(sched) ? sched->shards[worker->index] : NULL;
    if (shard && skua__load(&shard->is_watched, seq_cst)) {
        if (is_stalled) skua__shard_end_watch(shard);
        survey->needs_fast_pace = true;
    }
    const bool has_woken = skua__worker_has_woken(worker) || (shard && skua__shard_has_inbox_work(shard));
    const bool has_unstarted = skua__worker_has_unstarted(worker) || (shard && skua__shard_has_submitted(shard));
    const bool has_yielded = skua__worker_has_yielded(worker);
    /* The shard of a pool that has shrunk is stalled too, whatever its worker now does. */
    is_stalled |= shard && worker->index >= skua__sched_parallelism(sched);
    const bool has_events = is_stalled && shard && has_unwatched_events(shard, survey->now, polled);
    const bool has_work = has_woken || has_unstarted || has_yielded || has_events;
    survey->has_work |= has_work;
    survey->has_unstarted |= has_unstarted;
    survey->has_yielded |= has_yielded;
    if (!is_stalled || !has_work) return;

    survey->has_short_work |= has_woken || has_events;
    survey->needs_fast_pace = true;
    skua__bitmap_add(&sched->stalled, worker->index);
    if (skua__may_hide_work(worker) && skua__worker_has_work(worker))
        skua__list_source(sched, SKUA__SOURCE_WORKER, worker->index);
    else if (has_events || (has_woken && skua__load(&sched->reserved, relaxed)))
        skua__wake_idle_worker(sched, worker->index);
}

/* For an idle worker: whether a guest has its place, so that it serves neither its queues nor its shard. */
static bool is_lender(const skua__worker *worker) {
    const skua__shard *const shard = skua__worker_shard(worker);
    return skua__cluster_has_lender(shard->cluster) && !skua__has_idle_worker(shard);
}

static void survey_worker(skua__worker *worker, skua__survey *survey, const skua__cluster **polled) {
    skua__observation *const observed = &skua__record_of(worker)->observed;
    const skua__activity_state activity = activity_of(worker);
    const uint64_t heartbeat = skua__worker_heartbeat(worker);
    observed->beats = heartbeat - observed->heartbeat;
    observed->heartbeat = heartbeat;
    survey->saw_heartbeat |= observed->beats > 0;
    survey->has_long_turn |= observed->beats == 0 && observed->stall == SKUA__STALL_COMPUTING &&
                             turn_cpu_time(observed) / 4 >= SKUA__COMPUTING_NS;
    survey->saw_return |= observed->beats > 0 && observed->stall == SKUA__STALL_ASLEEP;
    const bool has_large_queues =
        activity != SKUA__WORKER_INACTIVE && skua__load(&worker->status.has_large_queues, seq_cst);
    survey->needs_slow_pace |= has_large_queues;
    if (activity == SKUA__WORKER_IDLE) {
        survey->has_large_queues |= has_large_queues;
        /* One sleeper in a poller may consume the wake-ups that a change of size sent to all. */
        const skua__cluster *const cluster = skua__load(&worker->status.sleeps_in, relaxed);
        survey->has_worker_to_leave |=
            skua__worker_must_leave(worker) || (cluster && cluster != skua__worker_shard(worker)->cluster);
    } else if (activity != SKUA__WORKER_INACTIVE) {
        survey->running++;
        /* Once it has stalled, all that it queued has come into view. */
        survey->needs_slow_pace |= skua__may_hide_work(worker) && observed->beats > 0;
        survey->needs_fast_pace |= skua__load(&worker->mute.end, relaxed) != 0;
        skua__end_mute_if_due(worker, survey->now);
    }
    const bool is_moving =
        activity == SKUA__WORKER_IDLE ? !is_lender(worker) : activity == SKUA__WORKER_RUNNING && observed->beats > 0;
    survey_work(worker, !is_moving, survey, polled);
}

/* ---- Why a worker stalls ---- */

static skua__stall ask_if_asleep(skua__worker *worker, skua__survey *survey) {
    skua__observation *const observed = &skua__record_of(worker)->observed;
    observed->asked_at = survey->now;
    if (!skua__thread_is_asleep(skua__worker_thread_id(worker))) return SKUA__STALL_NONE;
    /* It may be waiting for one of Skua's locks, behind a thread that was preempted. */
    const bool is_doubtful = skua__backoff_has_sleepers();
    if (observed->stall == SKUA__STALL_ASLEEP || (observed->stall == SKUA__STALL_SEEN_ASLEEP && !is_doubtful))
        return SKUA__STALL_ASLEEP;
    if (!is_doubtful) survey->recheck = SKUA__ASLEEP_RECHECK_NS;
    return SKUA__STALL_SEEN_ASLEEP;
}

/* For a running worker with no heartbeat since the last look. `is_wanted`: work waits, and no worker is free. */
static skua__stall diagnose_stall(skua__worker *worker, skua__survey *survey, bool is_wanted) {
    skua__observation *const observed = &skua__record_of(worker)->observed;
    const bool is_recent = survey->now - observed->asked_at < SKUA__DIAGNOSIS_NS;
    if (observed->stall == SKUA__STALL_ASLEEP && (is_recent || !is_wanted)) return SKUA__STALL_ASLEEP;

    const int64_t before = observed->cpu_time;
    observed->cpu_time = skua__thread_cpu_time(skua__worker_thread_id(worker));
    const bool is_first = !observed->first_cpu_time;
    if (is_first) observed->first_cpu_time = observed->cpu_time;
    const bool is_on_cpu = !is_first && observed->cpu_time - before > survey->elapsed / 2;
    if (is_wanted && !is_on_cpu && !(observed->stall == SKUA__STALL_COMPUTING && is_recent)) {
        const skua__stall stall = ask_if_asleep(worker, survey);
        if (stall != SKUA__STALL_NONE) return stall;
    }
    /* Short turns that were only preempted must not bring spares, which would preempt more of them. But once one turn
     * has proved long, the others probably are. */
    if (turn_cpu_time(observed) >= (survey->has_long_turn ? SKUA__COMPUTING_RECHECK_NS / 2 : SKUA__COMPUTING_NS))
        return SKUA__STALL_COMPUTING;
    if (survey->has_short_work && survey->has_long_turn && observed->stall != SKUA__STALL_UNKNOWN)
        survey->recheck = skua__min(survey->recheck, (int64_t)SKUA__COMPUTING_RECHECK_NS);
    return SKUA__STALL_UNKNOWN;
}

static skua__stall diagnose(skua__worker *worker, skua__survey *survey) {
    skua__observation *const observed = &skua__record_of(worker)->observed;
    const bool is_slow = observed->beats <= 2 + (uint64_t)(survey->elapsed / SKUA__SLOW_TURN_NS);
    const bool is_running = activity_of(worker) == SKUA__WORKER_RUNNING && skua__worker_thread_id(worker);
    /* If the turn now running proves long, this tells one look sooner. */
    if (observed->beats > 0 || !is_running)
        observed->first_cpu_time = observed->cpu_time =
            is_running && !survey->has_free_worker ? skua__thread_cpu_time(skua__worker_thread_id(worker)) : 0;
    if (!is_running || !is_slow) return SKUA__STALL_NONE;
    /* Its budget may date from a run of short steps. */
    if (survey->elapsed >= SKUA__SLOW_TURN_NS) skua__store(&worker->head.budget, 0, relaxed);

    const bool is_wanted = survey->has_work && !survey->has_free_worker;
    if (observed->beats == 0) return diagnose_stall(worker, survey, is_wanted);
    return is_wanted ? ask_if_asleep(worker, survey) : SKUA__STALL_NONE;
}

static void count_stall(skua__worker *worker, skua__survey *survey) {
    const skua__observation *const observed = &skua__record_of(worker)->observed;
    if (observed->stall < SKUA__STALL_ASLEEP) return;
    survey->stalled_shard = skua__worker_shard(worker)->index;
    if (observed->stall == SKUA__STALL_ASLEEP) {
        survey->asleep++;
        return;
    }
    survey->computing++;
    if (turn_cpu_time(observed) < SKUA__OVERRUN_NS) return;
    survey->overrunning++;
    survey->has_overrunning_task |= skua__load(&worker->status.job_turn, relaxed) != skua__worker_turns(worker);
}

/* The worker undoes the slice at its next tick. It cannot undo the niceness, so its thread exits then. */
static void favour_short_work(skua__worker *worker, const skua__survey *survey) {
    skua__worker_status *const status = &worker->status;
    const int32_t id = skua__load(&status->thread_id, relaxed); /* below 0, the thread is the program's own */
    if (skua__record_of(worker)->observed.stall != SKUA__STALL_COMPUTING || id <= 0) return;
    if (!skua__load(&status->has_long_slice, relaxed)) {
        skua__thread_set_slice(id, SKUA__LONG_OS_SLICE_NS);
        skua__store(&status->has_long_slice, true, relaxed);
    }
    if (survey->saw_heartbeat &&
        survey->computing > SKUA__LONG_TURNS_PER_WORKER * skua__sched_parallelism(worker->sched) &&
        skua__load(&worker->sched->reserved, relaxed) && !skua__exchange(&status->is_altered, true, relaxed))
        skua__thread_add_niceness(id, SKUA__LONG_TURN_NICENESS);
}

/* Step 1 in debug/watchdog.c. */
static void time_turn(skua__worker *worker, int64_t limit, skua__survey *survey) {
    skua__thread_record *const record = skua__record_of(worker);
    skua__observation *const observed = &record->observed;
    const bool is_running = activity_of(worker) == SKUA__WORKER_RUNNING;
    if (!is_running || observed->beats > 0 || !observed->still_since) {
        observed->still_since = is_running ? skua__clock_now() : 0;
        skua__store(&record->long_turn_since, 0, relaxed);
    } else if (survey->now - observed->still_since >= limit && !skua__load(&record->long_turn_since, relaxed)) {
        skua__count(&worker->pool->monitor.long_turns, 1);
        skua__store(&record->long_turn_heartbeat, observed->heartbeat, relaxed);
        skua__store(&record->long_turn_since, observed->still_since, release); /* pairs with the watchdog */
        skua__watchdog_alert();
    }
    survey->needs_slow_pace |= survey->running > 0;
    survey->needs_fast_pace |= is_running;
}

void skua__survey_take(skua_pool *pool, skua__survey *survey) {
    skua__sched *const sched = &pool->sched;
    const unsigned limit = skua__load(&pool->threads.limit, acquire); /* pairs with the store that raises it */
    survey->recheck = SKUA__NEVER;
    survey->idle = skua__idle_workers(sched);
    survey->has_free_worker = survey->idle > skua__load(&sched->reserved, relaxed);
    for (unsigned i = 0; i < skua__sched_parallelism(sched); i += SKUA__CLUSTER_SIZE)
        survey->needs_fast_pace |= !skua__has_idle_worker(sched->shards[i]);

    const skua__cluster *polled = NULL;
    for (unsigned i = 0; i < limit; i++) survey_worker(sched->workers[i], survey, &polled);
    for (unsigned i = 0; i < limit; i++) {
        skua__record_of(sched->workers[i])->observed.stall = diagnose(sched->workers[i], survey);
        count_stall(sched->workers[i], survey);
    }
    const int64_t turn_limit = skua__load(&sched->turn_limit, relaxed);
    for (unsigned i = 0; turn_limit && i < limit; i++) time_turn(sched->workers[i], turn_limit, survey);
    for (unsigned i = 0; survey->computing && !pool->is_fixed && i < limit; i++)
        favour_short_work(sched->workers[i], survey);
}
