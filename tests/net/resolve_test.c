/* This program has its own getaddrinfo(), so no name server is ever asked. */
#include "io/sockets.h"
#include "support/tasks.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

enum { MAX_RESOLVERS = 32 };

static atomic_int begun, ended, finished;
static atomic_bool go;
static skua_fd *listener;
static uint16_t port;

typedef struct answer {
    struct addrinfo entry;
    struct sockaddr_in address;
} answer;

/* Every name that it knows is 127.0.0.1. One that starts with "slow" takes until `go`. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *name, UNUSED const char *service, UNUSED const struct addrinfo *hints,
                struct addrinfo **out) {
    begun++;
    if (strstr(name, "slow") == name) BLOCK_UNTIL(go);
    if (strstr(name, "unknown")) return EAI_NONAME;
    if (strcmp(name, "flaky") == 0) return EAI_AGAIN;
    if (strcmp(name, "no descriptor") == 0) return errno = EMFILE, EAI_NONAME; /* as glibc's first look-up does */
    if (strcmp(name, "no file") == 0) return errno = ENFILE, EAI_AGAIN;
    answer *const found = calloc(1, sizeof *found);
    CHECK(found);
    found->address = loopback_at(0);
    found->entry =
        (struct addrinfo){.ai_addr = (struct sockaddr *)&found->address, .ai_addrlen = sizeof found->address};
    *out = &found->entry;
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

/* Each number has a name of its own. */
static int connect_to_slow(int number, skua_duration timeout) {
    char host[32];
    snprintf(host, sizeof host, "slow %d", number);
    return connect_to(host, timeout);
}

TASK(time_out_on_a_slow_name) {
    const int64_t began = now();
    EQ(connect_to_slow(INT(arg), 5 * SHORT), -ETIMEDOUT);
    GE(now() - began, 5 * SHORT);
    finished++;
}

TASK(be_cancelled_on_a_slow_name) {
    EQ(connect_to_slow(INT(arg), SKUA_FOREVER), -ECANCELED);
    finished++;
}

TASK(connect_to_a_slow_name) { OK(connect_to_slow(INT(arg), LONG)); }

TASK(fail_on_a_slow_name) { EQ(connect_to("slow and unknown", LONG), -ENOENT); }

TASK(be_refused_at_a_slow_name) {
    skua_fd *fd = NULL;
    EQ(skua_tcp_connect(&fd, "slow 0", (uint16_t)INT(arg), LONG), -ECONNREFUSED);
}

Test(names, a_failure_for_lack_of_descriptors_says_so) {
    EQ(connect_to("no descriptor", LONG), -EMFILE);
    EQ(skua_tcp_listen(&listener, "no file", 0), -ENFILE);
    EQ(connect_to("unknown", LONG), -ENOENT);
}

Test(slow_resolver, is_asked_once_for_a_name_that_many_want_and_other_names_go_by) {
    enum { CALLS = 2 * MAX_RESOLVERS };
    port = listen_on(&listener, LOOPBACK);
    skua_pool *const pool = fixed_pool(1);
    for (int i = 0; i < CALLS; i++) OK(skua_spawn(pool, time_out_on_a_slow_name, PTR(0)));
    AWAIT_EQ(finished, CALLS);
    for (int i = 0; i < CALLS; i++) {
        OK(skua_spawn(pool, connect_to_a_slow_name, PTR(0)));
        OK(skua_spawn(pool, fail_on_a_slow_name, NULL));
    }
    OK(skua_spawn(pool, be_refused_at_a_slow_name, PTR(port_of(bound_socket(SOCK_STREAM)))));
    AWAIT_EQ(stats_of(pool).waiting, 2 * CALLS + 1);
    AWAIT_EQ(begun, 2);
    OK(connect_to("near", LONG));
    go = true;
    finish_pool(pool);
    EQ(begun, 3);
    OK(connect_to_slow(0, LONG));
    EQ(begun, 4); /* no answer is cached */
    EQ(ended, 3);
}

