/* A worker: one thread's queues and scheduling state. The record outlives its thread, and a later one reuses it. Each
 * part below is written only by the module that it names, on the worker's own thread unless it says otherwise.
 *
 * Terms that src/worker and src/sched share:
 *   job      what a fork queues; its forker runs it in the join, unless a thief has taken it
 *   turn     one run of a task or job, from its start or resumption until it ends, parks or yields
 *   spare    a worker beyond the pool's parallelism, which stands in for one that blocks or computes for long
 *   guest    a plain thread that runs its own job in an idle worker's place: see sched/guest.h
 *   source   a queue in which an idle worker may find work: see sched/announce.h
 *   detour   a reason for a worker to return to its loop before it runs another task */
#ifndef SKUA_WORKER_WORKER_H
#define SKUA_WORKER_WORKER_H

#include "os/memory.h"
#include "queue/run_queue.h"
#include "stack/thread_state.h"
#include "trace/track.h"
#include "worker/scheduler.h"

typedef struct skua__worker skua__worker;

/* In skua-test (sim/test), other tasks may run at these: where a task or job starts, and in a call that can wait but
 * does not charge the budget. */
#ifdef SKUA__TESTING
void skua__test_start(void);
void skua__test_step(void);
#else
#define SKUA__TESTING 0
SKUA__INLINE void skua__test_start(void) {}
SKUA__INLINE void skua__test_step(void) {}
#endif

/* Totals that only the worker writes, so that no per-task counter is shared. */
typedef enum skua__counter {
    SKUA__SPAWNED,
    SKUA__STARTED,
    SKUA__COMPLETED,
    SKUA__PARKED,
    SKUA__RESUMED,
    SKUA__STOLEN,
    SKUA__COUNTERS,
} skua__counter;

/* The queues that compete for a worker. The order matters: sched/fairness.c rotates from NEXT to YIELDED, and
 * sched/switch.h expects the two FIFOs to come last. */
typedef enum __attribute__((packed)) skua__queue_kind {
    SKUA__QUEUE_NONE,
    SKUA__QUEUE_NEXT,
    SKUA__QUEUE_DEQUE,
    SKUA__QUEUE_INJECTOR,
    SKUA__QUEUE_YIELDED,
    SKUA__QUEUE_WOKEN,
} skua__queue_kind;

/* sched/fairness.c */
typedef struct skua__fairness {
    skua__queue_kind first; /* overrides the usual order */
    skua__queue_kind then; /* what `first` becomes after one turn: SKUA__QUEUE_WOKEN while that is owed time, or none */
    skua__queue_kind rotation; /* the last to be put first in rotation */
    bool watches_spawns;       /* a resumed task's spawns could be held up */

    unsigned promotions;
    uint64_t ticked_turn;    /* `turns` at the last tick */
    uint64_t credited_turn;  /* the last turn that the woken FIFO got out of order */
    int64_t woken_credit;    /* time that the woken FIFO is owed */
    int64_t promotions_owed; /* for spawns that were part of a stream */
    int64_t promoted_at;     /* deque entries from this index on descend from the last promotion */
    int64_t backlog_since, next_promotion;
    uint64_t resumed_turn; /* the last turn that resumed a task, and `bottom` then */
    int64_t resumed_bottom;
    uint64_t slice_turn; /* the turn whose slice ends at `slice_end` */
    int64_t slice_end;
    int64_t round_end; /* no task starts out of turn until `yielded` has passed this index */
} skua__fairness;

/* sched/tick.c */
typedef struct skua__ticks {
    int32_t allowance;  /* the budget between ticks */
    int64_t grows_from; /* the time before which `allowance` does not grow */
    int64_t next_poll;
    int64_t large_at; /* when a queue was last seen to need the room that it has grown to */
} skua__ticks;

/* sched/steal.c: the last steal, until it has been judged. */
typedef struct skua__last_steal {
    skua__worker *victim; /* or NULL */
    int64_t time;
    int64_t cost; /* it has paid once it has kept the thief busy for this long */
    uint64_t victim_progress;
} skua__last_steal;

