#include "stream/output.h"

#include "stream/sender.h"

#include <string.h>

typedef struct message {
    const struct iovec *parts;
    size_t count, size;
} message;

/* Under the lock. Returns 0 if the stream takes writes. */
static int refusal(const skua_stream *stream) {
    const int failure = skua__stream_failure(stream);
    return failure ? failure : stream->output.is_ending ? -EPIPE : 0;
}

static bool admits_at_once(const skua__output *output) {
    return skua__output_has_room(output) && skua__wait_queue_is_empty(&output->writers);
}

SKUA__INLINE void copy_into(skua__buffer *buffer, message from) {
    for (size_t i = 0; i < from.count; i++) {
        if (from.parts[i].iov_len == 0) continue;
        memcpy(buffer->bytes + buffer->end, from.parts[i].iov_base, from.parts[i].iov_len);
        buffer->end += from.parts[i].iov_len;
    }
}

SKUA__INLINE bool fits(const skua__buffer *buffer, size_t size) {
    return buffer && size <= buffer->capacity - buffer->end;
}

static void add_buffer(skua__output *output, skua__buffer *buffer) {
    *(output->last ? &output->last->next : &output->first) = buffer;
    output->last = buffer;
    output->starter = skua__task_here();
}

/* If the output has only its small first buffer, moves those bytes to `fresh` and frees that one: TLS would send a
 * record for each. False if a sender may be reading them, or if `size` more would not fit. */
static bool replace_small_buffer(skua__output *output, skua__buffer *fresh, size_t size) {
    skua__buffer *const only = output->last;
    if (!only || only != output->first || only->capacity != SKUA__FIRST_OUTPUT_BYTES || output->is_sending)
        return false;
    const struct iovec unsent = {only->bytes + only->start, only->end - only->start};
    if (!fits(fresh, unsent.iov_len + size)) return false;
    copy_into(fresh, (message){&unsent, 1, unsent.iov_len});
    output->first = output->last = fresh;
    skua__buffer_destroy(only);
    return true;
}

/* These two append a message whose room is reserved. They are called with the lock held, and return with it held. */
static int append_small(skua__output *output, message from) {
    if (!fits(output->last, from.size)) {
        const bool is_first = !output->last && from.size <= SKUA__FIRST_OUTPUT_BYTES;
        skua__buffer *const buffer =
            skua__buffer_create(is_first ? SKUA__FIRST_OUTPUT_BYTES : SKUA__STREAM_BUFFER_BYTES);
        if (!buffer) return -ENOMEM;
        if (!replace_small_buffer(output, buffer, from.size)) add_buffer(output, buffer);
    }
    copy_into(output->last, from);
    return 0;
}

/* Under the lock. */
static bool sends_directly(const skua_stream *stream, message from) {
    return from.size >= SKUA__DIRECT_TRANSFER_BYTES && from.count == 1 && !stream->output.is_sending &&
           skua__fd_is_socket(stream->fd);
}

/* If the new buffer borrows the message, the caller must send before it releases the lock. That buffer is only for what
 * the kernel does not take, but is allocated first, because a write that is partly sent can no longer fail. */
static int append_large(skua_stream *stream, message from) {
    skua__output *const output = &stream->output;
    skua__lock_release(&output->lock);
    skua__buffer *const buffer = skua__buffer_create(from.size);
    skua__lock_take(&output->lock);
    if (!buffer) return -ENOMEM;
    if (sends_directly(stream, from)) {
        buffer->borrowed = from.parts->iov_base;
        buffer->end = from.size;
    } else {
        skua__lock_release(&output->lock);
        copy_into(buffer, from);
        skua__lock_take(&output->lock);
    }
    const int status = refusal(stream);
    if (status == 0)
        add_buffer(output, buffer);
    else
        skua__buffer_destroy(buffer);
    return status;
}

/* Called with the lock held. Returns 0 with the lock held and `size` reserved, or an error with the lock released. */
static int reserve(skua_stream *stream, size_t size, skua__wait *wait) {
    skua__output *const output = &stream->output;
    if (!admits_at_once(output)) {
        skua__send_now(stream);
        skua__lock_take(&output->lock);
    }
    if (admits_at_once(output) || refusal(stream)) {
        output->reserved += size;
        return 0;
    }
    skua__output_waiter self = {.amount = size};
    const int status = skua__wait_in(wait, &self.waiter, &output->writers, &output->lock);
    if (status == 0) skua__lock_take(&output->lock);
    return status;
}

