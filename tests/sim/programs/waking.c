/* No work is stranded. The tasks of a meeting keep their threads until all of them have arrived, so each one needs an
 * idle worker to be woken, or a spare to be brought in, with no help from the worker that queued it. */
#include "programs/world.h"
#include "sched/announce.h"
#include "sched/submit.h"

#include <unistd.h>

/* ---- Events from outside a pool ---- */

typedef struct outside_event {
    int pipe[2]; /* unless it uses the wait group */
    bool uses_pipe;
    skua_waitgroup has_happened;
} outside_event;

static void cause_event(void *arg) {
    outside_event *const self = arg;
    sim_sleep_for(any_duration());
    if (self->uses_pipe)
        OK(close(self->pipe[1]));
    else
        skua_waitgroup_done(&self->has_happened);
}

static void await_thread(bool uses_pipe) {
    outside_event self = {.uses_pipe = uses_pipe};
    skua_fd *fd = NULL;
    if (uses_pipe) {
        OK(pipe(self.pipe));
        OK(RETRY(skua_fd_adopt(&fd, self.pipe[0])));
    }
    skua_waitgroup_add(&self.has_happened, 1);
    sim_thread *const thread = sim_thread_start(cause_event, &self);
    char byte;
    OK(uses_pipe ? RETRY((int)skua_read(fd, &byte, 1, SKUA_FOREVER))
                 : skua_waitgroup_wait(&self.has_happened, SKUA_FOREVER));
    sim_thread_join(thread);
    if (uses_pipe) OK(skua_fd_close(fd));
}

void await_any_event(void) {
    if (sim_one_in(2))
        OK(skua_sleep(any_duration()));
    else
        await_thread(sim_one_in(2));
}

/* ---- Meetings ---- */

typedef enum arrival { SUBMITTED, SPAWNED, FORKED, WOKEN, SLEPT, NOTIFIED, MIXED, ARRIVALS } arrival;

typedef struct meeting {
    arrival how;
    bool computes, says_it_blocks;
    unsigned expected, arrived, started;
    sim_event is_complete;
    skua_waitgroup release, leaving;
} meeting;

static void do_nothing(void *arg) { (void)arg; }

static void keep_thread(meeting *self) {
    if (++self->arrived == self->expected) sim_event_set(&self->is_complete);
    if (self->says_it_blocks) skua_blocking_begin();
    while (self->computes && !self->is_complete.is_set) sim_compute(SKUA_MS(2));
    sim_event_await(&self->is_complete);
    if (self->says_it_blocks) skua_blocking_end();
}

static void attend(void *arg) {
    meeting *const self = arg;
    const bool is_last = ++self->started == self->expected;
    const bool forks = self->how == FORKED && !is_last;
    skua_job job;
    /* Long enough, at times, for a deque to turn private or for searchers to give up. */
    for (unsigned i = sim_below(2) * sim_below(12); i > 0; i--) skua_invoke(do_nothing, NULL, do_nothing, NULL);
    while (sim_one_in(2)) sim_compute(any_duration());
    if (forks) skua_fork(&job, attend, self);
    if (self->how == SPAWNED && !is_last) OK(RETRY(skua_spawn(NULL, attend, self)));
    if (self->how == SLEPT) OK(skua_sleep(any_duration()));
    if (self->how == NOTIFIED || (self->how == MIXED && sim_one_in(2))) await_any_event();
    if (self->how == WOKEN && is_last) skua_waitgroup_done(&self->release);
    if (self->how == WOKEN) OK(skua_waitgroup_wait(&self->release, SKUA_FOREVER));
    if (sim_one_in(2)) sim_compute(any_duration()); /* a system call would flush what it has queued */
    keep_thread(self);
    if (forks) skua_join(&job);
    skua_waitgroup_done(&self->leaving);
}

static meeting *start_meeting(skua_pool *pool, unsigned workers, bool is_elastic, bool may_compute) {
    meeting *const self = sim_alloc(sizeof *self);
    self->how = (arrival)sim_below(ARRIVALS);
    if (self->how == FORKED && world.has_faults) self->how = SPAWNED; /* a job might run only in its join */
    const bool is_chain = self->how == SPAWNED || self->how == FORKED;
    self->says_it_blocks = is_elastic && sim_one_in(2);
    self->computes = may_compute && !is_chain && sim_one_in(8);
    self->expected = is_elastic ? workers + 1 + sim_below(workers) : workers;
    skua_waitgroup_add(&self->release, 1);
    skua_waitgroup_add(&self->leaving, self->expected);
    for (unsigned i = is_chain ? 1 : self->expected; i > 0; i--) {
        random_delay();
        OK(RETRY(skua_spawn(pool, attend, self)));
    }
    return self;
}

static void finish_meeting(meeting *self) {
    OK(skua_waitgroup_wait(&self->leaving, SKUA_FOREVER));
    sim_free(self);
}

static void hold_meetings(unsigned workers, bool is_elastic, unsigned rounds) {
    skua_pool *const pool = make_pool((skua_pool_options){
        .name = "meeting", .workers = workers, .max_workers = is_elastic ? 2 * workers + 1 : workers});
    for (; rounds > 0; rounds--) finish_meeting(start_meeting(pool, workers, is_elastic, true));
    skua_pool_destroy(pool);
}

/* Once in a run, and only half of them, since the machine has few threads. */
static unsigned take_extra_tasks(void) {
    static bool is_taken;
    const unsigned share = is_taken ? 0 : world.extra_tasks / 2;
    is_taken = true;
    return share;
}