Test(slow_resolver, keeps_a_queued_look_up_while_anyone_waits_for_it) {
    port = listen_on(&listener, LOOPBACK);
    skua_pool *const pool = fixed_pool(1);
    for (int i = 0; i < MAX_RESOLVERS; i++) OK(skua_spawn(pool, connect_to_a_slow_name, PTR(i)));
    AWAIT_EQ(begun, MAX_RESOLVERS);
    OK(skua_spawn(pool, time_out_on_a_slow_name, PTR(MAX_RESOLVERS)));
    OK(skua_spawn(pool, connect_to_a_slow_name, PTR(MAX_RESOLVERS)));
    AWAIT_EQ(finished, 1);
    go = true;
    finish_pool(pool);
    EQ(begun, MAX_RESOLVERS + 1);
}

Test(slow_resolver, holds_up_neither_timeouts_nor_destroy_and_its_threads_are_bounded_and_leave) {
    enum { CALLS = 2 * MAX_RESOLVERS };
    port = listen_on(&listener, LOOPBACK);
    skua_pool *const pool = fixed_pool(1);
    const int threads = threads_named("").threads - 2; /* the worker and the monitor */
    for (int i = 0; i < CALLS; i++) OK(skua_spawn(pool, be_cancelled_on_a_slow_name, PTR(i)));
    for (int i = 0; i < CALLS; i++) OK(skua_spawn(pool, time_out_on_a_slow_name, PTR(CALLS + i)));
    AWAIT_EQ(finished, CALLS);
    AWAIT_EQ(begun, MAX_RESOLVERS);
    skua_pool_destroy(pool);
    EQ(finished, 2 * CALLS);
    go = true;
    AWAIT_EQ(threads_named("").threads, threads);
    EQ(ended, MAX_RESOLVERS); /* those that were given up in the queue were never asked */
    OK(connect_to("slow", LONG));
}

Test(slow_resolver, answers_every_query_in_its_queue) {
    port = listen_on(&listener, LOOPBACK);
    skua_pool *const pool = fixed_pool(1);
    for (int i = 0; i < 3 * MAX_RESOLVERS; i++) OK(skua_spawn(pool, connect_to_a_slow_name, PTR(i)));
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
    for (int i = 0; i < MAX_RESOLVERS + 1; i++) OK(skua_spawn(NULL, connect_to_a_slow_name, PTR(i)));
    AWAIT_EQ(begun, MAX_RESOLVERS);
    const pid_t child = fork();
    if (child == 0) _exit(-connect_to("near", LONG));
    int status = -1;
    EQ(waitpid(child, &status, 0), child);
    EQ(status, 0);
    go = true;
    OK(skua_pool_wait(NULL, LONG));
}

static int resolve_slowly(UNUSED void *arg) { return skua_resolve(&(struct sockaddr_storage){0}, 1, "slow", 80, HOUR); }

TEST_BOTH(resolve, gives_addresses_that_connect_takes) {
    struct sockaddr_storage found[2];
    port = listen_on(&listener, LOOPBACK);
    EQ(skua_resolve(found, 2, "near", port, LONG), 1);
    skua_fd *fd = NULL;
    OK(skua_connect(&fd, (struct sockaddr *)found, sizeof *found, LONG));
    OK(skua_fd_close(fd));
    OK(skua_fd_close(listener));
    EQ(skua_resolve(found, 1, "::1", port, SKUA_NOWAIT), 1);
    EQ(found[0].ss_family, AF_INET6);
    EQ(skua_resolve(found, 1, "unknown", port, LONG), -ENOENT);
    EQ(skua_resolve(NULL, 1, "near", port, LONG), -EINVAL);
    EQ(skua_resolve(found, 0, "near", port, LONG), -EINVAL);
    EQ(skua_resolve(found, 1, NULL, port, LONG), -EINVAL);
    TIMES_OUT(skua_resolve(found, 1, "slow", port, timeout));
    check_cancellation_ends(resolve_slowly, NULL);
    go = true;
    AWAIT_EQ(ended, 2);
}
