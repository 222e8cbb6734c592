/* An HTTP/1.1 server in blocking style, in which an idle connection has no task. routes.c lists what it serves.
 *
 * SIGTERM and SIGINT stop it gracefully: it stops listening, closes idle connections, and finishes the requests that
 * have begun. It exits with 1 if they outlast the grace period, and with 2 if it cannot start. */
#include "../program.h"
#include "server.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_UNFINISHED = 1 };

server_state server = {.settings = {.host = "127.0.0.1",
                                    .database = ":memory:",
                                    .port = 8080,
                                    .max_requests = 1000,
                                    .max_bytes = 65536,
                                    .read_timeout = 10000,
                                    .idle_timeout = 60000,
                                    .grace = 30000,
                                    .spare_timeout = 10000}};

static const char usage[] = "Usage: http_server [OPTION]...\n"
                            "  --host HOST         listen here (127.0.0.1)\n"
                            "  --port N            0 picks a free one (8080)\n"
                            "  --database FILE     SQLite file for /count (in memory)\n"
                            "  --max-requests N    handle this many at once, and answer 503 to the rest (1000)\n"
                            "  --max-bytes N       the largest request, head and body (65536)\n"
                            "  --read-timeout MS   to receive a whole request, and to send a whole reply (10000)\n"
                            "  --idle-timeout MS   between requests (60000)\n"
                            "  --grace MS          to finish requests after SIGTERM (30000)\n"
                            "  --spare-timeout MS  before an idle spare thread exits (10000)\n";

static void read_options(settings *out, int argc, char *argv[]) {
    static const struct option options[] = {{"host", required_argument, NULL, 'H'},
                                            {"port", required_argument, NULL, 'p'},
                                            {"database", required_argument, NULL, 'd'},
                                            {"max-requests", required_argument, NULL, 'n'},
                                            {"max-bytes", required_argument, NULL, 'b'},
                                            {"read-timeout", required_argument, NULL, 'r'},
                                            {"idle-timeout", required_argument, NULL, 'i'},
                                            {"spare-timeout", required_argument, NULL, 's'},
                                            {"grace", required_argument, NULL, 'g'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    for (int letter, index = 0; (letter = getopt_long(argc, argv, "", options, &index)) != -1 || optind < argc;) {
        const char *const name = options[index].name;
        switch (letter) {
        case 'H': out->host = optarg; break;
        case 'd': out->database = optarg; break;
        case 'p': out->port = number(name, 0, UINT16_MAX); break;
        case 'n': out->max_requests = number(name, 1, INT32_MAX); break;
        case 'b': out->max_bytes = number(name, 1, INT32_MAX); break;
        case 'r': out->read_timeout = number(name, 1, DAY_MS); break;
        case 'i': out->idle_timeout = number(name, 1, DAY_MS); break;
        case 'g': out->grace = number(name, 1, DAY_MS); break;
        case 's': out->spare_timeout = number(name, 1, DAY_MS); break;
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        default: fputs(usage, stderr); exit(EXIT_TROUBLE);
        }
    }
}

static int accept_connections(void *unused) {
    (void)unused;
    for (int last_error = 0; !skua_cancelled();) {
        skua_fd *connection = NULL;
        int status = skua_accept(&connection, server.listener, SKUA_FOREVER);
        if (status == 0 && (status = connection_start(connection)) < 0) skua_fd_close(connection);
        if (status == 0 || status == -ECANCELED) continue;
        /* Out of descriptors or memory: clients wait in the kernel's queue until some connection ends. */
        if (status != last_error) fprintf(stderr, "http_server: cannot accept: %s\n", strerror(-status));
        last_error = status;
        skua_sleep(SKUA_MS(20));
    }
    return skua_fd_close(server.listener);
}

int main(int argc, char *argv[]) {
    const settings *const chosen = &server.settings;
    read_options(&server.settings, argc, argv);
    allow_all_descriptors();

    skua_signals *const stop_signals = catch_stop_signals();
    if (!(server.counters = counters_open(chosen->database))) return EXIT_TROUBLE;
    const skua_pool_options pool_options = {.name = "http", .idle_timeout = SKUA_MS(chosen->spare_timeout)};
    require(skua_pool_create(&server.pool, &pool_options), "cannot make a pool");
    require(skua_limiter_create(&server.handlers, (size_t)chosen->max_requests), "cannot make a limiter");
    const skua_group_options group_options = {.pool = server.pool, .cancel_on = SKUA_CANCEL_NEVER};
    require(skua_group_create(&server.tasks, &group_options), "cannot make a group");
    require(skua_tcp_listen(&server.listener, chosen->host, (uint16_t)chosen->port), "cannot listen");
    announce_address("http://", server.listener);
    require(skua_group_spawn(server.tasks, accept_connections, NULL), "cannot start");

    require(skua_signals_wait(stop_signals, SKUA_FOREVER), "cannot wait for a signal");
    server.is_stopping = true;
    skua_group_cancel(server.tasks);
    if (skua_group_wait(server.tasks, NULL, SKUA_MS(chosen->grace)) < 0) {
        fputs("http_server: requests were still running at the end of the grace period\n", stderr);
        _Exit(EXIT_UNFINISHED);
    }
    skua_group_destroy(server.tasks);
    skua_pool_destroy(server.pool);
    skua_limiter_destroy(server.handlers);
    counters_close(server.counters);
    skua_signals_destroy(stop_signals);
    return EXIT_SUCCESS;
}