void scene_stranded(void) {
    const bool is_elastic = sim_one_in(3);
    const unsigned workers = is_elastic ? 1 + sim_below(2) : 2 + sim_below(sim_one_in(4) ? 5 : 2) + take_extra_tasks();
    hold_meetings(workers, is_elastic, 1 + sim_below(3));
}

/* All the workers of one cluster may be stuck, while its timers and sockets wait and another's workers sleep. */
void scene_clusters(void) { hold_meetings(SKUA__CLUSTER_SIZE + 1 + sim_below(sim_one_in(4) ? 10 : 2), false, 1); }

/* ---- The monitor would hide a lost wake-up, so here it does not start until a meeting has come to a halt. In a fixed
 * pool of one cluster, that may happen only where sched/announce.h says so. ---- */

static bool shard_has_work(skua__shard *shard) {
    return skua__shard_has_inbox_work(shard) || skua__shard_has_submitted(shard);
}

static bool needs_monitor(const skua_pool *pool) {
    const skua__sched *const sched = skua__sched_of(pool);
    for (unsigned i = 0; i < skua__sched_worker_count(sched); i++)
        if ((skua__may_hide_work(sched->workers[i]) && skua__worker_has_work(sched->workers[i])) ||
            (skua__load(&sched->shards[i]->is_watched, relaxed) && shard_has_work(sched->shards[i])))
            return skua__load(&sched->monitor_pace, relaxed) != SKUA__MONITOR_ASLEEP;
    return false;
}

/* Whether work or a timer waits while every thread sleeps. A later timer, such as the scavenger's, would hide that. */
static bool has_halted(const skua_pool *pool) {
    const skua__sched *const sched = skua__sched_of(pool);
    const int64_t began = sim_now;
    const int64_t quiet_until = sim_others_sleep_until();
    bool has_work = skua__cluster_next_due(skua__sched_cluster(sched, 0)) < began;
    for (unsigned i = 0; i < skua__sched_worker_count(sched); i++)
        has_work |= skua__worker_has_work(sched->workers[i]) || shard_has_work(sched->shards[i]);
    return has_work && skua__idle_workers(sched) > 0 && !skua__backoff_has_sleepers() &&
           quiet_until > sim_now + SKUA_MS(1);
}

/* False if the meeting has halted. The longest wait exceeds all of a run's stalls. */
static bool ends_unaided(meeting *self, const skua_pool *pool) {
    for (skua_duration wait = SKUA_MS(4); wait < SKUA_SEC(10); wait *= 2) {
        if (skua_waitgroup_wait(&self->leaving, wait) == 0) return true;
        if (has_halted(pool)) break;
    }
    return false;
}

void scene_unmonitored(void) {
    static bool has_begun;
    static sim_event monitor_may_start;
    if (has_begun || world.has_faults) { /* a shortage is the monitor's business too */
        scene_stranded();
        return;
    }
    has_begun = true;
    sim_hold_thread("alone-mon", &monitor_may_start);
    const unsigned workers = 2 + sim_below(sim_one_in(4) ? 5 : 2);
    skua_pool *const pool = make_pool((skua_pool_options){.name = "alone", .workers = workers, .max_workers = workers});
    for (unsigned round = 1 + sim_below(4); round > 0 && !monitor_may_start.is_set; round--) {
        meeting *const self = start_meeting(pool, workers, false, false);
        if (!ends_unaided(self, pool)) {
            if (!needs_monitor(pool)) sim_fail("lost wake-up: work waits beside a sleeping worker");
            sim_event_set(&monitor_may_start);
        }
        finish_meeting(self);
    }
    sim_event_set(&monitor_may_start);
    skua_pool_destroy(pool);
}

/* ---- The pool changes size while its tasks wait for timers and pipes. Afterwards it has as many workers as it was
 * last given. ---- */

static void await_events(void *pending) {
    for (unsigned left = 1 + sim_below(3); left > 0; left--) {
        await_any_event();
        if (sim_one_in(3)) skua_invoke(do_nothing, NULL, do_nothing, NULL);
        random_delay();
    }
    skua_waitgroup_done(pending);
}

/* Near either end, so that changes often cross from one cluster to two. */
static unsigned any_size(unsigned most) { return sim_one_in(2) ? 1 + sim_below(2) : most - sim_below(3); }

void scene_resize(void) {
    const unsigned most = sim_one_in(2) ? 3 : SKUA__CLUSTER_SIZE * (1U + sim_one_in(8)) + 1 + sim_below(2);
    unsigned workers = any_size(most);
    skua_pool *const pool = make_pool((skua_pool_options){.name = "resize", .workers = workers, .max_workers = most});
    skua_waitgroup pending = {0};
    for (unsigned round = 1 + sim_below(4); round > 0; round--) {
        for (unsigned left = sim_below(workers + 2); left > 0; left--) {
            skua_waitgroup_add(&pending, 1);
            OK(RETRY(sim_one_in(3) ? skua_schedule_once(NULL, pool, any_duration(), await_events, &pending)
                                   : skua_spawn(pool, await_events, &pending)));
        }
        random_delay();
        workers = any_size(most);
        OK(RETRY(skua_pool_set_workers(pool, workers)));
        random_delay();
    }
    OK(skua_waitgroup_wait(&pending, SKUA_FOREVER));
    if (sim_one_in(2)) finish_meeting(start_meeting(pool, workers, false, false));
    skua_pool_destroy(pool);
}
