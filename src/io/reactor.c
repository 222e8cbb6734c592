/* Time is kept by a timerfd in the set. It is exact on every kernel, and it stays armed from one wait to the next, so a
 * server whose earliest timeout seldom changes pays nothing for it; epoll_pwait2 would start and cancel a kernel timer
 * in every wait. The timer and the bell are edge-triggered, so neither is ever read. */
#include "io/reactor.h"

#include "os/keep_errno.h"
#include "os/memory.h"
#include "os/thread.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { FIRST_SHELF_BITS = 6 };
enum { BELL_EVENT, TIMER_EVENT }; /* in place of a source's address */

static_assert(offsetof(skua__reactor, poller) == 0, "a pool's poller, or NULL, is cast to its reactor");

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

static int control(const skua__reactor *reactor, int operation, int number, uint32_t events, uintptr_t tag) {
    SKUA__KEEP_ERRNO();
    struct epoll_event event = {.events = events, .data.u64 = tag};
    return epoll_ctl(reactor->epoll, operation, number, &event) == 0 ? 0 : -errno;
}

int skua__reactor_arm(const skua__reactor *reactor, int number, skua__source *source, uint32_t events, bool is_known) {
    const int status = control(reactor, is_known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, number, events, (uintptr_t)source);
    if (status != -ENOENT && status != -EEXIST) return status;
    return control(reactor, is_known ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, number, events, (uintptr_t)source);
}

void skua__reactor_forget(const skua__reactor *reactor, int number) { control(reactor, EPOLL_CTL_DEL, number, 0, 0); }

/* Keeps the events of sources. True if nothing but the timer, or a signal, ended the wait. */
static bool collect(skua__reactor *reactor, int milliseconds) {
    const int count = epoll_wait(reactor->epoll, reactor->events, SKUA__REACTOR_BATCH, milliseconds);
    bool has_rung = false;
    int kept = 0;
    for (int i = 0; i < count; i++) {
        const struct epoll_event event = reactor->events[i];
        if (event.data.u64 == BELL_EVENT)
            has_rung = true;
        else if (event.data.u64 == TIMER_EVENT)
            reactor->timer_due = SKUA__NEVER;
        else
            reactor->events[kept++] = event;
    }
    reactor->event_count = kept;
    return kept == 0 && !has_rung;
}

static bool wait_for_events(skua__poller *poller, int64_t deadline) {
    SKUA__KEEP_ERRNO();
    skua__reactor *const reactor = (skua__reactor *)poller;
    do {
        /* A timer that is too early is left alone: most waits end before it does. */
        if (deadline != 0 && deadline < reactor->timer_due) {
            const struct itimerspec once = {.it_value = skua__clock_timespec(deadline)};
            timerfd_settime(reactor->timer, TFD_TIMER_ABSTIME, &once, NULL);
            reactor->timer_due = deadline;
        }
    } while (collect(reactor, deadline == 0 ? 0 : -1) && deadline != 0 && skua__clock_now() < deadline);
    return reactor->event_count > 0;
}

static void dispatch(skua__poller *poller) {
    const skua__reactor *const reactor = (skua__reactor *)poller;
    for (int i = 0; i < reactor->event_count; i++) __builtin_prefetch(reactor->events[i].data.ptr, 1);
    for (int i = 0; i < reactor->event_count; i++)
        skua__source_signal(reactor->events[i].data.ptr, reactor->events[i].events);
}

static void interrupt(skua__poller *poller) {
    SKUA__KEEP_ERRNO();
    eventfd_write(((skua__reactor *)poller)->bell, 1);
}

static bool is_ready(skua__poller *poller) {
    SKUA__KEEP_ERRNO();
    return poll(&(struct pollfd){((skua__reactor *)poller)->epoll, POLLIN, 0}, 1, 0) > 0;
}

static void destroy(skua__reactor *reactor) {
    SKUA__KEEP_ERRNO();
    const int own[] = {reactor->epoll, reactor->bell, reactor->timer};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        if (own[i] >= 0) close(own[i]);
    for (int shelf = 0; shelf < SKUA__REACTOR_SHELVES; shelf++)
        skua__free_lines(skua__load(&reactor->shelves[shelf], relaxed), shelf_size(shelf));
    skua__free_lines(reactor, sizeof *reactor);
}

static int open_descriptors(skua__reactor *reactor) {
    SKUA__KEEP_ERRNO();
    reactor->bell = reactor->timer = -1;
    if ((reactor->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0) return -errno;
    if ((reactor->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) return -errno;
    if ((reactor->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0) return -errno;
    const int status = control(reactor, EPOLL_CTL_ADD, reactor->bell, EPOLLIN | EPOLLET, BELL_EVENT);
    return status < 0 ? status : control(reactor, EPOLL_CTL_ADD, reactor->timer, EPOLLIN | EPOLLET, TIMER_EVENT);
}

static int create(skua__reactor **out, skua_pool *pool) {
    skua__reactor *const reactor = skua__alloc_lines(sizeof *reactor);
    if (!reactor) return -ENOMEM;
    reactor->poller.wait = wait_for_events;
    reactor->poller.dispatch = dispatch;
    reactor->poller.interrupt = interrupt;
    reactor->poller.is_ready = is_ready;
    reactor->pool = pool;
    reactor->timer_due = SKUA__NEVER;
    const int status = open_descriptors(reactor);
    if (status < 0)
        destroy(reactor);
    else
        *out = reactor;
    return status;
}

static int create_service(skua__service **out, skua_pool *pool) {
    skua__reactor *reactor = NULL;
    const int status = create(&reactor, pool);
    if (status < 0) return status;
    *out = &reactor->service;
    skua__pool_set_poller(pool, &reactor->poller);
    return 0;
}

static void destroy_service(skua__service *service) { destroy(SKUA__CONTAINER(service, skua__reactor, service)); }

SKUA__ATOMIC(skua__reactor *) skua__shared_reactor; /* written under the lock */
static skua__lock shared_lock;

static void reset_in_child(void) {
    skua__store(&skua__shared_reactor, NULL, relaxed);
    skua__lock_release(&shared_lock);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, reset_in_child); }

__attribute__((noreturn)) static void *run_shared(void *poller) {
    skua__thread_prepare("skua-io");
    for (;;)
        if (wait_for_events(poller, SKUA__NEVER)) dispatch(poller);
}

/* Under the lock. */
static int start_shared(void) {
    skua__reactor *reactor = NULL;
    int status = create(&reactor, NULL);
    if (status < 0) return status;
    skua__thread thread;
    status = skua__thread_start(&thread, NULL, run_shared, &reactor->poller);
    if (status < 0)
        destroy(reactor);
    else
        skua__store(&skua__shared_reactor, reactor, release); /* pairs with skua__reactor_here() */
    return status;
}

int skua__reactor_get(skua__reactor **out) {
    static const skua__service_type type = {.create = create_service, .destroy = destroy_service};
    if (SKUA__LIKELY(*out = skua__reactor_here())) return 0;
    skua_pool *const pool = skua__watching_pool();
    int status = 0;
    if (pool) {
        skua__service *service = NULL;
        status = skua__pool_service(pool, &type, &service);
    } else {
        skua__lock_take(&shared_lock);
        if (!skua__reactor_here()) status = start_shared();
        skua__lock_release(&shared_lock);
    }
    *out = skua__reactor_here();
    return status;
}
