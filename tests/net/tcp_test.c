#include "io/sockets.h"
#include "support/hold.h"

#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/un.h>

static skua_fd *listener;
static atomic_int served;
static atomic_bool go;

/* IPv6 sockets start as they would under net.ipv6.bindv6only = 1. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int socket(int family, int type, int protocol) {
    const int raw = (int)syscall(SYS_socket, family, type, protocol);
    if (raw >= 0 && family == AF_INET6) OK(setsockopt(raw, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int)));
    return raw;
}

static void check_options(const skua_fd *fd) {
    int sends_at_once = 0;
    OK(getsockopt(skua_fd_raw(fd), IPPROTO_TCP, TCP_NODELAY, &sends_at_once, &(socklen_t){sizeof(int)}));
    CHECK(sends_at_once);
    CHECK(fcntl(skua_fd_raw(fd), F_GETFD) & FD_CLOEXEC);
}

static void greet(const char *host, uint16_t port) {
    skua_fd *client = NULL;
    OK(skua_tcp_connect(&client, host, port, LONG));
    check_options(client);
    write_text(client, "hello");
    OK(skua_fd_close(client));
}

TASK(serve_one) {
    skua_fd *peer = NULL;
    OK(skua_accept(&peer, listener, HOUR));
    check_options(peer);
    expect_text(peer, "hello");
    OK(skua_fd_close(peer));
    served++;
}

static void check_host(const char *host) {
    const uint16_t port = listen_on(&listener, host);
    skua_fd *other = NULL;
    EQ(skua_tcp_listen(&other, host, port), -EADDRINUSE);
    TIMES_OUT(skua_accept(&other, listener, timeout));
    const pthread_t server = thread_start(serve_one, NULL);
    greet(host, port);
    thread_join(server);
    OK(skua_fd_close(listener));
    OK(skua_tcp_listen(&listener, host, port)); /* at once, as a server that restarts does */
    OK(skua_fd_close(listener));
}

TEST_BOTH(tcp, works_over_ipv4) { check_host(LOOPBACK); }

Test(tcp, works_over_ipv6) {
    const struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    if (bind(socket(AF_INET6, SOCK_STREAM, 0), (const struct sockaddr *)&address, sizeof address) < 0)
        cr_skip_test("this machine has no ::1");
    check_host("::1");
}

Test(listen, on_every_address_takes_ipv4_too) {
    if (close(socket(AF_INET6, SOCK_STREAM, 0)) < 0) cr_skip_test("this machine has no IPv6");
    greet(LOOPBACK, listen_on(&listener, "::"));
    serve_one(NULL);
    OK(skua_fd_close(listener));
}

TEST_BOTH(connect, times_out_or_is_refused_and_leaves_no_descriptor) {
    const uint16_t port = listen_on(&listener, LOOPBACK);
    fill_backlog(listener);
    const int refusing = bound_socket(SOCK_STREAM);
    skua_fd *fd = NULL;
    EQ(skua_tcp_connect(&fd, LOOPBACK, port, SKUA_MS(1)), -ETIMEDOUT);
    const int before = open_descriptors();
    TIMES_OUT(skua_tcp_connect(&fd, LOOPBACK, port, timeout));
    EQ(skua_tcp_connect(&fd, LOOPBACK, port_of(refusing), LONG), -ECONNREFUSED);
    EQ(open_descriptors(), before);
    CHECK(!fd);
    OK(skua_fd_close(listener));
}

/* With the C library's own resolver, which can open neither a file nor a socket. */
Test(connect, says_that_a_look_up_lacked_descriptors, .disabled = UNDER_VALGRIND) {
    struct rlimit limit;
    OK(getrlimit(RLIMIT_NOFILE, &limit));
    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}));
    for (int again = 0; again < 2; again++) EQ(skua_tcp_connect(&listener, "localhost", 1, LONG), -EMFILE);
    OK(setrlimit(RLIMIT_NOFILE, &limit));
}

Test(accept, gives_tcp_options_to_a_connection_older_than_the_adoption) {
    const int raw = bound_socket(SOCK_STREAM);
    OK(listen(raw, 1));
    greet(LOOPBACK, port_of(raw));
    listener = adopted(raw);
    serve_one(NULL);
    OK(skua_fd_close(listener));
}

