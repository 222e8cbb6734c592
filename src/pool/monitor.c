#include "pool/monitor.h"

#include "base/minmax.h"
#include "os/cpus.h"
#include "os/thread.h"
#include "os/write.h"
#include "pool/blocking.h"
#include "pool/drain.h"
#include "pool/survey.h"
#include "pool/threads.h"
#include "sched/job.h"

#include <stdio.h>

/* What the monitor remembers from look to look. */
typedef struct monitor {
    skua_pool *pool;
    int64_t fast_until;          /* after a worker has asked for the fast pace, others soon will */
    unsigned overruns, reserved; /* spares granted */
    unsigned peak_computing;     /* until `reserve_review` */
    int64_t reserve_was_idle;    /* when the whole reserve was last seen idle */
    int64_t reserve_review, next_trim, next_cpu_check;
    uint64_t sections_ended;
    int64_t stuck_since; /* at the ceiling, with no blocked thread returning */
    bool is_stuck, has_reported;
} monitor;

/* ---- Spares ---- */

static bool has_waiting_task(skua_pool *pool, const skua__survey *survey) {
    /* A job that waits behind other jobs is merely one of many, unless a started task depends on it. */
    return survey->has_yielded ||
           (survey->has_unstarted &&
            (skua__pool_queued(pool) > 0 || (survey->has_overrunning_task && skua__has_held_up_join(&pool->sched))));
}

static void review_reserve(monitor *self, const skua__survey *survey, unsigned stuck) {
    const skua_pool *const pool = self->pool;
    self->peak_computing = skua__max(self->peak_computing, survey->computing);
    if (survey->now >= self->reserve_review) {
        self->reserved = skua__min(self->reserved, self->peak_computing);
        self->peak_computing = survey->computing;
        self->reserve_review = survey->now + SKUA__RESERVE_NS;
    }
    /* Spares that are still starting count as neither idle nor stuck. */
    const unsigned active = skua__load(&pool->threads.active, relaxed);
    if (survey->has_short_work && survey->idle == 0 && self->reserved < survey->computing &&
        active < stuck + skua__sched_parallelism(&pool->sched) && active < pool->options.max_workers)
        self->reserved++;
}

/* Spares take no new task unless the reserve is idle. If short work keeps it busy for long, one look lifts that rule.
 */
static bool lifts_reserve(monitor *self, const skua__survey *survey) {
    const bool lifts = survey->now - self->reserve_was_idle >= SKUA__OVERRUN_NS;
    if (lifts || !survey->has_unstarted || survey->idle >= self->reserved) self->reserve_was_idle = survey->now;
    return lifts;
}

/* `is_held_up`: work waits because the ceiling is reached. */
static void review_ceiling(monitor *self, const skua__survey *survey, skua__section_counts sections, bool is_held_up) {
    skua_pool *const pool = self->pool;
    const unsigned ceiling = skua__load(&pool->sections.ceiling, relaxed);
    const unsigned blocked = sections.peak + survey->asleep;
    if (!self->is_stuck || survey->saw_return || sections.ended != self->sections_ended)
        self->stuck_since = survey->now;
    self->is_stuck = is_held_up && blocked > 0;
    self->sections_ended = sections.ended;
    const unsigned highest = pool->options.max_workers - 1;
    const int64_t stuck_for = self->is_stuck ? survey->now - self->stuck_since : 0;

    if (pool->has_soft_ceiling && ceiling > SKUA__FIRST_SOFT_CEILING && blocked < SKUA__FIRST_SOFT_CEILING / 2) {
        skua__sections_set_ceiling(pool, SKUA__FIRST_SOFT_CEILING);
    } else if (pool->has_soft_ceiling && ceiling < highest && stuck_for >= SKUA__SOFT_CEILING_NS) {
        skua__sections_set_ceiling(pool, skua__min(2 * ceiling, highest));
        self->stuck_since = survey->now;
    } else if (stuck_for >= SKUA__HARD_CEILING_NS && !self->has_reported) {
        self->has_reported = true;
        SKUA__PRINT_ERROR("skua: a pool has no thread left for its tasks to block on, and none has returned for a "
                          "second. Raise max_workers, or block less.\n");
    }
}