/* sched/idle.c. A gap is the time from running out of work to finding more. */
typedef struct skua__idle_history {
    unsigned long_gaps;                /* in a row, that spinning could not have bridged */
    unsigned spin_backoff, skip_spins; /* gaps to sleep through: after the next wasted spin, and now */
    int last_poll_count;
    int64_t last_gap, last_gap_end;
    int64_t next_take;  /* from a shard, after a take of a few entries */
    uint64_t fork_turn; /* the last turn that ended a job or waited in a join: see skua__idle_expect_jobs() */
} skua__idle_history;

/* sched/guest.c */
typedef struct skua__visit {
    const skua__task *caller;                 /* the guest's own header, which is the root of its jobs */
    const SKUA__ATOMIC(uintptr_t) *job_state; /* of the job that it came for */
    int64_t end;
} skua__visit;

/* Free records: see skua__record_alloc(). */
typedef struct SKUA__OVERLAY skua__record {
    struct skua__record *next;
} skua__record;

typedef struct skua__record_cache {
    skua__record *first;
    unsigned count;
} skua__record_cache;

/* sched/announce.c; written by thieves too. */
typedef struct skua__mute {
    SKUA__ATOMIC(int64_t) end; /* 0 unless it is muted */
    SKUA__ATOMIC(unsigned) futile_steals;
} skua__mute;

typedef enum skua__activity_state {
    SKUA__WORKER_INACTIVE, /* it has no thread, or is a parked spare */
    SKUA__WORKER_RUNNING,
    SKUA__WORKER_BLOCKED, /* in a blocking section */
    SKUA__WORKER_IDLE,
} skua__activity_state;

/* What the monitor, dumps and thieves watch. */
typedef struct skua__worker_status {
    SKUA__ATOMIC(uint64_t) turns;            /* tasks and jobs started or resumed */
    SKUA__ATOMIC(uint64_t) polls;            /* ticks that came to their slow part */
    SKUA__ATOMIC(uint64_t) job_turn;         /* `turns` when it last started a job */
    SKUA__ATOMIC(skua__cluster *) sleeps_in; /* or NULL */
    SKUA__ATOMIC(skua__activity_state) activity;
    SKUA__ATOMIC(int32_t) thread_id; /* 0 while the monitor must not watch it; negated for a guest */
    SKUA__ATOMIC(bool) has_large_queues;
    SKUA__ATOMIC(bool) has_long_slice; /* set by the monitor */
    SKUA__ATOMIC(bool) is_altered;     /* its thread is unfit for more tasks and must exit; the monitor sets it too */
} skua__worker_status;

/* Reasons for a worker to return to its loop before it runs another task. */
enum { SKUA__DETOUR_LEAVE = 1, SKUA__DETOUR_DEFERRED = 2, SKUA__DETOUR_GUEST = 4 };

struct skua__worker {
    alignas(SKUA__CACHE_LINE) skua__worker_head head;

    /* The worker's alone. */
    alignas(SKUA__CACHE_LINE) skua_pool *pool;
    skua__track *track; /* NULL unless there is a trace */
    int64_t now;        /* its last reading of the clock */
    uint8_t detours;
    bool is_fifo_full;            /* sched/submit.c */
    skua__cluster *stale_timeout; /* NULL, or one whose timeout it must update before it runs a task */
    skua__fairness fairness;
    SKUA__ATOMIC(uint64_t) counters[SKUA__COUNTERS]; /* others read these now and then */
    skua__thread_state thread_state;
    skua__record_cache records;
    uint64_t random;
    skua__list deferred;  /* see sched/run.h */
    skua__list postponed; /* see sched/submit.h */
    int64_t postponed_until;
    skua__ticks ticks;
    skua__last_steal last_steal;
    skua__idle_history idle;
    unsigned local_rounds;  /* idle gaps in a row that work from its own shard ended: sched/announce.c */
    unsigned fork_distance; /* see skua__aim_next_fork() */
    skua__visit visit;
    skua__fiber_cache fibers;
    skua__load_meter meter;

    /* Read by others and seldom written. All but `mute` are constant while it is active. */
    alignas(SKUA__CACHE_LINE) skua__sched *sched;
    SKUA__ATOMIC(skua__shard *) shard;
    unsigned index;
    skua__mute mute;

