#include "pool/threads.h"

#include "base/minmax.h"
#include "os/rcu.h"
#include "os/thread.h"
#include "pool/overflow.h"
#include "sched/idle.h"
#include "sched/run.h"
#include "sched/steal.h"
#include "sched/wake.h"

#include <stdio.h>

static unsigned get(const SKUA__ATOMIC(unsigned) *count) { return skua__load(count, relaxed); }
static void add(SKUA__ATOMIC(unsigned) *count, int change) {
    skua__store(count, get(count) + (unsigned)change, relaxed);
}

static skua__thread_record *record_at(const skua_pool *pool, unsigned index) {
    return skua__record_of(pool->sched.workers[index]);
}

static skua__thread_stage stage_of(const skua__thread_record *record) { return skua__load(&record->stage, relaxed); }
static bool is_stopping(const skua_pool *pool) { return skua__load(&pool->sched.is_stopping, relaxed); }

/* Under the lock. The store pairs with a sleeper's last look. */
static void publish_excess(skua_pool *pool) {
    const bool has_excess = get(&pool->threads.active) > get(&pool->threads.allowed);
    if (has_excess != skua__load(&pool->sched.has_excess, relaxed))
        skua__store(&pool->sched.has_excess, has_excess, seq_cst);
}

/* ---- A worker's own thread ---- */

/* Returns the worker's next stage, which is ACTIVE if it turns out to be needed still. */
static skua__thread_stage deactivate(skua__thread_record *record) {
    skua__worker *const worker = &record->worker;
    skua_pool *const pool = worker->pool;
    skua__threads *const threads = &pool->threads;
    /* A spare that was kept for short work must not go on with a backlog of long tasks. */
    const bool has_long_work = skua__worker_has_unstarted(worker) && !skua__may_take_long_work(worker, false);
    skua__lock_take(&threads->lock);
    skua__thread_stage stage = SKUA__THREAD_ACTIVE;
    if (is_stopping(pool) || skua__load(&worker->status.is_altered, relaxed))
        stage = SKUA__THREAD_EXITING;
    else if (skua__worker_is_spare(worker) &&
             (get(&threads->active) > get(&threads->allowed) || has_long_work || skua__worker_serves_cluster(worker)))
        stage = SKUA__THREAD_PARKED;
    if (stage != SKUA__THREAD_ACTIVE) {
        skua__store(&record->stage, stage, relaxed);
        skua__store(&worker->status.activity, SKUA__WORKER_INACTIVE, relaxed);
        if (stage == SKUA__THREAD_PARKED) skua__list_prepend(&threads->parked, &record->parked);
        add(&threads->active, -1);
        publish_excess(pool);
    }
    skua__lock_release(&threads->lock);
    if (stage == SKUA__THREAD_ACTIVE) return stage;

    /* What it has queued is listed. The monitor sees to it if no one is idle, and replaces the thread if need be. */
    skua__worker_flush_timeout(worker);
    skua__wake_idle_worker(&pool->sched, worker->index); /* in case it consumed a wake-up */
    skua__sched_alert_monitor(&pool->sched, SKUA__MONITOR_FAST);
    pool->sched.hooks->on_idle(pool, true);
    return stage;
}

static bool stays_parked(const skua__worker *worker) {
    return skua__load(&((const skua__thread_record *)worker)->stage, seq_cst) == SKUA__THREAD_PARKED &&
           !skua__load(&worker->sched->is_stopping, seq_cst);
}

/* Returns ACTIVE or EXITING. */
static skua__thread_stage wait_parked(skua__thread_record *record) {
    skua__worker *const worker = &record->worker;
    skua_pool *const pool = worker->pool;
    const int64_t end = skua__clock_add(skua__clock_now(), pool->options.idle_timeout);
    for (;;) {
        skua__lock_take(&pool->threads.lock);
        const bool serves = skua__worker_serves_cluster(worker);
        if (stage_of(record) == SKUA__THREAD_PARKED && (is_stopping(pool) || (!serves && skua__clock_now() >= end))) {
            skua__list_remove(&pool->threads.parked, &record->parked);
            skua__store(&record->stage, SKUA__THREAD_EXITING, relaxed);
        }
        const skua__thread_stage stage = stage_of(record);
        skua__lock_release(&pool->threads.lock);
        if (stage != SKUA__THREAD_PARKED) return stage;
        if (serves)
            skua__worker_serve_cluster(worker, stays_parked);
        else
            skua__parker_wait(&record->parker, end);
    }
}

