/* Timers. A timer stays with one wheel for life, and that wheel's lock guards all of its state; so arming one and
 * destroying it take one lock each, and touch one cache line of its own.
 *
 * A pending timer is in exactly one place: on the wheel, on its way to a task, or running. Only
 * on the wheel can it be disarmed. Elsewhere a caller just changes what is wanted of it, and the task that gets it
 * looks before the callback and again after. That is why runs never overlap. */
#include "base/minmax.h"
#include "base/tuning.h"
#include "os/memory.h"
#include "pool/service.h"
#include "pool/spawn.h"

#include "sync/waitgroup.h"

#include <skua/timer.h>

typedef enum __attribute__((packed)) timer_kind { ONCE, FIXED_RATE, FIXED_DELAY } timer_kind;

/* A callback in progress, on its own task's stack. */
typedef struct timer_run {
    skua__scope scope;
    skua_waitgroup *ended;            /* of a destroyer that waits; under the wheel's lock */
    SKUA__ATOMIC(bool) is_cancelling; /* that destroyer is using `scope` */
} timer_run;

struct skua_timer {
    skua__timer_entry timer_entry; /* its deadline is that of the next run, on the wheel or not */
    union {
        skua_task_fn *fn;
        timer_run *run; /* while `is_running`, when the task remembers `fn` */
    };
    void *arg;
    timer_kind kind;
    bool is_set; /* another run is wanted */
    bool is_pending;
    bool is_running;
    bool was_reset;   /* since the current run began */
    bool is_detached; /* it has no handle: it is freed when it stops being pending */
};
static_assert(sizeof(skua_timer) == SKUA__CACHE_LINE, "with many timers, each line is a cache miss");

typedef struct periodic_timer {
    skua_timer timer;
    skua_duration period;
    int64_t tick; /* a time on a fixed rate's grid, not after the next run */
} periodic_timer;

static periodic_timer *periodic(skua_timer *timer) { return SKUA__CONTAINER(timer, periodic_timer, timer); }
static skua__shard *shard_of(const skua_timer *timer) {
    return SKUA__CONTAINER(timer->timer_entry.home, skua__shard, timers);
}
static skua_pool *pool_of(const skua_timer *timer) { return shard_of(timer)->pool; }
static int64_t from_now(skua_duration delay) { return skua__clock_add(skua__clock_now(), delay > 0 ? delay : 0); }

SKUA__INLINE void lock(const skua_timer *timer) { skua__lock_take(&timer->timer_entry.home->lock); }
SKUA__INLINE void unlock(const skua_timer *timer) { skua__lock_release(&timer->timer_entry.home->lock); }

/* Under the lock: takes the timer off the wheel, if it is there. */
static void disarm(skua_timer *timer) {
    if (skua__timer_remove(&timer->timer_entry)) timer->is_pending = false;
}

/* Puts the timer on the wheel, and releases the lock. */
static void arm_and_unlock(skua_timer *timer, int64_t deadline) {
    skua__shard *const shard = shard_of(timer);
    timer->is_pending = true;
    const bool is_earliest = skua__timer_insert(&timer->timer_entry, deadline);
    if (is_earliest) skua__shard_retain(shard); /* once unlocked, the timer may run and the pool be destroyed */
    unlock(timer);
    if (!is_earliest) return;
    skua__cluster_update_timeout(shard->cluster);
    skua__shard_release(shard);
}

/* Under the lock. A shard's timers share one reference to it. True if the caller must release that. */
static bool free_record(skua__shard *shard, skua_timer *timer) {
    if (timer->kind == ONCE)
        skua__slab_free(&shard->timer_records, timer);
    else
        skua__free(timer, sizeof(periodic_timer));
    return --shard->timer_count == 0;
}

static void free_and_unlock(skua_timer *timer) {
    skua__shard *const shard = shard_of(timer);
    const bool was_last = free_record(shard, timer);
    skua__lock_release(&shard->timers.lock);
    if (was_last) skua__shard_release(shard);
}

/* Under the lock. Closing sets its flag and then sweeps each wheel under that lock, so no timer escapes both. */
static bool is_wanted(const skua_timer *timer) { return timer->is_set && !skua__pool_is_closed(pool_of(timer)); }