/* False if threads are missing. */
static bool review_spares(monitor *self, const skua__survey *survey) {
    skua_pool *const pool = self->pool;
    const skua__section_counts sections = skua__sections_count(pool);
    const unsigned parallelism = skua__sched_parallelism(&pool->sched);
    const unsigned ceiling = skua__load(&pool->sections.ceiling, relaxed);
    const unsigned usable = skua__threads_usable(pool);
    const unsigned most = pool->is_fixed ? 0 : skua__min(usable - skua__min(usable, parallelism), ceiling);
    const unsigned room = most - skua__min(most, sections.peak);
    const unsigned asleep = skua__min(survey->asleep, room);
    /* Where there is plenty, long tasks leave the last thread for short work. */
    const unsigned room_for_overruns = room - asleep - (room - asleep > parallelism);

    const bool is_wanted = survey->has_work && !survey->has_free_worker && !skua__load(&pool->sched.stackless, relaxed);
    if (is_wanted && survey->overrunning > self->overruns && has_waiting_task(pool, survey))
        self->overruns = survey->overrunning;
    self->overruns = skua__min(skua__min(self->overruns, survey->overrunning), room_for_overruns);
    if (!pool->is_fixed) review_reserve(self, survey, sections.peak + survey->asleep + survey->computing);
    const bool is_full =
        sections.peak + survey->asleep > most && survey->running <= sections.peak + survey->asleep + survey->computing;
    review_ceiling(self, survey, sections, sections.has_waiters || (is_wanted && is_full));
    return skua__threads_review(pool, &(skua__spares){.blocked = sections.peak,
                                                      .stalled = asleep + self->overruns,
                                                      .reserved = self->reserved,
                                                      .lifts_reserve = lifts_reserve(self, survey),
                                                      .shard = survey->stalled_shard});
}

/* ---- Other duties ---- */

/* Counts each turn once in which a worker is stalled and a spare stands in for it. */
static void count_overruns(skua_pool *pool) {
    const unsigned others = skua__sched_parallelism(&pool->sched) + skua__load(&pool->sections.open, relaxed);
    unsigned spares = skua__load(&pool->threads.active, relaxed);
    spares -= skua__min(spares, others);
    for (unsigned i = 0; spares > 0 && i < skua__load(&pool->threads.limit, acquire); i++) { /* as in the survey */
        skua__observation *const observed = &skua__record_of(pool->sched.workers[i])->observed;
        if (observed->stall < SKUA__STALL_ASLEEP) continue;
        const uint64_t turn = skua__worker_turns(pool->sched.workers[i]);
        /* With a new heartbeat, this may not be the turn that stalled. */
        if (skua__worker_heartbeat(pool->sched.workers[i]) != observed->heartbeat) continue;
        skua__count(&pool->monitor.overruns, turn != observed->overrun_turn);
        observed->overrun_turn = turn;
        spares--;
    }
}

/* When no more spares can come, a group's timeout may be all that will ever free a worker. */
static void fire_overdue_timers(skua__sched *sched, int64_t now) {
    for (unsigned i = 0; i < skua__sched_shard_count(sched); i++) {
        skua__timers *const timers = &sched->shards[i]->timers;
        if (skua__timers_next_due(timers) > now - SKUA__OVERDUE_TIMER_NS) continue;
        skua__timers_fire(timers, now);
        skua__cluster_update_timeout(timers->cluster);
    }
}

static void follow_cpus(monitor *self, int64_t now) {
    skua_pool *const pool = self->pool;
    if (now < self->next_cpu_check || !skua__load(&pool->follows_cpus, relaxed)) return;
    self->next_cpu_check = now + SKUA__CPU_CHECK_NS;
    skua__thread_attributes own; /* the monitor began with the same CPUs as the workers, and a cpuset changes both */
    skua__thread_attributes_capture(&own, SKUA__CALLING_THREAD);
    const unsigned workers = skua__min(skua__default_workers(&own), pool->options.max_workers);
    if (workers != skua__sched_parallelism(&pool->sched)) skua__threads_set_parallelism(pool, workers, true);
}

