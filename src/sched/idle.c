#include "sched/idle.h"

#include "os/fence.h"

/* Republishes `wanted`, releases the lock, and returns what it published. */
static uint32_t publish_and_unlock(skua__idle *idle) {
    const uint32_t wanted = idle->searching > 0 || idle->sleeping == 0 ? 0 : ~idle->declined;
    /* Pairs with an outside producer's load of `wanted`: it sees this, or our recheck sees its work. */
    if (wanted != skua__load(&idle->wanted, relaxed)) skua__store(&idle->wanted, wanted, seq_cst);
    skua__lock_release(&idle->lock);
    return wanted;
}

static skua__idle_counts count_and_unlock(skua__idle *idle) {
    const skua__idle_counts counts = {idle->running, idle->searching, idle->sleeping};
    publish_and_unlock(idle);
    return counts;
}

/* Whether a running member could have queued work that no searcher will notice. */
static bool lacks_searcher(const skua__idle *idle) { return idle->running > 0 && idle->searching == 0; }

/* And no napper either, although someone sleeps. */
static bool is_unguarded(const skua__idle *idle) { return lacks_searcher(idle) && idle->sleeping > 0 && !idle->napper; }

static void dismiss_napper(skua__idle *idle) {
    idle->napper = NULL;
    idle->declined = 0;
}

static void make_searcher(skua__idle *idle, skua__sleeper *sleeper) {
    skua__list_remove(&idle->sleepers, &sleeper->node);
    sleeper->listed = false;
    idle->sleeping--;
    idle->searching++;
    if (idle->napper == sleeper) dismiss_napper(idle);
}

void skua__idle_join(skua__idle *idle) {
    skua__lock_take(&idle->lock);
    idle->running++;
    skua__lock_release(&idle->lock);
}

void skua__idle_leave(skua__idle *idle) {
    skua__lock_take(&idle->lock);
    idle->running--;
    skua__lock_release(&idle->lock);
}

skua__idle_counts skua__idle_count(skua__idle *idle) {
    skua__lock_take(&idle->lock);
    return count_and_unlock(idle);
}

skua__idle_counts skua__idle_begin_search(skua__idle *idle) {
    skua__lock_take(&idle->lock);
    idle->running--;
    idle->searching++;
    return count_and_unlock(idle);
}

skua__idle_duty skua__idle_end_search(skua__idle *idle) {
    skua__idle_duty duty = {0};
    skua__lock_take(&idle->lock);
    idle->searching--;
    duty.relays = is_unguarded(idle);
    idle->running++;
    duty.recheck = publish_and_unlock(idle);
    return duty;
}

skua__idle_duty skua__idle_begin_sleep(skua__idle *idle, skua__sleeper *sleeper, skua__sleep_request request) {
    skua__idle_duty duty = {0};
    skua__lock_take(&idle->lock);
    idle->searching--;
    idle->sleeping++;
    sleeper->listed = true;
    sleeper->berth = request.berth;
    (request.watches ? skua__list_append : skua__list_prepend)(&idle->sleepers, &sleeper->node);
    /* One that declines more than the napper takes its place, or its last look would never let it sleep. */
    if (request.naps && request.declined & ~idle->declined && lacks_searcher(idle)) dismiss_napper(idle);
    const bool unguarded = is_unguarded(idle);
    duty.naps = unguarded && request.naps;
    if (duty.naps) {
        idle->napper = sleeper;
        idle->declined = request.declined;
    }
    duty.recheck = publish_and_unlock(idle);
    if (unguarded && !duty.naps) skua__heavy_fence(); /* pairs with the light fence in skua__is_wanted() */
    return duty;
}

bool skua__idle_end_sleep(skua__idle *idle, skua__sleeper *sleeper) {
    struct skua__berth *berth;
    return !skua__idle_pick_this(idle, sleeper, &berth);
}

skua__sleeper *skua__idle_pick(skua__idle *idle, uint32_t kinds, struct skua__berth **berth) {
    skua__sleeper *sleeper = NULL;
    skua__lock_take(&idle->lock);
    if (skua__load(&idle->wanted, relaxed) & kinds) {
        sleeper = idle->napper ? idle->napper : SKUA__CONTAINER(idle->sleepers.first, skua__sleeper, node);
        *berth = sleeper->berth;
        make_searcher(idle, sleeper);
    }
    publish_and_unlock(idle);
    return sleeper;
}

bool skua__idle_pick_this(skua__idle *idle, skua__sleeper *sleeper, struct skua__berth **berth) {
    skua__lock_take(&idle->lock);
    const bool listed = sleeper->listed;
    *berth = sleeper->berth;
    if (listed) make_searcher(idle, sleeper);
    publish_and_unlock(idle);
    return listed;
}
