/* How idle workers learn of work. They never scan other workers' queues: whoever queues work tells one of them.
 *
 * A source is a worker's own queues, a shard's injector, or a shard's inboxes. The invariant: a source that holds work
 * is in its `listed` bitmap, or each of its entries has a spinning worker on its way. The last three paragraphs give
 * the exceptions.
 *
 * A producer, after it has queued work in a source that is not listed:
 *   1. If the work is one entry, and some worker is spinning, it claims the nearest by removing it from `spinning`, and
 *      mails it the source. That is all, and it touches no line that the whole pool shares.
 *   2. Otherwise it lists the source, and then wakes one idle worker, if there is one.
 * While a source is listed, its producers do nothing more.
 *
 * A consumer (sched/idle.h):
 *   3. It registers as spinning or sleeping, and then looks at `listed` once more. That pairs with step 2: all is
 *      seq_cst, so it sees the source or is woken.
 *   4. When it finds a listed source empty, it unlists it and then looks at the source once more.
 *   5. When it has found work and some source is still listed, it wakes another. So does any surplus that it took. The
 *      number of workers awake therefore doubles for as long as there is work for them.
 *
 * A shard's producers are seq_cst, which pairs with step 4. A worker instead reads its own `must_announce` with no
 * fence, so that a fork costs no atomic instruction, and may miss step 4 by a few nanoseconds. Its next announcement
 * repairs that. If it stalls first, the monitor does, for which step 4 leaves a mark.
 *
 * A worker whose tasks are not worth stealing is muted for a time, by a thief or by itself: it is not listed, and
 * announces nothing. Its first tick after that time ends the mute. The monitor brings a late tick forward, and lists a
 * worker that stalls.
 *
 * Likewise a shard's producers announce nothing while it is watched: its own worker is taking a stream of short tasks
 * from it, and others would only draw them away from their cache. Whoever ends that announces what the shard holds: the
 * worker, when it takes other work, blocks, sleeps or falls behind; or the monitor, if it stalls. */
#ifndef SKUA_SCHED_ANNOUNCE_H
#define SKUA_SCHED_ANNOUNCE_H

#include "worker/worker.h"

/* The values of a worker's `must_announce`. */
enum {
    SKUA__SILENT,           /* it is listed, muted or idle */
    SKUA__UNLISTED,         /* its last announcement found a spinning worker, or it has made none */
    SKUA__UNLISTED_BY_THIEF /* step 4's mark */
};

/* A spinning worker's `mail` is 0, or one of these with an index above it, or the address of a fiber to resume. */
typedef enum skua__mail_kind {
    SKUA__MAIL_FIBER,
    SKUA__MAIL_SEARCH,                                   /* look at what is listed */
    SKUA__MAIL_SOURCE,                                   /* plus a skua__work_source: take from that one */
    SKUA__MAIL_LEND = SKUA__MAIL_SOURCE + SKUA__SOURCES, /* sleep, as a guest's lender: see sched/guest.h */
    SKUA__MAIL_KINDS = 8,
} skua__mail_kind;

/* Steps 1 and 2, for a shard. The caller has queued one entry with a seq_cst write, and keeps the pool's memory alive.
 */
void skua__announce_shard_slowly(const skua__shard *shard, skua__work_source source);

SKUA__INLINE void skua__announce_shard(const skua__shard *shard, skua__work_source source) {
    /* Pairs with skua__shard_end_watch(). */
    if (!skua__load(&shard->is_watched, seq_cst) &&
        !skua__bitmap_has(&skua__sched_of(shard->pool)->listed[source], shard->index))
        skua__announce_shard_slowly(shard, source);
}

/* Step 2, by anyone. */
void skua__list_source(skua__sched *sched, skua__work_source source, unsigned index);

/* The first half of step 4. */
void skua__unlist_source(skua__sched *sched, skua__work_source source, unsigned index);

/* Has one idle worker search, if there is any: a spinning one before a sleeper, and the nearest to worker `origin`. */
void skua__wake_idle_worker(skua__sched *sched, unsigned origin);

/* Gives a runnable fiber to that worker, if it is spinning. */
bool skua__hand_to_spinner(skua__sched *sched, unsigned index, skua__fiber *fiber);

/* The number of spinning and sleeping workers. */
unsigned skua__idle_workers(const skua__sched *sched);

/* Whether the shard's cluster has one. */
static inline bool skua__has_idle_worker(const skua__shard *member) {
    return skua__cluster_sleepers(member->cluster) > 0 ||
           skua__load(skua__bitmap_word(&skua__sched_of(member->pool)->spinning, member->index), seq_cst);
}

/* For a thief, or the victim itself: mutes the victim until `end`. */
void skua__mute_worker(skua__worker *victim, int64_t end);

/* For a worker that leaves the idle state, or whose mute may be over: announces new work again, unless it is muted. */
void skua__resume_announcing(skua__worker *worker);

/* For the monitor, or a task that has read the clock: brings the worker's next tick forward, if that will end a mute.
 */
static inline void skua__end_mute_if_due(skua__worker *worker, int64_t now) {
    const int64_t end = skua__load(&worker->mute.end, relaxed);
    if (end && end <= now) skua__store(&worker->head.budget, 0, relaxed);
}

/* For a worker that has found work in its own shard. After enough such rounds it watches the shard. */
void skua__worker_count_local_round(skua__worker *worker);

SKUA__INLINE bool skua__watches_shard(const skua__worker *worker) { return worker->local_rounds == SKUA__LOCAL_ROUNDS; }

/* Anyone. */
void skua__shard_end_watch(skua__shard *shard);

SKUA__INLINE void skua__worker_stop_watching(skua__worker *worker) {
    if (SKUA__UNLIKELY(skua__watches_shard(worker))) skua__shard_end_watch(worker->sched->shards[worker->index]);
    worker->local_rounds = 0;
}

/* For a parallel loop, before a fork: asks for the spinning worker whose index differs from the caller's by XOR with
 * `distance`. So halves of the loop go to halves of the pool, each time alike, and the small pieces stay in one cache.
 */
SKUA__INLINE void skua__aim_next_fork(skua__worker *worker, unsigned distance) { worker->fork_distance = distance; }

/* Whether work may wait behind this worker with no idle one told of it. */
static inline bool skua__may_hide_work(const skua__worker *worker) {
    return skua__load(&worker->mute.end, relaxed) ||
           skua__load(&worker->head.must_announce, relaxed) == SKUA__UNLISTED_BY_THIEF;
}

#endif
