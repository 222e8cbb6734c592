/* Idle workers learn of work and timers: the real bitmaps, announcements and clusters, under a small loop that does
 * what sched/idle.h asks. Thread 0 is worker 0, and makes one job for each other worker. Each of those takes one job
 * and exits, as if it computed for ever. So a lost wake-up, or a timer that no one wakes for, is a deadlock. */
#include "checker/model.h"
#include "os/clock.h"
#include "sched/announce.h"

enum { FAR = SKUA__CLUSTER_SIZE, CAPACITY = FAR + 1, JOBS = MODEL_THREADS - 1, TIMER_STEP = 100000000 };

typedef struct job {
    skua__node node;
    bool is_made; /* plain, so that a missing ordering shows as a data race */
} job;

typedef struct world {
    skua__sched sched;
    skua__worker *workers[CAPACITY];
    skua__shard *shards[CAPACITY];
    skua__cluster clusters[2];
    SKUA__ATOMIC(unsigned) injected;      /* stands for shard 0's injector */
    SKUA__ATOMIC(uint32_t) poller_events; /* the futex under the stand-in for epoll */
    job jobs[JOBS];
    skua__task threads[MODEL_THREADS];
} world;

static world *the;

static struct accounts {
    unsigned takers, taken, queued; /* the last in worker 0's own queue */
    bool has_far_worker;            /* the last taker is in the second cluster */
    bool was_watched;               /* shard 0, at the start */
    bool is_signalled;              /* the poller's state, which the kernel keeps */
    int64_t poller_timer;
} accounts;

static unsigned index_of(unsigned thread) {
    return accounts.has_far_worker && thread == accounts.takers ? FAR : thread;
}
static skua__cluster *cluster_of(unsigned index) { return &the->clusters[index / SKUA__CLUSTER_SIZE]; }

skua__task *skua__plain_thread_task(void) { return &the->threads[model_thread()]; }

/* ---- The poller. It orders nothing, signals merge, and each event wakes one waiter. ---- */

static void wake_one_poller(void) {
    skua__fetch_add(&the->poller_events, 1, relaxed);
    skua__futex_wake(&the->poller_events);
}

static void poller_wait(const skua__poller *poller, skua__poll_result *out, bool blocks) {
    (void)poller;
    do {
        const uint32_t seen = skua__fetch_add(&the->poller_events, 0, relaxed);
        out->was_signalled = accounts.is_signalled;
        out->has_timer_expired = accounts.poller_timer <= skua__clock_now();
        accounts.is_signalled = false;
        if (out->has_timer_expired) accounts.poller_timer = SKUA__NEVER;
        if (out->was_signalled || out->has_timer_expired) break;
        if (blocks) skua__futex_wait(&the->poller_events, seen, accounts.poller_timer);
    } while (blocks);
    if (accounts.poller_timer != SKUA__NEVER) wake_one_poller(); /* the timer is the set's, not this waiter's */
}

static void poller_signal(const skua__poller *poller) {
    (void)poller;
    accounts.is_signalled = true;
    wake_one_poller();
}

static void poller_set_timer(const skua__poller *poller, int64_t time) {
    (void)poller;
    accounts.poller_timer = time;
    wake_one_poller();
}

static const skua__poller poller = {.wait = poller_wait, .signal = poller_signal, .set_timer = poller_set_timer};

/* ---- Taking ---- */

static bool run(const job *found) {
    MODEL_CHECK(found->is_made);
    return true;
}

static bool has_work(skua__work_source source) {
    return source == SKUA__SOURCE_WORKER ? skua__worker_has_woken(the->workers[0])
                                         : skua__load(&the->injected, seq_cst) > 0;
}

bool skua__shard_has_inbox_work(const skua__shard *shard) {
    (void)shard;
    return false;
}

bool skua__shard_has_submitted(skua__shard *shard) {
    return shard == the->shards[0] && has_work(SKUA__SOURCE_INJECTOR);
}

static bool take(skua__worker *worker, skua__work_source source) {
    if (source == SKUA__SOURCE_INJECTOR) {
        unsigned count = skua__load(&the->injected, seq_cst);
        while (count > 0 && !skua__cas(&the->injected, &count, count - 1, seq_cst, seq_cst)) continue;
        return count > 0;
    }
    if (skua__deque_steal(&the->workers[0]->woken.fifo, &worker->woken.fifo, 1, NULL) == 0) return false;
    if (--accounts.queued == 0) skua__parker_signal(&the->sched.monitor_parker);
    return run(SKUA__CONTAINER(skua__fifo_node(skua__fifo_take(&worker->woken.fifo)), job, node));
}

