#include "sched/huddle.h"

#include "sched/steal.h"
#include "sched/wake.h"

#ifndef SKUA__HUDDLE_LOSS    /* the simulator varies these */
#define SKUA__HUDDLE_LOSS 25 /* the percentage of its time that a fighting worker loses */
#define SKUA__HUDDLE_PACE 50 /* the most time for a unit of budget, losses aside: so 150 ns a call, or 600 a switch */
#endif

enum {
    TRIP_TIME = 60,  /* between near cores */
    HOP_TIME = 5000, /* a theft, and a search by the worker that lost the mutex */
    LEASE = 250000,  /* of an offer, a spell or a guest's patience; more than the time between two reviews */
    SHORTEST_SPELL = 500000,
    LONGEST_SPELL = 8000000,
    RELAPSE_TIME = 1000000,
};

static void take_in_guests(skua__worker *worker) {
    const skua_pool *const pool = worker->pool;
    skua__chores *const chores = &worker->chores;
    if (worker->now >= chores->spell_end) {
        const bool relapsed = worker->now < chores->spell_end + RELAPSE_TIME;
        chores->spell = relapsed ? skua__clock_earlier(2 * chores->spell, LONGEST_SPELL) : SHORTEST_SPELL;
        chores->spell_end = worker->now + chores->spell;
    }
    skua__store(&worker->keeps_until, worker->now + LEASE, relaxed);
    for (unsigned i = 0; i < skua__pool_worker_count(pool); i++)
        if (skua__load(&pool->workers[i]->is_guest, relaxed)) skua__steal_all(worker, pool->workers[i]);
}

/* The work that follows a fight would often be over before the lease and then a thief's nap had run out. */
static void release_unstarted(skua__worker *worker) {
    if (worker->now >= skua__load(&worker->keeps_until, relaxed) || !skua__worker_has_unstarted(worker)) return;
    skua__store(&worker->keeps_until, 0, relaxed);
    skua__pool_rouse(worker->pool, SKUA__WORK_ANY); /* even one that has declined it */
}

bool skua__huddle_review(skua__worker *worker, int64_t elapsed, int64_t spent) {
    skua__huddle *const huddle = &worker->pool->huddle;
    const int64_t now = worker->now;
    const skua__losses lost = skua__seat_collect_losses(worker->seat);
    const bool is_brisk = elapsed - lost.time < spent * SKUA__HUDDLE_PACE;
    const bool is_host = skua__load(&huddle->host, relaxed) == worker;
    if (is_host && skua__load(&huddle->guests, relaxed))
        take_in_guests(worker);
    else if (!is_brisk)
        release_unstarted(worker);
    else if (now < worker->chores.spell_end)
        skua__store(&worker->keeps_until, skua__clock_earlier(now + LEASE, worker->chores.spell_end), relaxed);

    const int64_t waste = lost.time + lost.trips * TRIP_TIME + lost.hops * HOP_TIME;
    if (!is_brisk || waste * 100 < elapsed * SKUA__HUDDLE_LOSS) return false;
    if (!is_host && now < skua__load(&huddle->offer_end, relaxed)) return true;
    skua__store(&huddle->host, worker, relaxed);
    skua__store(&huddle->offer_end, now + LEASE, relaxed);
    return false;
}

bool skua__huddle_may_delegate(const skua__worker *worker) {
    if (worker->now >= skua__load(&worker->keeps_until, relaxed)) return false;
    for (unsigned i = 0; i < skua__pool_worker_count(worker->pool); i++)
        if (skua__load(&worker->pool->workers[i]->is_idle, relaxed)) return true;
    return false;
}

void skua__huddle_join(skua__worker *worker) {
    skua__huddle *const huddle = &worker->pool->huddle;
    const int64_t end = skua__clock_now() + LEASE;
    skua__store(&worker->keeps_until, end, relaxed);
    skua__store(&worker->is_guest, true, relaxed);
    skua__fetch_add(&huddle->guests, 1, relaxed);
    for (unsigned round = 0; skua__worker_queued(worker) > 0 && skua__clock_now() < end;) skua__backoff(&round);
    skua__fetch_sub(&huddle->guests, 1, relaxed);
    skua__store(&worker->is_guest, false, relaxed);
    skua__store(&worker->keeps_until, 0, relaxed);
}
