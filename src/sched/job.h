/* A job on a worker that is not its forker's. skua/fork.h and flow/fork.c have the forker's side. */
#ifndef SKUA_SCHED_JOB_H
#define SKUA_SCHED_JOB_H

#include "worker/worker.h"

#include <skua/fork.h>

/* A job's `state` is SKUA__JOB_DONE, or its forker's address plus these flags. */
enum {
    SKUA__JOB_DONE = 0,
    SKUA__JOB_AWAITED = 1,  /* the forker is parked, or about to be */
    SKUA__JOB_LIMITED = 2,  /* `limits` is filled in */
    SKUA__JOB_UNQUEUED = 4, /* it runs in its join */
    SKUA__JOB_FLAGS = 7,
};

/* The `index` of a job that no deque holds. A join adds one to it. */
#define SKUA__JOB_NO_INDEX (INT64_MAX - 1)

static inline bool skua__job_is_in_deque(const skua_job *job) {
    const int64_t index = skua__load(&job->index, relaxed);
    return index != SKUA__JOB_NO_INDEX && ~index != SKUA__JOB_NO_INDEX;
}

static inline skua__limits skua__job_limits(const skua_job *job, uintptr_t state) {
    return state & SKUA__JOB_LIMITED ? (skua__limits){(int64_t)job->limits[0], job->limits[1]} : (skua__limits){0};
}

/* Owner, of a deque that is not empty. */
SKUA__INLINE bool skua__newest_is_job(const skua__deque *deque) {
    return skua__deque_peek(deque, skua__load(&deque->bottom, relaxed) - 1) & SKUA__OWNER_JOB;
}

/* Runs a job on a task header that is not its forker's. `is_from_outside`: the forker is not a task of this pool.
 * Returns the forker if the caller must now wake it. */
skua__task *skua__job_run(skua_job *job, skua__task *task, bool is_from_outside);

/* A join that began to wait while its job was still in a deque. It is listed so that the monitor can see that a started
 * task depends on queued work. */
typedef struct skua__early_join {
    skua__node node;
    const skua_job *job;
} skua__early_join;

void skua__early_join_add(skua__sched *sched, skua__early_join *join);
void skua__early_join_remove(skua__sched *sched, const skua__early_join *join);

/* Whether the job of some such join has yet to start. */
bool skua__has_held_up_join(skua__sched *sched);

#endif
