/* A channel: a ring buffer and two wait queues under one short lock. Plain calls and select share the steps here.
 *
 * To send:
 * 1. If the channel is closed, fail.
 * 2. If a receiver waits, copy the element straight to it, and wake it.
 * 3. If the buffer has room, copy the element there. Otherwise queue and park.
 *
 * To receive:
 * 1. If the buffer has an element, take the oldest. If a sender waits, move its element in, and wake it.
 * 2. If a sender waits, copy its element straight from it, and wake it.
 * 3. If the channel is closed, fail. Otherwise queue and park.
 *
 * Whoever arrives second does its partner's copy too, so a woken waiter never returns to the channel. Senders wait only
 * while the buffer is full, and receivers only while it is empty. */
#ifndef SKUA_SYNC_CHAN_H
#define SKUA_SYNC_CHAN_H

#include "base/lock.h"
#include "wait/wait.h"

#include <assert.h>
#include <skua/chan.h>
#include <string.h>

struct skua_chan {
    skua__lock lock;           /* protects every field that is not constant */
    SKUA__ATOMIC(bool) closed; /* also read without the lock */
    /* Indexed by `is_send`: true if closed, or if the opposite wait queue is not empty. Also read without the lock. */
    SKUA__ATOMIC(bool) ready_hints[2];
    size_t element_size, capacity; /* constant */
    SKUA__ATOMIC(size_t) length;   /* also read without the lock */
    size_t head, tail;             /* in bytes; back at 0 whenever it is empty, so that unneeded pages stay untouched */
    size_t buffer_size;            /* constant */
    unsigned char *buffer;         /* constant */
    skua__wait_queue senders, receivers; /* of skua__chan_waiter */
};

typedef struct skua__chan_waiter {
    skua__waiter waiter;
    void *element;
    /* NULL outside a select. Else a ring of that select's waiters on this channel, which leave it together. */
    struct skua__chan_waiter *sibling;
    bool is_send; /* in a select */
    bool chosen;  /* in a select: set by whoever claims the task through this waiter */
} skua__chan_waiter;

/* The outcome of a step taken under the lock: 0, -EPIPE, or -EAGAIN if the caller would have to wait. */
typedef struct skua__chan_step {
    int status;
    skua__task *partner; /* claimed and served, and to be woken once the lock is released; or NULL */
} skua__chan_step;

/* For one who has taken the lock over from a thread that fork() left behind, perhaps halfway through a step. */
void skua__chan_repair_after_fork(skua_chan *chan);

/* Takes the lock, whose skua__lock_exchange() has just returned `holder`. */
SKUA__INLINE void skua__chan_lock_after(skua_chan *chan, uint32_t holder) {
    if (SKUA__UNLIKELY(skua__lock_inherit_or_wait(&chan->lock, holder))) skua__chan_repair_after_fork(chan);
}

SKUA__INLINE void skua__chan_lock(skua_chan *chan) { skua__chan_lock_after(chan, skua__lock_exchange(&chan->lock)); }

SKUA__INLINE void skua__chan_unlock(skua_chan *chan) { skua__lock_release(&chan->lock); }

SKUA__INLINE bool skua__chan_accepts(const skua_chan *chan, const void *element) {
    return element || chan->element_size == 0;
}

SKUA__INLINE skua__wait_queue *skua__chan_queue(skua_chan *chan, bool is_send) {
    return is_send ? &chan->senders : &chan->receivers;
}

/* Pairs with skua_chan_close(). */
SKUA__INLINE bool skua__chan_is_closed(const skua_chan *chan) { return skua__load(&chan->closed, acquire); }

/* Under the lock, after a change to the senders' queue, or to the receivers'. */
SKUA__INLINE void skua__chan_update_hint(skua_chan *chan, bool is_send) {
    skua__store(&chan->ready_hints[!is_send],
                skua__chan_is_closed(chan) || !skua__wait_queue_is_empty(skua__chan_queue(chan, is_send)), relaxed);
}

