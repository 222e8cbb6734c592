/* What every waiter has, be it a task, a stolen job or a plain thread. All zeroes is a clean one.
 *
 * A header belongs to a stack and serves one task after another, so starting a task writes at most `parent` and
 * `root`, which its end clears. Whatever else changes it sets `dirty`, and skua__task_finish() then cleans up. */
#ifndef SKUA_TASK_TASK_H
#define SKUA_TASK_TASK_H

#include "base/parker.h"
#include "base/tuning.h"
#include "task/claim.h"
#include "task/scope.h"

#include <skua/internal/worker.h>

/* What may end a task's waits, and what hides it. A job takes a copy at its fork. */
typedef struct skua__limits {
    int64_t deadline; /* 0: none */
    uint64_t shields; /* low half: shields in force; high half: those begun since `deadline` was set */
} skua__limits;

typedef struct SKUA__OVERLAY skua__task {
    skua__task_head head;
    skua__limits limits; /* changed only through skua__task_set_limits() */
    skua_pool *pool;     /* NULL for a plain thread; constant */
    skua__scope *parent; /* of its future, group or timer, or of a job's root; constant while it runs */
    skua__claim claim;
    int result;      /* of the wait; written by the claim's winner */
    unsigned pinned; /* it keeps its thread while this is not 0: its blocking sections, and cancel hooks that it runs */
    unsigned worker_index;                  /* of the worker that ran it last, or that a plain thread follows */
    SKUA__ATOMIC(bool) dirty;               /* its jobs may set it too, before their joins */
    bool has_forked;                        /* its outermost fork has yet to be joined */
    SKUA__ATOMIC(bool) fork_has_parent;     /* `parent` is set: beside `root`, so that thieves read one line */
    skua__parker parker;                    /* for waits that keep the thread */
    struct skua__task *root;                /* for a stolen job, the task whose keys and cancellation it shares */
    SKUA__ATOMIC(uint64_t) fork_float_mode; /* at its outermost fork, for its jobs */
    unsigned sections;                      /* depth of blocking sections */
    uint16_t typed_forks, typed_turn;       /* see skua__invoke_typed() */
    uintptr_t stack_floor;                  /* a job may be called while the stack pointer is above this */
    skua__scope scope;
    skua__link link; /* to `parent`; attached only once the task needs to be told */
    SKUA__ATOMIC(struct skua__key_value *) keys;
    SKUA__ATOMIC(uint64_t) id; /* 0 until asked for */
    SKUA__ATOMIC(const char *) name;
    size_t open_forks; /* counted only on a plain thread */
} skua__task;

#define SKUA__SHIELD_OVER_DEADLINE (UINT64_C(1) << 32)

static inline skua__task *skua__task_of(skua__task_head *head) { return (skua__task *)head; }

skua__task *skua__plain_thread_task(void);

SKUA__INLINE skua__task *skua__task_here(void) {
    const skua__worker_head *const worker = skua__worker_head_here();
    return SKUA__LIKELY(worker) ? skua__task_of(worker->task) : skua__plain_thread_task();
}

static inline skua__task *skua__task_root(skua__task *task) { return task->root ? task->root : task; }

/* The root, unless that is a plain thread, which has no id and is never cancelled. */
static inline skua__task *skua__task_anchor(skua__task *task) {
    return task->root && task->root->pool ? task->root : task;
}

/* Whether the task, or the one whose job it is, was started in `scope`. */
static inline bool skua__task_is_in(skua__task *task, const skua__scope *scope) {
    return skua__task_root(task)->parent == scope;
}

static inline void skua__task_mark_dirty(skua__task *task) { skua__store(&task->dirty, true, relaxed); }

static inline bool skua__limits_are_none(skua__limits limits) { return !limits.deadline && !limits.shields; }

static inline void skua__task_set_limits(skua__task *task, skua__limits limits) {
    task->limits = limits;
    task->head.join_floor = skua__limits_are_none(limits) ? task->stack_floor : UINTPTR_MAX;
    task->head.fork_floor = task->has_forked ? task->head.join_floor : UINTPTR_MAX;
    task->head.call_floor = task->typed_forks == SKUA__FORKS_BEFORE_CALLS ? task->stack_floor : UINTPTR_MAX;
}

static inline void skua__task_set_stack_floor(skua__task *task, uintptr_t floor) {
    task->stack_floor = floor;
    skua__task_set_limits(task, task->limits);
}

static inline void skua__task_set_has_forked(skua__task *task, bool has_forked) {
    task->has_forked = has_forked;
    task->typed_forks = 0;
    skua__task_set_limits(task, task->limits);
}

static inline bool skua__task_is_shielded(const skua__task *task) { return task->limits.shields != 0; }

/* The deadline that no shield hides, or SKUA__NEVER. */
static inline int64_t skua__task_deadline(const skua__task *task) {
    const skua__limits limits = task->limits;
    return limits.deadline == 0 || limits.shields >= SKUA__SHIELD_OVER_DEADLINE ? SKUA__NEVER : limits.deadline;
}

/* Puts a task that is about to start below `scope`, which must last until skua__task_finish(). */
SKUA__INLINE void skua__task_start_in(skua__task *task, skua__scope *scope) { task->parent = scope; }

#endif