    alignas(SKUA__CACHE_LINE) skua__run_queue woken;
    alignas(SKUA__CACHE_LINE) skua__deque yielded; /* a FIFO, of tasks that yielded or used up their slice */
    alignas(SKUA__CACHE_LINE) skua__worker_status status;
    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(uintptr_t) mail; /* see sched/announce.h */

    alignas(SKUA__CACHE_LINE) skua__fiber home; /* the thread's own stack */

    /* On a task's stack this would cost a second page. */
    union {
        skua__item items[SKUA__TAKE_BATCH];
        skua__poll_result polled;
    } scratch;
};

/* For a zeroed record. False if there is no memory; it must be destroyed either way. */
bool skua__worker_init(skua__worker *worker, skua_pool *pool, unsigned index, const char *pool_name);
void skua__worker_destroy(skua__worker *worker);

/* Make the calling thread the worker's, and end that. */
void skua__worker_attach(skua__worker *worker);
void skua__worker_detach(skua__worker *worker);

/* In a forked child. */
void skua__worker_forget_here(void);

SKUA__INLINE skua__worker *skua__worker_here(void) { return (skua__worker *)skua__worker_head_here(); }

/* The caller's worker if that is one of the pool's, or else NULL. */
SKUA__INLINE skua__worker *skua__worker_in(const skua_pool *pool) {
    skua__worker *const worker = skua__worker_here();
    return worker && worker->pool == pool ? worker : NULL;
}

SKUA__INLINE skua__task *skua__worker_task(const skua__worker *worker) { return skua__task_of(worker->head.task); }
SKUA__INLINE skua__shard *skua__worker_shard(const skua__worker *worker) {
    return skua__load(&worker->shard, seq_cst); /* pairs with the store that assigns it, and then wakes all sleepers */
}

/* A plain thread's sampler for wakes, which follows its task header. */
SKUA__INLINE skua__sampler *skua__thread_sampler(void) { return (skua__sampler *)(skua__task_here() + 1); }

static inline bool skua__worker_is_spare(const skua__worker *worker) {
    return worker->index >= skua__sched_parallelism(worker->sched);
}

SKUA__INLINE bool skua__worker_is_guest(const skua__worker *worker) { return worker->detours & SKUA__DETOUR_GUEST; }

/* Anyone: the kernel's id for the thread that is attached, or 0. */
static inline int32_t skua__worker_thread_id(const skua__worker *worker) {
    const int32_t id = skua__load(&worker->status.thread_id, relaxed);
    return id < 0 ? -id : id;
}

/* A pool that has shrunk keeps the first thread of each cluster that it has left, for the timers and sockets there. */
static inline bool skua__worker_serves_cluster(const skua__worker *worker) {
    return worker->index % SKUA__CLUSTER_SIZE == 0 && skua__worker_is_spare(worker) &&
           worker->index < skua__sched_shard_count(worker->sched);
}

/* The shard of `pool` that suits the caller best; any would be correct. A plain thread follows the spinning worker that
 * it last gave work to, which can then watch its stream of tasks. A shard has one follower, so that threads do not all
 * end on one, and a thread follows in one pool at a time. The others go by a hash. */
SKUA__INLINE skua__shard *skua__shard_here(const skua_pool *pool) {
    const skua__sched *const sched = skua__sched_of(pool);
    const skua__worker *const worker = skua__worker_here();
    if (worker) return worker->pool == pool ? skua__worker_shard(worker) : skua__sched_shard_for(sched, worker->index);
    skua__task *const thread = skua__plain_thread_task();
    skua__shard *const followed = skua__sched_shard_for(sched, thread->worker_index);
    if (skua__load(&followed->follower, relaxed) == thread) return followed;
    /* A test must replay, and addresses differ from one process to the next. */
    const uint64_t hash = SKUA__TESTING ? 0 : (uintptr_t)thread * UINT64_C(0x9e3779b97f4a7c15);
    return skua__sched_shard_for(sched, thread->worker_index = (unsigned)(hash >> 32));
}

/* For a plain thread. */
static inline void skua__follow_worker(const skua__sched *sched, unsigned index) {
    skua__task *const thread = skua__plain_thread_task();
    skua__store(&skua__sched_shard_for(sched, thread->worker_index = index)->follower, thread, relaxed);
}