/* Likewise, after a change to `closed` or to both queues. */
SKUA__INLINE void skua__chan_update_hints(skua_chan *chan) {
    skua__chan_update_hint(chan, true);
    skua__chan_update_hint(chan, false);
}

SKUA__INLINE void skua__chan_enqueue(skua_chan *chan, skua__chan_waiter *waiter, skua__task *task, bool is_send) {
    skua__wait_queue_push(skua__chan_queue(chan, is_send), &waiter->waiter, task);
    skua__store(&chan->ready_hints[!is_send], true, relaxed);
}

SKUA__INLINE void skua__chan_drop_ended(skua_chan *chan) {
    skua__wait_queue_drop_ended(&chan->senders);
    skua__wait_queue_drop_ended(&chan->receivers);
    skua__chan_update_hints(chan);
}

void skua__chan_copy_any(void *to, const void *from, size_t size);

SKUA__INLINE void skua__chan_copy(void *to, const void *from, size_t size) {
    /* Hides the pointers' origin. Under LTO, gcc would warn of an 8-byte copy to a caller's smaller element. */
    __asm__("" : "+r"(to), "+r"(from));
    if (SKUA__LIKELY(size == sizeof(uint64_t)))
        memmove(to, from, sizeof(uint64_t));
    else if (size > 0)
        skua__chan_copy_any(to, from, size);
}

/* Marks a select's waiter as chosen, and takes its siblings off the channel. */
void skua__chan_choose(skua_chan *chan, skua__chan_waiter *waiter);

/* Without the lock: takes a waiter whose wait is over off its queue, if it is still there. */
void skua__chan_withdraw(skua_chan *chan, skua__chan_waiter *waiter, bool is_send);

/* Removes and claims the first sender, or receiver, that is still waiting. NULL if there is none. */
SKUA__INLINE skua__chan_waiter *skua__chan_claim(skua_chan *chan, bool is_send) {
    skua__wait_queue *const queue = skua__chan_queue(chan, is_send);
    if (skua__wait_queue_is_empty(queue)) return NULL;
    skua__waiter *const first = skua__wait_queue_claim_first(queue);
    skua__chan_waiter *const waiter = first ? SKUA__CONTAINER(first, skua__chan_waiter, waiter) : NULL;
    if (SKUA__UNLIKELY(waiter && waiter->sibling)) skua__chan_choose(chan, waiter);
    skua__chan_update_hint(chan, is_send);
    return waiter;
}

SKUA__INLINE size_t skua__chan_length(const skua_chan *chan) { return skua__load(&chan->length, relaxed); }

/* Whether the buffer has room, or an element. */
SKUA__INLINE bool skua__chan_buffer_is_ready(const skua_chan *chan, bool is_send) {
    return skua__chan_length(chan) != (is_send ? chan->capacity : 0);
}

/* Needs no lock. False if a step would have to wait; true is only a hint. It has no branch, because in a select the
 * outcome is unpredictable. */
SKUA__INLINE bool skua__chan_looks_ready(const skua_chan *chan, bool is_send) {
    return (int)skua__chan_buffer_is_ready(chan, is_send) | skua__load(&chan->ready_hints[is_send], relaxed);
}

/* The error of a call that does not wait, if that is plain without the lock; else 0. So polling writes nothing. */
SKUA__INLINE int skua__chan_poll_failure(const skua_chan *chan, bool is_send) {
    if (skua__chan_is_closed(chan)) return is_send || skua__chan_length(chan) == 0 ? -EPIPE : 0;
    return skua__chan_looks_ready(chan, is_send) ? 0 : -ETIMEDOUT;
}

/* `bytes` do not go past the buffer's end. */
SKUA__INLINE size_t skua__chan_advance(const skua_chan *chan, size_t offset, size_t bytes) {
    return offset + bytes == chan->buffer_size ? 0 : offset + bytes;
}

/* A fork() may copy the channel between any two stores to its buffer and indexes. skua__chan_repair_after_fork() relies
 * on their order, so the compiler must keep it. */