/* Returns the pace that the pool now needs. */
static skua__monitor_pace look(monitor *self, skua__survey *survey) {
    skua_pool *const pool = self->pool;
    skua__survey_take(pool, survey);

    const bool is_staffed = review_spares(self, survey);
    if (survey->asleep || survey->computing) count_overruns(pool);
    /* A spare that is starting is likely to block too. */
    if (survey->asleep && survey->has_work &&
        skua__load(&pool->threads.active, relaxed) > survey->running + survey->idle)
        survey->recheck = skua__min(survey->recheck, skua__max(2 * survey->elapsed, (int64_t)SKUA__ASLEEP_RECHECK_NS));
    if (survey->has_short_work) fire_overdue_timers(&pool->sched, survey->now);
    follow_cpus(self, survey->now);

    const bool trims = survey->has_large_queues && survey->now >= self->next_trim;
    if (trims) self->next_trim = survey->now + SKUA__QUEUE_TRIM_NS;
    if (trims || survey->has_worker_to_leave) skua__sched_wake_all(&pool->sched);

    if (survey->needs_fast_pace || !is_staffed || (survey->saw_heartbeat && survey->now < self->fast_until))
        return SKUA__MONITOR_FAST;
    const bool has_spares = skua__load(&pool->threads.active, relaxed) > skua__sched_parallelism(&pool->sched);
    return survey->needs_slow_pace || !skua__sections_have_room(pool) || survey->has_worker_to_leave || has_spares
               ? SKUA__MONITOR_SLOW
               : SKUA__MONITOR_ASLEEP;
}

/* ---- The thread ----
 *
 * Whoever needs a faster pace raises it, and signals. The monitor lowers it without losing such a request:
 *   1. It finds that a lower pace would do, and stores that.
 *   2. It takes one more look at its old period. Whoever began before the store is seen then, and whoever begins after
 *      it raises the pace again. */

static int64_t period_of(skua__monitor_pace pace) {
    static const int64_t periods[] = {SKUA__NEVER, SKUA__MONITOR_SLOW_NS, SKUA__MONITOR_FAST_NS};
    return periods[pace];
}

static void *monitor_main(void *arg) {
    monitor self = {.pool = arg};
    skua__sched *const sched = &self.pool->sched;
    char name[SKUA__THREAD_NAME_SIZE];
    (void)snprintf(name, sizeof name, "%.11s-mon", self.pool->name);
    skua__thread_prepare(name);
    skua__thread_set_slice(0, SKUA__SHORT_OS_SLICE_NS);

    int64_t last_look = skua__clock_now();
    self.next_cpu_check = last_look + SKUA__CPU_CHECK_NS;
    skua__monitor_pace pace = SKUA__MONITOR_FAST; /* as last stored or seen */
    for (int64_t next_look = last_look; !skua__load(&self.pool->monitor.stops, relaxed);) {
        const bool is_signalled = skua__parker_wait(&sched->monitor_parker, next_look);
        const int64_t now = skua__clock_now();
        const skua__monitor_pace asked = skua__load(&sched->monitor_pace, seq_cst);
        if (asked > pace && asked == SKUA__MONITOR_FAST) self.fast_until = now + SKUA__MONITOR_SLOW_NS;
        if (is_signalled && asked > pace && now < next_look) { /* whoever asked has only just begun */
            next_look = skua__min(next_look, now + period_of(pace = asked));
            continue;
        }
        skua__survey survey = {.now = now, .elapsed = now - last_look};
        last_look = now;
        pace = look(&self, &survey);
        const skua__monitor_pace replaced = skua__exchange(&sched->monitor_pace, pace, seq_cst);
        next_look = skua__clock_add(now, skua__min(survey.recheck, period_of(skua__max(pace, replaced))));
    }
    return NULL;
}

int skua__monitor_start(skua_pool *pool) {
    const int status = skua__thread_start(&pool->monitor.thread, NULL, monitor_main, pool);
    pool->monitor.is_started = status == 0;
    return status;
}

void skua__monitor_stop(skua_pool *pool) {
    if (!pool->monitor.is_started) return;
    skua__store(&pool->monitor.stops, true, relaxed); /* published by the signal */
    skua__parker_signal(&pool->sched.monitor_parker);
    skua__thread_join(&pool->monitor.thread);
}
