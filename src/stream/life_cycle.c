/* Making and closing a stream, and the transport of a plain descriptor. */
#include "base/minmax.h"
#include "os/keep_errno.h"
#include "stream/output.h"
#include "stream/sender.h"

#include <sys/socket.h>

static ssize_t read_plain(void *fd, void *buffer, size_t size) {
    const ssize_t length = skua_read(fd, buffer, size, SKUA_NOWAIT);
    return length == -ETIMEDOUT ? -EAGAIN : length;
}

static ssize_t write_plain(void *fd, const struct iovec *parts, size_t count) {
    size_t sent = 0;
    const int status = count == 1 ? skua_write(fd, parts->iov_base, parts->iov_len, &sent, SKUA_NOWAIT)
                                  : skua_writev(fd, parts, count, &sent, SKUA_NOWAIT);
    if (sent > 0) return (ssize_t)sent; /* the next try meets the error again */
    return status == -ETIMEDOUT ? -EAGAIN : status;
}

static int end_plain(void *state) {
    SKUA__KEEP_ERRNO();
    const skua_fd *const fd = state;
    if (skua__load(&fd->is_shut, relaxed)) return -ESHUTDOWN;
    return shutdown(fd->raw, SHUT_WR) == 0 ? 0 : errno == ENOTCONN ? -ECONNRESET : -errno;
}

static const skua__transport plain = {.read = read_plain, .write = write_plain, .end = end_plain};

int skua__stream_create(skua_stream **out, skua_fd *fd, const skua_stream_options *options,
                        const skua__transport *transport, void *state) {
    if (!out || !fd || (options && (options->reserved[0] | options->reserved[1] | options->reserved[2])))
        return -EINVAL;
    skua_stream *const stream = skua__alloc(sizeof *stream);
    if (!stream) return -ENOMEM;
    const size_t limit = options && options->write_limit ? options->write_limit : SKUA__WRITE_LIMIT_BYTES;
    *stream = (skua_stream){fd, transport, state, .read_ahead = SKUA__STREAM_BUFFER_BYTES,
                            .output = {.references = 1, .limit = limit}};
    *out = stream;
    return 0;
}

int skua_stream_create(skua_stream **out, skua_fd *fd, const skua_stream_options *options) {
    return skua__stream_create(out, fd, options, &plain, fd);
}

void *skua__stream_state(const skua_stream *stream, const skua__transport *transport) {
    return stream && stream->transport == transport ? stream->state : NULL;
}

skua_fd *skua_stream_fd(const skua_stream *stream) { return stream ? stream->fd : NULL; }

/* Input that is unread at the close, or comes after it, makes TCP discard what it has yet to deliver. */
static void linger(skua_stream *stream, const skua__wait *wait) {
    const skua_duration left = wait->expiry ? wait->expiry - skua__clock_now() : wait->timeout;
    const char *bytes = NULL;
    if (skua_stream_peek(stream, &bytes, 1, skua__min(left, (skua_duration)SKUA__LINGER_NS)) < 0)
        skua_stream_peek(stream, &bytes, 1, SKUA_NOWAIT); /* even if the task is cancelled */
}

/* Frees the output's buffers, and returns how many bytes they held. Nobody else looks at them after a failure. */
static size_t discard_output(skua__output *output) {
    size_t size = 0;
    for (skua__buffer *buffer; (buffer = output->first);) {
        output->first = buffer->next;
        size += buffer->end - buffer->start;
        skua__buffer_destroy(buffer);
    }
    return size;
}

int skua_stream_close(skua_stream *stream, size_t *unsent, skua_duration timeout) {
    if (unsent) *unsent = 0;
    if (!stream) return -EINVAL;
    const bool is_plain = stream->transport == &plain;
    skua__wait wait;
    int status = skua__wait_begin(&wait, SKUA__WAIT_GIVE, timeout, __func__);
    if (status == 0) status = skua__stream_flush(stream, !is_plain, &wait);
    if (status == 0 && !is_plain && stream->transport->expects_input(stream->state)) linger(stream, &wait);

    skua__sender_stop(stream);
    const size_t left = discard_output(&stream->output);
    if (unsent) *unsent = left;
    skua__buffer_destroy(stream->input);
    if (!is_plain) stream->transport->destroy(stream->state);
    const int closed = skua_fd_close(stream->fd);
    skua__stream_release(stream);
    return status < 0 ? status : closed;
}
