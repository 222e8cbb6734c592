#include "io/source.h"

#include "io/reactor.h"

#include <sys/epoll.h>

enum { ALWAYS_REPORTED = EPOLLERR | EPOLLHUP };

static const uint32_t events_of[SKUA__DIRECTIONS] = {EPOLLIN | EPOLLPRI | EPOLLRDHUP, EPOLLOUT};

/* Under the lock. The kernel looks at the descriptor as it arms, so readiness that came earlier is reported too. */
static int arm(skua__source *source, skua__reactor *reactor, int number, uint32_t events) {
    const uint32_t kept = skua__list_is_empty(&source->observers) ? source->owner_interest : source->interest;
    const uint32_t interest = kept | events | ALWAYS_REPORTED;
    const uint32_t mode = source->is_owned ? EPOLLET : EPOLLONESHOT;
    const int status = skua__reactor_arm(reactor, number, source, interest | mode, source->interest != 0);
    if (status == 0) source->interest = interest;
    return status;
}

int skua__source_own(skua__source *source, skua__reactor *reactor, int number) {
    skua__lock_take(&source->lock);
    const bool is_taken = source->is_owned;
    if (!is_taken) {
        source->is_owned = true;
        source->is_shut = false;
        source->number = number;
        source->reactor = reactor;
        skua__store(&source->reads_stop_short, false, relaxed);
        skua__store(&source->drained_at, skua__load(&source->edges[SKUA__READING], relaxed) - 1, relaxed);
    }
    skua__lock_release(&source->lock);
    return is_taken ? -EBADF : 0;
}

void skua__source_disown(skua__source *source) {
    skua__lock_take(&source->lock);
    source->is_owned = false;
    source->owner_interest = 0;
    /* Closing would not do it, if the file has a duplicate here or in a child. */
    if (source->interest && skua__list_is_empty(&source->observers)) {
        skua__reactor_forget(source->reactor, source->number);
        source->interest = 0;
    }
    skua__lock_release(&source->lock);
}

int skua__source_await(skua__source *source, skua__direction direction, uint32_t seen, skua__wait *wait) {
    const uint32_t events = events_of[direction];
    int status = 0;
    skua__lock_take(&source->lock);
    if (SKUA__LIKELY(!source->is_shut && skua__load(&source->edges[direction], relaxed) == seen)) {
        if (SKUA__UNLIKELY(!(source->owner_interest & events)))
            status = arm(source, source->reactor, source->number, events);
        if (SKUA__LIKELY(status == 0)) {
            source->owner_interest |= events;
            skua__waiter waiter;
            return skua__wait_in(wait, &waiter, &source->waiters[direction], &source->lock);
        }
    }
    skua__lock_release(&source->lock);
    return status;
}

/* A waiter that is claimed, to be woken once the lock is released. */
typedef struct heir {
    const skua__waiter *waiter;
    int result;
} heir;

SKUA__INLINE heir claim_heir(skua__list *waiters) {
    const skua__waiter *const waiter = skua__waiters_claim_first(waiters);
    return (heir){waiter, skua__list_is_empty(waiters) ? 0 : SKUA__SOURCE_RELAY};
}

SKUA__INLINE void wake_heir(heir claimed) {
    if (claimed.waiter) skua__wake(claimed.waiter->task, claimed.result, SKUA__WAKE_LAST);
}

void skua__source_relay(skua__source *source, skua__direction direction) {
    skua__lock_take(&source->lock);
    const heir next = claim_heir(&source->waiters[direction]);
    skua__lock_release(&source->lock);
    wake_heir(next);
}

unsigned skua__source_shut(skua__source *source, skua__list *claimed) {
    unsigned count = 0;
    skua__lock_take(&source->lock);
    source->is_shut = true;
    for (int direction = 0; direction < SKUA__DIRECTIONS; direction++)
        for (skua__waiter *waiter; (waiter = skua__waiters_claim_first(&source->waiters[direction])); count++)
            skua__list_append(claimed, &waiter->node);
    skua__lock_release(&source->lock);
    return count;
}

int skua__source_observe(skua__observer *observer, skua__task *task, skua__reactor *reactor, int number) {
    skua__source *const source = observer->source;
    skua__lock_take(&source->lock);
    const int status = arm(source, reactor, number, observer->events);
    skua__waiter_enlist(&observer->waiter, task, &source->observers);
    skua__lock_release(&source->lock);
    return status;
}

void skua__source_withdraw(skua__observer *observer) {
    skua__source *const source = observer->source;
    skua__waiter_lock_and_withdraw(&observer->waiter, &source->observers, &source->lock);
}

/* Under the lock. Once a single shot is spent, every observer must arm again. */
static SKUA__NOINLINE skua__list claim_observers(skua__source *source, uint32_t events) {
    if (!source->owner_interest) return skua__waiters_claim_all(&source->observers);
    skua__list claimed = {0};
    for (skua__node *node = source->observers.first, *next; node; node = next) {
        next = node->next;
        skua__observer *const observer = SKUA__CONTAINER(node, skua__observer, waiter.node);
        if (!(events & (observer->events | ALWAYS_REPORTED))) continue;
        skua__waiter_withdraw(&observer->waiter, &source->observers);
        if (skua__claim_try(&observer->waiter.task->claim)) skua__list_append(&claimed, node);
    }
    return claimed;
}

void skua__source_signal(skua__source *source, uint32_t events) {
    heir heirs[SKUA__DIRECTIONS] = {0};
    skua__list observers = {0};
    skua__lock_take(&source->lock);
    if (events & (ALWAYS_REPORTED | EPOLLRDHUP | EPOLLPRI)) skua__store(&source->reads_stop_short, true, relaxed);
    for (int direction = 0; direction < SKUA__DIRECTIONS; direction++) {
        if (!(events & (events_of[direction] | ALWAYS_REPORTED))) continue;
        /* Pairs with a call's load of the count, so that it also sees `reads_stop_short`. */
        skua__store(&source->edges[direction], skua__load(&source->edges[direction], relaxed) + 1, release);
        heirs[direction] = claim_heir(&source->waiters[direction]);
    }
    if (SKUA__UNLIKELY(!skua__list_is_empty(&source->observers))) observers = claim_observers(source, events);
    skua__lock_release(&source->lock);
    for (int direction = 0; direction < SKUA__DIRECTIONS; direction++) wake_heir(heirs[direction]);
    for (skua__node *node; (node = skua__list_pop(&observers));) wake_heir((heir){skua__waiter_at(node), 0});
}