static void serve(skua__thread_record *record) {
    skua__worker *const worker = &record->worker;
    for (skua__thread_stage stage = SKUA__THREAD_ACTIVE; stage == SKUA__THREAD_ACTIVE;) {
        skua__worker_run(worker);
        if ((stage = deactivate(record)) == SKUA__THREAD_PARKED) stage = wait_parked(record);
    }
}

/* Leaves the record to a later thread. Each thread that goes early is joined by the next, and the last by the pool. */
static void depart(skua__thread_record *record) {
    skua_pool *const pool = record->worker.pool;
    skua__threads *const threads = &pool->threads;
    skua__lock_take(&threads->lock);
    if (is_stopping(pool)) { /* skua__threads_stop() joins it by its record */
        skua__lock_release(&threads->lock);
        return;
    }
    const skua__thread previous = threads->departed;
    const bool has_previous = threads->has_departed;
    const bool was_altered = skua__load(&record->worker.status.is_altered, relaxed);
    threads->departed = record->thread;
    threads->has_departed = true;
    skua__store(&record->stage, SKUA__THREAD_VACANT, relaxed);
    add(&threads->count, -1);
    skua__lock_release(&threads->lock);
    /* The monitor starts the replacement, which would inherit the alterations from this thread. */
    if (was_altered) skua__parker_signal(&pool->sched.monitor_parker);
    if (has_previous) skua__thread_join(&previous);
}

static void *worker_main(void *arg) {
    skua__thread_record *const record = arg;
    skua__worker *const worker = &record->worker;
    const skua_pool_options *const options = &worker->pool->options;
    char name[SKUA__THREAD_NAME_SIZE];
    const int digits = snprintf(NULL, 0, "%u", worker->index);
    (void)snprintf(name, sizeof name, "%.*s-%u", (int)sizeof name - 2 - digits, options->name, worker->index);
    const int32_t id = skua__thread_prepare(name);

    skua__rcu_prepare_thread();
    if (options->on_thread_start) options->on_thread_start(options->hook_arg);
    char *const signal_stack = skua__signal_stack_create(); /* after the hook, which may bring its own */

    /* Only now may the monitor watch it: a spare for a slow hook would run that hook too, and get a spare. */
    skua__store(&worker->status.thread_id, id, relaxed);
    skua__worker_attach(worker);
    serve(record);
    skua__worker_detach(worker);
    skua__store(&worker->status.thread_id, 0, relaxed);

    skua__signal_stack_destroy(signal_stack);
    if (options->on_thread_stop) options->on_thread_stop(options->hook_arg);
    depart(record);
    return NULL;
}

/* ---- Activating. All of this is under the lock. ---- */

static void free_record(skua__thread_record *record) {
    skua__worker_destroy(&record->worker);
    skua__free_lines(record, sizeof *record);
}

/* Adds a vacant record, or returns NULL if there is no memory or no room. */
static skua__thread_record *add_record(skua_pool *pool) {
    const unsigned index = skua__sched_worker_count(&pool->sched);
    skua__thread_record *const record = index < pool->sched.capacity ? skua__alloc_lines(sizeof *record) : NULL;
    if (!record) return NULL;
    if (!skua__worker_init(&record->worker, pool, index, pool->name)) {
        free_record(record);
        return NULL;
    }
    skua__store(&record->worker.shard, pool->sched.shards[0], relaxed);
    pool->sched.workers[index] = &record->worker;
    skua__store(&pool->sched.worker_count, index + 1, release); /* pairs with skua__sched_worker_count() */
    return record;
}

static skua__thread_record *ensure_record(skua_pool *pool, unsigned index) {
    return index < skua__sched_worker_count(&pool->sched) ? record_at(pool, index) : add_record(pool);
}

static void set_limit(skua_pool *pool, unsigned limit) {
    skua__sched_set_worker_limit(&pool->sched, limit);
    skua__store(&pool->threads.limit, limit, release); /* pairs with the monitor, which then reads those records */
}

