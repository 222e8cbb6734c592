/* Sending and receiving many elements for one taking of the lock. Any waiting is left to the plain calls. */
#include "base/minmax.h"
#include "base/tuning.h"
#include "sync/chan.h"

#include <limits.h>

/* Elements of no size may be at NULL. */
static void *element_at(const void *elements, size_t size, size_t index) {
    return size ? (char *)elements + index * size : NULL;
}

/* Under the lock: moves up to `most` elements through the buffer in one copy, unless a partner waits or the channel is
 * closed. Returns how many. */
SKUA__INLINE size_t move_through_buffer(skua_chan *chan, bool is_send, void *elements, size_t most) {
    if (skua__load(&chan->ready_hints[is_send], relaxed)) return 0;
    const size_t size = chan->element_size;
    const size_t length = skua__chan_length(chan);
    size_t count = skua__min(most, is_send ? chan->capacity - length : length);
    const size_t to_end = chan->buffer_size - (is_send ? chan->tail : chan->head);
    if (count * size > to_end) count = to_end / size;
    if (count == 0) return 0;
    if (is_send)
        skua__chan_push_n(chan, elements, count, count * size);
    else
        skua__chan_pop_n(chan, elements, count, count * size);
    return count;
}

/* Moves the elements from `done` on, until all `count` have moved or the next cannot. Returns the new `done`. */
SKUA__INLINE size_t move_ready(skua_chan *chan, bool is_send, const void *elements, size_t done, size_t count) {
    const size_t size = chan->element_size;
    for (bool is_ready = true; is_ready && done < count;) {
        skua__task *partners[SKUA__CHAN_BATCH];
        size_t partner_count = 0;
        skua__chan_lock(chan);
        for (const size_t end = done + skua__min(count - done, (size_t)SKUA__CHAN_BATCH); is_ready && done < end;) {
            void *const next = element_at(elements, size, done);
            const size_t moved = move_through_buffer(chan, is_send, next, end - done);
            done += moved;
            if (moved > 0) continue;
            const skua__chan_step step = skua__chan_try(chan, is_send, next);
            is_ready = step.status == 0;
            done += is_ready;
            if (step.partner) partners[partner_count++] = step.partner;
        }
        skua__chan_unlock(chan);
        for (size_t i = 0; i < partner_count; i++)
            skua__wake(partners[i], 0, partner_count == 1 ? SKUA__WAKE_NEXT : SKUA__WAKE_LAST);
    }
    return done;
}

static bool are_valid(const skua_chan *chan, const void *elements, size_t count) {
    return chan && (count == 0 || skua__chan_accepts(chan, elements));
}

ssize_t skua_chan_recv_n(skua_chan *chan, void *elements, size_t most, skua_duration timeout) {
    if (!are_valid(chan, elements, most) || most > SSIZE_MAX) return -EINVAL;
    int status = skua__wait_admit(SKUA__WAIT_TAKE, timeout);
    if (status < 0 || most == 0) return status;
    const size_t done = move_ready(chan, false, elements, 0, most);
    if (done > 0) return (ssize_t)done;
    status = skua_chan_recv(chan, elements, timeout);
    return status < 0 ? status : 1;
}

/* What is left of `timeout`, which starts at the first call. */
static skua_duration time_left(skua_duration timeout, int64_t *expiry) {
    if (timeout == SKUA_FOREVER || timeout == SKUA_NOWAIT) return timeout;
    const int64_t time = skua__clock_now();
    if (!*expiry) *expiry = skua__clock_add(time, timeout);
    return *expiry > time ? *expiry - time : SKUA_NOWAIT;
}

int skua_chan_send_n(skua_chan *chan, const void *elements, size_t count, size_t *sent, skua_duration timeout) {
    int status = are_valid(chan, elements, count) ? skua__wait_admit(SKUA__WAIT_GIVE, timeout) : -EINVAL;
    size_t done = 0;
    for (int64_t expiry = 0; status == 0 && done < count;) {
        done = move_ready(chan, true, elements, done, count);
        if (done == count) break;
        status = skua_chan_send(chan, element_at(elements, chan->element_size, done), time_left(timeout, &expiry));
        done += status == 0;
    }
    if (sent) *sent = done;
    return status;
}
