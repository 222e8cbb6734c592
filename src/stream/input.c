/* Reading from a stream. Every read waits until the buffer holds all that it wants, and only then consumes it, so one
 * that fails loses nothing. The buffer is allocated just before a system call, and freed if that brings nothing. */
#include "stream/sender.h"

#include "base/minmax.h"
#include "os/fatal.h"

#include <string.h>

/* What a read waits for. */
typedef struct demand {
    size_t size;           /* at least this many bytes; with a delimiter, at most */
    const char *delimiter; /* or NULL */
    size_t delimiter_size;
    size_t searched; /* no delimiter begins before this offset */
} demand;

static size_t held(const skua_stream *stream) { return stream->input ? stream->input->end - stream->input->start : 0; }
static const char *front(const skua_stream *stream) {
    return stream->input ? stream->input->bytes + stream->input->start : NULL;
}

/* The next buffer has room for more than this one took, so that bulk input needs few system calls. It halves again for
 * each buffer that was less than half used. */
static void adapt_read_ahead(skua_stream *stream, size_t used) {
    if (used == 0) return;
    uint32_t size = skua__max(stream->read_ahead / 2, (uint32_t)SKUA__STREAM_BUFFER_BYTES);
    while (size <= used && size < SKUA__READ_AHEAD_BYTES) size *= 2;
    stream->read_ahead = size;
}

static void drop_if_empty(skua_stream *stream) {
    if (!stream->input || held(stream) > 0) return;
    adapt_read_ahead(stream, stream->input->end);
    skua__buffer_destroy(stream->input);
    stream->input = NULL;
}

/* Moving costs no more than what was consumed, and the buffer doubles only when it is over half full. */
static bool make_room(skua_stream *stream) {
    skua__buffer *const old = stream->input;
    const size_t size = held(stream);
    if (old && size > old->start && old->end < old->capacity) return true;
    skua__buffer *const buffer =
        old && size <= old->start ? old : skua__buffer_create(old ? 2 * old->capacity : stream->read_ahead);
    if (!buffer) return false;
    if (old) memcpy(buffer->bytes, front(stream), size);
    if (old != buffer) skua__buffer_destroy(old);
    buffer->start = 0;
    buffer->end = size;
    stream->input = buffer;
    return true;
}

static ssize_t try_fill(skua_fd *fd, void *arg) {
    (void)fd;
    skua_stream *const stream = arg;
    if (!make_room(stream)) return -ENOMEM;
    skua__buffer *const buffer = stream->input;
    const ssize_t length =
        stream->transport->read(stream->state, buffer->bytes + buffer->end, buffer->capacity - buffer->end);
    if (length > 0) buffer->end += (size_t)length;
    drop_if_empty(stream);
    return length;
}

static bool transport_has_input(const skua_stream *stream) {
    return stream->transport->has_input && stream->transport->has_input(stream->state);
}

/* Returns how many bytes came, 0 at the end of the stream, or an error. */
static ssize_t receive(const skua_stream *stream, skua__io *io, skua__io_fn *attempt, void *arg) {
    int status = skua__io_prepare(io);
    if (status == 0 && io->wait.timeout != SKUA_NOWAIT && skua__source_is_drained(io->source, io->seen) &&
        !transport_has_input(stream))
        status = skua__io_await(io);
    return status < 0 ? status : skua__transport_perform(io, attempt, arg);
}

/* memmem() takes longer to start than this takes over a short line. */
static const char *find(const char *from, const char *end, const char *delimiter, size_t size) {
    for (; (size_t)(end - from) >= size && (from = memchr(from, *delimiter, (size_t)(end - from) - size + 1)); from++)
        if (size == 1 || memcmp(from + 1, delimiter + 1, size - 1) == 0) return from;
    return NULL;
}

/* Returns the read's result if the buffer decides it, else -EAGAIN. */
SKUA__INLINE ssize_t match(const skua_stream *stream, demand *wanted) {
    const size_t size = held(stream);
    if (!wanted->delimiter) return size >= wanted->size ? (ssize_t)size : -EAGAIN;
    const size_t end = skua__min(size, wanted->size);
    if (end >= wanted->delimiter_size) {
        const char *const bytes = front(stream);
        const char *const found =
            find(bytes + wanted->searched, bytes + end, wanted->delimiter, wanted->delimiter_size);
        if (found) return found - bytes + (ssize_t)wanted->delimiter_size;
        wanted->searched = end - wanted->delimiter_size + 1;
    }
    return end == wanted->size ? -EMSGSIZE : -EAGAIN;
}

/* Returns 0 if a read may go ahead. */
SKUA__INLINE int admit(const skua_stream *stream, skua_duration timeout) {
    const int status = skua__wait_admit(SKUA__WAIT_TAKE, timeout);
    return SKUA__UNLIKELY(status < 0) ? status : skua__stream_failure(stream);
}

/* As skua__io_begin() and skua__io_end(), for a read that needs input. */
SKUA__INLINE int begin_input(skua_stream *stream, skua__io *io, skua_duration timeout, const char *call) {
    /* The peer may be waiting for the reader's replies before it says more. Other tasks' replies are still gathering,
     * and sending them here would split a multiplexed connection's batches ever smaller. */
    skua__lock_take(&stream->output.lock);
    if (stream->output.starter == skua__task_here())
        skua__send_now(stream);
    else
        skua__lock_release(&stream->output.lock);
    return skua__io_begin(io, stream->fd, SKUA__READING, timeout, call);
}

