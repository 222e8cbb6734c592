#include "pool/borrow.h"

#include "os/keep_errno.h"
#include "os/rcu.h"
#include "pool/drain.h"
#include "pool/overflow.h"
#include "pool/spawn.h"
#include "pool/threads.h"
#include "sched/guest.h"

/* In a plain thread's storage, after its sampler. */
typedef struct guest_thread {
    int32_t id;          /* the kernel's, or 0 before step 1 */
    unsigned generation; /* of the process in which it had that id */
} guest_thread;
static_assert(sizeof(skua__task) + sizeof(skua__sampler) + sizeof(guest_thread) <= SKUA__THREAD_STORAGE_SIZE,
              "it must fit the thread's storage");

static bool takes_guests(const skua_pool *pool) {
    return !SKUA__TESTING && !pool->options.on_thread_start && !pool->options.on_thread_stop && !pool->is_bounded &&
           (pool->is_fixed || pool->has_soft_ceiling);
}

/* Step 1. Returns the thread's id, or 0 if there is no memory. */
static int32_t prepare_thread(void) {
    guest_thread *const self = (guest_thread *)(skua__thread_sampler() + 1);
    if (SKUA__LIKELY(self->id && self->generation == skua__process_generation)) return self->id;
    if (!skua__signal_stack_ensure()) return 0;
    skua__rcu_prepare_thread();
    *self = (guest_thread){skua__thread_id(), skua__process_generation};
    return self->id;
}

/* Attaches the calling thread to the worker for the length of skua__guest_run(), and returns its result. */
static bool run_attached(skua__worker *worker, skua__item item, int32_t id) {
    const skua__kept_errno error = skua__errno_keep();
    const uint64_t floats = skua__float_state();
    const int cancel_state = skua__thread_disable_cancel(); /* it would unwind a fiber */
    skua__worker_attach(worker);
    skua__saved_state saved;
    const bool is_plain = skua__thread_state_is_plain(&worker->thread_state);
    if (!is_plain) skua__thread_state_save(&worker->thread_state, &saved);
    skua__store(&worker->status.thread_id, -id, relaxed);

    const bool has_run = skua__guest_run(worker, item);
    skua__drain_on_idle(worker->pool, true);

    skua__store(&worker->status.thread_id, 0, relaxed);
    if (!is_plain) skua__thread_state_restore(&worker->thread_state, &saved);
    skua__worker_detach(worker);
    skua__thread_restore_cancel(cancel_state);
    skua__float_state_change(0, floats);
    skua__errno_put_back(&error);
    return has_run;
}

/* Steps 2 to 4. */
static bool visit(skua__shard *shard, skua__item item, const skua_job *job, int32_t id) {
    skua_pool *const pool = shard->pool;
    skua__thread_record *const record = skua__threads_take_guest_record(pool);
    if (!record) return false;
    const bool has_place = skua__guest_borrow_place(&pool->sched);
    const bool is_admitted = has_place && skua__admit(shard) == 0;
    record->worker.visit = (skua__visit){.caller = skua__task_here(), .job_state = &job->state};
    const bool has_run = is_admitted && run_attached(&record->worker, item, id);
    if (is_admitted && !has_run) skua__pool_retract(pool);
    skua__threads_put_guest_record(pool, record);
    if (has_place) skua__guest_return_place(&pool->sched);
    return has_run;
}

bool skua__pool_run_as_guest(skua_pool *pool, skua__item item, const skua_job *job) {
    assert(!skua__worker_here() && item.arg == job);
    if (!takes_guests(pool) || skua__pool_is_closed(pool) || skua__lacks_stacks(pool)) return false;
    skua__shard *const shard = skua__pool_retain(pool); /* it may be destroyed as soon as the place is returned */
    const int32_t id = prepare_thread();
    const bool has_run = id && visit(shard, item, job, id);
    skua__shard_release(shard);
    return has_run;
}
