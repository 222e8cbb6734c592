/* Parallel loops, by halving. A plain loop is a reduction whose result has no bytes.
 *
 * All that is left of a loop is on offer at every moment, as a few ranges of doubling size, so thieves take big pieces
 * first and the smallest even out the end. A given grain says where the halving stops.
 *
 * With no grain, thefts decide. A share is what one task does of the loop: all of it or a stolen piece, less what is
 * stolen from that. It goes in steps, each one call of the user's function:
 *   1. Its first step is tiny, and is timed, while all the rest is on offer.
 *   2. Its later steps are sized to take some microseconds at that speed, but to leave several for each worker.
 *   3. They also grow with what it has done, which bounds the number of calls if each has a cost of its own.
 *   4. A thief halves what it takes and begins a new share, unless the forker's timing says that it is one step.
 *
 * Rejected: splitting only when a thief asks, since one slow step would hold up all the unsplit work behind it; halving
 * right down to the first step, since thieves then take pieces that cost less than the theft; and timing every step,
 * since reading the clock costs more than a fork. */
#include "base/minmax.h"
#include "base/tuning.h"
#include "flow/fork.h"
#include "os/clock.h"
#include "os/memory.h"
#include "pool/pool.h"
#include "sched/announce.h"

#include <skua/parallel.h>
#include <string.h>

typedef struct reduction {
    skua_fold_fn *fold;
    skua_combine_fn *combine;
    const void *identity;
    size_t size;
} reduction;

typedef struct loop {
    skua_range_fn *body;        /* NULL in a reduction */
    const reduction *reduction; /* NULL in a plain loop */
    void *arg;
    size_t grain;
} loop;

typedef struct small_partial {
    alignas(SKUA__CACHE_LINE) unsigned char bytes[SKUA__SMALL_PARTIAL_BYTES];
} small_partial;

/* NULL if there is no memory. */
static void *partial_copy(small_partial *small, const void *from, size_t size) {
    void *const partial = size <= sizeof *small ? small : skua__alloc_lines(size);
    return partial ? memcpy(partial, from, size) : NULL;
}

static void partial_free(void *partial, size_t size) {
    if (size > sizeof(small_partial)) skua__free_lines(partial, size);
}

static void combine_and_free(const loop *self, void *left, void *right) {
    self->reduction->combine(left, right, self->arg);
    partial_free(right, self->reduction->size);
}

static void run_serially(const loop *self, size_t begin, size_t end, void *partial) {
    if (!self->reduction)
        self->body(begin, end, self->arg);
    else
        self->reduction->fold(begin, end, partial, self->arg);
}

/* ---- With a grain ---- */

/* One cache line, with its own copy of the loop: all that a thief reads. */
typedef struct range {
    alignas(SKUA__CACHE_LINE) loop loop;
    size_t begin, end;
    void *partial;
    unsigned span; /* the workers that it should spread over: a power of two, or 0 */
} range;

static void run_range(void *arg);

static SKUA__NOINLINE void reduce_halves(range *left, range *right) {
    const loop *const self = &left->loop;
    small_partial small;
    right->partial = partial_copy(&small, self->reduction->identity, self->reduction->size);
    if (!right->partial) {
        run_serially(self, left->begin, right->end, left->partial);
        return;
    }
    skua_invoke(run_range, right, run_range, left);
    combine_and_free(self, left->partial, right->partial);
    right->partial = NULL;
}

static void run_range(void *arg) {
    const range *const whole = arg;
    const size_t half = (whole->end - whole->begin) / 2;
    if (half < whole->loop.grain) {
        run_serially(&whole->loop, whole->begin, whole->end, whole->partial);
        return;
    }
    range left = {whole->loop, whole->begin, whole->begin + half, whole->partial, whole->span / 2};
    range right = {whole->loop, left.end, whole->end, NULL, left.span};
    if (left.span) skua__aim_next_fork(skua__worker_here(), left.span);
    if (!whole->loop.reduction)
        skua_invoke(run_range, &right, run_range, &left);
    else
        reduce_halves(&left, &right);
}

/* ---- With no grain ---- */

/* The sizes of a step: a share's first, the most that rule 3 gives, and the most that rule 2 gives. */
typedef struct plan {
    alignas(SKUA__CACHE_LINE) loop loop;
    size_t first_step, usual_step, longest_step;
} plan;

/* Its steps run one after another, in index order, and all add to one partial result. */
typedef struct share {
    const plan *plan;
    void *partial;
    size_t step, done;
    SKUA__ATOMIC(size_t) timed_step; /* for rule 4, and all of a share that thieves read; 0 until it is timed */
} share;

typedef struct piece {
    share *share;
    size_t begin, end;
    unsigned span; /* as in a range */
} piece;

/* The right part of a piece. It stays in the forker's share unless it is stolen. One cache line. */
typedef struct offer {
    alignas(SKUA__CACHE_LINE) piece piece;
    const plan *plan; /* the share's, to spare a thief a cache miss */
    const skua__task *forker;
    /* In a reduction: room for a thief's partial result, and where that is. The second is the share's own until a thief
     * writes it, and NULL if the thief had no memory and did nothing. */
    small_partial *room;
    void *partial;
} offer;

static SKUA__NOINLINE void run_first_step(share *self, size_t begin, size_t end) {
    const plan *const sizes = self->plan;
    const int64_t began = skua__clock_now();
    run_serially(&sizes->loop, begin, end, self->partial);
    const int64_t now = skua__clock_now();
    skua__end_mute_if_due(skua__worker_here(), now); /* the last loop's tail may have muted it, and ticks may be rare */
    const size_t factor = (size_t)(SKUA__LOOP_STEP_NS / (now - began + 1));
    self->done = end - begin;
    const size_t step = factor > sizes->longest_step / self->done ? sizes->longest_step : factor * self->done;
    self->step = skua__max(step, sizes->first_step);
    skua__store(&self->timed_step, skua__min(self->step, sizes->usual_step), relaxed);
}

