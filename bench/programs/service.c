/* service: 256 clients share N calls to 8 servers. A client puts a request in one queue of 64, and waits on a reply
 * channel of its own. A server selects between that queue and a channel that is closed at the end, and hashes 5 times.
 */
#include <stdatomic.h>

#include "common/channels.h"
#include "programs/programs.h"

enum { SERVERS = 8, CLIENTS = 256, QUEUE = 64, ROUNDS = 5 };

typedef struct request {
    long question;
    skua_chan *reply;
} request;

typedef struct service {
    skua_chan *requests, *quit;
    long calls;
    atomic_long clients_left;
    _Atomic uint64_t total;
} service;

static void serve(const service *desk) {
    request next;
    skua_case cases[] = {{.chan = desk->requests, .element = &next}, {.chan = desk->quit}};
    while (skua_select(cases, 2, SKUA_FOREVER) == 0)
        send_long(next.reply, (long)churn((uint64_t)next.question, ROUNDS));
}

static void call(service *desk, long client) {
    skua_chan *const reply = new_chan(1);
    uint64_t sum = 0;
    for (long question = client; question < desk->calls; question += CLIENTS) {
        MUST(skua_chan_send(desk->requests, &(request){question, reply}, SKUA_FOREVER));
        sum += (uint64_t)recv_long(reply, SKUA_FOREVER);
    }
    skua_chan_destroy(reply);
    desk->total += sum;
    if (--desk->clients_left == 0) MUST(skua_chan_close(desk->quit));
}

static void serve_or_call(long index, void *desk) {
    if (index < SERVERS)
        serve(desk);
    else
        call(desk, index - SERVERS);
}

void run_service(long n) {
    const stopwatch start = stopwatch_start();
    service desk = {.calls = n, .clients_left = CLIENTS};
    MUST(skua_chan_create(&desk.requests, sizeof(request), QUEUE));
    MUST(skua_chan_create(&desk.quit, 0, 0));
    run_tasks(SERVERS + CLIENTS, serve_or_call, &desk);
    report_ms("service", start);

    uint64_t expected = 0;
    for (long question = 0; question < n; question++) expected += churn((uint64_t)question, ROUNDS);
    check(desk.total == expected, "service");
    skua_chan_destroy(desk.requests);
    skua_chan_destroy(desk.quit);
}
