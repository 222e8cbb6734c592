/* Usage: WORKERS=2 MILLISECONDS=15 skua_shapes [SHAPE]...
 *
 * Runs each shape for about that long, after a warm-up, and prints "SHAPE NANOSECONDS ns" for one operation. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "common/protocol.h"
#include "common/work.h"
#include "shapes.h"

enum { BATCHES = 200 }; /* in a run */

run_settings trial;
static struct {
    alignas(CACHE_LINE) atomic_long unclaimed;
    _Atomic uint64_t kept;
} shared;

void report(const char *name, double value, const char *unit) { printf("%s %.6g %s\n", name, value, unit); }

long claim(void) {
    const long batch = trial.n / BATCHES + 1;
    const long unclaimed = atomic_fetch_sub(&shared.unclaimed, batch);
    if (unclaimed < 0) return 0;
    return unclaimed < batch ? unclaimed : batch;
}

__attribute__((noinline)) uint64_t hash_rounds(uint64_t state, long rounds) { return churn(state, rounds); }

void keep(uint64_t state) { shared.kept = state; }

typedef struct parts {
    part_fn *part;
    atomic_long sum;
} parts;

static void run_part(long index, void *context) {
    parts *const all = context;
    all->sum += all->part(index);
}

long run_parts(long count, part_fn *part) {
    parts all = {.part = part};
    run_tasks(count, run_part, &all);
    return all.sum;
}

static int64_t time_run(const shape *chosen, long n) {
    shared.unclaimed = trial.n = n;
    const int64_t start = now();
    const long done =
        chosen->per_worker ? run_parts(chosen->per_worker * trial.workers, chosen->part) : chosen->part(0);
    const int64_t took = now() - start;
    check(done == n, chosen->name);
    return took;
}

/* The runs grow until one takes an eighth of the time. That is the warm-up, and gives the size of the timed run. */
static void measure(void *arg) {
    const shape *const chosen = arg;
    const int64_t goal = SKUA_MS(env_or("MILLISECONDS", 15));
    trial.size = chosen->size;
    trial.rounds = chosen->rounds;
    bool is_warm = false;
    for (long n = chosen->least / 8 + 1;;) {
        const int64_t took = time_run(chosen, n);
        if (is_warm && took >= goal * 2 / 3) {
            report(chosen->name, (double)took / (double)n, "ns");
            return;
        }
        is_warm = took >= goal / 8;
        n = is_warm ? (long)((double)n * (double)goal / (double)took) + 1 : n * 4;
        if (is_warm && n < chosen->least) n = chosen->least;
    }
}

/* Measures the shape of that name, or all if `name` is NULL. Returns whether there was one. */
static bool measure_named(skua_pool *pool, const char *name) {
    static const shape *const tables[] = {task_shapes, chan_shapes, sync_shapes, NULL};
    bool found = false;
    for (const shape *const *table = tables; *table; table++)
        for (const shape *each = *table; each->name; each++) {
            if (name && strcmp(name, each->name) != 0) continue;
            run_as_task(pool, measure, (void *)each);
            found = true;
        }
    return found;
}

int main(int argc, char **argv) {
    trial.workers = workers();
    skua_pool *const pool = new_pool(trial.workers);
    int status = 0;
    if (argc == 1) measure_named(pool, NULL);
    for (int i = 1; i < argc && status == 0; i++) {
        if (measure_named(pool, argv[i])) continue;
        fprintf(stderr, "no shape \"%s\"\n", argv[i]);
        status = EXIT_NO_SUCH_WORKLOAD;
    }
    skua_pool_destroy(pool);
    return status;
}
