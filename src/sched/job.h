/* The side of fork and join that skua/fork.h does not inline. */
#ifndef SKUA_SCHED_JOB_H
#define SKUA_SCHED_JOB_H

#include "sched/task.h"
#include "struct/deque.h"

#include <skua/fork.h>

static inline skua_job *skua__job_of(uintptr_t owner) { return (skua_job *)(owner - SKUA__OWNER_JOB); }

/* Owner, of a deque that is not empty. */
SKUA__INLINE bool skua__newest_is_job(const skua__deque *deque) {
    return skua__deque_peek(deque, skua__load(&deque->bottom, relaxed) - 1) & SKUA__OWNER_JOB;
}

/* Runs a job on a task header that is not its forker's, and tells the joiner. */
void skua__job_run(skua_job *job, skua__task *task);

#endif