/* For whoever has a pending timer that is off the wheel. */
static void rearm_or_end_and_unlock(skua_timer *timer, int64_t deadline) {
    if (is_wanted(timer)) {
        arm_and_unlock(timer, deadline);
    } else if (timer->is_detached) {
        free_and_unlock(timer);
    } else {
        timer->is_set = timer->is_pending = false;
        unlock(timer);
    }
}

/* ---- Running ---- */

static int64_t next_run(periodic_timer *self, int64_t now) {
    if (self->timer.kind == FIXED_DELAY) return skua__clock_add(now, self->period);
    return skua__clock_add(now, self->period - (now - self->tick) % self->period);
}

static void end_run(skua_timer *timer, skua_task_fn *fn, timer_run *run) {
    const int64_t now = timer->kind == ONCE ? 0 : skua__clock_now();
    lock(timer);
    timer->is_running = false;
    timer->fn = fn;
    const bool repeats = timer->kind != ONCE && !timer->was_reset;
    rearm_or_end_and_unlock(timer, repeats ? next_run(periodic(timer), now) : timer->timer_entry.entry.deadline);
    /* Pairs with the destroyer's last use of the run. */
    for (unsigned round = 0; skua__load(&run->is_cancelling, acquire);) skua__backoff(&round);
    if (run->ended) skua_waitgroup_done(run->ended);
}

static void run_timer(skua__owner *owner, skua__task *task, skua_task_fn *fn, void *arg) {
    (void)owner;
    skua_timer *const timer = arg;
    lock(timer);
    const int64_t deadline = timer->timer_entry.entry.deadline; /* it may have been reset since it fired */
    if (!is_wanted(timer) || (deadline > skua__worker_here()->now && deadline > skua__clock_now())) {
        rearm_or_end_and_unlock(timer, deadline);
        return;
    }
    timer_run run = {0};
    timer->run = &run;
    timer->is_running = true;
    timer->was_reset = false;
    timer->is_set = timer->kind != ONCE;
    unlock(timer);
    skua__task_start_in(task, &run.scope);
    fn(timer->arg);
    skua__task_finish(task);
    end_run(timer, fn, &run);
}

static void fire(skua__timer_entry *timer_entry) {
    static skua__owner timers = {run_timer};
    skua_timer *const timer = SKUA__CONTAINER(timer_entry, skua_timer, timer_entry);
    skua__item item = skua__item_of(&timers, timer->fn, timer);

    skua__worker *const worker = skua__worker_here();
    if (SKUA__LIKELY(worker && skua__submit_urgent(worker, item) == 0)) return;
    /* The monitor leaves it to the first worker that is free. */
    int64_t retry = from_now(worker ? SKUA__TIMER_RETRY_NS : 1);
    lock(timer);
    skua__shard *const shard = shard_of(timer);
    if (worker)
        retry = shard->last_timer_retry = skua__max(retry, shard->last_timer_retry + SKUA__TIMER_RETRY_SPACING_NS);
    rearm_or_end_and_unlock(timer, skua__max(timer_entry->entry.deadline, retry));
}

/* ---- Closing the pool ---- */

typedef struct timer_service {
    skua__service service;
    skua_pool *pool;
} timer_service;

static int create_service(skua__service **out, skua_pool *pool) {
    timer_service *const self = skua__alloc(sizeof *self);
    if (!self) return -ENOMEM;
    self->pool = pool;
    *out = &self->service;
    return 0;
}

static void destroy_service(skua__service *service) { skua__free(service, sizeof(timer_service)); }

static void stop_if_timer(skua__wheel_entry *entry) {
    skua_timer *const timer = SKUA__CONTAINER(entry, skua_timer, timer_entry.entry);
    if (SKUA__CONTAINER(entry, skua__timer_entry, entry)->fire != fire) return;
    disarm(timer);
    timer->is_set = false;
    skua__shard *const shard = shard_of(timer);
    if (timer->is_detached && free_record(shard, timer)) skua__shard_release(shard); /* the closer has another */
}

/* Afterwards each timer still pending belongs to a task, which the drain waits for. */
static void stop_all(skua__service *service) {
    const skua_pool *const pool = SKUA__CONTAINER(service, timer_service, service)->pool;
    for (unsigned i = 0; i < skua__sched_shard_count(&pool->sched); i++)
        skua__timers_sweep(&pool->sched.shards[i]->timers, stop_if_timer);
}

static const skua__service_type service_type = {
    .create = create_service, .close = stop_all, .destroy = destroy_service};

/* ---- The calls ---- */

