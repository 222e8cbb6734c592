/* stages: N messages pass from a source through eight tasks to a sink, over channels of capacity 16. The stages hash
 * each message 10 to 400 times. */
#include "common/channels.h"
#include "programs/programs.h"

enum { STAGES = 8, SOURCE = STAGES, SINK };

static const long rounds[STAGES] = {10, 50, 400, 20, 200, 10, 100, 30};

typedef struct line {
    skua_chan *into[STAGES + 1]; /* the last leads to the sink */
    long messages;
    uint64_t *results;
} line;

static void run_part(long part, void *context) {
    const line *belt = context;
    uint64_t value = 0;
    if (part == SOURCE) {
        for (long i = 0; i < belt->messages; i++) send_long(belt->into[0], i);
        MUST(skua_chan_close(belt->into[0]));
    } else if (part == SINK) {
        long received = 0;
        while (skua_chan_recv(belt->into[STAGES], &value, SKUA_FOREVER) == 0) {
            check(received < belt->messages, "stages repeated a message");
            belt->results[received++] = value;
        }
        check(received == belt->messages, "stages lost a message");
    } else {
        while (skua_chan_recv(belt->into[part], &value, SKUA_FOREVER) == 0)
            send_long(belt->into[part + 1], (long)churn(value, rounds[part]));
        MUST(skua_chan_close(belt->into[part + 1]));
    }
}

void run_stages(long n) {
    const stopwatch start = stopwatch_start();
    line belt = {.messages = n, .results = new_array(n, sizeof(uint64_t))};
    for (int k = 0; k <= STAGES; k++) belt.into[k] = new_chan(16);
    run_tasks(SINK + 1, run_part, &belt);
    report_ms("stages", start);

    long total = 0;
    for (int k = 0; k < STAGES; k++) total += rounds[k];
    for (long i = 0; i < n; i += 16) check(belt.results[i] == churn((uint64_t)i, total), "stages");
    for (int k = 0; k <= STAGES; k++) skua_chan_destroy(belt.into[k]);
    free(belt.results);
}
