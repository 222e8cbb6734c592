/* Queueing unstarted work in a pool whose memory the caller keeps alive, and taking it from a shard. */
#ifndef SKUA_SCHED_SUBMIT_H
#define SKUA_SCHED_SUBMIT_H

#include "sched/wake.h"
#include "worker/finish.h"

/* An item's `owner` word is 0 for a bare task, or the address of a job or of an owner, plus these marks. */
enum {
    SKUA__OWNER_BOUNDED = 2, /* it counts against the pool's bounds */
    SKUA__OWNER_MARKS = SKUA__OWNER_JOB | SKUA__OWNER_BOUNDED,
};
static_assert(!(SKUA__OWNER_MARKS & SKUA__RUN_QUEUE_ITEM), "a run queue has a mark of its own");

/* Something that wraps its tasks, such as a group or a future. `run` is the whole task, and may wait: it calls `fn`,
 * skua__task_finish(), and then reports the end. `fn` is also what dumps and traces show, so it should be the user's
 * function, cast if need be. */
typedef struct skua__owner skua__owner;
struct skua__owner {
    void (*run)(skua__owner *owner, skua__task *task, skua_task_fn *fn, void *arg);
};

/* That cast, there or back. */
#define SKUA__FUNCTION_AS(type, fn) ((type *)(void (*)(void))(fn))

SKUA__INLINE skua__item skua__item_of(skua__owner *owner, skua_task_fn *fn, void *arg) {
    return (skua__item){fn, arg, (uintptr_t)owner};
}

/* A sampled item's `owner` word names its stamp, and is marked as bounded too, so that a start has one test for both.
 * The first two return the word to queue. The third takes any word, and returns the original; it counts
 * the delay unless `meter` is NULL. */
SKUA__COLD uintptr_t skua__owner_stamp(uintptr_t owner, skua__spawn_sampler *spawns);
SKUA__COLD uintptr_t skua__owner_stamp_outside(uintptr_t owner, skua__shard *shard);
uintptr_t skua__owner_unstamp(uintptr_t owner, skua__load_meter *meter);

/* One of these is due for each item that is about to be queued: by one of the pool's workers, or by anyone. */
SKUA__INLINE void skua__sample_spawn(skua__worker *worker, skua__item *item) {
    skua__spawn_sampler *const spawns = &worker->meter.spawns;
    if (skua__sampler_is_due(&spawns->sampler)) item->owner = skua__owner_stamp(item->owner, spawns);
}

SKUA__INLINE void skua__sample_spawn_outside(skua__shard *shard, skua__item *item) {
    const int32_t left = skua__load(&shard->until_sample, relaxed) - 1;
    skua__store(&shard->until_sample, left, relaxed); /* a lost update only moves the sample */
    if (SKUA__UNLIKELY(left < 0)) item->owner = skua__owner_stamp_outside(item->owner, shard);
}

/* While a worker can get no stack, the pool accepts no task. */
SKUA__INLINE bool skua__lacks_stacks(const skua_pool *pool) {
    return SKUA__UNLIKELY(skua__load(&skua__sched_of(pool)->stackless, relaxed));
}

/* Into room that is reserved. */
SKUA__INLINE void skua__submit_reserved(skua__worker *worker, skua__item item) {
    skua__event_spawn(item);
    skua__count(&worker->counters[SKUA__SPAWNED], 1);
    skua__deque_push(&worker->head.deque, item);
    skua__announce_one(&worker->head);
}

/* Takes the item in parts, so that its callers keep nothing across the call. */
SKUA__COLD int skua__submit_here_slowly(skua__worker *worker, skua_task_fn *fn, void *arg, uintptr_t owner);

/* Queues a task on the caller's own worker. Returns 0 or -ENOMEM. */
SKUA__INLINE int skua__submit_here(skua__worker *worker, skua__item item) {
    if (SKUA__UNLIKELY(skua__lacks_stacks(worker->pool) || !skua__deque_has_room(&worker->head.deque, 1) ||
                       skua__sampler_is_due(&worker->meter.spawns.sampler)))
        return skua__submit_here_slowly(worker, item.fn, item.arg, item.owner);
    skua__submit_reserved(worker, item);
    return 0;
}

/* The same, for a task that is as urgent as a woken one, and queues with those. */
int skua__submit_urgent(skua__worker *worker, skua__item item);

/* The storage that lets posting never fail. It must last until the task starts. */
typedef struct skua__post {
    skua__node node;
    skua__item item;
} skua__post;

/* Any thread: queues `post->item`, which the pool has accepted. Never waits. */
void skua__post_accepted(skua_pool *pool, skua__post *post);

/* The same, for a task that is as urgent as a woken one. */
void skua__post_urgent(skua_pool *pool, skua__post *post);

/* The same, for a task that should follow all else that the worker has to do: it starts when the worker's queues are
 * empty, or after SKUA__POSTPONE_NS. Until then no other worker is told of it or can take it, even if this one stalls.
 */
static inline void skua__postpone(skua__worker *worker, skua__post *post) {
    skua__event_spawn(post->item);
    if (skua__list_is_empty(&worker->postponed)) worker->postponed_until = worker->now + SKUA__POSTPONE_NS;
    skua__list_append(&worker->postponed, &post->node);
}

/* Queues the postponed tasks with the woken ones, without announcing them. */
void skua__take_postponed(skua__worker *worker);

/* Move work to the worker's own queues without announcing it, and return how much. */
size_t skua__take_inboxes(skua__worker *worker, skua__shard *shard);
size_t skua__take_submitted(skua__worker *worker, skua__shard *shard, size_t max);

/* For an idle worker that has just taken `count`: a partial batch puts off its next take. False if `count` is 0. */
static inline bool skua__pace_takes(skua__worker *worker, size_t count) {
    if (count > 1 && count < SKUA__TAKE_BATCH) worker->idle.next_take = worker->now + SKUA__STREAM_BATCH_NS;
    return count > 0;
}

/* For tasks that count against `max_tasks` and have ended, or did not start after all. */
void skua__release_starts(skua__sched *sched, size_t count);

#endif