SKUA__INLINE int schedule(skua_timer **out, skua_pool *pool, timer_kind kind, skua_duration first, skua_duration period,
                          skua_task_fn *fn, void *arg) {
    if (!fn || (kind != ONCE && (!out || period <= 0))) return -EINVAL;
    skua__service *service;
    int status = skua__pool_resolve(&pool);
    if (status == 0) status = skua__pool_service(pool, &service_type, &service);
    if (status < 0) return status;
    const int64_t deadline = from_now(first);
    skua__shard *const shard = skua__shard_here(pool);
    skua__lock_take(&shard->timers.lock);
    skua_timer *const timer =
        kind == ONCE ? skua__slab_alloc(&shard->timer_records) : skua__alloc(sizeof(periodic_timer));
    if (!timer) {
        skua__lock_release(&shard->timers.lock);
        return -ENOMEM;
    }
    *timer =
        (skua_timer){.timer_entry.fire = fire, .fn = fn, .arg = arg, .kind = kind, .is_set = true, .is_detached = !out};
    timer->timer_entry.home = &shard->timers;
    if (kind != ONCE) {
        periodic(timer)->period = period;
        periodic(timer)->tick = deadline;
    }
    if (shard->timer_count++ == 0) skua__shard_retain(shard);
    if (!is_wanted(timer)) {
        free_and_unlock(timer);
        return -ESHUTDOWN;
    }
    if (out) *out = timer;
    arm_and_unlock(timer, deadline);
    return 0;
}

int skua_schedule_once(skua_timer **out, skua_pool *pool, skua_duration delay, skua_task_fn *fn, void *arg) {
    return schedule(out, pool, ONCE, delay, 0, fn, arg);
}

int skua_schedule_fixed_rate(skua_timer **out, skua_pool *pool, skua_duration first, skua_duration period,
                             skua_task_fn *fn, void *arg) {
    return schedule(out, pool, FIXED_RATE, first, period, fn, arg);
}

int skua_schedule_fixed_delay(skua_timer **out, skua_pool *pool, skua_duration first, skua_duration delay,
                              skua_task_fn *fn, void *arg) {
    return schedule(out, pool, FIXED_DELAY, first, delay, fn, arg);
}

int skua_timer_reset(skua_timer *timer, skua_duration delay) {
    if (!timer) return -EINVAL;
    if (skua__pool_is_inherited(pool_of(timer))) return -ESHUTDOWN;
    const int64_t deadline = from_now(delay);
    lock(timer);
    const bool is_detached = timer->is_detached;
    if (is_detached || skua__pool_is_closed(pool_of(timer))) {
        unlock(timer);
        return is_detached ? -ECANCELED : -ESHUTDOWN;
    }
    timer->is_set = timer->was_reset = true;
    if (timer->kind != ONCE) periodic(timer)->tick = deadline;
    disarm(timer);
    if (timer->is_pending) {
        timer->timer_entry.entry.deadline = deadline;
        unlock(timer);
    } else {
        arm_and_unlock(timer, deadline);
    }
    return 0;
}

bool skua_timer_cancel(skua_timer *timer) {
    if (!timer || skua__pool_is_inherited(pool_of(timer))) return false;
    lock(timer);
    const bool prevented = is_wanted(timer);
    timer->is_set = false;
    disarm(timer);
    unlock(timer);
    return prevented;
}

/* Called with the lock held; releases it. */
static void cancel_run(const skua_timer *timer) {
    timer_run *const run = timer->run;
    skua_waitgroup ended = {0};
    const bool waits = !skua__task_is_in(skua__task_here(), &run->scope);
    if (waits) {
        skua_waitgroup_add(&ended, 1);
        run->ended = &ended;
        skua__store(&run->is_cancelling, true, relaxed);
    }
    unlock(timer);
    skua__scope_cancel(&run->scope);
    if (!waits) return;
    skua__store(&run->is_cancelling, false, release); /* pairs with end_run() */
    skua__waitgroup_wait(&ended, SKUA_FOREVER, "skua_timer_destroy");
}

void skua_timer_destroy(skua_timer *timer) {
    if (!timer || skua__pool_is_inherited(pool_of(timer))) return;
    skua__test_step();
    lock(timer);
    timer->is_set = false;
    timer->is_detached = true;
    disarm(timer);
    if (!timer->is_pending)
        free_and_unlock(timer);
    else if (timer->is_running)
        cancel_run(timer);
    else
        unlock(timer);
}
