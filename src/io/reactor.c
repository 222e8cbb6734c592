/* The standby sleeps on an outer epoll set that holds the reactor's own, level-triggered. Whoever sleeps on the inner
 * set mutes that entry meanwhile, which costs two short system calls and wakes no one.
 *
 * Linux limits nesting: to 500 paths from one file, 100 if that is in a user's set too, and a depth of four. If a
 * descriptor is refused for that, the pool does without its standby from then on. */
#include "io/reactor.h"

#include "os/keep_errno.h"
#include "os/memory.h"

#include <poll.h>

enum { FIRST_SHELF_BITS = 6 };

static size_t shelf_size(int shelf) { return sizeof(skua__source) << (FIRST_SHELF_BITS + shelf); }

skua__source *skua__reactor_source(skua__reactor *reactor, int number) {
    const uint32_t place = (uint32_t)number + (1U << FIRST_SHELF_BITS);
    const int top_bit = 31 - __builtin_clz(place);
    const int shelf = top_bit - FIRST_SHELF_BITS;
    skua__source *sources = skua__load(&reactor->shelves[shelf], acquire); /* pairs with the exchange below */
    if (SKUA__UNLIKELY(!sources)) {
        skua__source *const made = skua__alloc_lines(shelf_size(shelf));
        if (!made) return NULL;
        if (skua__cas(&reactor->shelves[shelf], &sources, made, acq_rel, acquire))
            sources = made;
        else
            skua__free_lines(made, shelf_size(shelf));
    }
    return &sources[place - (1U << top_bit)];
}

static bool has_outer_set(const skua__reactor *reactor) { return reactor->poller.standby.wait != NULL; }

static int tell_standby(const skua__reactor *reactor, int operation, uint32_t events) {
    return skua__event_set_control(&reactor->outer, operation, reactor->set.epoll, events, NULL);
}

static SKUA__COLD void dismiss_standby(skua__reactor *reactor) {
    /* Pairs with stand_by(): it sees this, or it holds the berth and so hears the bell. */
    skua__store(&reactor->poller.standby.is_open, false, seq_cst);
    skua__event_set_ring(&reactor->outer);
    tell_standby(reactor, EPOLL_CTL_DEL, 0);
}

static int add_or_change(const skua__event_set *set, int number, skua__source *source, uint32_t events, bool is_known) {
    const int status = skua__event_set_control(set, is_known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, number, events, source);
    if (status != -ENOENT && status != -EEXIST) return status;
    return skua__event_set_control(set, is_known ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, number, events, source);
}

int skua__reactor_arm(skua__reactor *reactor, int number, skua__source *source, uint32_t events, bool is_known) {
    const int status = add_or_change(&reactor->set, number, source, events, is_known);
    if (SKUA__LIKELY(status != -EINVAL && status != -ELOOP) || !has_outer_set(reactor)) return status;
    dismiss_standby(reactor);
    return add_or_change(&reactor->set, number, source, events, is_known);
}

void skua__reactor_forget(const skua__reactor *reactor, int number) {
    skua__event_set_control(&reactor->set, EPOLL_CTL_DEL, number, 0, NULL);
}

static bool wait_for_events(skua__berth *berth, int64_t deadline) {
    skua__reactor *const reactor = SKUA__CONTAINER(berth, skua__reactor, poller.main);
    const bool mutes = deadline != 0 && skua__load(&reactor->poller.standby.is_open, relaxed);
    if (mutes) tell_standby(reactor, EPOLL_CTL_MOD, 0);
    reactor->event_count = skua__event_set_wait(&reactor->set, deadline, reactor->events, SKUA__REACTOR_BATCH);
    if (mutes) tell_standby(reactor, EPOLL_CTL_MOD, EPOLLIN);
    return reactor->event_count > 0;
}

static bool stand_by(skua__berth *berth, int64_t deadline) {
    enum { MEMBERS = 3 };
    struct epoll_event events[MEMBERS];
    skua__reactor *const reactor = SKUA__CONTAINER(berth, skua__reactor, poller.standby);
    return skua__load(&berth->is_open, seq_cst) && skua__event_set_wait(&reactor->outer, deadline, events, MEMBERS) > 0;
}

static void dispatch(skua__poller *poller) {
    const skua__reactor *const reactor = (skua__reactor *)poller;
    for (int i = 0; i < reactor->event_count; i++) __builtin_prefetch(reactor->events[i].data.ptr, 1);
    for (int i = 0; i < reactor->event_count; i++)
        skua__source_signal(reactor->events[i].data.ptr, reactor->events[i].events);
}

static void interrupt_main(skua__berth *berth) {
    skua__event_set_ring(&SKUA__CONTAINER(berth, skua__reactor, poller.main)->set);
}

static void interrupt_standby(skua__berth *berth) {
    skua__event_set_ring(&SKUA__CONTAINER(berth, skua__reactor, poller.standby)->outer);
}

static bool is_ready(skua__poller *poller) {
    SKUA__KEEP_ERRNO();
    return poll(&(struct pollfd){((skua__reactor *)poller)->set.epoll, POLLIN, 0}, 1, 0) > 0;
}

void skua__reactor_destroy(skua__reactor *reactor) {
    if (has_outer_set(reactor)) skua__event_set_close(&reactor->outer);
    skua__event_set_close(&reactor->set);
    for (int shelf = 0; shelf < SKUA__REACTOR_SHELVES; shelf++)
        skua__free_lines(skua__load(&reactor->shelves[shelf], relaxed), shelf_size(shelf));
    skua__free_lines(reactor, sizeof *reactor);
}

static int add_standby(skua__reactor *reactor) {
    skua__store(&reactor->poller.standby.is_open, true, relaxed);
    reactor->poller.standby.wait = stand_by;
    reactor->poller.standby.interrupt = interrupt_standby;
    const int status = skua__event_set_open(&reactor->outer);
    return status < 0 ? status : tell_standby(reactor, EPOLL_CTL_ADD, EPOLLIN);
}

int skua__reactor_create(skua__reactor **out, skua_pool *pool) {
    skua__reactor *const reactor = skua__alloc_lines(sizeof *reactor);
    if (!reactor) return -ENOMEM;
    skua__store(&reactor->poller.main.is_open, true, relaxed);
    reactor->poller.main.wait = wait_for_events;
    reactor->poller.main.interrupt = interrupt_main;
    reactor->poller.dispatch = dispatch;
    reactor->poller.is_ready = is_ready;
    reactor->pool = pool;
    int status = skua__event_set_open(&reactor->set);
    if (status == 0 && pool && pool->options.workers > 1) status = add_standby(reactor);
    if (status < 0)
        skua__reactor_destroy(reactor);
    else
        *out = reactor;
    return status;
}
