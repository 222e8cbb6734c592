/* connections: 200 clients share N queries over a pool of 16 connections. A connection is a channel each way to a task
 * that hashes a query 20 times, but ignores the first attempt at one query in 5,000. A client waits up to a second for
 * a connection, and up to 2 ms for the answer. If none comes, it replaces the connection with a new one. After either
 * timeout it tries again. */
#include <stdatomic.h>

#include "common/channels.h"
#include "programs/programs.h"

enum { CLIENTS = 200, CONNECTIONS = 16, ROUNDS = 20, IGNORE_EVERY = 5000 };

typedef struct query {
    long number, attempt;
} query;

typedef struct connection {
    skua_chan *queries, *answers;
} connection;

typedef struct database {
    skua_chan *idle; /* of connections */
    skua_group *servers;
    long queries;
    _Atomic uint64_t total;
} database;

/* Frees the connection once the client has closed it. */
static int serve(void *arg) {
    const connection *link = arg;
    query next;
    while (skua_chan_recv(link->queries, &next, SKUA_FOREVER) == 0)
        if (next.attempt > 0 || next.number % IGNORE_EVERY != 0)
            send_long(link->answers, (long)churn((uint64_t)next.number, ROUNDS));
    skua_chan_destroy(link->queries);
    skua_chan_destroy(link->answers);
    return 0;
}

static void add_connection(const database *db) {
    connection link = {.answers = new_chan(1)};
    MUST(skua_chan_create(&link.queries, sizeof(query), 1));
    MUST(skua_group_spawn_copy(db->servers, serve, &link, sizeof link));
    MUST(skua_chan_send(db->idle, &link, SKUA_FOREVER));
}

static bool try_query(const database *db, query asked, long *answer) {
    connection link;
    if (skua_chan_recv(db->idle, &link, SKUA_SEC(1)) < 0) return false;
    MUST(skua_chan_send(link.queries, &asked, SKUA_FOREVER));
    if (skua_chan_recv(link.answers, answer, SKUA_MS(2)) < 0) {
        MUST(skua_chan_close(link.queries));
        add_connection(db);
        return false;
    }
    MUST(skua_chan_send(db->idle, &link, SKUA_FOREVER));
    return true;
}

static void run_client(long client, void *context) {
    database *db = context;
    uint64_t sum = 0;
    for (long number = client; number < db->queries; number += CLIENTS) {
        long answer = 0;
        for (long attempt = 0; !try_query(db, (query){number, attempt}, &answer); attempt++) continue;
        sum += (uint64_t)answer;
    }
    db->total += sum;
}

void run_connections(long n) {
    const stopwatch start = stopwatch_start();
    database db = {.queries = n};
    MUST(skua_chan_create(&db.idle, sizeof(connection), CONNECTIONS));
    MUST(skua_group_create(&db.servers, NULL));
    for (int i = 0; i < CONNECTIONS; i++) add_connection(&db);
    run_tasks(CLIENTS, run_client, &db);
    report_ms("connections", start);

    uint64_t expected = 0;
    for (long number = 0; number < n; number++) expected += churn((uint64_t)number, ROUNDS);
    check(db.total == expected, "connections");
    for (connection link; skua_chan_recv(db.idle, &link, SKUA_NOWAIT) == 0;) MUST(skua_chan_close(link.queries));
    MUST(skua_group_wait(db.servers, NULL, SKUA_FOREVER));
    skua_group_destroy(db.servers);
    skua_chan_destroy(db.idle);
}
