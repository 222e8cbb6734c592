#include "sched/huddle.h"

#include "sched/steal.h"

enum {
    LOST_FRACTION = 4, /* a worker that loses one part in this many is fighting */
    LEASE = 250000,    /* of an offer, a spell or a guest's patience; more than the time between two reviews */
    SHORTEST_SPELL = 500000,
    LONGEST_SPELL = 8000000,
    RELAPSE_TIME = 1000000,
};

static void host(skua__worker *worker, skua__worker *guest) {
    skua__chores *const chores = &worker->chores;
    if (worker->now >= chores->spell_end) {
        const bool relapsed = worker->now < chores->spell_end + RELAPSE_TIME;
        chores->spell = relapsed ? skua__clock_earlier(2 * chores->spell, LONGEST_SPELL) : SHORTEST_SPELL;
        chores->spell_end = worker->now + chores->spell;
    }
    skua__store(&worker->keeps_until, worker->now + LEASE, relaxed);
    skua__steal_all(worker, guest);
}

bool skua__huddle_review(skua__worker *worker, int64_t elapsed, bool is_brisk) {
    skua__huddle *const huddle = &worker->pool->huddle;
    const int64_t now = worker->now;
    const bool is_host = skua__load(&huddle->host, relaxed) == worker;
    skua__worker *const guest = is_host ? skua__load(&huddle->guest, relaxed) : NULL;
    if (guest)
        host(worker, guest);
    else if (is_brisk && now < worker->chores.spell_end)
        skua__store(&worker->keeps_until, skua__clock_earlier(now + LEASE, worker->chores.spell_end), relaxed);

    if (skua__seat_collect_lost_time(worker->seat) * LOST_FRACTION < elapsed || !is_brisk) return false;
    if (!is_host && now < skua__load(&huddle->offer_end, relaxed)) return true;
    skua__store(&huddle->host, worker, relaxed);
    skua__store(&huddle->offer_end, now + LEASE, relaxed);
    return false;
}

void skua__huddle_join(skua__worker *worker) {
    skua__huddle *const huddle = &worker->pool->huddle;
    skua__worker *none = NULL;
    if (!skua__cas(&huddle->guest, &none, worker, relaxed, relaxed)) return;
    const int64_t end = skua__clock_now() + LEASE;
    skua__store(&worker->keeps_until, end, relaxed);
    for (unsigned round = 0; skua__worker_queued(worker) > 0 && skua__clock_now() < end;) skua__backoff(&round);
    skua__store(&worker->keeps_until, 0, relaxed);
    skua__store(&huddle->guest, NULL, relaxed);
}