/* Anyone: whether it has queued work of each kind, and how much of all. The answer may be stale. */
SKUA__INLINE bool skua__worker_has_unstarted(const skua__worker *worker) {
    return skua__deque_size(&worker->head.deque) > 0;
}
SKUA__INLINE bool skua__worker_has_woken(const skua__worker *worker) {
    return skua__run_queue_size(&worker->woken) > 0;
}
SKUA__INLINE bool skua__worker_has_yielded(const skua__worker *worker) {
    return skua__deque_size(&worker->yielded) > 0;
}
static inline bool skua__worker_has_work(const skua__worker *worker) {
    return skua__worker_has_unstarted(worker) || skua__worker_has_woken(worker) || skua__worker_has_yielded(worker);
}
static inline int64_t skua__worker_queued(const skua__worker *worker) {
    return skua__deque_size(&worker->head.deque) + skua__run_queue_size(&worker->woken) +
           skua__deque_size(&worker->yielded);
}

/* The release pairs with skua__pool_total(): a drain must see all that a completed task did. */
SKUA__INLINE void skua__count(SKUA__ATOMIC(uint64_t) *counter, uint64_t amount) {
    skua__store(counter, skua__load(counter, relaxed) + amount, release);
}

SKUA__INLINE uint64_t skua__worker_turns(const skua__worker *worker) {
    return skua__load(&worker->status.turns, relaxed);
}

/* One round of a spin that lasts until `end`: reads the clock, and pauses. False once the time is up. */
static inline bool skua__worker_spin(skua__worker *worker, int64_t end) {
    if ((worker->now = skua__clock_now()) >= end) return false;
    skua__spin_hint();
    return true;
}

/* Stands still only while the worker is idle, or in a task that blocks or computes without a call that can wait. */
static inline uint64_t skua__worker_heartbeat(const skua__worker *worker) {
    return skua__worker_turns(worker) + skua__load(&worker->status.polls, relaxed);
}

/* Makes the call that skua__worker_defer_timeout() put off, if any. Due before a worker runs a task, sleeps in another
 * cluster, or leaves. */
SKUA__INLINE void skua__worker_flush_timeout(skua__worker *worker) {
    skua__cluster *const cluster = worker->stale_timeout;
    if (SKUA__LIKELY(!cluster)) return;
    worker->stale_timeout = NULL;
    skua__cluster_update_timeout(cluster);
}

/* Puts off skua__cluster_update_timeout(), which is needless if the worker goes to sleep in that cluster. */
SKUA__INLINE void skua__worker_defer_timeout(skua__worker *worker, skua__cluster *cluster) {
    if (worker->stale_timeout != cluster) skua__worker_flush_timeout(worker);
    worker->stale_timeout = cluster;
}

/* Pseudo-random bits, of which the high ones are the good ones. */
static inline uint64_t skua__worker_random_bits(skua__worker *worker) {
    return worker->random = worker->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
}

/* Small records of one size, cached per worker. The cache is bounded, so one worker may allocate what another frees.
 * Under ASan there is none, since it would hide a use after free. */
enum { SKUA__RECORD_SIZE = 192, SKUA__RECORD_CACHE_SIZE = SKUA__ASAN ? 0 : SKUA__CACHED_RECORDS };

/* `worker` is the caller's, or NULL. Returns NULL if there is no memory. */
SKUA__INLINE void *skua__record_alloc(skua__worker *worker) {
    skua__record *const record = worker ? worker->records.first : NULL;
    if (!record) return skua__alloc(SKUA__RECORD_SIZE);
    worker->records.first = record->next;
    worker->records.count--;
    return record;
}

SKUA__INLINE void skua__record_free(skua__worker *worker, void *memory) {
    if (!worker || worker->records.count == SKUA__RECORD_CACHE_SIZE) {
        skua__free(memory, SKUA__RECORD_SIZE);
        return;
    }
    skua__record *const record = memory;
    record->next = worker->records.first;
    worker->records.first = record;
    worker->records.count++;
}

/* Gives up the worker's free fibers while another can get none. */
void skua__worker_share_fibers(skua__worker *worker);

/* Shrinks the queues that a burst has grown, once they have been small for a while or if `at_once`. */
void skua__worker_trim_queues(skua__worker *worker, bool at_once);

#endif
