/* This program has its own getaddrinfo(), so no name server is ever asked. */
#include "io/sockets.h"

#include <netdb.h>
#include <stdlib.h>
#include <sys/wait.h>

enum { MAX_RESOLVERS = 32 };

static atomic_int begun, ended, finished;
static atomic_bool go;
static skua_fd *listener;
static uint16_t port;

typedef struct answer {
    struct addrinfo entries[2];
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} answer;

/* "near" and "slow" are 127.0.0.1. "two" is ::1 and then 127.0.0.1. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *name, UNUSED const char *service, UNUSED const struct addrinfo *hints,
                struct addrinfo **out) {
    begun++;
    if (strcmp(name, "slow") == 0) NAP_UNTIL(go);
    if (strcmp(name, "unknown") == 0) return EAI_NONAME;
    if (strcmp(name, "flaky") == 0) return EAI_AGAIN;
    answer *const found = calloc(1, sizeof *found);
    CHECK(found);
    const bool has_two = strcmp(name, "two") == 0;
    found->v4 = loopback_at(0);
    found->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    found->entries[0] = (struct addrinfo){
        .ai_addr = (struct sockaddr *)&found->v6, .ai_addrlen = sizeof found->v6, .ai_next = &found->entries[1]};
    found->entries[has_two] =
        (struct addrinfo){.ai_addr = (struct sockaddr *)&found->v4, .ai_addrlen = sizeof found->v4};
    *out = found->entries;
    return 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
void freeaddrinfo(struct addrinfo *found) {
    free(found);
    ended++;
}

static int connect_to(const char *host, skua_duration timeout) {
    skua_fd *fd = NULL;
    const int status = skua_tcp_connect(&fd, host, port, timeout);
    return status < 0 ? status : skua_fd_close(fd);
}

TEST_BOTH(names, are_looked_up_and_numbers_are_not) {
    port = listen_on(&listener, "near");
    EQ(begun, 1);
    OK(connect_to(LOOPBACK, LONG));
    EQ(connect_to("near", SKUA_NOWAIT), -ETIMEDOUT);
    EQ(begun, 1);
    OK(connect_to("near", LONG));
    EQ(connect_to("unknown", LONG), -ENOENT);
    EQ(connect_to("flaky", LONG), -EAGAIN);
    EQ(skua_tcp_listen(&listener, "unknown", 0), -ENOENT);
    char endless[2 * NI_MAXHOST] = "";
    EQ(connect_to(endless, LONG), -ENOENT);
    EQ(connect_to(memset(endless, 'a', sizeof endless - 1), LONG), -ENOENT);
    OK(skua_fd_close(listener));
}

Test(names, each_address_is_tried_in_turn_for_a_share_of_the_time) {
    const int first = socket(AF_INET6, SOCK_STREAM, 0);
    const int second = bound_socket(SOCK_STREAM);
    port = port_of(second);
    const struct sockaddr_in6 address = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    if (bind(first, (const struct sockaddr *)&address, sizeof address) < 0)
        cr_skip_test("the port cannot be had on ::1");
    EQ(connect_to("two", LONG), -ECONNREFUSED);
    OK(listen(second, 8));
    OK(connect_to("two", LONG));
    OK(listen(first, 0)); /* and one connection fills it, so that it never answers the next */
    OK(connect_to("::1", LONG));
    EQ(poll(&(struct pollfd){first, POLLIN, 0}, 1, -1), 1);
    OK(connect_to("two", SKUA_SEC(4)));
}

TASK(time_out_on_a_slow_name) {
    const int64_t began = now();
    EQ(connect_to("slow", 5 * SHORT), -ETIMEDOUT);
    GE(now() - began, 5 * SHORT);
    finished++;
}

TASK(be_cancelled_on_a_slow_name) {
    EQ(connect_to("slow", SKUA_FOREVER), -ECANCELED);
    finished++;
}

TASK(connect_to_a_slow_name) { OK(connect_to("slow", LONG)); }

Test(slow_resolver, holds_up_neither_timeouts_nor_destroy_and_its_threads_are_bounded_and_leave) {
    enum { CALLS = 2 * MAX_RESOLVERS };
    port = listen_on(&listener, LOOPBACK);
    skua_pool *const pool = fixed_pool(1);
    const int threads = entries_in("/proc/self/task") - 1;
    for (int i = 0; i < CALLS; i++) OK(skua_spawn(pool, be_cancelled_on_a_slow_name, NULL));
    for (int i = 0; i < CALLS; i++) OK(skua_spawn(pool, time_out_on_a_slow_name, NULL));
    AWAIT_EQ(finished, CALLS);
    AWAIT_EQ(begun, MAX_RESOLVERS);
    skua_pool_destroy(pool);
    EQ(finished, 2 * CALLS);
    go = true;
    AWAIT_EQ(entries_in("/proc/self/task"), threads);
    EQ(ended, MAX_RESOLVERS); /* those that were given up in the queue were never asked */
    OK(connect_to("slow", LONG));
}

Test(slow_resolver, answers_every_query_in_its_queue) {
    port = listen_on(&listener, LOOPBACK);
    skua_pool *const pool = fixed_pool(1);
    for (int i = 0; i < 3 * MAX_RESOLVERS; i++) OK(skua_spawn(pool, connect_to_a_slow_name, NULL));
    AWAIT_EQ(stats_of(pool).waiting, 3 * MAX_RESOLVERS);
    go = true;
    finish_pool(pool);
    EQ(ended, 3 * MAX_RESOLVERS);
}

TASK(race_the_answer) {
    rng random = rng_seeded((uint64_t)INT(arg));
    for (int round = 0; round < SCALED(400); round++) {
        const int status = connect_to("near", (skua_duration)rng_below(&random, 200000));
        CHECK(status == -ETIMEDOUT || status == -ECONNREFUSED);
    }
}

Test(names, an_answer_may_race_with_the_timeout) {
    port = port_of(bound_socket(SOCK_STREAM));
    skua_pool *const pool = fixed_pool(2);
    for (int i = 0; i < 2; i++) OK(skua_spawn(pool, race_the_answer, PTR(i)));
    race_the_answer(PTR(2));
    finish_pool(pool);
    AWAIT_EQ(ended, begun);
}

Test(slow_resolver, is_not_inherited_through_fork, .disabled = !FORKS_AMONG_THREADS) {
    port = listen_on(&listener, LOOPBACK);
    for (int i = 0; i < MAX_RESOLVERS + 1; i++) OK(skua_spawn(NULL, connect_to_a_slow_name, NULL));
    AWAIT_EQ(begun, MAX_RESOLVERS);
    const pid_t child = fork();
    if (child == 0) _exit(-connect_to("near", LONG));
    int status = -1;
    EQ(waitpid(child, &status, 0), child);
    EQ(status, 0);
    go = true;
    OK(skua_pool_wait(NULL, LONG));
}
