#include "worker/worker.h"

#include "os/thread.h"

static_assert(sizeof(skua__task) + sizeof(skua__sampler) <= SKUA__THREAD_STORAGE_SIZE, "see skua__thread_sampler()");

/* Exported, because the inline fork and join read it; and only ever from assembly. */
SKUA__EXPORT __attribute__((used)) SKUA__THREAD_LOCAL skua__worker *skua__this_worker;

static SKUA__NOINLINE void set_here(skua__worker *worker) { skua__this_worker = worker; }

bool skua__worker_init(skua__worker *worker, skua_pool *pool, unsigned index, const char *pool_name) {
    worker->pool = worker->home.task.pool = pool;
    worker->sched = skua__sched_of(pool);
    worker->index = index;
    worker->random = index;
    worker->track = skua__track_open(pool_name, index);
    skua__task_set_stack_floor(&worker->home.task, 0);
    /* A range of its own, which lasts decades at millions of steals a second: so an index also tells whose it is. */
    const int64_t first_index = SKUA__DEQUE_INDEXES / worker->sched->capacity * index;
    return skua__deque_init(&worker->head.deque, first_index + 1) && skua__deque_init(&worker->woken.fifo, 0) &&
           skua__deque_init(&worker->yielded, 0);
}

void skua__worker_destroy(skua__worker *worker) {
    skua__track_close(worker->track);
    skua__deque_destroy(&worker->head.deque);
    skua__deque_destroy(&worker->woken.fifo);
    skua__deque_destroy(&worker->yielded);
}

void skua__worker_attach(skua__worker *worker) {
    skua__thread_state_init(&worker->thread_state);
    if (worker->track) skua__thread_state_complicate(&worker->thread_state); /* see worker/events.h */
    skua__context_init_thread(&worker->home.context);
    worker->head.task = &worker->home.task.head;
    set_here(worker);
}

void skua__worker_detach(skua__worker *worker) {
    set_here(NULL);
    while (worker->records.first) skua__record_free(NULL, skua__record_alloc(worker));
}

void skua__worker_forget_here(void) { set_here(NULL); }

void skua__worker_share_fibers(skua__worker *worker) {
    /* Pairs with a worker that counts itself as stackless and then wakes every sleeper. */
    if (SKUA__UNLIKELY(skua__load(&worker->sched->stackless, seq_cst)))
        skua__fiber_cache_spill(&worker->fibers, &worker->sched->fibers, worker->fibers.count);
}

void skua__worker_trim_queues(skua__worker *worker, bool at_once) {
    skua__deque *const queues[] = {&worker->head.deque, &worker->woken.fifo, &worker->yielded};
    const bool was_large = skua__load(&worker->status.has_large_queues, relaxed);
    bool is_large = false;
    for (size_t i = 0; i < sizeof queues / sizeof(skua__deque *); i++) {
        if (SKUA__LIKELY(!skua__deque_has_grown(queues[i]))) continue;
        if (!was_large || !skua__deque_is_small(queues[i])) worker->ticks.large_at = worker->now;
        if (at_once || worker->now - worker->ticks.large_at >= SKUA__QUEUE_TRIM_NS) skua__deque_trim(queues[i]);
        is_large |= skua__deque_has_grown(queues[i]);
    }
    if (is_large == was_large) return;
    skua__store(&worker->status.has_large_queues, is_large, seq_cst); /* before the look at the monitor's pace */
    if (is_large) skua__sched_alert_monitor(worker->sched, SKUA__MONITOR_SLOW);
}
