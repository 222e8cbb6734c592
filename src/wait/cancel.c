#include "wait/cancel.h"

#include "os/fatal.h"
#include "wait/wait.h"

#include <skua/task.h>

/* Ends a wait of a task whose scope is marked. */
static void interrupt(skua__task *task) {
    if (skua__claim_try_cancel(&task->claim)) skua__wake(task, -ECANCELED, SKUA__WAKE_LAST);
}

static skua__scope *on_parent_cancelled(skua__link *link) {
    skua__task *const task = SKUA__CONTAINER(link, skua__task, link);
    if (!skua__scope_mark(&task->scope)) return NULL;
    interrupt(task); /* it cannot end before we have spread: it must first detach from the scope that we hold */
    return &task->scope;
}

void skua__task_cancel(skua__task *task) {
    if (!skua__scope_mark(&task->scope)) return;
    interrupt(task);
    skua__scope_spread(&task->scope);
}

/* The parent's flag too: the task may not be attached, and whoever has seen a canceller at work must find all of the
 * scope's tasks cancelled. */
SKUA__INLINE bool is_marked(const skua__task *task) {
    return skua__scope_is_cancelled(&task->scope) || (task->parent && skua__scope_is_cancelled(task->parent)) ||
           skua__pool_is_cancelled(task->pool);
}

static bool can_be_cancelled(const skua__task *task) { return task->pool && !skua__task_is_shielded(task); }

static bool is_cancelled(skua__task *task) {
    const skua__task *const anchor = skua__task_anchor(task);
    return can_be_cancelled(task) && ((anchor != task && is_marked(anchor)) || is_marked(task));
}

/* Makes sure that the task will be told, unless its parent is marked already. */
static void attach(skua__task *task) {
    /* The acquire pairs with skua__scope_attach(): a job attaches its root, perhaps while others do. */
    if (!task->parent || skua__load(&task->link.attached, acquire)) return;
    skua__task_mark_dirty(task);
    skua__scope_attach(task->parent, &task->link, on_parent_cancelled);
}

bool skua__task_watch_cancellation(skua__task *task) {
    if (!can_be_cancelled(task)) return false;
    skua__task *const anchor = skua__task_anchor(task);
    if (anchor != task) attach(anchor);
    attach(task);
    return is_cancelled(task);
}

int skua__task_interruption(skua__task *task) {
    if (is_cancelled(task)) return -ECANCELED;
    const int64_t deadline = skua__task_deadline(task);
    return deadline != SKUA__NEVER && skua__clock_now() >= deadline ? -ETIMEDOUT : 0;
}

/* `host` is the calling task or its anchor. */
static bool attach_below(skua__task *task, skua__task *host, skua__link *link, skua__link_fn *on_cancel) {
    if (!can_be_cancelled(task)) return true;
    if (skua__task_watch_cancellation(task)) return false;
    skua__task_mark_dirty(host);
    return skua__scope_attach(&host->scope, link, on_cancel);
}

bool skua__task_adopt(skua__task *task, skua__link *link, skua__link_fn *on_cancel) {
    return attach_below(task, skua__task_anchor(task), link, on_cancel);
}

bool skua_cancelled(void) {
    skua__task *const task = skua__task_here();
    return skua__task_may_be_interrupted(task) && is_cancelled(task);
}

typedef struct SKUA__OVERLAY cancel_hook {
    skua__link link;
    skua_task_fn *fn;
    void *arg;
} cancel_hook;
static_assert(sizeof(cancel_hook) <= sizeof(((skua_cancel_hook *)0)->opaque), "it must fit the caller's storage");

static skua__scope *run_hook(skua__link *link) {
    const cancel_hook *const hook = SKUA__CONTAINER(link, cancel_hook, link);
    skua__task *const canceller = skua__task_here();
    canceller->pinned++; /* it holds the locks of scopes, so it must not leave its thread */
    hook->fn(hook->arg);
    canceller->pinned--;
    return NULL;
}

void skua_cancel_hook_push(skua_cancel_hook *hook, skua_task_fn *fn, void *arg) {
    if (!hook || !fn) skua__fatal(__func__, "the hook or its function is NULL");
    *hook = (skua_cancel_hook){0};
    cancel_hook *const self = (cancel_hook *)hook;
    self->fn = fn;
    self->arg = arg;
    skua__task *const task = skua__task_here();
    if (!attach_below(task, task, &self->link, run_hook)) fn(arg);
}

void skua_cancel_hook_pop(skua_cancel_hook *hook) { skua__link_detach(&((cancel_hook *)hook)->link); }
