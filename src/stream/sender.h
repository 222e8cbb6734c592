/* Sending what has been written to a stream.
 *
 * One sender at a time sets `is_sending`, and gives the oldest buffers to the transport while writers append. A user's
 * call (a flush, a read that needs input, a write that is large or finds no room) sends only what the kernel takes at
 * once. Only a deferred send, which is a task of its own, waits for the descriptor. So no timeout or cancellation tears
 * a message.
 *
 * The invariant: while bytes are unsent and the stream has not failed, `is_sending` or `is_scheduled` is set.
 *
 * A writer of a large message may queue a buffer that borrows its bytes, and become the sender under the same hold of
 * the lock. It copies whatever is left before it clears `is_sending`, so no other sender meets a borrowed buffer.
 *
 * A deferred send:
 * 1. The writer postpones a task on its own worker (sched/submit.h), which tells no other worker, and arms a timer.
 * 2. If the worker stalls, the timer starts a second such task on whichever worker fires it.
 * 3. The first of the two clears `is_scheduled`. Each then sends, unless someone else is sending.
 * 4. A sender that stops with bytes left, written meanwhile or refused by the kernel, goes back to step 1.
 *
 * Rejected: a task that is spawned at once wakes an idle worker for each batch, and sends the first message alone. A
 * timer alone delays every reply. */
#ifndef SKUA_STREAM_SENDER_H
#define SKUA_STREAM_SENDER_H

#include "stream/state.h"

/* A writer that waits for `amount` bytes of room, or a flusher that waits for `sent` to reach `amount`. */
typedef struct skua__output_waiter {
    skua__waiter waiter;
    uint64_t amount;
} skua__output_waiter;

/* Under the lock. */
static inline bool skua__output_has_room(const skua__output *output) {
    return output->written - output->sent + output->reserved < output->limit;
}

/* Each of these is called with the output's lock held, and releases it. */

/* Restores the invariant. */
void skua__send_later(skua_stream *stream);

/* Sends what the kernel takes at once, unless someone else is sending, and leaves the rest for later. */
void skua__send_now(skua_stream *stream);

/* Reserves room for the writers that now have some, and wakes them and the flushers that are done. */
void skua__output_wake(skua_stream *stream);

/* Makes the stream fail, and returns once nobody uses its descriptor or transport. Called with no lock held. */
void skua__sender_stop(skua_stream *stream);

/* Drops a reference to the stream's memory. Called with no lock held. */
void skua__stream_release(skua_stream *stream);

#endif
