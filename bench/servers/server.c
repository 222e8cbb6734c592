/* Usage: WORKERS=2 skua_server PORT
 * Skua's server in the study: one task for each connection. handlers.h says what it does. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/protocol.h"
#include "common/tasks.h"
#include "common/work.h"
#include "servers/handlers.h"

enum { LETTER = sizeof "GET /" - 1, AMOUNT = sizeof "GET /b/" - 1 };

static void handle(const char *request) {
    const int letter = (unsigned char)request[LETTER];
    if (isupper(letter)) skua_blocking_begin();
    if (tolower(letter) == 'b') sleep_ms(strtol(request + AMOUNT, NULL, 10));
    if (tolower(letter) == 'c') check(compute_steps(strtol(request + AMOUNT, NULL, 10)) != 0, "the computation");
    if (isupper(letter)) skua_blocking_end();
}

static void serve(void *connection) {
    char request[1024];
    size_t size = 0;
    for (ssize_t length; (length = skua_read(connection, request + size, sizeof request - size, SKUA_FOREVER)) > 0;) {
        size += (size_t)length;
        if (size <= AMOUNT || memcmp(request + size - 4, "\r\n\r\n", 4) != 0) continue;
        handle(request);
        size = 0;
        if (skua_write(connection, HTTP_REPLY, sizeof HTTP_REPLY - 1, NULL, SKUA_FOREVER) < 0) break;
    }
    skua_fd_close(connection);
}

static void accept_connections(void *listener) {
    for (;;) {
        skua_fd *connection = NULL;
        MUST(skua_accept(&connection, listener, SKUA_FOREVER));
        MUST(skua_spawn(NULL, serve, connection));
    }
}

int main(int argc, char **argv) {
    const long port = argc == 2 ? parse_positive(argv[1]) : 0;
    check(port > 0 && port <= UINT16_MAX, "usage: skua_server PORT");
    skua_fd *listener = NULL;
    MUST(skua_tcp_listen(&listener, "127.0.0.1", (uint16_t)port));
    run_as_task(new_pool(workers()), accept_connections, listener);
}
