/* A fiber is a stack with this header at its top. Each runs a worker loop at its base, which calls tasks. A task that
 * waits keeps its fiber, and the worker goes on with another. A free fiber stays suspended in its loop. */
#ifndef SKUA_WORKER_FIBER_H
#define SKUA_WORKER_FIBER_H

#include "stack/context.h"
#include "stack/stack.h"
#include "task/task.h"
#include "worker/load.h"
#include "worker/timers.h"

/* scavenger.c has the table of these. */
typedef enum skua__scavenge_state {
    SKUA__STACK_CLEAN,
    SKUA__STACK_WATCHED,
    SKUA__STACK_MARKED,
    SKUA__STACK_DISCARDING,
} skua__scavenge_state;

/* The scavenger's record of one fiber, under its lock. */
typedef struct skua__scavenging {
    skua__node node;
    int64_t off_cpu_since; /* the first visit that found it off the CPU since it last ran, or SKUA__NEVER */
    skua__scavenge_state state;
} skua__scavenging;

/* A park and a wake-up touch only the first two cache lines, which end within `task`. */
typedef struct skua__fiber {
    skua__context context;
    /* Set from skua__fiber_enter() until its registers are saved again. A woken fiber may be queued before that. */
    SKUA__ATOMIC(bool) on_cpu;
    SKUA__ATOMIC(bool) was_entered;    /* set with `on_cpu`; the scavenger clears it */
    SKUA__ATOMIC(bool) has_slow_entry; /* it borrows its guard or is not WATCHED; written under the scavenger's lock */
    bool borrows_guard;                /* copied from the stack */
    bool has_stamp;                    /* `woken` is set: by the waker, and cleared by the fiber */
    /* For dumps; written by the fiber. */
    SKUA__ATOMIC(const char *) waits_in; /* the call that it is parked in, or NULL */
    SKUA__ATOMIC(const void *) waits_on;
    SKUA__ATOMIC(int64_t) waits_since; /* the worker's last reading of the clock before the wait */
    skua__node node;                   /* in a run queue or a list of woken or free fibers */
    skua__task task;
    SKUA__ATOMIC(skua_task_fn *) fn; /* of the task on it, for dumps; NULL between tasks */
    skua__stamp woken;
    uint32_t traced_wake; /* the trace's number for its last wake, or 0; written by the waker */
    skua__timer_entry timeout;
    skua__stack *stack;              /* NULL for a thread's own; constant */
    struct skua__fiber_store *store; /* likewise */
    skua__context *borrowed;         /* the extra stack that a deep job of a blocking section is on, or NULL */
    skua__node registered;           /* in the store's `all` */
    char *traced_name;               /* a copy of the task's name, while there is a trace; or NULL */
    skua__scavenging scavenging;
} skua__fiber;

static inline skua__fiber *skua__fiber_of(skua__task *task) { return SKUA__CONTAINER(task, skua__fiber, task); }
static inline skua__fiber *skua__fiber_at(skua__node *node) { return SKUA__CONTAINER(node, skua__fiber, node); }

#endif
