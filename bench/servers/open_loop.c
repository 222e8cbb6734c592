/* Usage: open_loop PORT RATE REQUESTS SEED SLOW_PATH      sends requests to 127.0.0.1:PORT
 *        open_loop MS                                    prints how many steps of computing take that long
 *
 * Request i is due at i / RATE seconds, whatever has become of the others, and its latency counts from then. It takes
 * the connection that has been free longest, so it never queues behind a slow request. One in 100, chosen by SEED, asks
 * for SLOW_PATH and the rest for "/". For each it prints: 1 if slow or else 0, its latency, and how much of that had
 * passed when it was sent, in nanoseconds. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/measure.h"
#include "common/work.h"
#include "servers/handlers.h"

enum { CONNECTIONS = 512, TIMER = CONNECTIONS, SLOW_SHARE = 100, SECOND = 1000000000, PATIENCE_MS = 30000 };

typedef struct request {
    bool is_slow;
    int64_t due, sent, answered;
} request;

typedef struct connection {
    int socket;
    request *asked; /* NULL while it is free */
} connection;

static connection connections[CONNECTIONS];
static connection *free_ring[CONNECTIONS];
static long taken, freed; /* the ring's two ends */
static int epoll;

static void watch(int descriptor, uint32_t events, uint32_t index) {
    struct epoll_event event = {.events = events, .data.u32 = index};
    check(epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event) == 0, "epoll_ctl");
}

static void ask(connection *line, request *asked, const char *path) {
    char text[256];
    const int size = snprintf(text, sizeof text, "GET %.100s HTTP/1.1\r\nHost: localhost\r\n\r\n", path);
    line->asked = asked;
    asked->sent = now();
    check(send(line->socket, text, (size_t)size, MSG_NOSIGNAL) == size, "the server takes every request");
}

static void take_reply(connection *line) {
    char reply[sizeof HTTP_REPLY - 1];
    check(recv(line->socket, reply, sizeof reply, MSG_WAITALL) == sizeof reply && line->asked &&
              memcmp(reply, HTTP_REPLY, sizeof reply) == 0,
          "the server gives the right reply");
    line->asked->answered = now();
    line->asked = NULL;
    free_ring[freed++ % CONNECTIONS] = line;
}

/* Each carries one request before the clock starts. */
static void open_connections(uint16_t port) {
    const struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    static request greeting;
    for (uint32_t i = 0; i < CONNECTIONS; i++) {
        const int raw = connections[i].socket = socket(AF_INET, SOCK_STREAM, 0);
        check(connect(raw, (const struct sockaddr *)&address, sizeof address) == 0, "connect");
        setsockopt(raw, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        ask(&connections[i], &greeting, "/");
        take_reply(&connections[i]);
        watch(raw, EPOLLIN, i);
    }
}

static request *new_schedule(long rate, long count, long seed) {
    request *const requests = new_array(count, sizeof *requests);
    srand48(seed);
    const int64_t start = now() + SECOND / 100;
    for (long i = 0; i < count; i++)
        requests[i] = (request){.is_slow = lrand48() % SLOW_SHARE == 0, .due = start + i * SECOND / rate};
    return requests;
}

static void follow_schedule(request *requests, long count, const char *slow_path) {
    const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    watch(timer, EPOLLIN | EPOLLET, TIMER);
    for (long armed_for = -1; taken < count || freed < count + CONNECTIONS;) {
        for (; taken < count && taken < freed && requests[taken].due <= now(); taken++)
            ask(free_ring[taken % CONNECTIONS], &requests[taken], requests[taken].is_slow ? slow_path : "/");
        if (taken < count && armed_for != taken) {
            const int64_t due = requests[armed_for = taken].due;
            const struct itimerspec once = {.it_value = {due / SECOND, due % SECOND}};
            timerfd_settime(timer, TFD_TIMER_ABSTIME, &once, NULL);
        }
        struct epoll_event events[CONNECTIONS + 1];
        const int ready = epoll_wait(epoll, events, CONNECTIONS + 1, PATIENCE_MS);
        check(ready != 0, "the server answers every request");
        for (int i = 0; i < ready; i++)
            if (events[i].data.u32 != TIMER) take_reply(&connections[events[i].data.u32]);
    }
}

static long steps_in(long milliseconds) {
    enum { TRIAL_STEPS = 5000000, TRIALS = 5 };
    int64_t fastest = INT64_MAX;
    for (int trial = 0; trial < TRIALS; trial++) {
        const int64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        check(compute_steps(TRIAL_STEPS + began % 2) != 0, "the computation"); /* so that it stays between the clocks */
        const int64_t took = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;
        if (took < fastest) fastest = took;
    }
    return milliseconds * (SECOND / 1000) * TRIAL_STEPS / fastest;
}

static long positive(const char *text, long most) {
    const long value = parse_positive(text);
    check(value > 0 && value <= most, "each number is positive, and in range");
    return value;
}

int main(int argc, char **argv) {
    if (argc == 2) return printf("%ld\n", steps_in(positive(argv[1], PATIENCE_MS))) < 0;
    check(argc == 6, "usage: open_loop PORT RATE REQUESTS SEED SLOW_PATH");
    const long count = positive(argv[3], SECOND);
    epoll = epoll_create1(0);
    open_connections((uint16_t)positive(argv[1], UINT16_MAX));
    request *const requests = new_schedule(positive(argv[2], SECOND), count, positive(argv[4], INT32_MAX));
    follow_schedule(requests, count, argv[5]);
    for (const request *each = requests; each < requests + count; each++)
        printf("%d %ld %ld\n", each->is_slow, each->answered - each->due, each->sent - each->due);
    free(requests);
}