/* Called with the lock held, and releases it. */
static SKUA__NOINLINE int write_slowly(skua_stream *stream, const message *from, skua__wait *wait) {
    skua__output *const output = &stream->output;
    int status = refusal(stream);
    if (status < 0 || from->size == 0) {
        skua__lock_release(&output->lock);
        return status;
    }
    if ((status = reserve(stream, from->size, wait)) < 0) return status;
    if ((status = refusal(stream)) == 0)
        status = from->size < SKUA__STREAM_BUFFER_BYTES ? append_small(output, *from) : append_large(stream, *from);
    output->reserved -= from->size;
    if (status < 0) {
        skua__output_wake(stream); /* the next writer gets the room */
        return status;
    }
    output->written += from->size;
    if (output->last->borrowed)
        skua__send_now(stream);
    else
        skua__send_later(stream);
    return 0;
}

SKUA__INLINE int write_message(skua_stream *stream, message from, skua_duration timeout, const char *call) {
    const int status = skua__wait_admit(SKUA__WAIT_GIVE, timeout);
    if (SKUA__UNLIKELY(status < 0)) return status;
    skua__output *const output = &stream->output;
    skua__lock_take(&output->lock);
    if (SKUA__UNLIKELY(!fits(output->last, from.size) || !admits_at_once(output) || refusal(stream))) {
        skua__wait wait = skua__wait_make(SKUA__WAIT_GIVE, timeout, call);
        return write_slowly(stream, &from, &wait);
    }
    assert(output->is_sending || output->is_scheduled); /* for the bytes that are in that buffer already */
    copy_into(output->last, from);
    output->written += from.size;
    skua__lock_release(&output->lock);
    return 0;
}

int skua_stream_write(skua_stream *stream, const void *buffer, size_t size, skua_duration timeout) {
    if (SKUA__UNLIKELY(!stream || (!buffer && size > 0) || size > PTRDIFF_MAX)) return -EINVAL;
    const struct iovec part = {(void *)(uintptr_t)buffer, size};
    return write_message(stream, (message){&part, 1, size}, timeout, __func__);
}

int skua_stream_writev(skua_stream *stream, const struct iovec *parts, size_t count, skua_duration timeout) {
    if (!stream || (!parts && count > 0)) return -EINVAL;
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if ((!parts[i].iov_base && parts[i].iov_len > 0) || parts[i].iov_len > PTRDIFF_MAX - size) return -EINVAL;
        size += parts[i].iov_len;
    }
    return write_message(stream, (message){parts, count, size}, timeout, __func__);
}

int skua__stream_flush(skua_stream *stream, bool ends, skua__wait *wait) {
    skua__output *const output = &stream->output;
    skua__lock_take(&output->lock);
    if (ends && !output->is_ending) {
        output->is_ending = true;
        output->written++;
    }
    skua__output_waiter self = {.amount = output->written};
    skua__send_now(stream);
    skua__lock_take(&output->lock);
    int status = 0;
    if (output->sent >= self.amount || skua__stream_failure(stream))
        skua__lock_release(&output->lock);
    else
        status = skua__wait_in(wait, &self.waiter, &output->flushers, &output->lock);
    return status < 0 ? status : skua__stream_failure(stream);
}

int skua_stream_flush(skua_stream *stream, skua_duration timeout) {
    if (!stream) return -EINVAL;
    skua__wait wait;
    const int status = skua__wait_begin(&wait, SKUA__WAIT_GIVE, timeout, __func__);
    return status < 0 ? status : skua__stream_flush(stream, false, &wait);
}

int skua_stream_shutdown(skua_stream *stream, skua_duration timeout) {
    if (!stream) return -EINVAL;
    if (!skua__fd_is_socket(stream->fd)) return -ENOTSOCK;
    skua__wait wait;
    const int status = skua__wait_begin(&wait, SKUA__WAIT_GIVE, timeout, __func__);
    return status < 0 ? status : skua__stream_flush(stream, true, &wait);
}
