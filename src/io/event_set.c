/* Time is kept by a timerfd in the set. It is exact on every kernel, and it stays armed from one wait to the next, so a
 * server whose earliest timeout seldom changes pays nothing for it; epoll_pwait2 would start and cancel a kernel timer
 * in every wait. The timer and the bell are edge-triggered, so neither is ever read. */
#include "io/event_set.h"

#include "os/clock.h"
#include "os/keep_errno.h"

#include <stdbool.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

int skua__event_set_control(const skua__event_set *set, int operation, int number, uint32_t events, void *tag) {
    SKUA__KEEP_ERRNO();
    struct epoll_event event = {.events = events, .data.ptr = tag};
    return epoll_ctl(set->epoll, operation, number, &event) == 0 ? 0 : -errno;
}

int skua__event_set_open(skua__event_set *set) {
    SKUA__KEEP_ERRNO();
    *set = (skua__event_set){.epoll = -1, .bell = -1, .timer = -1, .timer_due = SKUA__NEVER};
    if ((set->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0) return -errno;
    if ((set->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) return -errno;
    if ((set->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0) return -errno;
    const int status = skua__event_set_control(set, EPOLL_CTL_ADD, set->bell, EPOLLIN | EPOLLET, &set->bell);
    return status < 0 ? status
                      : skua__event_set_control(set, EPOLL_CTL_ADD, set->timer, EPOLLIN | EPOLLET, &set->timer);
}

void skua__event_set_close(const skua__event_set *set) {
    SKUA__KEEP_ERRNO();
    const int own[] = {set->epoll, set->bell, set->timer};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        if (own[i] >= 0) close(own[i]);
}

int skua__event_set_wait(skua__event_set *set, int64_t deadline, struct epoll_event *events, int capacity) {
    SKUA__KEEP_ERRNO();
    int kept = 0;
    bool has_rung = false;
    do {
        /* A timer that is too early is left alone: most waits end before it does. */
        if (deadline != 0 && deadline < set->timer_due) {
            const struct itimerspec once = {.it_value = skua__clock_timespec(deadline)};
            timerfd_settime(set->timer, TFD_TIMER_ABSTIME, &once, NULL);
            set->timer_due = deadline;
        }
        const int count = epoll_wait(set->epoll, events, capacity, deadline == 0 ? 0 : -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr == &set->bell)
                has_rung = true;
            else if (events[i].data.ptr == &set->timer)
                set->timer_due = SKUA__NEVER;
            else
                events[kept++] = events[i];
        }
    } while (kept == 0 && !has_rung && deadline != 0 && skua__clock_now() < deadline);
    return kept;
}

void skua__event_set_ring(const skua__event_set *set) {
    SKUA__KEEP_ERRNO();
    eventfd_write(set->bell, 1);
}
