/* Parallel loops, by halving. A plain loop is a reduction whose result has no bytes.
 *
 * With no grain given, the halving is lazy: a range runs in small steps, and offers half of what is left only when its
 * worker has nothing else on offer. So a loop that nobody helps with forks a handful of times, and an uneven one is
 * split just where the work turns out to be. */
#include "os/memory.h"
#include "sched/submit.h"

#include <skua/parallel.h>
#include <string.h>

enum {
    STEPS_PER_WORKER = 32, /* a worker ends at most one step after the others: about 3% of an even loop */
    SMALL_PARTIAL = 2 * SKUA__CACHE_LINE,
};

typedef struct loop {
    size_t grain;
    bool is_lazy;
    skua_range_fn *body; /* NULL in a reduction */
    skua_fold_fn *fold;
    skua_combine_fn *combine;
    void *arg;
    const void *identity;
    size_t size;
} loop;

typedef struct range {
    const loop *loop;
    size_t begin, end;
    void *partial;
} range;

typedef struct small_partial {
    alignas(SKUA__CACHE_LINE) unsigned char bytes[SMALL_PARTIAL];
} small_partial;

/* NULL if there is no memory. */
static void *partial_copy(small_partial *small, const void *from, size_t size) {
    void *const partial = size <= sizeof *small ? small : skua__alloc_lines(size);
    return partial ? memcpy(partial, from, size) : NULL;
}

static void partial_free(void *partial, size_t size) {
    if (size > sizeof(small_partial)) skua__free_lines(partial, size);
}

static void run_serially(const loop *self, size_t begin, size_t end, void *partial) {
    if (self->body)
        self->body(begin, end, self->arg);
    else
        self->fold(begin, end, partial, self->arg);
}

static void run_range(void *arg);

static SKUA__NOINLINE void reduce_halves(range *left, range *right) {
    const loop *const self = left->loop;
    small_partial small;
    right->partial = partial_copy(&small, self->identity, self->size);
    if (!right->partial) {
        run_serially(self, left->begin, right->end, left->partial);
        return;
    }
    skua_invoke(run_range, right, run_range, left);
    self->combine(left->partial, right->partial, self->arg);
    partial_free(right->partial, self->size);
    right->partial = NULL;
}

static bool has_work_on_offer(void) { return skua__deque_size(&skua__worker_head_here()->deque) > 0; }

static void run_range(void *arg) {
    const range *const whole = arg;
    const loop *const self = whole->loop;
    size_t begin = whole->begin;
    for (size_t half; (half = (whole->end - begin) / 2) >= self->grain; begin += self->grain) {
        if (self->is_lazy && has_work_on_offer()) {
            run_serially(self, begin, begin + self->grain, whole->partial);
            continue;
        }
        range left = {self, begin, begin + half, whole->partial};
        range right = {self, begin + half, whole->end, NULL};
        if (self->body)
            skua_invoke(run_range, &right, run_range, &left);
        else
            reduce_halves(&left, &right);
        return;
    }
    run_serially(self, begin, whole->end, whole->partial);
}

static int run_loop(skua_pool *pool, loop *self, size_t begin, size_t end, void *result) {
    if (begin > end) return -EINVAL;
    const int status = skua__pool_resolve(&pool);
    if (status < 0 || begin == end) return status;
    if (self->grain == 0) {
        self->is_lazy = true;
        self->grain = (end - begin - 1) / ((size_t)pool->options.workers * STEPS_PER_WORKER) + 1;
    }
    range whole = {self, begin, end, result};
    return skua__run_as_job(pool, run_range, &whole);
}

int skua_parallel_for(skua_pool *pool, size_t begin, size_t end, size_t grain, skua_range_fn *fn, void *arg) {
    if (!fn) return -EINVAL;
    loop self = {.grain = grain, .body = fn, .arg = arg};
    return run_loop(pool, &self, begin, end, NULL);
}

int skua_parallel_reduce(skua_pool *pool, size_t begin, size_t end, size_t grain, void *result, size_t size,
                         skua_fold_fn *fold, skua_combine_fn *combine, void *arg) {
    if (!result || !size || !fold || !combine) return -EINVAL;
    small_partial small;
    void *const identity = partial_copy(&small, result, size);
    loop self = {.grain = identity ? grain : SIZE_MAX,
                 .fold = fold,
                 .combine = combine,
                 .arg = arg,
                 .identity = identity,
                 .size = size};
    const int status = run_loop(pool, &self, begin, end, result);
    partial_free(identity, size);
    return status;
}
