/** @file
 * Buffered streams, whose writes are sent together.
 *
 * One task or thread at a time may read a stream. Any number may write to it meanwhile, and each message arrives whole.
 * A read that fails has consumed nothing, and a write that fails has written nothing, so either may be tried again
 * after a timeout. A stream holds a buffer only while it has bytes in it, even as a read waits.
 *
 * A write copies its message and returns. What has been written is sent, in one system call, when its first writer goes
 * on to read and needs more input, or its worker has nothing else to do: nobody has to flush. If that worker stays
 * busy, computes or blocks, it is sent within about a millisecond; or a few, if a spare worker has to start. A fixed
 * pool must have another worker free. Sending is a task of the writer's pool, or of the default pool for a plain
 * thread. So skua_pool_close() waits for it, and bytes are lost if the process exits before a flush or close.
 *
 * A skua_stream_write() of 32 KiB or more to a socket is sent at once if no send is under way, and only the unsent part
 * is copied. A skua_stream_read() of that size goes straight into the caller's buffer if the stream holds no input.
 * After large reads, a stream reads ahead by up to 128 KiB.
 *
 * If sending fails, the stream has failed: its descriptor is shut down, and every waiting and later call returns that
 * error. It is one of skua_write(), `-ENOBUFS` if memory or descriptors ran out, or `-ESHUTDOWN` if the pool was
 * destroyed while the peer had no room. Reads also pass on the errors of skua_read(). No call changes `errno`. After
 * `fork()` only the parent may use a stream.
 */
#ifndef SKUA_STREAM_H
#define SKUA_STREAM_H

#include <skua/io.h>
#include <sys/uio.h>

SKUA_BEGIN_DECLS

/** A descriptor with buffers. */
typedef struct skua_stream skua_stream;

/** The settings of a stream. Zero is the default for each. */
typedef struct skua_stream_options {
    /** Writers wait while this many bytes are unsent. So a stream holds less than this, plus one message.
     * Default: 64 KiB. */
    size_t write_limit;
    /** Leave zero. */
    uint64_t reserved[3];
} skua_stream_options;
static_assert(sizeof(skua_stream_options) == 32, "the size is part of the ABI");

/** Makes a stream that owns `fd`: a stream socket, a pipe, a terminal or a file.
 *
 * Returns 0, or leaves `fd` to the caller and returns:
 * - `-EINVAL` `out` or `fd` is NULL, or a reserved word is not zero
 * - `-ENOMEM` no memory
 */
SKUA_API int skua_stream_create(skua_stream **out, skua_fd *fd, const skua_stream_options *options);

/** Flushes for up to `timeout`, and then closes the descriptor and frees the stream, whatever it returns. `unsent` (may
 * be NULL) says how many bytes that were written never reached the kernel. Every other call must have returned. The
 * task may move, even with SKUA_NOWAIT.
 *
 * TCP resets a connection that is closed with input unread, and the peer may then miss the last bytes. If it may still
 * be sending, call skua_stream_shutdown() and read to the end first.
 *
 * Returns what skua_stream_flush() would.
 */
SKUA_API int skua_stream_close(skua_stream *stream, size_t *unsent, skua_duration timeout);

/** Returns the stream's descriptor, or NULL for NULL. Do not read, write or close it. skua_fd_shutdown() on it aborts
 * the stream: calls that wait end with `-ESHUTDOWN`, and nothing more is sent. */
SKUA_API skua_fd *skua_stream_fd(const skua_stream *stream);

/** Returns whether the stream holds input, or an error, that its descriptor would not report. If not, the reader may
 * wait for `POLLIN` on skua_stream_fd() instead of in a read. False for NULL. */
SKUA_API bool skua_stream_has_input(skua_stream *stream);

/** Reads up to `size` bytes, waiting up to `timeout` for the first.
 *
 * Returns how many, 0 at the end of the stream or if `size` is 0, or:
 * - `-ETIMEDOUT` not enough came in time
 * - `-ECANCELED` the task is cancelled
 * - `-ENOMEM` no memory for a buffer
 * - `-EINVAL` `stream` is NULL, or `buffer` is and `size` is not 0
 */
