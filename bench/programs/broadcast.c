/* broadcast: two publishers each send N messages to all of 64 actors. An actor has an inbox of capacity 8 for each
 * publisher, and selects between them until both are closed. */
#include <stdatomic.h>

#include "common/channels.h"
#include "programs/programs.h"

enum { TOPICS = 2, ACTORS = 64 };

typedef struct network {
    skua_chan *inboxes[TOPICS][ACTORS];
    long messages;
    atomic_long total;
} network;

static void publish(skua_chan *const *inboxes, long messages) {
    for (long message = 1; message <= messages; message++)
        for (int actor = 0; actor < ACTORS; actor++) send_long(inboxes[actor], message);
    for (int actor = 0; actor < ACTORS; actor++) MUST(skua_chan_close(inboxes[actor]));
}

static long act(skua_chan *first, skua_chan *second) {
    long message = 0;
    long sum = 0;
    skua_case cases[TOPICS] = {{.chan = first, .element = &message}, {.chan = second, .element = &message}};
    while (cases[0].chan || cases[1].chan) {
        const int chosen = skua_select(cases, TOPICS, SKUA_FOREVER);
        check(chosen >= 0, "select");
        if (cases[chosen].status == 0)
            sum += message;
        else
            cases[chosen].chan = NULL;
    }
    return sum;
}

static void run_member(long index, void *context) {
    network *net = context;
    if (index < TOPICS)
        publish(net->inboxes[index], net->messages);
    else
        net->total += act(net->inboxes[0][index - TOPICS], net->inboxes[1][index - TOPICS]);
}

void run_broadcast(long n) {
    const stopwatch start = stopwatch_start();
    network net = {.messages = n};
    for (int topic = 0; topic < TOPICS; topic++)
        for (int actor = 0; actor < ACTORS; actor++) net.inboxes[topic][actor] = new_chan(8);
    run_tasks(TOPICS + ACTORS, run_member, &net);
    report_ms("broadcast", start);
    check(net.total == ACTORS * n * (n + 1), "broadcast");
    for (int topic = 0; topic < TOPICS; topic++)
        for (int actor = 0; actor < ACTORS; actor++) skua_chan_destroy(net.inboxes[topic][actor]);
}