TEST_BOTH(accept, works_on_a_unix_listener) {
    const int raw = socket(AF_UNIX, SOCK_STREAM, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    OK(bind(raw, (struct sockaddr *)&address, sizeof(sa_family_t))); /* the kernel picks an abstract name */
    OK(getsockname(raw, (struct sockaddr *)&address, &size));
    OK(listen(raw, 1));
    listener = adopted(raw);
    pair ends = {0};
    EQ(skua_accept(&ends.near, listener, SKUA_MS(1)), -ETIMEDOUT);
    ends.far = adopted(socket(AF_UNIX, SOCK_STREAM, 0));
    OK(connect(skua_fd_raw(ends.far), (struct sockaddr *)&address, size));
    OK(skua_accept(&ends.near, listener, HOUR));
    write_text(ends.far, "hello");
    expect_text(ends.near, "hello");
    close_pair(ends);
    OK(skua_fd_close(listener));
}

Test(accept, serves_every_waiter_when_one_event_stands_for_many_connections) {
    enum { WAITERS = 40 };
    const uint16_t port = listen_on(&listener, LOOPBACK);
    skua_pool *const pool = fixed_pool(1);
    for (int i = 0; i < WAITERS; i++) OK(skua_spawn(pool, serve_one, NULL));
    AWAIT_EQ(stats_of(pool).waiting, WAITERS);
    hold_worker_until(pool, &go);
    for (int i = 0; i < WAITERS; i++) greet(LOOPBACK, port);
    go = true;
    finish_pool(pool);
    EQ(served, WAITERS);
    OK(skua_fd_close(listener));
}

Test(accept, does_not_wait_for_the_stalled_pool_of_an_earlier_waiter) {
    const uint16_t port = listen_on(&listener, LOOPBACK);
    skua_pool *const pools[] = {fixed_pool(1), fixed_pool(1)};
    for (size_t i = 0; i < LENGTH(pools); i++) {
        OK(skua_spawn(pools[i], serve_one, NULL));
        AWAIT_EQ(stats_of(pools[i]).waiting, 1);
    }
    hold_worker_until(pools[0], &go);
    const pthread_t thread = thread_start(serve_one, NULL);
    for (int i = 0; i < 2; i++) greet(LOOPBACK, port);
    AWAIT_EQ(served, 2);
    thread_join(thread);
    go = true;
    greet(LOOPBACK, port);
    for (size_t i = 0; i < LENGTH(pools); i++) finish_pool(pools[i]);
    OK(skua_fd_close(listener));
}

TEST_BOTH(accept, fails_at_the_descriptor_limit_and_works_again_afterwards) {
    if (UNDER_VALGRIND) return; /* it imitates the limit, by accepting the connection and closing it */
    const uint16_t port = listen_on(&listener, LOOPBACK);
    skua_fd *fd = NULL;
    EQ(skua_accept(&fd, listener, SKUA_MS(1)), -ETIMEDOUT);
    greet(LOOPBACK, port);
    struct rlimit limit;
    OK(getrlimit(RLIMIT_NOFILE, &limit));
    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}));
    for (int again = 0; again < 3; again++) EQ(skua_accept(&fd, listener, SKUA_FOREVER), -EMFILE);
    EQ(skua_tcp_connect(&fd, LOOPBACK, port, LONG), -EMFILE);
    OK(setrlimit(RLIMIT_NOFILE, &limit));
    serve_one(NULL);
    OK(skua_fd_close(listener));
}

TASK(wait_short_of_descriptors) {
    struct rlimit limit;
    OK(getrlimit(RLIMIT_NOFILE, &limit));
    const int before = open_descriptors();
    for (int spare = 0, end = 0; spare < 3; spare++, end++) {
        while (is_kept_open(end)) end++;
        OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)end, limit.rlim_max}));
        EQ(skua_read(arg, &(char){0}, 1, HOUR), -EMFILE);
        OK(setrlimit(RLIMIT_NOFILE, &limit));
        EQ(open_descriptors(), before);
    }
    time_out_once(arg);
}

Test(read, fails_cleanly_while_there_are_no_descriptors_for_an_epoll_set) {
    const pair ends = open_pair(PIPE);
    run_in_task(NULL, wait_short_of_descriptors, ends.near);
    wait_short_of_descriptors(ends.near);
    close_pair(ends);
}

TASK(echo_bytes) {
    char bytes[256];
    for (ssize_t length; (length = skua_read(arg, bytes, sizeof bytes, HOUR)) != 0;) {
        GT(length, 0);
        OK(skua_write(arg, bytes, (size_t)length, NULL, HOUR));
    }
    OK(skua_fd_close(arg));
}

TASK(accept_until_shut_down) {
    skua_fd *peer = NULL;
    int status;
    while ((status = skua_accept(&peer, listener, SKUA_FOREVER)) == 0) OK(skua_spawn(NULL, echo_bytes, peer));
    EQ(status, -ESHUTDOWN);
}

TASK(talk_in_short_connections) {
    rng random = rng_seeded((uint64_t)INT(arg));
    for (int connection = 0; connection < SCALED(60); connection++) {
        skua_fd *fd = NULL;
        OK(skua_tcp_connect(&fd, LOOPBACK, port_of(skua_fd_raw(listener)), LONG));
        for (uint64_t words = rng_below(&random, 20); words > 0; words--) {
            const uint64_t word = rng_next(&random);
            uint64_t echo[2] = {0};
            OK(skua_write(fd, &word, sizeof word, NULL, HOUR));
            EQ(skua_read(fd, echo, sizeof echo, SKUA_FOREVER), sizeof word);
            EQ(echo[0], word);
        }
        OK(skua_fd_close(fd));
    }
}

Test(tcp, never_mixes_up_connections_whose_numbers_are_reused) {
    listen_on(&listener, LOOPBACK);
    skua_pool *const server = fixed_pool(3);
    skua_pool *const clients = fixed_pool(2);
    for (int i = 0; i < 4; i++) OK(skua_spawn(server, accept_until_shut_down, NULL));
    for (int i = 0; i < 16; i++) OK(skua_spawn(clients, talk_in_short_connections, PTR(i + 2)));
    run_threads(2, talk_in_short_connections);
    finish_pool(clients);
    OK(skua_fd_shutdown(listener));
    finish_pool(server);
    OK(skua_fd_close(listener));
}
