#include "sched/wake.h"

#include "os/size.h"

static void signal_sleeper(skua__worker *worker, skua__berth *berth) {
    if (berth)
        berth->interrupt(berth);
    else
        skua__parker_signal(&worker->parker);
}

void skua__pool_rouse(skua_pool *pool, uint32_t kinds) {
    skua__berth *berth = NULL;
    skua__sleeper *const sleeper = skua__idle_pick(&pool->idle, kinds, &berth);
    if (sleeper) signal_sleeper(SKUA__CONTAINER(sleeper, skua__worker, sleeper), berth);
}

void skua__worker_rouse(skua__worker *worker) {
    skua__berth *berth = NULL;
    if (skua__idle_pick_this(&worker->pool->idle, &worker->sleeper, &berth)) signal_sleeper(worker, berth);
}

void skua__announce_fork(skua__worker_head *worker) {
    skua__pool_rouse(((skua__worker *)worker)->pool, SKUA__WORK_SPAWNED);
}

void skua__mailbox_send(skua_pool *pool, skua__mailbox *mailbox, skua__node *node) {
    skua__pool_retain(pool); /* the work may finish, and the pool be destroyed, before we have announced it */
    skua__lock_take(&mailbox->lock);
    skua__list_append(&mailbox->nodes, node);
    skua__fetch_add(&mailbox->count, 1, seq_cst); /* pairs with a sleeper's last look: see sched/idle.h */
    skua__lock_release(&mailbox->lock);
    skua__pool_announce(pool);
    skua__pool_release(pool);
}

skua__list skua__mailbox_take(const skua_pool *pool, skua__mailbox *mailbox, size_t max) {
    skua__list taken = {0};
    skua__lock_take(&mailbox->lock);
    const size_t count = skua__load(&mailbox->count, relaxed);
    const size_t share = (count + pool->options.workers - 1) / pool->options.workers;
    const size_t goal = skua__smaller(share, max);
    for (size_t i = 0; i < goal; i++) skua__list_append(&taken, skua__list_pop(&mailbox->nodes));
    skua__store(&mailbox->count, count - goal, relaxed);
    skua__lock_release(&mailbox->lock);
    return taken;
}

void skua__wake_from_afar(skua__task *task) {
    skua_pool *const pool = task->pool;
    if (!pool || task->pinned) {
        skua__parker_signal(&task->parker);
    } else if (!skua__pool_is_inherited(pool)) {
        skua__event_wake(skua__worker_here(), skua__fiber_of(task));
        skua__mailbox_send(pool, &pool->woken, &skua__fiber_of(task)->node);
    }
}
