#include "sync/chan.h"

#include "base/tuning.h"
#include "os/fatal.h"
#include "os/memory.h"

/* Copies `size` bytes, from `width` to twice that, as two pieces that may overlap. */
SKUA__INLINE void copy_both_ends(unsigned char *to, const unsigned char *from, size_t size, size_t width) {
    memmove(to, from, width);
    memmove(to + size - width, from + size - width, width);
}

void skua__chan_copy_any(void *to, const void *from, size_t size) {
    if (size > 32)
        memmove(to, from, size);
    else if (size >= 16)
        copy_both_ends(to, from, size, 16);
    else if (size >= 8)
        copy_both_ends(to, from, size, 8);
    else if (size >= 4)
        copy_both_ends(to, from, size, 4);
    else if (size >= 2)
        copy_both_ends(to, from, size, 2);
    else
        memmove(to, from, 1);
}

/* A length of 0 is always right. Otherwise `head` and `tail` are, and the buffer is full if they are equal. */
void skua__chan_repair_after_fork(skua_chan *chan) {
    if (skua__chan_length(chan) == 0) {
        chan->head = chan->tail = 0;
    } else if (chan->element_size > 0) {
        const size_t bytes = chan->tail + (chan->tail > chan->head ? 0 : chan->buffer_size) - chan->head;
        skua__store(&chan->length, bytes / chan->element_size, relaxed);
        skua__chan_keep_store_order();
        chan->head %= chan->buffer_size; /* skua__chan_replace_oldest() may have left it unwrapped */
    }
    skua__chan_update_hints(chan);
}

void skua__chan_choose(skua_chan *chan, skua__chan_waiter *waiter) {
    waiter->chosen = true;
    for (skua__chan_waiter *other = waiter->sibling; other != waiter; other = other->sibling)
        skua__wait_queue_remove(skua__chan_queue(chan, other->is_send), &other->waiter);
    skua__chan_update_hints(chan);
}

void skua__chan_withdraw(skua_chan *chan, skua__chan_waiter *waiter, bool is_send) {
    skua__chan_lock(chan);
    skua__wait_queue_remove(skua__chan_queue(chan, is_send), &waiter->waiter);
    skua__chan_update_hint(chan, is_send);
    skua__chan_unlock(chan);
}

/* A small buffer follows the channel, in the same allocation. */
static size_t record_size(size_t buffer_size) {
    return sizeof(skua_chan) + (buffer_size > SKUA__CHAN_INLINE_BYTES ? 0 : buffer_size);
}

int skua_chan_create(skua_chan **out, size_t element_size, size_t capacity) {
    size_t buffer_size;
    if (!out || __builtin_mul_overflow(element_size, capacity, &buffer_size) || buffer_size > PTRDIFF_MAX)
        return -EINVAL;
    skua_chan *const chan = skua__alloc_lines(record_size(buffer_size));
    if (!chan) return -ENOMEM;
    chan->element_size = element_size;
    chan->capacity = capacity;
    chan->buffer_size = buffer_size;
    chan->buffer = buffer_size > SKUA__CHAN_INLINE_BYTES ? skua__alloc(buffer_size) : (unsigned char *)(chan + 1);
    if (!chan->buffer) {
        skua__free_lines(chan, sizeof *chan);
        return -ENOMEM;
    }
    *out = chan;
    return 0;
}

void skua_chan_destroy(skua_chan *chan) {
    if (!chan) return;
    /* The caller may have learnt of a send from skua_chan_len(), while that sender still has the lock. */
    skua__chan_lock(chan);
    if (!skua__wait_queue_is_empty(&chan->senders) || !skua__wait_queue_is_empty(&chan->receivers))
        skua__fatal(__func__, "someone is waiting");
    if (chan->buffer_size > SKUA__CHAN_INLINE_BYTES) skua__free(chan->buffer, chan->buffer_size);
    skua__free_lines(chan, record_size(chan->buffer_size));
}

static skua__wait_kind kind_of(bool is_send) { return is_send ? SKUA__WAIT_GIVE : SKUA__WAIT_TAKE; }