SKUA__INLINE ssize_t end_input(const skua_stream *stream, skua__io *io, ssize_t result) {
    skua__io_end(io);
    const int failure = skua__stream_failure(stream);
    return failure ? failure : result;
}

static SKUA__NOINLINE ssize_t await_slowly(skua_stream *stream, demand *wanted, skua_duration timeout,
                                           const char *call) {
    skua__io io;
    ssize_t result = begin_input(stream, &io, timeout, call);
    for (result = result ? result : -EAGAIN; result == -EAGAIN;) {
        result = receive(stream, &io, try_fill, stream);
        if (result >= 0) result = result > 0 ? match(stream, wanted) : held(stream) > 0 ? -ENODATA : 0;
    }
    return end_input(stream, &io, result);
}

SKUA__INLINE ssize_t await(skua_stream *stream, demand wanted, skua_duration timeout, const char *call) {
    const int status = admit(stream, timeout);
    if (SKUA__UNLIKELY(status < 0)) return status;
    const ssize_t result = match(stream, &wanted);
    return SKUA__LIKELY(result != -EAGAIN) ? result : await_slowly(stream, &wanted, timeout, call);
}

SKUA__INLINE ssize_t await_delimiter(skua_stream *stream, size_t limit, const char *delimiter, skua_duration timeout,
                                     const char *call) {
    if (!delimiter || !*delimiter) return -EINVAL;
    return await(stream, (demand){limit, delimiter, strlen(delimiter), 0}, timeout, call);
}

/* Copies and consumes up to `most` of the bytes that a wait has found, or passes on its error. */
SKUA__INLINE ssize_t take(skua_stream *stream, ssize_t found, void *buffer, size_t most) {
    if (found <= 0 || most == 0) return skua__min(found, (ssize_t)0);
    const size_t size = skua__min((size_t)found, most);
    memcpy(buffer, stream->input->bytes + stream->input->start, size);
    stream->input->start += size;
    drop_if_empty(stream);
    return (ssize_t)size;
}

/* A read into the caller's own buffer, while the stream holds nothing. */
typedef struct direct_read {
    const skua_stream *stream;
    void *buffer;
    size_t size;
} direct_read;

static ssize_t try_direct_read(skua_fd *fd, void *arg) {
    (void)fd;
    const direct_read *const self = arg;
    return self->stream->transport->read(self->stream->state, self->buffer, self->size);
}

static SKUA__NOINLINE ssize_t read_directly(skua_stream *stream, void *buffer, size_t size, skua_duration timeout,
                                            const char *call) {
    ssize_t result = admit(stream, timeout);
    if (result < 0) return result;
    skua__io io;
    result = begin_input(stream, &io, timeout, call);
    if (result == 0) result = receive(stream, &io, try_direct_read, &(direct_read){stream, buffer, size});
    return end_input(stream, &io, result);
}

ssize_t skua_stream_read(skua_stream *stream, void *buffer, size_t size, skua_duration timeout) {
    if (!stream || (!buffer && size > 0)) return -EINVAL;
    if (!stream->input && size >= SKUA__DIRECT_TRANSFER_BYTES)
        return read_directly(stream, buffer, size, timeout, __func__);
    return take(stream, await(stream, (demand){.size = size > 0}, timeout, __func__), buffer, size);
}

ssize_t skua_stream_read_exact(skua_stream *stream, void *buffer, size_t size, skua_duration timeout) {
    if (!stream || (!buffer && size > 0)) return -EINVAL;
    return take(stream, await(stream, (demand){.size = size}, timeout, __func__), buffer, size);
}

ssize_t skua_stream_read_until(skua_stream *stream, void *buffer, size_t limit, const char *delimiter,
                               skua_duration timeout) {
    if (!stream || (!buffer && limit > 0)) return -EINVAL;
    return take(stream, await_delimiter(stream, limit, delimiter, timeout, __func__), buffer, limit);
}

ssize_t skua_stream_peek(skua_stream *stream, const char **bytes, size_t at_least, skua_duration timeout) {
    if (!stream || !bytes) return -EINVAL;
    const ssize_t result = await(stream, (demand){.size = at_least}, timeout, __func__);
    *bytes = front(stream);
    return result;
}

ssize_t skua_stream_peek_until(skua_stream *stream, const char **bytes, size_t limit, const char *delimiter,
                               skua_duration timeout) {
    if (!stream || !bytes) return -EINVAL;
    const ssize_t result = await_delimiter(stream, limit, delimiter, timeout, __func__);
    *bytes = front(stream);
    return result;
}

void skua_stream_consume(skua_stream *stream, size_t size) {
    if (size > held(stream)) skua__fatal("skua_stream_consume", "the stream holds fewer bytes");
    if (size > 0) stream->input->start += size;
    drop_if_empty(stream);
}

bool skua_stream_has_input(skua_stream *stream) {
    return stream && (stream->input || skua__stream_failure(stream) || transport_has_input(stream));
}