static bool is_listed(const skua__worker *worker, skua__work_source source) {
    skua__bitmap_pass pass = skua__bitmap_begin(&the->sched.listed[source], worker->index);
    return skua__bitmap_next(&pass) != SKUA__BITMAP_NONE;
}

static bool has_listed_work(const skua__worker *worker) {
    return is_listed(worker, SKUA__SOURCE_INJECTOR) || is_listed(worker, SKUA__SOURCE_WORKER);
}

static bool take_listed(skua__worker *worker, skua__work_source source) {
    if (!is_listed(worker, source)) return false;
    const bool has_taken = take(worker, source);
    if (!has_work(source)) {
        skua__unlist_source(&the->sched, source, 0);
        if (has_work(source)) skua__bitmap_add(&the->sched.listed[source], 0);
    }
    return has_taken;
}

static bool fire_timer(skua__cluster *cluster) {
    const int64_t now = skua__clock_now();
    if (skua__cluster_next_due(cluster) > now) return false;
    for (int i = 0; i < JOBS; i++) {
        int64_t due = skua__load(&cluster->wheels[i].next_due, relaxed);
        if (due <= now && skua__cas(&cluster->wheels[i].next_due, &due, SKUA__NEVER, relaxed, relaxed)) return true;
    }
    return false;
}

/* ---- The idle loop ---- */

static bool spin(skua__worker *worker) {
    skua__store(&worker->mail, 0, relaxed);
    skua__bitmap_add(&the->sched.spinning, worker->index);
    for (unsigned left = has_listed_work(worker) ? 0 : model_random(4); left > 0; left--) skua__spin_hint();
    uintptr_t mail = skua__load(&worker->mail, acquire);
    if (!mail && skua__bitmap_remove(&the->sched.spinning, worker->index)) return false;
    for (; !mail; mail = skua__load(&worker->mail, acquire)) skua__spin_hint();
    const unsigned kind = mail % SKUA__MAIL_KINDS;
    if (kind == SKUA__MAIL_FIBER) return run((const job *)mail);
    if (kind == SKUA__MAIL_SEARCH) return false;
    const skua__work_source source = (skua__work_source)(kind - SKUA__MAIL_SOURCE);
    const bool has_taken = take(worker, source);
    if (!(has_taken && source == SKUA__SOURCE_WORKER) && has_work(source)) skua__list_source(&the->sched, source, 0);
    return has_taken;
}

static void sleep_once(const skua__worker *worker, skua__cluster *cluster) {
    static skua__poll_result results[MODEL_THREADS];
    skua__poll_result *const polled = &results[model_thread()];
    polled->was_signalled = polled->has_timer_expired = false;
    skua__cluster_begin_sleep(cluster);
    if (!has_listed_work(worker)) skua__cluster_sleep(cluster, polled);
    skua__cluster_end_sleep(cluster, polled);
}

static void take_one_job(void) {
    if (model_thread() > accounts.takers) return;
    skua__worker *const worker = the->workers[index_of(model_thread())];
    skua__cluster *const cluster = cluster_of(worker->index);
    if (worker->index == FAR) skua__bitmap_set_limit(&the->sched.spinning, CAPACITY);
    if (model_thread() == 1 && accounts.was_watched) skua__shard_end_watch(the->shards[0]);
    for (bool spins = model_random(2);; spins = !spins && model_random(2)) {
        if (fire_timer(cluster) || take_listed(worker, SKUA__SOURCE_INJECTOR) ||
            take_listed(worker, SKUA__SOURCE_WORKER))
            break;
        if (!spins)
            sleep_once(worker, cluster);
        else if (spin(worker))
            break;
    }
    if (has_listed_work(worker)) skua__wake_idle_worker(&the->sched, worker->index);
    skua__cluster_update_timeout(cluster);
    accounts.taken++;
}

/* ---- Making jobs ---- */

static void inject(void) {
    skua__fetch_add(&the->injected, 1, seq_cst);
    skua__announce_shard(the->shards[0], SKUA__SOURCE_INJECTOR);
}

static void queue_here(job *made) {
    accounts.queued++;
    MODEL_CHECK(skua__fifo_append(&the->workers[0]->woken.fifo, &made->node));
    if (model_random(2)) skua__aim_next_fork(the->workers[0], index_of(1 + model_random(accounts.takers)));
    skua__announce_one(&the->workers[0]->head);
}

static void arm_timer(unsigned wheel) {
    const int64_t due = skua__clock_now() + (int64_t)TIMER_STEP * model_random(4);
    skua__store(&the->clusters[0].wheels[wheel].next_due, due, seq_cst);
    skua__cluster_update_timeout(&the->clusters[0]);
}

