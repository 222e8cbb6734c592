/* A key-value server that speaks Redis's protocol, over TCP and a Unix socket. commands.c lists what it knows.
 *
 * With --log, no reply is sent before every change that it could reveal is on the disk. The file is never compacted.
 *
 * SIGTERM and SIGINT stop it gracefully: it stops listening, sends the replies to the commands that have run, and
 * closes every connection. It exits with 1 if the log cannot be written, and with 2 if it cannot start. */
#include "../program.h"
#include "client.h"
#include "log.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SWEEP_PERIOD SKUA_MS(100)

server_state server = {.timeout = SKUA_SEC(10)};

typedef struct settings {
    const char *host, *unix_path, *log_path;
    uint16_t port;
} settings;

static const char usage[] = "Usage: kv [OPTION]...\n"
                            "  --host HOST   listen here (127.0.0.1); there are no passwords\n"
                            "  --port N      0 picks a free one (6379)\n"
                            "  --unix PATH   listen on a Unix socket too\n"
                            "  --log FILE    keep the keys in an append-only file\n"
                            "  --timeout MS  to send more of a command, or to make room for a reply (10000)\n";

static settings read_options(int argc, char *argv[]) {
    static const struct option options[] = {{"host", required_argument, NULL, 'H'},
                                            {"port", required_argument, NULL, 'p'},
                                            {"unix", required_argument, NULL, 'u'},
                                            {"log", required_argument, NULL, 'l'},
                                            {"timeout", required_argument, NULL, 't'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    settings chosen = {.host = "127.0.0.1", .port = 6379};
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1 || optind < argc;) {
        switch (letter) {
        case 'H': chosen.host = optarg; break;
        case 'p': chosen.port = (uint16_t)number("port", 0, UINT16_MAX); break;
        case 'u': chosen.unix_path = optarg; break;
        case 'l': chosen.log_path = optarg; break;
        case 't': server.timeout = SKUA_MS(number("timeout", 1, DAY_MS)); break;
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        default: fputs(usage, stderr); exit(EXIT_TROUBLE);
        }
    }
    return chosen;
}

static int accept_clients(void *listener) {
    for (int last_error = 0; !skua_cancelled();) {
        skua_fd *connection = NULL;
        const int status = skua_accept(&connection, listener, SKUA_FOREVER);
        if (status == 0) client_start(connection);
        if (status == 0 || status == -ECANCELED) continue;
        /* Out of descriptors or memory: clients wait in the kernel's queue until some connection ends. */
        if (status != last_error) fprintf(stderr, "kv: cannot accept: %s\n", strerror(-status));
        last_error = status;
        skua_sleep(SKUA_MS(20));
    }
    return skua_fd_close(listener);
}

/* A server that was killed leaves its socket behind, with nobody listening. */
static bool is_abandoned(const struct sockaddr_un *address) {
    struct stat file;
    if (lstat(address->sun_path, &file) != 0 || !S_ISSOCK(file.st_mode)) return false;
    skua_fd *probe = NULL;
    const int status = skua_connect(&probe, (const struct sockaddr *)address, sizeof *address, SKUA_NOWAIT);
    if (status == 0) skua_fd_close(probe);
    return status == -ECONNREFUSED;
}

static int listen_at_path(skua_fd **out, const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) return -ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path));
    if (is_abandoned(&address)) unlink(path);
    return skua_listen(out, (const struct sockaddr *)&address, sizeof address, NULL);
}

int main(int argc, char *argv[]) {
    const settings chosen = read_options(argc, argv);
    allow_all_descriptors();
    store_init();
    if (chosen.log_path) require(log_open(chosen.log_path, replay_command), chosen.log_path);
    store_start_expiry();

    skua_timer *sweeper = NULL;
    skua_fd *tcp = NULL;
    skua_fd *local = NULL;
    skua_signals *const stop_signals = catch_stop_signals();
    require(skua_schedule_fixed_delay(&sweeper, NULL, SWEEP_PERIOD, SWEEP_PERIOD, store_sweep, NULL), "cannot start");
    require(skua_group_create(&server.tasks, &(skua_group_options){.cancel_on = SKUA_CANCEL_NEVER}), "cannot start");
    require(skua_tcp_listen(&tcp, chosen.host, chosen.port), "cannot listen");
    if (chosen.unix_path) require(listen_at_path(&local, chosen.unix_path), chosen.unix_path);
    announce_address("", tcp);
    require(skua_group_spawn(server.tasks, accept_clients, tcp), "cannot start");
    if (local) require(skua_group_spawn(server.tasks, accept_clients, local), "cannot start");

    require(skua_signals_wait(stop_signals, SKUA_FOREVER), "cannot wait for a signal");
    skua_signals_destroy(stop_signals); /* a second one ends the process at once */
    if (local) unlink(chosen.unix_path);
    skua_group_destroy(server.tasks);
    skua_timer_destroy(sweeper);
    return EXIT_SUCCESS;
}