static void assign_shard(skua__worker *worker, unsigned wanted) {
    /* Pairs with skua__worker_shard(). */
    skua__store(&worker->shard,
                skua__sched_shard_for(worker->sched, skua__worker_is_spare(worker) ? wanted : worker->index), seq_cst);
}

static int start_thread(skua__thread_record *record) {
    skua__worker *const worker = &record->worker;
    skua_pool *const pool = worker->pool;
    if (get(&pool->threads.count) == pool->options.max_workers) return -EAGAIN;
    if (worker->fibers.count == 0 && !skua__fiber_cache_fill(&worker->fibers, &pool->sched.fibers)) return -ENOMEM;
    skua__store(&worker->status.is_altered, false, relaxed);
    skua__store(&worker->status.has_long_slice, false, relaxed);
    const int status = skua__thread_start(&record->thread, &pool->thread_attributes, worker_main, record);
    if (status == 0) add(&pool->threads.count, 1);
    return status;
}

/* For a record that is vacant or parked. Returns 0 or a negative errno. */
static int activate(skua__thread_record *record, unsigned shard) {
    skua__worker *const worker = &record->worker;
    skua_pool *const pool = worker->pool;
    if (worker->index >= get(&pool->threads.limit)) set_limit(pool, worker->index + 1);
    assign_shard(worker, shard);
    const bool was_parked = stage_of(record) == SKUA__THREAD_PARKED;
    const int status = was_parked ? 0 : start_thread(record);
    if (status < 0) return status;
    skua__store(&record->stage, SKUA__THREAD_ACTIVE, seq_cst); /* pairs with stays_parked() */
    add(&pool->threads.active, 1);
    if (was_parked) {
        skua__list_remove(&pool->threads.parked, &record->parked);
        skua__parker_signal(&record->parker);
    }
    return 0;
}

/* A parked one before a new thread, and one with no backlog before all. NULL if there is none. */
static skua__thread_record *choose_spare(skua_pool *pool) {
    skua__thread_record *with_backlog = NULL;
    for (skua__node *node = pool->threads.parked.first; node; node = node->next) {
        skua__thread_record *const record = SKUA__CONTAINER(node, skua__thread_record, parked);
        if (skua__worker_serves_cluster(&record->worker)) continue;
        if (!skua__worker_has_unstarted(&record->worker)) return record;
        with_backlog = record;
    }
    if (get(&pool->threads.count) == pool->options.max_workers) return with_backlog;
    for (unsigned i = skua__sched_parallelism(&pool->sched); i < skua__sched_worker_count(&pool->sched); i++)
        if (stage_of(record_at(pool, i)) == SKUA__THREAD_VACANT && !skua__worker_serves_cluster(pool->sched.workers[i]))
            return record_at(pool, i);
    skua__thread_record *const added = add_record(pool);
    return added ? added : with_backlog;
}

static unsigned workers_needed(const skua_pool *pool, unsigned blocked) {
    const unsigned spares = pool->is_fixed ? 0 : blocked + get(&pool->threads.stalled) + get(&pool->threads.reserved);
    return skua__min(skua__sched_parallelism(&pool->sched) + spares, skua__threads_usable(pool));
}

/* False if there are too few. */
static bool add_spares(skua_pool *pool, unsigned shard) {
    skua__threads *const threads = &pool->threads;
    const unsigned needed = workers_needed(pool, get(&pool->sections.open));
    if (needed > get(&threads->allowed)) skua__store(&threads->allowed, needed, relaxed);
    for (skua__thread_record *spare; get(&threads->active) < needed && !pool->is_fixed &&
                                     (spare = choose_spare(pool)) && activate(spare, shard) == 0;) {
        skua__count(&threads->handoffs, 1);
        skua__event_handoff(pool);
    }
    publish_excess(pool);
    return get(&threads->active) >= needed;
}

/* The acquire pairs with skua__threads_put_guest_record(). */
static skua__thread_record *take_guest_record(skua_pool *pool) {
    return skua__exchange(&pool->threads.guest_record, NULL, acquire);
}

