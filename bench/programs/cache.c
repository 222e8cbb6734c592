/* cache: 128 clients share N look-ups in a table of 256 shards, each with a mutex and 64 slots. Look-up i asks for the
 * key 1 + splitmix64(i) % 20,000. On a miss the client hashes the key 30 times, without the lock, and stores that. */
#include <stdalign.h>
#include <stdatomic.h>

#include "programs/programs.h"

enum { CLIENTS = 128, SHARDS = 256, SLOTS = 64, KEYS = 20000, ROUNDS = 30 };

typedef struct slot {
    uint64_t key, value;
} slot;

typedef struct shard {
    alignas(64) skua_mutex mutex;
    slot slots[SLOTS];
} shard;

static shard shards[SHARDS];
static _Atomic uint64_t total;

static uint64_t key_of(long lookup) { return 1 + splitmix64((uint64_t)lookup) % KEYS; }

static uint64_t look_up(uint64_t key) {
    shard *const home = &shards[key % SHARDS];
    slot *const place = &home->slots[key / SHARDS % SLOTS];
    skua_mutex_lock(&home->mutex);
    const slot found = *place;
    skua_mutex_unlock(&home->mutex);
    if (found.key == key) return found.value;
    const slot made = {key, churn(key, ROUNDS)};
    skua_mutex_lock(&home->mutex);
    *place = made;
    skua_mutex_unlock(&home->mutex);
    return made.value;
}

static void run_client(long client, void *lookups) {
    uint64_t sum = 0;
    for (long i = client; i < from_arg(lookups); i += CLIENTS) sum += look_up(key_of(i));
    total += sum;
}

void run_cache(long n) {
    total = 0;
    for (int i = 0; i < SHARDS; i++) shards[i] = (shard){0};
    const stopwatch start = stopwatch_start();
    run_tasks(CLIENTS, run_client, to_arg(n));
    report_ms("cache", start);

    uint64_t expected = 0;
    for (long i = 0; i < n; i++) expected += churn(key_of(i), ROUNDS);
    check(total == expected, "cache");
}
