/* fanout: 200 clients share N requests. A request starts eight calls under a timeout of 10 ms. A call yields once,
 * as if for I/O, and hashes 20 times; but in one request of 199 a call is stuck until the timeout cancels it. */
#include <stdatomic.h>

#include "programs/programs.h"

enum { CLIENTS = 200, CALLS = 8, ROUNDS = 20 };

typedef struct service {
    long requests;
    _Atomic uint64_t total;
} service;

static bool is_stuck(uint64_t call) { return call % (UINT64_C(199) * CALLS) == 0; }

/* Replaces the call's number with its answer. */
static int call_backend(void *arg) {
    uint64_t *call = arg;
    if (is_stuck(*call)) {
        check(skua_sleep(SKUA_FOREVER) == -ECANCELED, "a stuck call is cancelled");
        *call = 0;
    } else {
        skua_yield();
        *call = churn(*call, ROUNDS);
    }
    return 0;
}

static uint64_t fan_out(long request) {
    skua_group *group = NULL;
    uint64_t calls[CALLS];
    MUST(skua_group_create(&group, &(skua_group_options){.timeout = SKUA_MS(10)}));
    for (long k = 0; k < CALLS; k++) {
        calls[k] = (uint64_t)(request * CALLS + k);
        if (skua_group_spawn(group, call_backend, &calls[k]) == 0) continue;
        /* A group that has timed out refuses the call, but the peers would still run it. */
        calls[k] = is_stuck(calls[k]) ? 0 : churn(calls[k], ROUNDS);
    }
    MUST(skua_group_wait(group, NULL, SKUA_FOREVER));
    skua_group_destroy(group);
    uint64_t sum = 0;
    for (int k = 0; k < CALLS; k++) sum += calls[k];
    return sum;
}

static void run_client(long client, void *context) {
    service *shared = context;
    uint64_t sum = 0;
    for (long request = client; request < shared->requests; request += CLIENTS) sum += fan_out(request);
    shared->total += sum;
}

void run_fanout(long n) {
    service shared = {.requests = n};
    const stopwatch start = stopwatch_start();
    run_tasks(CLIENTS, run_client, &shared);
    report_ms("fanout", start);
    uint64_t want = 0;
    for (uint64_t call = 0; call < (uint64_t)n * CALLS; call++) want += is_stuck(call) ? 0 : churn(call, ROUNDS);
    check(shared.total == want, "fanout");
}