/* Worker 0 has stalled, and the monitor lists it if a thief has left its mark. The monitor looks long after, so it sees
 * the latest mark: hence the read-modify-write. */
static void act_as_monitor(void) {
    while (accounts.queued > 0) {
        skua__exchange(&the->sched.monitor_pace, SKUA__MONITOR_ASLEEP, seq_cst);
        if (skua__fetch_add(&the->workers[0]->head.must_announce, 0, relaxed) == SKUA__UNLISTED_BY_THIEF)
            skua__list_source(&the->sched, SKUA__SOURCE_WORKER, 0);
        skua__parker_wait(&the->sched.monitor_parker, SKUA__NEVER);
    }
}

typedef enum route { INJECTED, QUEUED, HANDED, TIMED, ROUTES } route;

static void make_jobs(void) {
    const route usual = (route)model_random(ROUTES);
    const unsigned poller_comes_at = model_random(2 * accounts.takers + 2);
    for (unsigned i = 0; i <= accounts.takers; i++) {
        if (i == poller_comes_at) skua__cluster_set_poller(&the->clusters[0], &poller);
        if (i == accounts.takers) break;
        job *const made = &the->jobs[i];
        made->is_made = true;
        const route how = model_random(3) ? usual : (route)model_random(ROUTES);
        const unsigned target = index_of(1 + model_random(accounts.takers));
        if (how == QUEUED)
            queue_here(made);
        else if (how == TIMED && !accounts.has_far_worker) /* a cluster with no worker left is the monitor's business */
            arm_timer(i);
        else if (how != HANDED || target == FAR /* perhaps above the limit */ ||
                 !skua__hand_to_spinner(&the->sched, target, (skua__fiber *)made))
            inject();
    }
    act_as_monitor();
}

/* ---- The pool ---- */

static skua__bitmap *bitmap_at(unsigned index) {
    return index < SKUA__SOURCES ? &the->sched.listed[index] : &the->sched.spinning;
}

static void create(void) {
    accounts = (struct accounts){.takers = 1 + model_random(JOBS), .poller_timer = SKUA__NEVER};
    accounts.has_far_worker = model_random(4) == 0;
    the = skua__alloc_lines(sizeof *the);
    the->sched.workers = the->workers;
    the->sched.shards = the->shards;
    the->sched.parallelism = accounts.has_far_worker ? CAPACITY : MODEL_THREADS;
    for (unsigned i = 0; i <= SKUA__SOURCES; i++) {
        MODEL_CHECK(skua__bitmap_init(bitmap_at(i), CAPACITY));
        skua__bitmap_set_limit(bitmap_at(i), FAR);
    }
    for (unsigned index = 0; index < CAPACITY; index += FAR) {
        skua__cluster_init(cluster_of(index));
        skua__shard *const shard = the->shards[index] = skua__alloc_lines(offsetof(skua__shard, woken));
        shard->pool = skua__pool_of(&the->sched);
        shard->cluster = cluster_of(index);
    }
    for (unsigned index = 1; index < FAR; index++) the->shards[index] = the->shards[0]; /* for a thread that follows */
    the->shards[0]->is_watched = accounts.was_watched = model_random(4) == 0;
    for (unsigned thread = 0; thread <= accounts.takers; thread++) {
        skua__worker *const worker = the->workers[index_of(thread)] = skua__alloc_lines(offsetof(skua__worker, home));
        worker->sched = &the->sched;
        worker->index = index_of(thread);
        MODEL_CHECK(skua__deque_init(&worker->woken.fifo, 0));
        skua__resume_announcing(worker);
    }
}

static void check_all_taken(void) {
    MODEL_CHECK(accounts.taken == accounts.takers && skua__idle_workers(&the->sched) == 0);
    for (unsigned index = 0; index < CAPACITY; index++) {
        if (index % FAR == 0) skua__free_lines(the->shards[index], offsetof(skua__shard, woken));
        if (!the->workers[index]) continue;
        skua__deque_destroy(&the->workers[index]->woken.fifo);
        skua__free_lines(the->workers[index], offsetof(skua__worker, home));
    }
    for (unsigned i = 0; i <= SKUA__SOURCES; i++) skua__bitmap_destroy(bitmap_at(i));
    MODEL_CHECK(the->clusters[0].sleepers == 0 && the->clusters[1].sleepers == 0); /* nor is a wake-up pending */
    skua__free_lines(the, sizeof *the);
}

MODEL_SCENARIOS({"no_job_waits_beside_an_idle_worker",
                 create,
                 {make_jobs, take_one_job, take_one_job, take_one_job},
                 check_all_taken});
