/* The http workload: a fixed reply to every request, with one task for each connection. */
#include "workloads/workloads.h"

static void answer_requests(skua_fd *connection) {
    char buffer[4096];
    int matched = 0;
    ssize_t length;
    while ((length = skua_read(connection, buffer, sizeof buffer, SKUA_FOREVER)) > 0)
        for (ssize_t i = 0; i < length; i++)
            if (ends_request(&matched, buffer[i]) &&
                skua_write(connection, HTTP_REPLY, sizeof HTTP_REPLY - 1, NULL, SKUA_FOREVER) < 0)
                return;
}

static void serve(void *connection) {
    answer_requests(connection);
    skua_fd_close(connection);
}

void run_http(long port) {
    check(port <= UINT16_MAX, "N is a port");
    skua_fd *listener = NULL;
    MUST(skua_tcp_listen(&listener, "127.0.0.1", (uint16_t)port));
    for (;;) {
        skua_fd *connection = NULL;
        MUST(skua_accept(&connection, listener, SKUA_FOREVER));
        MUST(skua_spawn(NULL, serve, connection));
    }
}
