/* An epoll set that one thread at a time can wait on, until a deadline or until its bell is rung. No call changes
 * errno. */
#ifndef SKUA_IO_EVENT_SET_H
#define SKUA_IO_EVENT_SET_H

#include <stdint.h>
#include <sys/epoll.h>

typedef struct skua__event_set {
    int epoll, bell, timer; /* constant */
    int64_t timer_due;      /* the waiter's */
} skua__event_set;

/* Returns 0 or a negative errno; either way it must be closed. The set must not move. */
int skua__event_set_open(skua__event_set *set);
void skua__event_set_close(const skua__event_set *set);

/* epoll_ctl(). `tag`, an address, comes back in each event. Returns 0 or a negative errno. */
int skua__event_set_control(const skua__event_set *set, int operation, int number, uint32_t events, void *tag);

/* Returns how many events it stored. A deadline of 0 does not block. */
int skua__event_set_wait(skua__event_set *set, int64_t deadline, struct epoll_event *events, int capacity);

/* Any thread: ends the current wait, or else the next. */
void skua__event_set_ring(const skua__event_set *set);

#endif