/* For the guest record, which the caller has taken. */
static void vacate(skua__thread_record *record) {
    skua__store(&record->stage, SKUA__THREAD_VACANT, relaxed);
    skua__store(&record->worker.pool->threads.has_guest_record, false, relaxed);
}

/* The stage of a record that needs a thread, after taking it from guests if none is using it. */
static skua__thread_stage reclaim(skua__thread_record *record) {
    if (stage_of(record) == SKUA__THREAD_GUEST && take_guest_record(record->worker.pool)) vacate(record);
    return stage_of(record);
}

/* Returns it taken, or NULL if there is no memory. */
static skua__thread_record *make_guest_record(skua_pool *pool) {
    unsigned index = skua__sched_shard_count(&pool->sched);
    skua__thread_record *record;
    while ((record = ensure_record(pool, index)) && stage_of(record) != SKUA__THREAD_VACANT) index++;
    if (!record || record->worker.index != index) return NULL; /* a resize has failed, and left records missing */
    if (index >= get(&pool->threads.limit)) set_limit(pool, index + 1);
    assign_shard(&record->worker, 0);
    skua__store(&record->stage, SKUA__THREAD_GUEST, relaxed);
    skua__store(&pool->threads.has_guest_record, true, relaxed);
    return record;
}

/* Gives a thread to each record that must have one. Returns 0, -EBUSY if an old thread or a guest has yet to leave, or
 * the error of starting one. */
static int fill_vacancies(skua_pool *pool) {
    int status = 0;
    for (unsigned i = 0; i < skua__sched_shard_count(&pool->sched); i++) {
        skua__thread_record *const record = ensure_record(pool, i);
        if (!record) return -ENOMEM;
        const skua__thread_stage stage = reclaim(record);
        if (stage == SKUA__THREAD_ACTIVE ||
            (skua__worker_is_spare(&record->worker) &&
             (stage == SKUA__THREAD_PARKED || !skua__worker_serves_cluster(&record->worker))))
            continue;
        const int outcome = stage == SKUA__THREAD_EXITING || stage == SKUA__THREAD_GUEST ? -EBUSY : activate(record, 0);
        if (outcome < 0 && outcome != -EBUSY) return outcome;
        if (outcome < 0) status = outcome;
    }
    return status;
}

/* Starts the threads for a greater parallelism as spares, so that a failure leaves no shard without one. */
static int start_ahead(skua_pool *pool, unsigned parallelism) {
    const unsigned before = skua__sched_parallelism(&pool->sched);
    int status = 0;
    for (unsigned i = before; before > 0 && i < parallelism && status == 0; i++) {
        skua__thread_record *const record = ensure_record(pool, i);
        status = !record ? -ENOMEM : reclaim(record) == SKUA__THREAD_VACANT ? activate(record, 0) : 0;
    }
    return status;
}

static int resize(skua_pool *pool, unsigned parallelism) {
    skua__sched *const sched = &pool->sched;
    const int status = is_stopping(pool) ? -ESHUTDOWN : start_ahead(pool, parallelism);
    if (status < 0) return status;
    if (!skua__sched_add_shards(sched, parallelism)) return -ENOMEM;
    skua__store(&sched->parallelism, parallelism, seq_cst); /* pairs with skua__sched_parallelism() */
    for (unsigned i = 0; i < skua__sched_worker_count(sched); i++)
        assign_shard(sched->workers[i], skua__worker_shard(sched->workers[i])->index);
    skua__store(&pool->threads.allowed, workers_needed(pool, get(&pool->sections.open)), relaxed);
    const int outcome = fill_vacancies(pool);
    return outcome == -EBUSY ? 0 : outcome;
}

/* ---- The calls ---- */

int skua__threads_set_parallelism(skua_pool *pool, unsigned parallelism, bool is_default) {
    skua__lock_take(&pool->threads.lock);
    const int status = is_default && !skua__load(&pool->follows_cpus, relaxed) ? 0 : resize(pool, parallelism);
    if (status == 0 && !is_default) skua__store(&pool->follows_cpus, false, relaxed);
    publish_excess(pool);
    skua__lock_release(&pool->threads.lock);
    skua__sched_wake_all(&pool->sched); /* to park, or to sleep in another cluster */
    skua__sched_alert_monitor(&pool->sched, SKUA__MONITOR_FAST);
    return status;
}

