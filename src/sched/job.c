#include "sched/job.h"

#include "worker/finish.h"

skua__task *skua__job_run(skua_job *job, skua__task *task, bool is_from_outside) {
    skua__job_moved((uintptr_t)job + SKUA__OWNER_JOB, SKUA__JOB_NO_INDEX); /* that index will be used again */
    const uintptr_t state = skua__load(&job->state, relaxed);
    skua__task *const forker = (skua__task *)(state & ~(uintptr_t)SKUA__JOB_FLAGS);
    skua__task *const root = skua__task_root(forker);
    task->root = root;
    if (state & SKUA__JOB_LIMITED) {
        skua__task_mark_dirty(task);
        skua__task_set_limits(task, skua__job_limits(job, state));
    }
    /* Otherwise only this pool's own flag can cancel it. */
    if (skua__load(&forker->fork_has_parent, relaxed) || (is_from_outside && root->pool))
        skua__task_start_in(task, &root->scope);
    const uint64_t float_mode = skua__load(&forker->fork_float_mode, relaxed);
    if (SKUA__UNLIKELY(float_mode)) skua__float_mode_set(float_mode);

    skua__test_start();
    job->fn(job->arg);

    skua__task_finish(task);
    task->root = NULL;
    /* Pairs with the joiner, in both directions: the job's effects one way, the open claim the other. */
    const bool is_awaited = skua__exchange(&job->state, SKUA__JOB_DONE, acq_rel) & SKUA__JOB_AWAITED;
    return is_awaited && skua__claim_try(&forker->claim) ? forker : NULL;
}

void skua__early_join_add(skua__sched *sched, skua__early_join *join) {
    skua__lock_take(&sched->early_joins_lock);
    skua__list_append(&sched->early_joins, &join->node);
    skua__lock_release(&sched->early_joins_lock);
}

void skua__early_join_remove(skua__sched *sched, const skua__early_join *join) {
    skua__lock_take(&sched->early_joins_lock);
    skua__list_remove(&sched->early_joins, &join->node);
    skua__lock_release(&sched->early_joins_lock);
}

bool skua__has_held_up_join(skua__sched *sched) {
    skua__lock_take(&sched->early_joins_lock);
    skua__node *node = sched->early_joins.first;
    while (node && !skua__job_is_in_deque(SKUA__CONTAINER(node, skua__early_join, node)->job)) node = node->next;
    skua__lock_release(&sched->early_joins_lock);
    return node != NULL;
}