static void run_step(share *self, size_t begin, size_t end) {
    if (self->done == 0) {
        run_first_step(self, begin, end);
        return;
    }
    run_serially(&self->plan->loop, begin, end, self->partial);
    self->done += end - begin;
    self->step = skua__max(self->step, skua__min(self->done / SKUA__LOOP_STEP_DIVISOR, self->plan->usual_step));
}

static void run_piece(void *arg);

static size_t half_of(const piece *whole) { return (whole->end - whole->begin) / 2; }

static void run_share(const plan *sizes, piece whole, void *partial) {
    const size_t step = skua__max(skua__min(half_of(&whole), sizes->usual_step), sizes->first_step);
    share own = {.plan = sizes, .partial = partial, .step = step};
    whole.share = &own;
    run_piece(&whole);
}

static SKUA__NOINLINE void run_stolen(offer *self) {
    const reduction *const sum = self->plan->loop.reduction;
    if (sum) self->partial = partial_copy(self->room, sum->identity, sum->size);
    if (sum && !self->partial) return;
    if (half_of(&self->piece) < skua__load(&self->piece.share->timed_step, relaxed))
        run_serially(&self->plan->loop, self->piece.begin, self->piece.end, self->partial);
    else
        run_share(self->plan, self->piece, self->partial);
}

/* A job runs as its forker's task only in the join, so after the left part. */
static void run_offer(void *arg) {
    offer *const self = arg;
    if (self->forker == skua__task_here())
        run_piece(&self->piece);
    else
        run_stolen(self);
}

static SKUA__NOINLINE void reduce_pieces(piece *left, offer *right) {
    const loop *const self = &right->plan->loop;
    void *const partial = left->share->partial;
    small_partial small;
    right->room = &small;
    right->partial = partial;
    skua_invoke(run_offer, right, run_piece, left);
    if (!right->partial)
        run_serially(self, right->piece.begin, right->piece.end, partial);
    else if (right->partial != partial)
        combine_and_free(self, partial, right->partial);
    right->room = right->partial = NULL;
}

/* Ends a piece of at most `count` iterations at a round index, so that the next one's vectors do not straddle lines. */
static size_t aligned_end(size_t begin, size_t count) {
    const size_t alignment = (size_t)1 << (63 - __builtin_clzll(count));
    return (begin + count) & -skua__min(alignment, (size_t)SKUA__LOOP_ALIGNMENT);
}

static void run_piece(void *arg) {
    const piece *const whole = arg;
    share *const self = whole->share;
    const size_t half = half_of(whole);
    if (half < (self->done ? self->step : self->plan->first_step)) {
        run_step(self, whole->begin, whole->end);
        return;
    }
    piece left = {self, whole->begin, aligned_end(whole->begin, half < self->step ? self->plan->first_step : half),
                  whole->span / 2};
    offer right = {.piece = {self, left.end, whole->end, left.span}, .plan = self->plan, .forker = skua__task_here()};
    if (left.span) skua__aim_next_fork(skua__worker_here(), left.span);
    if (!self->plan->loop.reduction)
        skua_invoke(run_offer, &right, run_piece, &left);
    else
        reduce_pieces(&left, &right);
}

static void run_without_grain(void *arg) {
    const range *const whole = arg;
    const size_t each = (whole->end - whole->begin) / skua__sched_parallelism(skua__worker_here()->sched);
    const size_t usual = skua__max(each / SKUA__LOOP_STEPS, (size_t)1);
    const size_t cheap = skua__min(each / SKUA__FEWEST_LOOP_STEPS, (size_t)SKUA__CHEAP_STEP_ITERATIONS);
    const plan sizes = {whole->loop, skua__max(each / SKUA__MOST_LOOP_STEPS, (size_t)1), usual,
                        skua__max(usual, cheap)};
    run_share(&sizes, (piece){NULL, whole->begin, whole->end, whole->span}, whole->partial);
}

/* ---- The calls ---- */

static int run_loop(skua_pool *pool, loop self, size_t begin, size_t end, void *result, const char *call) {
    if (begin > end) return -EINVAL;
    const int status = skua__pool_resolve(&pool);
    if (status < 0 || begin == end) return status;
    const size_t ranges = self.grain ? (end - begin) / self.grain : end - begin;
    const size_t workers = skua__min(ranges, (size_t)skua__sched_parallelism(&pool->sched));
    range whole = {self, begin, end, result, workers ? skua__nearby_steps(0, (unsigned)workers) : 0};
    return skua__run_as_job(pool, self.grain ? run_range : run_without_grain, &whole, call);
}

int skua_parallel_for(skua_pool *pool, size_t begin, size_t end, size_t grain, skua_range_fn *fn, void *arg) {
    if (!fn) return -EINVAL;
    return run_loop(pool, (loop){.body = fn, .arg = arg, .grain = grain}, begin, end, NULL, __func__);
}

int skua_parallel_reduce(skua_pool *pool, size_t begin, size_t end, size_t grain, void *result, size_t size,
                         skua_fold_fn *fold, skua_combine_fn *combine, void *arg) {
    if (!result || !size || !fold || !combine) return -EINVAL;
    small_partial small;
    void *const identity = partial_copy(&small, result, size);
    const reduction sum = {fold, combine, identity, size};
    const loop self = {.reduction = &sum, .arg = arg, .grain = identity ? grain : SIZE_MAX};
    const int status = run_loop(pool, self, begin, end, result, __func__);
    partial_free(identity, size);
    return status;
}