skua__thread_record *skua__threads_take_guest_record(skua_pool *pool) {
    skua__threads *const threads = &pool->threads;
    skua__thread_record *record = take_guest_record(pool);
    if (record ? record->worker.index >= skua__sched_shard_count(&pool->sched)
               : skua__load(&threads->has_guest_record, relaxed))
        return record;
    skua__lock_take(&threads->lock);
    if (record) vacate(record); /* the monitor is trying to give it a thread */
    record = is_stopping(pool) || skua__load(&threads->has_guest_record, relaxed) ? NULL : make_guest_record(pool);
    skua__lock_release(&threads->lock);
    return record;
}

void skua__threads_replace(skua_pool *pool, const skua__worker *blocked) {
    skua__threads *const threads = &pool->threads;
    const unsigned needed = workers_needed(pool, get(&pool->sections.open));
    if (needed <= get(&threads->allowed) && needed <= get(&threads->active)) return;
    bool is_done = !skua__load(&blocked->status.is_altered, relaxed); /* a new thread would inherit its priority */
    skua__lock_take(&threads->lock);
    is_done = is_done && add_spares(pool, skua__worker_shard(blocked)->index);
    skua__lock_release(&threads->lock);
    if (!is_done) skua__sched_alert_monitor(&pool->sched, SKUA__MONITOR_FAST);
}

static bool must_be_searched(const skua__thread_record *record) {
    return stage_of(record) == SKUA__THREAD_ACTIVE || stage_of(record) == SKUA__THREAD_GUEST ||
           skua__worker_has_work(&record->worker);
}

bool skua__threads_review(skua_pool *pool, const skua__spares *spares) {
    skua__sched *const sched = &pool->sched;
    skua__threads *const threads = &pool->threads;
    skua__lock_take(&threads->lock);
    skua__store(&threads->stalled, spares->stalled, relaxed);
    skua__store(&threads->reserved, spares->reserved, relaxed);
    const unsigned allowed = workers_needed(pool, spares->blocked);
    skua__store(&threads->allowed, allowed, relaxed);
    /* At the ceiling, the reserve is what is left once the others have their spares. */
    const unsigned others = skua__sched_parallelism(sched) + spares->blocked + spares->stalled;
    const unsigned was_reserved = get(&sched->reserved);
    const unsigned reserved = spares->lifts_reserve ? 0 : allowed - skua__min(allowed, others);
    if (reserved != was_reserved) skua__store(&sched->reserved, reserved, seq_cst);
    const bool is_filled = fill_vacancies(pool) == 0;
    const bool has_spares = add_spares(pool, spares->shard) || get(&threads->count) == pool->options.max_workers;

    unsigned limit = get(&threads->limit);
    while (limit > skua__sched_shard_count(sched) && !must_be_searched(record_at(pool, limit - 1))) limit--;
    if (limit != get(&threads->limit)) set_limit(pool, limit);
    skua__lock_release(&threads->lock);
    if (reserved < was_reserved) skua__wake_idle_worker(sched, 0); /* it may have left long work listed */
    return is_filled && has_spares;
}

void skua__threads_stop(skua_pool *pool) {
    skua__lock_take(&pool->threads.lock);
    skua__store(&pool->sched.is_stopping, true, seq_cst); /* pairs with a sleeper's last look */
    skua__lock_release(&pool->threads.lock);              /* from here on no thread starts, or departs by itself */
    const unsigned count = skua__sched_worker_count(&pool->sched);
    skua__sched_wake_all(&pool->sched);
    for (unsigned i = 0; i < count; i++) skua__parker_signal(&record_at(pool, i)->parker);
    for (unsigned i = 0; i < count; i++) {
        const skua__thread_stage stage = stage_of(record_at(pool, i));
        if (stage != SKUA__THREAD_VACANT && stage != SKUA__THREAD_GUEST) skua__thread_join(&record_at(pool, i)->thread);
    }
    if (pool->threads.has_departed) skua__thread_join(&pool->threads.departed);
}

void skua__threads_free(skua_pool *pool) {
    for (unsigned i = 0; i < skua__sched_worker_count(&pool->sched); i++) free_record(record_at(pool, i));
}
