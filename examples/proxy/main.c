/* A proxy that ends TLS, and relays each connection to one TCP server. relay.c handles a connection.
 *
 * SIGTERM and SIGINT stop it gracefully: it stops listening, and lets its connections finish. It exits with 1 if it had
 * to cut some off at the end of the grace period, and with 2 if it cannot start. */
#include "../program.h"
#include "relay.h"

#include <getopt.h>
#include <openssl/err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_UNFINISHED = 1 };

static const char usage[] = "Usage: proxy --certificate FILE --key FILE --upstream-port N [OPTION]...\n"
                            "  --certificate FILE    the chain, in PEM\n"
                            "  --key FILE            its private key, in PEM\n"
                            "  --upstream-host HOST  relay to this server (127.0.0.1)\n"
                            "  --upstream-port N     on this port\n"
                            "  --host HOST           listen here (127.0.0.1)\n"
                            "  --port N              0 picks a free one (8443)\n"
                            "  --max-connections N   the rest wait to be accepted (10000)\n"
                            "  --connect-timeout MS  for the handshake, and to reach the server (10000)\n"
                            "  --idle-timeout MS     with nothing relayed either way (60000)\n"
                            "  --grace MS            to finish connections after SIGTERM (30000)\n";

static struct {
    const char *certificate, *key, *host;
    uint16_t port;
    size_t max_connections;
    skua_duration grace;
    relay_settings relay;
} settings = {.host = "127.0.0.1",
              .port = 8443,
              .max_connections = 10000,
              .grace = SKUA_SEC(30),
              .relay = {.upstream_host = "127.0.0.1", .connect_timeout = SKUA_SEC(10), .idle_timeout = SKUA_SEC(60)}};

static skua_group *connections;
static skua_limiter *places; /* a permit for each connection */

/* ---- Settings ---- */

static void read_options(int argc, char *argv[]) {
    static const struct option options[] = {{"certificate", required_argument, NULL, 'c'},
                                            {"key", required_argument, NULL, 'k'},
                                            {"upstream-host", required_argument, NULL, 'U'},
                                            {"upstream-port", required_argument, NULL, 'u'},
                                            {"host", required_argument, NULL, 'H'},
                                            {"port", required_argument, NULL, 'p'},
                                            {"max-connections", required_argument, NULL, 'n'},
                                            {"connect-timeout", required_argument, NULL, 't'},
                                            {"idle-timeout", required_argument, NULL, 'i'},
                                            {"grace", required_argument, NULL, 'g'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    for (int letter, index = 0; (letter = getopt_long(argc, argv, "", options, &index)) != -1 || optind < argc;) {
        const char *const name = options[index].name;
        switch (letter) {
        case 'c': settings.certificate = optarg; break;
        case 'k': settings.key = optarg; break;
        case 'U': settings.relay.upstream_host = optarg; break;
        case 'u': settings.relay.upstream_port = (uint16_t)number(name, 1, UINT16_MAX); break;
        case 'H': settings.host = optarg; break;
        case 'p': settings.port = (uint16_t)number(name, 0, UINT16_MAX); break;
        case 'n': settings.max_connections = (size_t)number(name, 1, INT32_MAX); break;
        case 't': settings.relay.connect_timeout = SKUA_MS(number(name, 1, DAY_MS)); break;
        case 'i': settings.relay.idle_timeout = SKUA_MS(number(name, 1, DAY_MS)); break;
        case 'g': settings.grace = SKUA_MS(number(name, 0, DAY_MS)); break;
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        default: fputs(usage, stderr); exit(EXIT_TROUBLE);
        }
    }
    if (settings.certificate && settings.key && settings.relay.upstream_port) return;
    fputs(usage, stderr);
    exit(EXIT_TROUBLE);
}

static SSL_CTX *make_tls_context(void) {
    SSL_CTX *const context = SSL_CTX_new(TLS_server_method());
    if (context && SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
        SSL_CTX_use_certificate_chain_file(context, settings.certificate) == 1 &&
        SSL_CTX_use_PrivateKey_file(context, settings.key, SSL_FILETYPE_PEM) == 1 && SSL_CTX_check_private_key(context))
        return context;
    fputs("proxy: cannot load the certificate and its key\n", stderr);
    ERR_print_errors_fp(stderr);
    exit(EXIT_TROUBLE);
}

/* ---- Serving ---- */

static int serve(void *client) {
    relay(client, &settings.relay);
    skua_limiter_release(places);
    return 0;
}

static int accept_clients(void *listener) {
    for (int last_error = 0; skua_limiter_acquire(places, SKUA_FOREVER) == 0;) {
        skua_fd *client = NULL;
        int status = skua_accept(&client, listener, SKUA_FOREVER);
        if (status == 0 && (status = skua_group_spawn(connections, serve, client)) < 0) skua_fd_close(client);
        if (status == 0) continue;
        skua_limiter_release(places);
        if (status == -ECANCELED) break;
        /* Out of descriptors or memory: clients wait in the kernel's queue until some connection ends. */
        if (status != last_error) fprintf(stderr, "proxy: cannot accept: %s\n", strerror(-status));
        last_error = status;
        skua_sleep(SKUA_MS(20));
    }
    return skua_fd_close(listener);
}

int main(int argc, char *argv[]) {
    read_options(argc, argv);
    allow_all_descriptors();
    settings.relay.tls = make_tls_context();

    skua_pool *pool = NULL;
    skua_group *acceptor = NULL;
    skua_fd *listener = NULL;
    skua_signals *const stop_signals = catch_stop_signals();
    require(skua_pool_create(&pool, &(skua_pool_options){.name = "proxy"}), "cannot make a pool");
    require(skua_limiter_create(&places, settings.max_connections), "cannot make a limiter");
    const skua_group_options in_pool = {.pool = pool, .cancel_on = SKUA_CANCEL_NEVER};
    require(skua_group_create(&connections, &in_pool), "cannot make a group");
    require(skua_group_create(&acceptor, &in_pool), "cannot make a group");
    require(skua_tcp_listen(&listener, settings.host, settings.port), "cannot listen");
    announce_address("", listener);
    require(skua_group_spawn(acceptor, accept_clients, listener), "cannot start");

    require(skua_signals_wait(stop_signals, SKUA_FOREVER), "cannot wait for signals");
    skua_signals_destroy(stop_signals); /* a second signal ends the process at once */
    skua_group_destroy(acceptor);
    const bool has_finished = skua_group_wait(connections, NULL, settings.grace) == 0;
    if (!has_finished) fputs("proxy: connections were still open at the end of the grace period\n", stderr);
    skua_group_destroy(connections);
    skua_pool_destroy(pool); /* before OpenSSL cleans up at exit, which the workers must not outlive */
    skua_limiter_destroy(places);
    SSL_CTX_free(settings.relay.tls);
    return has_finished ? EXIT_SUCCESS : EXIT_UNFINISHED;
}
