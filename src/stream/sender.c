#include "stream/sender.h"

#include "base/minmax.h"
#include "base/tuning.h"
#include "pool/spawn.h"

#include <string.h>

void skua__stream_release(skua_stream *stream) {
    skua__lock_take(&stream->output.lock);
    const bool is_last = --stream->output.references == 0;
    skua__lock_release(&stream->output.lock);
    if (is_last) skua__free(stream, sizeof *stream);
}

/* ---- Waking ---- */

static uint64_t amount_of(skua__waiter *waiter) { return SKUA__CONTAINER(waiter, skua__output_waiter, waiter)->amount; }

/* Dequeues the waiter, and adds it to `claimed` if it is still waiting. */
static bool claim(skua__wait_queue *queue, skua__waiter *waiter, skua__list *claimed) {
    skua__wait_queue_remove(queue, waiter);
    if (!skua__claim_try(&waiter->task->claim)) return false;
    skua__list_append(claimed, &waiter->node);
    return true;
}

void skua__output_wake(skua_stream *stream) {
    skua__output *const output = &stream->output;
    const bool has_failed = skua__stream_failure(stream) != 0;
    skua__list claimed = {0};
    for (skua__waiter *writer;
         (writer = skua__wait_queue_first(&output->writers)) && (has_failed || skua__output_has_room(output));)
        if (claim(&output->writers, writer, &claimed)) output->reserved += amount_of(writer);
    for (skua__waiter *flusher = skua__wait_queue_first(&output->flushers), *next; flusher; flusher = next) {
        next = flusher->node.next ? skua__waiter_at(flusher->node.next) : NULL;
        if (has_failed || amount_of(flusher) <= output->sent) claim(&output->flushers, flusher, &claimed);
    }
    skua__lock_release(&output->lock);
    if (!skua__list_is_empty(&claimed)) skua__waiters_wake(claimed, 0);
}

/* Under the lock, which keeps the descriptor open: the first failure comes before skua__sender_stop() returns. */
static void fail(skua_stream *stream, int error) {
    if (skua__stream_failure(stream)) return;
    skua__store(&stream->failure, error, relaxed); /* the descriptor's locks publish it to a reader that this wakes */
    skua_fd_shutdown(stream->fd);
}

/* ---- Sending ---- */

/* Under the lock. Returns the buffers that are now empty, for the caller to free. */
static skua__buffer *advance(skua__output *output, size_t size) {
    skua__buffer *empty = NULL;
    output->sent += size;
    for (skua__buffer *buffer; size > 0 && (buffer = output->first);) {
        const size_t part = skua__min(size, buffer->end - buffer->start);
        size -= part;
        if ((buffer->start += part) < buffer->end) break;
        if (!(output->first = buffer->next)) output->last = NULL;
        buffer->next = empty;
        empty = buffer;
    }
    assert(size == 0); /* the transport took no more than it was given */
    return empty;
}

/* One call of the transport, by the sender. Returns 0 or its error. */
static int send_some(skua_stream *stream) {
    skua__output *const output = &stream->output;
    struct iovec parts[SKUA__SEND_BATCH_BUFFERS];
    size_t count = 0;
    skua__lock_take(&output->lock);
    for (const skua__buffer *buffer = output->first; buffer && count < SKUA__SEND_BATCH_BUFFERS;
         buffer = buffer->next) {
        const char *const bytes = buffer->borrowed ? buffer->borrowed : buffer->bytes;
        parts[count++] = (struct iovec){(void *)(uintptr_t)(bytes + buffer->start), buffer->end - buffer->start};
    }
    assert(count > 0 || output->is_ending);
    skua__lock_release(&output->lock);

    const ssize_t result =
        count ? stream->transport->write(stream->state, parts, count) : stream->transport->end(stream->state);
    if (result < 0) return (int)result;

    skua__lock_take(&output->lock);
    skua__buffer *empty = advance(output, (size_t)result);
    if (count == 0) output->sent++;
    skua__output_wake(stream);
    for (skua__buffer *next; empty; empty = next) {
        next = empty->next;
        skua__buffer_destroy(empty);
    }
    return 0;
}

typedef struct batch {
    skua_stream *stream;
    uint64_t end; /* what was written later is the next sender's, so that busy writers cannot keep this one for ever */
    int status;   /* of the last call of the transport */
} batch;

static ssize_t try_send(skua_fd *fd, void *arg) {
    (void)fd;
    batch *const self = arg;
    int status = 0;
    /* Only the sender writes `sent`, so it needs no lock to read it. */
    while (status == 0 && self->stream->output.sent < self->end) status = send_some(self->stream);
    return self->status = status == -ENOMEM ? -ENOBUFS : status; /* a caller would take -ENOMEM to mean "try again" */
}

static int send_waiting(batch *self) {
    skua__io io;
    int status = skua__io_begin(&io, self->stream->fd, SKUA__WRITING, SKUA_FOREVER, "skua_stream_flush");
    if (status == 0) status = (int)skua__transport_perform(&io, try_send, self);
    skua__io_end(&io);
    if (status == self->status) return status;
    /* The wait failed. Only the end of its pool cancels a deferred send, and any other error is a shortage. */
    return status == -ECANCELED || status == -ESHUTDOWN ? -ESHUTDOWN : -ENOBUFS;
}

/* Under the lock. */
static bool needs_sender(const skua_stream *stream) {
    return stream->output.sent < stream->output.written && !stream->output.is_sending && !skua__stream_failure(stream);
}

