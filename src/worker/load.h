/* What a worker measures of its load: the time that it is busy, and the delays from runnable to running.
 *
 * Reading the clock costs more than a spawn, so delays are sampled:
 *   1. Each thread counts down the tasks that it spawns or wakes, and stamps the one at which the count runs out. The
 *      stamp's weight is the number of tasks since the last.
 *   2. The worker that runs a stamped task adds that weight to the bucket for its delay.
 * The stride is random, so that it cannot keep in step with the program. It is 1 on a quiet thread, and grows on a busy
 * one.
 *
 * Rejected: sampling by time, at ticks. That favours the first task of each burst, whose delay is not typical. */
#ifndef SKUA_WORKER_LOAD_H
#define SKUA_WORKER_LOAD_H

#include "os/compiler.h"

#include <skua/internal/atomic.h>
#include <skua/pool.h>

/* One thread's. Ready when zeroed. */
typedef struct skua__sampler {
    int32_t left;         /* tasks to pass over before the next sample */
    uint16_t skipped;     /* what `left` began at */
    uint16_t mean_skips;  /* of which that is a random draw */
    int64_t last_sampled; /* when */
} skua__sampler;

typedef struct skua__stamp {
    int64_t time;
    uint32_t weight;
} skua__stamp;

/* A task that has not started has no header, so its stamp is in a record that stands in for its owner. */
typedef struct skua__spawn_stamp {
    SKUA__ATOMIC(bool) is_used; /* set by the spawner, and cleared by the worker that starts the task */
    uintptr_t owner;
    skua__stamp stamp;
} skua__spawn_stamp;

/* The records are fixed in number, since a spawn must not allocate. The stride grows as they run out. */
enum { SKUA__SPAWN_STAMPS = 64 };
typedef struct skua__spawn_sampler {
    skua__sampler sampler;
    skua__spawn_stamp records[SKUA__SPAWN_STAMPS];
} skua__spawn_sampler;

/* Written by the worker. Anyone may read the atomics. */
typedef struct skua__load_meter {
    skua__sampler wakes;
    skua__spawn_sampler spawns;
    /* Twice the busy time so far. While the worker is busy: less twice the clock's reading, and plus one. */
    SKUA__ATOMIC(int64_t) busy;
    SKUA__ATOMIC(uint64_t) delays[SKUA_DELAY_BUCKETS];
    SKUA__ATOMIC(uint64_t) total_delay_us;
} skua__load_meter;

/* Counts one task. If it returns true, the caller must call skua__sampler_stamp(). */
SKUA__INLINE bool skua__sampler_is_due(skua__sampler *sampler) { return SKUA__UNLIKELY(--sampler->left < 0); }
SKUA__COLD skua__stamp skua__sampler_stamp(skua__sampler *sampler);

/* The same for a spawn. Returns the record, or NULL if all are in use. */
skua__spawn_stamp *skua__sampler_stamp_spawn(skua__spawn_sampler *spawns, uintptr_t owner);

/* Step 2. Clears the stamp. */
SKUA__COLD void skua__meter_add_delay(skua__load_meter *meter, const skua__stamp *stamp);

/* The worker alternates between busy and not, and begins as not. */
static inline void skua__meter_set_busy(skua__load_meter *meter, bool is_busy, int64_t now) {
    skua__store(&meter->busy, skua__load(&meter->busy, relaxed) + (is_busy ? 1 - 2 * now : 2 * now - 1), relaxed);
}

static inline int64_t skua__meter_busy_time(const skua__load_meter *meter, int64_t now) {
    const int64_t word = skua__load(&meter->busy, relaxed);
    return word % 2 ? (word - 1) / 2 + now : word / 2;
}

#endif