SKUA__INLINE void skua__chan_keep_store_order(void) { __asm__ volatile("" ::: "memory"); }

/* These two move `count` elements, which are `bytes` in all, and do not go past the buffer's end. */
SKUA__INLINE void skua__chan_push_n(skua_chan *chan, const void *elements, size_t count, size_t bytes) {
    const size_t tail = chan->tail;
    const size_t length = skua__chan_length(chan);
    assert(length + count <= chan->capacity);
    skua__chan_copy(chan->buffer + tail, elements, bytes);
    skua__chan_keep_store_order();
    chan->tail = skua__chan_advance(chan, tail, bytes);
    skua__chan_keep_store_order();
    skua__store(&chan->length, length + count, relaxed);
}

SKUA__INLINE void skua__chan_pop_n(skua_chan *chan, void *elements, size_t count, size_t bytes) {
    const size_t head = chan->head;
    const size_t length = skua__chan_length(chan);
    assert(length >= count);
    skua__store(&chan->length, length - count, relaxed);
    skua__chan_keep_store_order();
    if (length == count)
        chan->head = chan->tail = 0;
    else
        chan->head = skua__chan_advance(chan, head, bytes);
    skua__chan_copy(elements, chan->buffer + head, bytes);
}

SKUA__INLINE void skua__chan_push(skua_chan *chan, const void *element) {
    skua__chan_push_n(chan, element, 1, chan->element_size);
}

SKUA__INLINE void skua__chan_pop(skua_chan *chan, void *element) {
    skua__chan_pop_n(chan, element, 1, chan->element_size);
}

/* A pop and a push on a full buffer. `length` does not change, or a poll could find a buffer of one empty. */
SKUA__INLINE void skua__chan_replace_oldest(skua_chan *chan, void *oldest, const void *newest) {
    const size_t head = chan->head;
    const size_t size = chan->element_size;
    assert(skua__chan_length(chan) == chan->capacity && head == chan->tail);
    chan->head = head + size; /* not wrapped yet, so that it differs from `tail` even in a buffer of one */
    skua__chan_keep_store_order();
    skua__chan_copy(oldest, chan->buffer + head, size);
    skua__chan_copy(chan->buffer + head, newest, size);
    skua__chan_keep_store_order();
    const size_t next = skua__chan_advance(chan, head, size);
    chan->head = next;
    skua__chan_keep_store_order();
    chan->tail = next;
}

SKUA__INLINE skua__chan_step skua__chan_step_send(skua_chan *chan, const void *element) {
    if (SKUA__UNLIKELY(skua__chan_is_closed(chan))) return (skua__chan_step){-EPIPE, NULL};
    const skua__chan_waiter *const receiver = skua__chan_claim(chan, false);
    if (receiver) {
        assert(skua__chan_length(chan) == 0);
        skua__chan_copy(receiver->element, element, chan->element_size);
        return (skua__chan_step){0, receiver->waiter.task};
    }
    if (skua__chan_length(chan) == chan->capacity) return (skua__chan_step){-EAGAIN, NULL};
    skua__chan_push(chan, element);
    return (skua__chan_step){0, NULL};
}

SKUA__INLINE skua__chan_step skua__chan_step_recv(skua_chan *chan, void *element) {
    const skua__chan_waiter *const sender = skua__chan_claim(chan, true);
    if (skua__chan_length(chan) > 0) {
        if (sender)
            skua__chan_replace_oldest(chan, element, sender->element);
        else
            skua__chan_pop(chan, element);
    } else if (sender) {
        skua__chan_copy(element, sender->element, chan->element_size);
    } else {
        return (skua__chan_step){skua__chan_is_closed(chan) ? -EPIPE : -EAGAIN, NULL};
    }
    return (skua__chan_step){0, sender ? sender->waiter.task : NULL};
}

SKUA__INLINE skua__chan_step skua__chan_try(skua_chan *chan, bool is_send, void *element) {
    return is_send ? skua__chan_step_send(chan, element) : skua__chan_step_recv(chan, element);
}

#endif