/* By the sender, with no lock: a borrowed buffer is full, so no writer changes it. */
static void copy_unsent(skua__buffer *buffer) {
    memcpy(buffer->bytes + buffer->start, buffer->borrowed + buffer->start, buffer->end - buffer->start);
    buffer->borrowed = NULL;
}

/* Called with the lock held, and returns with it held. */
static void send_batch(skua_stream *stream, bool may_wait) {
    skua__output *const output = &stream->output;
    if (!needs_sender(stream)) return;
    batch self = {stream, output->written, 0};
    skua__buffer *const borrower = output->last && output->last->borrowed ? output->last : NULL;
    output->is_sending = true;
    skua__lock_release(&output->lock);
    const int status = may_wait ? send_waiting(&self) : (int)try_send(stream->fd, &self);
    if (borrower && output->sent < self.end) copy_unsent(borrower); /* otherwise it has been freed */
    skua__lock_take(&output->lock);
    output->is_sending = false;
    if (status < 0 && status != -EAGAIN && status != -EINPROGRESS && status != -ERESTART) fail(stream, status);
}

/* Step 4. Releases the lock. */
static void stop_sending(skua_stream *stream) {
    if (skua__stream_failure(stream))
        skua__output_wake(stream);
    else
        skua__send_later(stream);
}

void skua__send_now(skua_stream *stream) {
    send_batch(stream, false);
    stop_sending(stream);
}

void skua__sender_stop(skua_stream *stream) {
    skua__output *const output = &stream->output;
    skua__lock_take(&output->lock);
    fail(stream, -ESHUTDOWN);
    while (output->is_sending) {
        skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, SKUA_FOREVER, "skua_stream_close");
        skua__output_waiter self = {.amount = UINT64_MAX};
        skua__wait_in(&wait, &self.waiter, &output->flushers, &output->lock);
        skua__lock_take(&output->lock);
    }
    skua__lock_release(&output->lock);
}

/* ---- Deferring ---- */

/* It holds a reference to the stream, and the posted task frees it. */
typedef struct deferred_send {
    skua__post post;
    skua__timer_entry timer;
    skua_stream *stream;
    skua_pool *pool;
    bool is_superseded; /* the timer has started a task, which clears `is_scheduled` */
} deferred_send;
static_assert(sizeof(deferred_send) <= SKUA__RECORD_SIZE, "it is a record");

/* Step 3, with a reference, which it drops. */
static void send_deferred(skua_stream *stream, bool is_first) {
    skua__lock_take(&stream->output.lock);
    if (is_first) stream->output.is_scheduled = false;
    send_batch(stream, true);
    stop_sending(stream);
    skua__stream_release(stream);
}

static void run_overdue(void *stream) { send_deferred(stream, true); }

static void run_posted(void *arg) {
    deferred_send *const self = arg;
    skua__timer_disarm(&self->timer);
    skua_stream *const stream = self->stream;
    const bool is_first = !self->is_superseded;
    skua__record_free(skua__worker_here(), self);
    send_deferred(stream, is_first);
}

/* Step 2. The monitor fires timers when no worker is free, and cannot start a task; nor can a worker with no memory. */
static void on_overdue(skua__timer_entry *timer) {
    deferred_send *const self = SKUA__CONTAINER(timer, deferred_send, timer);
    skua__worker *const worker = skua__worker_in(self->pool);
    skua__lock_take(&self->stream->output.lock);
    self->stream->output.references++;
    skua__lock_release(&self->stream->output.lock);
    self->is_superseded = worker && skua__submit_urgent(worker, skua__item_of(NULL, run_overdue, self->stream)) == 0;
    if (self->is_superseded) return;
    skua__stream_release(self->stream);
    skua__timer_arm(timer, skua__clock_now() + SKUA__SEND_TIMEOUT_NS);
}

/* Step 1. Returns 0 or a negative errno. */
static int defer(skua_stream *stream) {
    skua__worker *const worker = skua__worker_here();
    deferred_send *const self = skua__record_alloc(worker);
    if (!self) return -ENOMEM;
    *self = (deferred_send){.post.item = skua__item_of(NULL, run_posted, self), .stream = stream};
    int status = skua__pool_resolve(&self->pool);
    if (status == 0) status = skua__accept(self->pool);
    if (status < 0) {
        skua__record_free(worker, self);
    } else if (!worker || skua__worker_task(worker)->pinned) {
        skua__post_accepted(self->pool, &self->post);
    } else {
        self->timer.fire = on_overdue;
        self->timer.home = &skua__worker_shard(worker)->timers;
        skua__timer_arm(&self->timer, skua__clock_now() + SKUA__SEND_TIMEOUT_NS);
        skua__postpone(worker, &self->post);
    }
    return status;
}

/* With no task to send later, the stream survives only if everything goes at once. */
static SKUA__COLD void send_or_fail(skua_stream *stream, int error) {
    skua__output *const output = &stream->output;
    skua__lock_take(&output->lock);
    output->references--; /* the caller has another */
    output->is_scheduled = false;
    send_batch(stream, false);
    if (needs_sender(stream)) fail(stream, error == -ESHUTDOWN ? error : -ENOBUFS);
    skua__output_wake(stream);
}

void skua__send_later(skua_stream *stream) {
    skua__output *const output = &stream->output;
    const bool must_defer = !output->is_scheduled && needs_sender(stream);
    if (must_defer) {
        output->is_scheduled = true;
        output->references++;
    }
    skua__lock_release(&output->lock);
    const int status = must_defer ? defer(stream) : 0;
    if (SKUA__UNLIKELY(status < 0)) send_or_fail(stream, status);
}
