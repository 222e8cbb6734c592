#include "sched/announce.h"

/* The claim of the spinning worker comes first. Pairs with its load of `mail`. */
static bool try_mail(skua__sched *sched, unsigned index, uintptr_t mail) {
    if (!skua__bitmap_take(&sched->spinning, index)) return false;
    skua__store(&sched->workers[index]->mail, mail, release);
    return true;
}

static bool mail_if_spinning(skua__sched *sched, unsigned index, uintptr_t mail) {
    return skua__bitmap_has(&sched->spinning, index) && try_mail(sched, index, mail);
}

/* Returns the worker that it has mailed, or SKUA__BITMAP_NONE. */
static int mail_nearest(skua__sched *sched, unsigned origin, uintptr_t mail) {
    skua__bitmap_pass pass = skua__bitmap_begin(&sched->spinning, origin);
    for (int index; (index = skua__bitmap_next(&pass)) != SKUA__BITMAP_NONE;)
        if (mail_if_spinning(sched, (unsigned)index, mail)) return index;
    return SKUA__BITMAP_NONE;
}

static uintptr_t mail_for(skua__work_source source, unsigned index) {
    return (uintptr_t)index * SKUA__MAIL_KINDS + SKUA__MAIL_SOURCE + source;
}

static bool mail_thief(skua__sched *sched, unsigned index, unsigned distance) {
    const uintptr_t mail = mail_for(SKUA__SOURCE_WORKER, index);
    const unsigned aim = index ^ distance;
    /* The worker that a loop aims at is probably spinning, and to look first would fetch its line twice. */
    if (distance && skua__bitmap_is_usable(&sched->spinning, aim) && try_mail(sched, aim, mail)) return true;
    return mail_nearest(sched, aim, mail) != SKUA__BITMAP_NONE;
}

bool skua__hand_to_spinner(skua__sched *sched, unsigned index, skua__fiber *fiber) {
    assert((uintptr_t)fiber % SKUA__MAIL_KINDS == SKUA__MAIL_FIBER);
    return mail_if_spinning(sched, index, (uintptr_t)fiber);
}

void skua__wake_idle_worker(skua__sched *sched, unsigned origin) {
    if (mail_nearest(sched, origin, SKUA__MAIL_SEARCH) != SKUA__BITMAP_NONE) return;
    const unsigned home = origin / SKUA__CLUSTER_SIZE;
    const unsigned count = skua__clusters_for(skua__sched_parallelism(sched));
    for (unsigned step = 0; step < skua__nearby_steps(home, count); step++) {
        const unsigned index = skua__nearby(home, step);
        if (index < count && skua__cluster_wake_one(skua__sched_cluster(sched, index))) return;
    }
}

unsigned skua__idle_workers(const skua__sched *sched) {
    unsigned count = skua__bitmap_count(&sched->spinning);
    for (unsigned i = skua__clusters_for(skua__sched_parallelism(sched)); i-- > 0;)
        count += skua__cluster_sleepers(skua__sched_cluster(sched, i));
    return count;
}

void skua__list_source(skua__sched *sched, skua__work_source source, unsigned index) {
    skua__bitmap_add(&sched->listed[source], index);
    skua__wake_idle_worker(sched, index);
}

/* A worker goes silent and then sets its bit; a thief clears the bit and then ends the silence. In that order they can
 * never leave it both silent and unlisted. */
void skua__unlist_source(skua__sched *sched, skua__work_source source, unsigned index) {
    if (!skua__bitmap_remove(&sched->listed[source], index) || source != SKUA__SOURCE_WORKER) return;
    /* Unchecked seq_cst: the worker reads it with no fence, and the monitor long after. */
    skua__exchange(&sched->workers[index]->head.must_announce, SKUA__UNLISTED_BY_THIEF, seq_cst);
    skua__sched_alert_monitor(sched, SKUA__MONITOR_SLOW);
}

void skua__announce_shard_slowly(const skua__shard *shard, skua__work_source source) {
    skua__sched *const sched = skua__sched_of(shard->pool);
    const int mailed = mail_nearest(sched, shard->index, mail_for(source, shard->index));
    if (mailed == SKUA__BITMAP_NONE)
        skua__list_source(sched, source, shard->index);
    else if ((unsigned)mailed != shard->index && !skua__worker_here())
        skua__follow_worker(sched, (unsigned)mailed);
}

void skua__announce_many_slowly(skua__worker_head *worker) {
    const skua__worker *const self = (skua__worker *)worker;
    skua__store(&worker->must_announce, SKUA__SILENT, relaxed); /* ordered by the listing */
    skua__list_source(self->sched, SKUA__SOURCE_WORKER, self->index);
}

void skua__announce_one_slowly(skua__worker_head *worker) {
    skua__worker *const self = (skua__worker *)worker;
    const unsigned distance = self->fork_distance;
    self->fork_distance = 0;
    /* After a thief's mark, an earlier entry may have gone unannounced too. */
    const bool is_marked = skua__load(&worker->must_announce, relaxed) != SKUA__UNLISTED;
    const bool is_alone = !is_marked || skua__worker_queued(self) <= 1;
    if (is_alone && is_marked) skua__store(&worker->must_announce, SKUA__UNLISTED, relaxed);
    if (!is_alone || !mail_thief(self->sched, self->index, distance)) skua__announce_many_slowly(worker);
}

void skua__worker_count_local_round(skua__worker *worker) {
    if (skua__watches_shard(worker) || skua__worker_is_spare(worker) || ++worker->local_rounds < SKUA__LOCAL_ROUNDS)
        return;
    /* Unchecked seq_cst: no model has the monitor's pace. */
    skua__store(&worker->sched->shards[worker->index]->is_watched, true, seq_cst); /* before the look at the pace */
    skua__sched_alert_monitor(worker->sched, SKUA__MONITOR_FAST);
}

void skua__shard_end_watch(skua__shard *shard) {
    skua__sched *const sched = skua__sched_of(shard->pool);
    skua__store(&shard->is_watched, false, seq_cst); /* pairs with skua__announce_shard() */
    if (skua__shard_has_inbox_work(shard)) skua__list_source(sched, SKUA__SOURCE_INBOX, shard->index);
    if (skua__shard_has_submitted(shard)) skua__list_source(sched, SKUA__SOURCE_INJECTOR, shard->index);
}

void skua__mute_worker(skua__worker *victim, int64_t end) {
    skua__store(&victim->head.must_announce, SKUA__SILENT, relaxed);
    skua__bitmap_remove(&victim->sched->listed[SKUA__SOURCE_WORKER], victim->index);
    /* Unchecked release: it orders two writes of `must_announce`, which the checker never reorders. */
    skua__store(&victim->mute.end, end, release); /* last: pairs with the victim, whose next word then stands */
    skua__sched_alert_monitor(victim->sched, SKUA__MONITOR_FAST);
}

void skua__resume_announcing(skua__worker *worker) {
    const int64_t mute_end = skua__load(&worker->mute.end, relaxed);
    if (mute_end > worker->now) {
        skua__sched_alert_monitor(worker->sched, SKUA__MONITOR_FAST);
        return;
    }
    /* Unchecked acquire: likewise. */
    if (mute_end) skua__exchange(&worker->mute.end, 0, acquire); /* pairs with skua__mute_worker() */
    skua__store(&worker->head.must_announce, SKUA__UNLISTED, relaxed);
}