/* The steps of sync/chan.h, for a caller that holds the lock. */
SKUA__INLINE int step_and_unlock(skua_chan *chan, bool is_send, void *element, skua_duration timeout) {
    const skua__chan_step step = skua__chan_try(chan, is_send, element);
    if (step.status != -EAGAIN || timeout == SKUA_NOWAIT) {
        skua__chan_unlock(chan);
        if (step.partner) skua__wake(step.partner, 0, SKUA__WAKE_NEXT);
        return step.status == -EAGAIN ? -ETIMEDOUT : step.status;
    }
    skua__wait wait = skua__wait_make(kind_of(is_send), timeout, is_send ? "skua_chan_send" : "skua_chan_recv");
    skua__chan_waiter waiter;
    waiter.element = element;
    waiter.sibling = NULL;
    skua__chan_enqueue(chan, &waiter, skua__wait_open(&wait), is_send);
    skua__chan_unlock(chan);
    const int result = skua__wait_park(&wait, chan);
    if (SKUA__UNLIKELY(skua__wait_was_interrupted(result))) skua__chan_withdraw(chan, &waiter, is_send);
    return result;
}

static SKUA__NOINLINE int send_and_unlock(skua_chan *chan, void *element, skua_duration timeout) {
    return step_and_unlock(chan, true, element, timeout);
}

static SKUA__NOINLINE int recv_and_unlock(skua_chan *chan, void *element, skua_duration timeout) {
    return step_and_unlock(chan, false, element, timeout);
}

/* For a caller that holds the lock. A word that only goes through the buffer needs no call, and so no frame. */
SKUA__INLINE int transfer_and_unlock(skua_chan *chan, bool is_send, void *element, skua_duration timeout) {
    if (!skua__chan_buffer_is_ready(chan, is_send) || skua__load(&chan->ready_hints[is_send], relaxed) ||
        chan->element_size != sizeof(uint64_t))
        return (is_send ? send_and_unlock : recv_and_unlock)(chan, element, timeout);
    if (is_send)
        skua__chan_push_n(chan, element, 1, sizeof(uint64_t));
    else
        skua__chan_pop_n(chan, element, 1, sizeof(uint64_t));
    skua__chan_unlock(chan);
    return 0;
}

static SKUA__NOINLINE int transfer_slowly(skua_chan *chan, void *element, skua_duration timeout, bool is_send) {
    const int status = skua__wait_admit(kind_of(is_send), timeout);
    if (status < 0) return status;
    skua__chan_lock(chan);
    return transfer_and_unlock(chan, is_send, element, timeout);
}

static SKUA__NOINLINE int transfer_contended(skua_chan *chan, void *element, skua_duration timeout, bool is_send,
                                             uint32_t holder) {
    skua__chan_lock_after(chan, holder);
    return transfer_and_unlock(chan, is_send, element, timeout);
}

SKUA__INLINE int transfer(skua_chan *chan, bool is_send, void *element, skua_duration timeout) {
    if (SKUA__UNLIKELY(!chan || !skua__chan_accepts(chan, element))) return -EINVAL;
    if (timeout == SKUA_NOWAIT) {
        const int failure = skua__chan_poll_failure(chan, is_send);
        if (failure) return failure;
    } else if (SKUA__UNLIKELY(!skua__wait_admits_at_once(kind_of(is_send), timeout))) {
        return transfer_slowly(chan, element, timeout, is_send);
    }
    const uint32_t holder = skua__lock_exchange(&chan->lock);
    if (SKUA__UNLIKELY(holder)) return transfer_contended(chan, element, timeout, is_send, holder);
    return transfer_and_unlock(chan, is_send, element, timeout);
}

int skua_chan_send(skua_chan *chan, const void *element, skua_duration timeout) {
    return transfer(chan, true, (void *)element, timeout);
}

int skua_chan_recv(skua_chan *chan, void *element, skua_duration timeout) {
    return transfer(chan, false, element, timeout);
}

int skua_chan_close(skua_chan *chan) {
    if (!chan) return -EINVAL;
    skua__list claimed = {0};
    skua__chan_lock(chan);
    const bool was_closed = skua__chan_is_closed(chan);
    skua__store(&chan->closed, true, release);
    skua__chan_update_hints(chan);
    for (skua__chan_waiter *waiter;
         (waiter = skua__chan_claim(chan, false)) || (waiter = skua__chan_claim(chan, true));)
        skua__list_append(&claimed, &waiter->waiter.node);
    skua__chan_unlock(chan);
    skua__waiters_wake(claimed, -EPIPE);
    return was_closed ? -EPIPE : 0;
}

size_t skua_chan_len(const skua_chan *chan) {
    if (!chan) return 0;
    if (SKUA__UNLIKELY(skua__lock_is_inherited(&chan->lock))) { /* taking the lock repairs the length */
        skua_chan *const torn = (skua_chan *)(uintptr_t)chan;
        skua__chan_lock(torn);
        skua__chan_unlock(torn);
    }
    return skua__chan_length(chan);
}
