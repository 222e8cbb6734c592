#include "pool/blocking.h"

#include "base/minmax.h"
#include "os/fatal.h"
#include "pool/threads.h"
#include "sched/submit.h"
#include "wait/wait.h"

#include <skua/task.h>

bool skua__sections_have_room(const skua_pool *pool) {
    const unsigned open = skua__load(&pool->sections.open, relaxed);
    return pool->is_fixed ||
           (open < skua__load(&pool->sections.ceiling, relaxed) && open + 1 < skua__threads_usable(pool));
}

/* These two are under the lock. */
static void count_open(skua__sections *sections) {
    const unsigned open = skua__load(&sections->open, relaxed) + 1;
    skua__store(&sections->open, open, relaxed);
    sections->peak = skua__max(sections->peak, open);
}

static void admit_waiters_and_unlock(skua_pool *pool) {
    skua__sections *const sections = &pool->sections;
    skua__list admitted = {0};
    for (skua__waiter *waiter;
         skua__sections_have_room(pool) && (waiter = skua__wait_queue_claim_first(&sections->waiters));) {
        count_open(sections);
        skua__list_append(&admitted, &waiter->node);
    }
    skua__lock_release(&sections->lock);
    for (skua__node *node; (node = skua__list_pop(&admitted));)
        skua__wake(skua__waiter_at(node)->task, 0, SKUA__WAKE_LAST);
}

/* Counts the task's section as open. A task that keeps its thread anyway, in a cancel hook, passes the ceiling. */
static bool take_place(const skua__task *task, skua_duration timeout) {
    skua__sections *const sections = &task->pool->sections;
    skua__lock_take(&sections->lock);
    if (skua__sections_have_room(task->pool) || task->pinned) {
        count_open(sections);
        skua__lock_release(&sections->lock);
        return true;
    }
    skua__sched_alert_monitor(&task->pool->sched, SKUA__MONITOR_SLOW); /* to raise the ceiling, or report it */
    skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, timeout, "skua_blocking_begin");
    skua__waiter waiter;
    return skua__wait_in(&wait, &waiter, &sections->waiters, &sections->lock) == 0;
}

static bool begin(skua_duration timeout) {
    skua__task *const task = skua__task_here();
    const bool is_outermost = task->sections == 0 && task->pool;
    /* A guest's thread is the program's own: it cannot exit after a section, and a spare would inherit from it. */
    if (is_outermost && !task->pinned && skua__worker_is_guest(skua__worker_here())) {
        if (timeout == SKUA_NOWAIT) return false;
        do skua_yield();
        while (skua__worker_is_guest(skua__worker_here()));
    }
    if (is_outermost && !take_place(task, timeout)) return false;
    skua__task_mark_dirty(task);
    task->sections++;
    task->pinned++;
    if (!is_outermost) return true;
    skua__worker *const worker = skua__worker_here();
    skua__store(&worker->status.activity, SKUA__WORKER_BLOCKED, relaxed);
    skua__worker_stop_watching(worker);
    if (!skua__list_is_empty(&worker->postponed)) { /* no one else can take them, and the section may wait for one */
        skua__take_postponed(worker);
        skua__announce_many_slowly(&worker->head);
    }
    skua__threads_replace(task->pool, worker);
    if (skua__may_hide_work(worker) && skua__worker_has_work(worker)) skua__announce_many_slowly(&worker->head);
    return true;
}

void skua_blocking_begin(void) { begin(SKUA_FOREVER); }
bool skua__blocking_try_begin(void) { return begin(SKUA_NOWAIT); }

void skua_blocking_end(void) {
    skua__task *const task = skua__task_here();
    if (task->sections == 0) skua__fatal(__func__, "no blocking section is open");
    task->pinned--;
    if (--task->sections > 0 || !task->pool) return;
    skua__store(&skua__worker_here()->status.activity, SKUA__WORKER_RUNNING, relaxed);
    /* The monitor lets the spare go, unless it is needed again. */
    skua__sections *const sections = &task->pool->sections;
    skua__lock_take(&sections->lock);
    skua__store(&sections->open, skua__load(&sections->open, relaxed) - 1, relaxed);
    sections->ended++;
    admit_waiters_and_unlock(task->pool);
}

void skua__blocking_abandon(void) {
    skua__worker *const worker = skua__worker_here();
    while (skua__worker_task(worker)->sections) skua_blocking_end();
    skua__store(&worker->status.is_altered, true, relaxed);
    worker->detours |= SKUA__DETOUR_LEAVE;
}

skua__section_counts skua__sections_count(skua_pool *pool) {
    skua__sections *const sections = &pool->sections;
    skua__lock_take(&sections->lock);
    const skua__section_counts counts = {sections->peak, sections->ended,
                                         !skua__wait_queue_is_empty(&sections->waiters)};
    sections->peak = skua__load(&sections->open, relaxed);
    admit_waiters_and_unlock(pool); /* the pool may have grown */
    return counts;
}

void skua__sections_set_ceiling(skua_pool *pool, unsigned ceiling) {
    skua__lock_take(&pool->sections.lock);
    skua__store(&pool->sections.ceiling, ceiling, relaxed);
    admit_waiters_and_unlock(pool);
}
