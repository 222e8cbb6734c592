/* The pool's `poller` and each berth's `taken` are seq_cst. They pair with a sleeper's last look (sched/idle.h), and
 * with whoever leaves the other berth at the same time: one of us sees that no one watches. */
#include "sched/poller.h"

#include "sched/wake.h"

void skua__pool_set_poller(skua_pool *pool, skua__poller *poller) {
    skua__store(&pool->poller, poller, seq_cst);
    skua__pool_announce(pool);
}

static bool is_taken(const skua__berth *berth) { return skua__load(&berth->taken, seq_cst); }

static bool try_take(skua__berth *berth) {
    return skua__load(&berth->is_open, relaxed) && !is_taken(berth) && !skua__exchange(&berth->taken, true, seq_cst);
}

/* The timekeeper prefers to stand by. In the main berth every event would make it pass the watch on. */
skua__berth *skua__berth_take(skua__worker *worker, bool keeps_time) {
    skua__poller *const poller = skua__load(&worker->pool->poller, seq_cst);
    if (!poller) return NULL;
    const bool may_stand_by = !worker->pacing.shuns_standby;
    worker->pacing.shuns_standby = false;
    if (may_stand_by && keeps_time && try_take(&poller->standby)) return &poller->standby;
    if (try_take(&poller->main)) return &poller->main;
    return may_stand_by && try_take(&poller->standby) ? &poller->standby : NULL;
}

static void give_back(skua__worker *worker, skua__berth *berth) {
    skua__store(&berth->taken, false, seq_cst);
    worker->owes_watch = true; /* another may have gone to sleep on its futex meanwhile */
}

void skua__berth_leave(skua__worker *worker, skua__berth *berth, bool ready) {
    skua__poller *const poller = skua__load(&worker->pool->poller, relaxed); /* seen when the berth was taken */
    if (ready && berth == &poller->main) poller->dispatch(poller);
    give_back(worker, berth);
    /* Events that another has yet to collect would end every wait in the standby at once. */
    if (ready && berth == &poller->standby) worker->pacing.shuns_standby = !skua__gather_events(worker);
}

bool skua__gather_events(skua__worker *worker) {
    skua__poller *const poller = skua__load(&worker->pool->poller, seq_cst);
    if (!poller || !try_take(&poller->main)) return false;
    if (poller->main.wait(&poller->main, 0)) poller->dispatch(poller);
    give_back(worker, &poller->main);
    return true;
}

bool skua__poller_is_free(const skua_pool *pool) {
    const skua__poller *const poller = skua__load(&pool->poller, seq_cst);
    return poller && !is_taken(&poller->main);
}

bool skua__poller_is_unwatched(const skua_pool *pool) {
    const skua__poller *const poller = skua__load(&pool->poller, seq_cst);
    return poller && !is_taken(&poller->main) && !is_taken(&poller->standby);
}
