/* What the larger examples need as programs: options, fatal errors and a server's start. Each includes it from its
 * main.c alone. To copy an example, take this file with it. */
#ifndef EXAMPLES_PROGRAM_H
#define EXAMPLES_PROGRAM_H

#include <errno.h>
#include <getopt.h>
#include <netdb.h>
#include <signal.h>
#include <skua/skua.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { EXIT_TROUBLE = 2, DAY_MS = 24 * 3600 * 1000 };

static const char *erase = ""; /* what removes the progress line, where there is one */

/* Exits if `status` is an error, such as -ENOMEM. */
static inline void require(int status, const char *what) {
    if (status >= 0) return;
    fprintf(stderr, "%s%s: %s: %s\n", erase, program_invocation_short_name, what, strerror(-status));
    exit(EXIT_TROUBLE);
}

/* The value of the option --`name`, which getopt_long() has just read. Exits unless it is a number in the range. */
static inline long number(const char *name, long least, long most) {
    char *end = NULL;
    const long value = strtol(optarg, &end, 10);
    if (end != optarg && *end == '\0' && value >= least && value <= most) return value;
    fprintf(stderr, "%s: --%s takes a number from %ld to %ld\n", program_invocation_short_name, name, least, most);
    exit(EXIT_TROUBLE);
}

static inline void allow_all_descriptors(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static inline skua_signals *catch_stop_signals(void) {
    skua_signals *signals = NULL;
    require(skua_signals_create(&signals, (int[]){SIGTERM, SIGINT}, 2), "cannot catch signals");
    return signals;
}

/* Prints "Listening on ", `scheme` and the listener's address. */
static inline void announce_address(const char *scheme, const skua_fd *listener) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(skua_fd_raw(listener), (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    printf(address.ss_family == AF_INET6 ? "Listening on %s[%s]:%s\n" : "Listening on %s%s:%s\n", scheme, host, port);
    fflush(stdout);
}

#endif
