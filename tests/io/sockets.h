/* Descriptors for the tests of src/io. Every socket is local. */
#ifndef SKUA_TESTS_SOCKETS_H
#define SKUA_TESTS_SOCKETS_H

#include "support/support.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"
/* A timeout past the test's own. With LONG, a call's last look as its time runs out would hide a lost wake-up. */
#define HOUR SKUA_SEC(3600)

typedef enum transport { PIPE, UNIX_STREAM, TCP, TRANSPORTS } transport;

/* What is written to `far` is read from `near`; with sockets, the other way too. */
typedef struct pair {
    skua_fd *near, *far;
} pair;

static inline skua_fd *adopted(int raw) {
    skua_fd *fd = NULL;
    OK(skua_fd_adopt(&fd, raw));
    return fd;
}

static inline struct sockaddr_in loopback_at(uint16_t port) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static inline uint16_t port_of(int raw) {
    struct sockaddr_in6 address = {0}; /* the port is in the same place for IPv4 */
    OK(getsockname(raw, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    return ntohs(address.sin6_port);
}

/* A socket of that type that holds a port. */
static inline int bound_socket(int type) {
    const int raw = socket(AF_INET, type, 0);
    const struct sockaddr_in address = loopback_at(0);
    OK(bind(raw, (const struct sockaddr *)&address, sizeof address));
    return raw;
}

static inline void connect_raw(int raw, uint16_t port) {
    const struct sockaddr_in address = loopback_at(port);
    OK(connect(raw, (const struct sockaddr *)&address, sizeof address));
}

static inline uint16_t listen_on(skua_fd **listener, const char *host) {
    OK(skua_tcp_listen(listener, host, 0));
    return port_of(skua_fd_raw(*listener));
}

/* Fills a listener's backlog with the connection that it returns, so that the next has to wait. */
static inline int fill_backlog(const skua_fd *listener) {
    const int filler = socket(AF_INET, SOCK_STREAM, 0);
    OK(listen(skua_fd_raw(listener), 0));
    connect_raw(filler, port_of(skua_fd_raw(listener)));
    EQ(poll(&(struct pollfd){skua_fd_raw(listener), POLLIN, 0}, 1, -1), 1);
    return filler;
}

static inline pair open_pair(transport kind) {
    pair ends = {0};
    if (kind == TCP) {
        skua_fd *listener = NULL;
        OK(skua_tcp_connect(&ends.far, LOOPBACK, listen_on(&listener, LOOPBACK), LONG));
        OK(skua_accept(&ends.near, listener, HOUR));
        OK(skua_fd_close(listener));
        return ends;
    }
    int raw[2];
    OK(kind == PIPE ? pipe(raw) : socketpair(AF_UNIX, SOCK_STREAM, 0, raw));
    return (pair){adopted(raw[0]), adopted(raw[1])};
}

static inline void close_pair(pair ends) {
    OK(skua_fd_close(ends.near));
    OK(skua_fd_close(ends.far));
}

static inline void write_text(skua_fd *fd, const char *text) { OK(skua_write(fd, text, strlen(text), NULL, HOUR)); }

/* One read must give exactly `text`. */
static inline void expect_text(skua_fd *fd, const char *text) {
    char received[64];
    EQ(skua_read(fd, received, sizeof received, HOUR), strlen(text));
    OK(memcmp(received, text, strlen(text)));
}

/* Waits for the descriptor once, so that it is in the caller's epoll set. */
static inline void time_out_once(skua_fd *fd) { EQ(skua_read(fd, &(char){0}, 1, SKUA_US(100)), -ETIMEDOUT); }

/* Writes until there is no room. */
static inline void fill_up(skua_fd *fd) {
    static const char block[1 << 16];
    int status;
    while ((status = skua_write(fd, block, sizeof block, NULL, SKUA_NOWAIT)) == 0) continue;
    EQ(status, -ETIMEDOUT);
}

struct cancelled_call {
    skua_group_fn *fn;
    void *arg;
};

static inline int expect_cancellation(void *arg) {
    const struct cancelled_call *const call = arg;
    EQ(call->fn(call->arg), -ECANCELED);
    return 0;
}

/* Runs fn(arg) as a task, and cancels it once it is parked. The task must return -ECANCELED. */
static inline void check_cancellation_ends(skua_group_fn *fn, void *arg) {
    skua_pool *const pool = fixed_pool(1);
    skua_group *group = NULL;
    OK(skua_group_create(&group, &(skua_group_options){.pool = pool}));
    struct cancelled_call call = {fn, arg};
    OK(skua_group_spawn(group, expect_cancellation, &call));
    AWAIT_EQ(stats_of(pool).waiting, 1);
    skua_group_destroy(group);
    finish_pool(pool);
}

/* A pool's threads read files in /proc and /sys at times of their own choosing. Those descriptors do not count. */
static inline bool is_kept_open(int number) {
    char path[32];
    char target[8] = "";
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", number);
    return readlink(path, target, sizeof target) > 0 && memcmp(target, "/proc/", strlen("/proc/")) != 0 &&
           memcmp(target, "/sys/", strlen("/sys/")) != 0;
}

static inline int open_descriptors(void) {
    DIR *const directory = opendir("/proc/self/fd");
    CHECK(directory);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.' && is_kept_open((int)strtol(entry->d_name, NULL, 10));
    closedir(directory);
    return count;
}

#endif