SKUA_API ssize_t skua_stream_read(skua_stream *stream, void *buffer, size_t size, skua_duration timeout);

/** Reads exactly `size` bytes, waiting up to `timeout` for all of them. The stream's buffer grows only as they come.
 *
 * Returns `size`, 0 if the stream has ended and no byte is left, an error of skua_stream_read(), or:
 * - `-ENODATA` the stream ended part of the way; skua_stream_read() gives the rest
 */
SKUA_API ssize_t skua_stream_read_exact(skua_stream *stream, void *buffer, size_t size, skua_duration timeout);

/** Reads up to and including the first `delimiter`, a string such as "\r\n", waiting up to `timeout` in all. It adds no
 * terminating zero.
 *
 * Returns how many bytes, 0 or an error as skua_stream_read_exact() does, or:
 * - `-EMSGSIZE` the next `limit` bytes hold no delimiter
 * - `-EINVAL` `delimiter` is NULL or empty
 */
SKUA_API ssize_t skua_stream_read_until(skua_stream *stream, void *buffer, size_t limit, const char *delimiter,
                                        skua_duration timeout);

/** Waits as skua_stream_read_exact() does for `at_least` bytes, but copies and consumes nothing. `bytes` is set to the
 * stream's own buffer, which is valid until the next read, peek or consume.
 *
 * Returns how many bytes are there, which may be more; or 0 or an error as skua_stream_read_exact() does.
 */
SKUA_API ssize_t skua_stream_peek(skua_stream *stream, const char **bytes, size_t at_least, skua_duration timeout);

/** Like skua_stream_read_until(), and returns the same, but sets `bytes` as skua_stream_peek() does. */
SKUA_API ssize_t skua_stream_peek_until(skua_stream *stream, const char **bytes, size_t limit, const char *delimiter,
                                        skua_duration timeout);

/** Discards the first `size` bytes that a peek has shown. Aborts if the stream holds fewer. */
SKUA_API void skua_stream_consume(skua_stream *stream, size_t size);

/** Writes one message, of any size. While `write_limit` bytes are unsent it waits up to `timeout` for room, in arrival
 * order. Success does not mean that the message has been sent.
 *
 * Returns 0, or:
 * - `-ETIMEDOUT` no room came in time
 * - `-ECANCELED` the task would have to wait, and is cancelled
 * - `-EPIPE` skua_stream_shutdown() has been called
 * - `-ENOMEM` no memory for a buffer
 * - `-EINVAL` `stream` is NULL, or `buffer` is and `size` is not 0
 */
SKUA_API int skua_stream_write(skua_stream *stream, const void *buffer, size_t size, skua_duration timeout);

/** Like skua_stream_write(), for one message in `count` parts. */
SKUA_API int skua_stream_writev(skua_stream *stream, const struct iovec *parts, size_t count, skua_duration timeout);

/** Sends what has been written so far, and waits up to `timeout` until the kernel has it all. If the call is cut short,
 * sending goes on without it.
 *
 * Returns 0, the error of a stream that has failed, or:
 * - `-ETIMEDOUT` the peer did not make room in time
 * - `-ECANCELED` the task would have to wait, and is cancelled
 * - `-EINVAL` `stream` is NULL
 */
SKUA_API int skua_stream_flush(skua_stream *stream, skua_duration timeout);

/** Closes the writing half: the peer reads what has been written, and then the end of the stream. Reading goes on. It
 * waits as skua_stream_flush() does, and takes effect even if that wait is cut short. It may be called again.
 *
 * Returns what skua_stream_flush() would, or `-ENOTSOCK` if the descriptor is not a socket.
 */
SKUA_API int skua_stream_shutdown(skua_stream *stream, skua_duration timeout);

SKUA_END_DECLS

#endif
