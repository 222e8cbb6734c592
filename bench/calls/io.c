/* Sockets and pipes. */
#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "calls/calls.h"

typedef struct socket_pair {
    skua_fd *near, *far;
} socket_pair;

static socket_pair new_pair(void) {
    int raw[2];
    check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, raw) == 0, "socketpair");
    socket_pair pair = {0};
    MUST(skua_fd_adopt(&pair.near, raw[0]));
    MUST(skua_fd_adopt(&pair.far, raw[1]));
    return pair;
}

static void close_pair(socket_pair pair) {
    MUST(skua_fd_close(pair.near));
    MUST(skua_fd_close(pair.far));
}

static void adopt_pairs(const setting *at) {
    socket_pair *pairs = new_array(at->size, sizeof *pairs);
    for (long i = 0; i < at->size; i++) pairs[i] = new_pair();
    for (long i = 0; i < at->size; i++) {
        MUST(skua_fd_shutdown(pairs[i].near));
        close_pair(pairs[i]);
    }
    free(pairs);
}

/* Runs `reader` on the far end until the caller has closed the near one. */
static void talk_to(const setting *at, skua_task_fn *reader, void (*talk)(skua_fd *near, long size)) {
    const socket_pair pair = new_pair();
    crowd task;
    crowd_start(&task, at->pool, 1, reader, pair.far);
    talk(pair.near, at->size);
    MUST(skua_fd_close(pair.near));
    crowd_wait(&task);
    MUST(skua_fd_close(pair.far));
}

static void echo(void *fd) {
    char byte;
    while (skua_read(fd, &byte, 1, SKUA_FOREVER) == 1) MUST(skua_write(fd, &byte, 1, NULL, SKUA_FOREVER));
}

static void send_pings(skua_fd *near, long count) {
    char byte = 0;
    for (long i = 0; i < count; i++) {
        MUST(skua_write(near, &byte, 1, NULL, SKUA_SEC(10)));
        check(skua_read(near, &byte, 1, SKUA_SEC(10)) == 1, "the echo");
    }
}

static void discard(void *fd) {
    char buffer[32768];
    while (skua_read(fd, buffer, sizeof buffer, SKUA_FOREVER) > 0) continue;
}

enum { MAX_KIB = 10000 };

static void send_kibibytes(skua_fd *near, long count) {
    static char bytes[MAX_KIB * 1024];
    MUST(skua_write(near, bytes, (size_t)count * 1024, NULL, SKUA_FOREVER));
}

static void make_round_trips(const setting *at) { talk_to(at, echo, send_pings); }
static void write_at_once(const setting *at) { talk_to(at, discard, send_kibibytes); }

static void connect_and_accept(const setting *at) {
    skua_fd *listener = NULL;
    MUST(skua_tcp_listen(&listener, "127.0.0.1", 0));
    struct sockaddr_in address = {0};
    socklen_t length = sizeof address;
    MUST(getsockname(skua_fd_raw(listener), (struct sockaddr *)&address, &length));
    const struct linger reset = {.l_onoff = 1}; /* leaves no port in TIME_WAIT */
    for (long i = 0; i < at->size; i++) {
        socket_pair pair = {0};
        MUST(skua_tcp_connect(&pair.near, "127.0.0.1", ntohs(address.sin_port), SKUA_SEC(10)));
        MUST(skua_accept(&pair.far, listener, SKUA_SEC(10)));
        MUST(setsockopt(skua_fd_raw(pair.near), SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
        close_pair(pair);
    }
    MUST(skua_fd_close(listener));
}

static void signal_event(void *fd) { MUST(eventfd_write((int)from_arg(fd), 1)); }

static void poll_for_last(const setting *at) {
    struct pollfd *fds = new_array(at->size, sizeof *fds);
    for (long i = 0; i < at->size; i++) {
        fds[i] = (struct pollfd){.fd = eventfd(0, EFD_CLOEXEC), .events = POLLIN};
        check(fds[i].fd >= 0, "eventfd");
    }
    MUST(skua_spawn(at->pool, signal_event, to_arg(fds[at->size - 1].fd)));
    check(skua_poll(fds, (size_t)at->size, SKUA_FOREVER) == 1, "one descriptor is ready");
    for (long i = 0; i < at->size; i++) close(fds[i].fd);
    free(fds);
}

const use io_uses[] = {
    {"fd_adopt", adopt_pairs, 1000},
    {"fd_round_trip", make_round_trips, 1000},
    {"fd_write_kib", write_at_once, MAX_KIB},
    {"tcp_connect", connect_and_accept, 1000},
    {"poll", poll_for_last, 1000},
    {0},
};
