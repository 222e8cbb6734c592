#include "worker/load.h"

#include "base/minmax.h"
#include "base/tuning.h"
#include "os/clock.h"

skua__stamp skua__sampler_stamp(skua__sampler *sampler) {
    const skua__stamp stamp = {skua__clock_now(), sampler->skipped + 1U};
    const int64_t elapsed = stamp.time - sampler->last_sampled;
    int64_t mean = sampler->mean_skips;
    /* It grows slowly, so that most of a short burst is accounted for by the time that the burst ends. */
    mean = elapsed < SKUA__DELAY_SAMPLE_NS ? mean + mean / 16 + 1 : mean * SKUA__DELAY_SAMPLE_NS / elapsed;
    mean = skua__min(mean, (int64_t)SKUA__MAX_DELAY_STRIDE);
    const int64_t random = (int64_t)((uint64_t)stamp.time * UINT64_C(0x9e3779b97f4a7c15) >> 48);
    const uint16_t skips = (uint16_t)(mean / 2 + (random * (mean + 1) >> 16));
    *sampler = (skua__sampler){skips, skips, (uint16_t)mean, stamp.time};
    return stamp;
}

skua__spawn_stamp *skua__sampler_stamp_spawn(skua__spawn_sampler *spawns, uintptr_t owner) {
    skua__sampler *const sampler = &spawns->sampler;
    const skua__stamp stamp = skua__sampler_stamp(sampler);
    int used = 0;
    /* Pairs with skua__owner_unstamp(), which has finished with the record. */
    while (used < SKUA__SPAWN_STAMPS && skua__load(&spawns->records[used].is_used, acquire)) used++;
    /* Doubling at every fourth record, they last for a backlog of a quarter of a million tasks. */
    sampler->left = sampler->skipped = (uint16_t)skua__max(sampler->left, (1 << used / 4) - 1);
    if (used == SKUA__SPAWN_STAMPS) return NULL;
    skua__spawn_stamp *const record = &spawns->records[used];
    skua__store(&record->is_used, true, relaxed);
    record->owner = owner;
    record->stamp = stamp;
    return record;
}

static void add(SKUA__ATOMIC(uint64_t) *total, uint64_t amount) {
    skua__store(total, skua__load(total, relaxed) + amount, relaxed);
}

void skua__meter_add_delay(skua__load_meter *meter, const skua__stamp *stamp) {
    const uint64_t delay = (uint64_t)skua__max(skua__clock_now() - stamp->time, (int64_t)0);
    const uint64_t microseconds = delay / 1000;
    const int bucket = microseconds ? 64 - __builtin_clzll(microseconds) : 0;
    add(&meter->delays[skua__min(bucket, SKUA_DELAY_BUCKETS - 1)], stamp->weight);
    add(&meter->total_delay_us, (delay * stamp->weight + 500) / 1000);
}
