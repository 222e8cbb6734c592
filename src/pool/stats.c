/* A pool's statistics, summed from its workers while they run. */
#include "base/minmax.h"
#include "pool/drain.h"
#include "pool/threads.h"

/* `queued` bounds the injectors' sizes, which are only estimates while they change. */
static uint64_t count_runnable(const skua__sched *sched, uint64_t queued) {
    uint64_t runnable = 0;
    uint64_t submitted = 0;
    for (unsigned i = 0; i < skua__sched_worker_count(sched); i++)
        runnable += (uint64_t)skua__max(skua__worker_queued(sched->workers[i]), (int64_t)0);
    for (unsigned i = 0; i < skua__sched_shard_count(sched); i++) {
        const int64_t puts = skua__load(&sched->shards[i]->inbox_puts, relaxed);
        runnable += (uint64_t)skua__max(puts - skua__load(&sched->shards[i]->inbox_takes, relaxed), (int64_t)0);
        submitted += skua__injector_size(&sched->shards[i]->injector);
    }
    if (sched->max_started) submitted = skua__min(submitted, sched->max_started - skua__load(&sched->started, relaxed));
    return runnable + skua__min(submitted, queued);
}

/* A worker dates the end of its work a little before it says so. The sum can therefore fall, which a counter must not.
 */
static uint64_t sum_busy_time(skua_pool *pool) {
    const int64_t now = skua__clock_now();
    int64_t sum = 0;
    for (unsigned i = 0; i < skua__sched_worker_count(&pool->sched); i++)
        sum += skua__meter_busy_time(&pool->sched.workers[i]->meter, now);
    int64_t highest = skua__load(&pool->highest_busy_ns, relaxed);
    while (highest < sum && !skua__cas(&pool->highest_busy_ns, &highest, sum, relaxed, relaxed)) continue;
    return (uint64_t)skua__max(highest, sum);
}

void skua_pool_get_stats(skua_pool *pool, skua_pool_stats *out) {
    if (!out) return;
    *out = (skua_pool_stats){0};
    if (skua__pool_resolve(&pool) < 0) return;
    out->threads = skua__load(&pool->threads.count, relaxed);
    for (unsigned i = 0; i < skua__sched_worker_count(&pool->sched); i++) {
        skua__worker *const worker = pool->sched.workers[i];
        out->idle += skua__load(&worker->status.activity, relaxed) == SKUA__WORKER_IDLE ||
                     skua__load(&skua__record_of(worker)->stage, relaxed) == SKUA__THREAD_PARKED;
    }
    out->idle -= out->idle && skua__cluster_has_lender(skua__sched_cluster(&pool->sched, 0));
    out->blocked = skua__load(&pool->sections.open, relaxed);
    out->stacks = skua__load(&pool->sched.fibers.count, relaxed);
    out->handoffs = skua__load(&pool->threads.handoffs, relaxed);
    out->stolen = skua__pool_total(pool, SKUA__STOLEN);
    out->completed = skua__pool_total(pool, SKUA__COMPLETED);
    /* The later event is summed first, so that the difference is never negative. */
    const uint64_t resumed = skua__pool_total(pool, SKUA__RESUMED);
    out->waiting = skua__pool_total(pool, SKUA__PARKED) - resumed;
    out->queued = skua__pool_queued(pool);
    out->runnable = count_runnable(&pool->sched, out->queued);
    out->busy_ns = sum_busy_time(pool);
    out->overruns = skua__load(&pool->monitor.overruns, relaxed);
}

void skua_pool_get_delays(skua_pool *pool, skua_pool_delays *out) {
    if (!out) return;
    *out = (skua_pool_delays){0};
    if (skua__pool_resolve(&pool) < 0) return;
    for (unsigned i = 0; i < skua__sched_worker_count(&pool->sched); i++) {
        const skua__load_meter *const meter = &pool->sched.workers[i]->meter;
        for (int bucket = 0; bucket < SKUA_DELAY_BUCKETS; bucket++)
            out->counts[bucket] += skua__load(&meter->delays[bucket], relaxed);
        out->total_us += skua__load(&meter->total_delay_us, relaxed);
    }
}
