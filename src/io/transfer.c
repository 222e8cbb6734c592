/* Reading into one buffer, and writing from one. */
#include "io/call.h"
#include "io/failure.h"
#include "os/keep_errno.h"
#include "os/write.h"
#include "pool/blocking.h"

#include <skua/task.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

/* In place of an offset: the descriptor's own position. */
enum { AT_POSITION = -1 };

typedef struct destination {
    void *bytes;
    size_t size;
    off_t offset;
} destination;

typedef struct message {
    const char *bytes;
    size_t size;
    off_t offset;
} message;

SKUA__INLINE off_t moved(off_t offset, size_t length) {
    return offset == AT_POSITION ? offset : offset + (off_t)length;
}

/* recv() and send() skip the kernel's file layer, which read() and write() go through. */
SKUA__INLINE ssize_t read_socket(skua_fd *fd, const destination *into) {
    SKUA__KEEP_ERRNO();
    skua__begin_transfer(fd);
    return skua__end_receive(fd, skua__or_errno(recv(fd->raw, into->bytes, into->size, MSG_DONTWAIT)));
}

SKUA__INLINE ssize_t write_socket(skua_fd *fd, const message *rest) {
    SKUA__KEEP_ERRNO();
    skua__begin_transfer(fd);
    return skua__end_send(fd, skua__or_errno(send(fd->raw, rest->bytes, rest->size, MSG_DONTWAIT | MSG_NOSIGNAL)));
}

static ssize_t read_other(const skua_fd *fd, const destination *into) {
    SKUA__KEEP_ERRNO();
    return skua__or_errno(into->offset == AT_POSITION ? read(fd->raw, into->bytes, into->size)
                                                      : pread(fd->raw, into->bytes, into->size, into->offset));
}

static ssize_t write_other(const skua_fd *fd, const message *rest) {
    if (fd->kind == SKUA__FD_PIPE) return skua__write(fd->raw, rest->bytes, rest->size);
    SKUA__KEEP_ERRNO();
    return skua__or_errno(rest->offset == AT_POSITION ? write(fd->raw, rest->bytes, rest->size)
                                                      : pwrite(fd->raw, rest->bytes, rest->size, rest->offset));
}

static ssize_t read_cached(const skua_fd *fd, const destination *into) {
    SKUA__KEEP_ERRNO();
    return skua__or_errno(preadv2(fd->raw, &(struct iovec){into->bytes, into->size}, 1, into->offset, RWF_NOWAIT));
}

/* Only a read that is known to wait for the disk gets a spare at once. Where the file system will not say, as on tmpfs,
 * the monitor notices if it does. */
static ssize_t read_file(const skua_fd *fd, const destination *into) {
    const ssize_t cached = read_cached(fd, into);
    const size_t done = cached > 0 ? (size_t)cached : 0;
    if (done == into->size) return cached;
    const bool is_announced = cached == -EAGAIN && skua__blocking_try_begin();
    const ssize_t rest =
        read_other(fd, &(destination){(char *)into->bytes + done, into->size - done, moved(into->offset, done)});
    if (is_announced) skua_blocking_end();
    return rest >= 0 ? (ssize_t)done + rest : done > 0 ? cached : rest;
}

SKUA__INLINE ssize_t try_read(skua_fd *fd, void *arg) {
    const destination *const into = arg;
    if (SKUA__UNLIKELY(into->size == 0)) return 0;
    if (SKUA__LIKELY(skua__fd_is_socket(fd))) return read_socket(fd, into);
    return fd->kind == SKUA__FD_FILE ? read_file(fd, into) : read_other(fd, into);
}

SKUA__INLINE ssize_t read_some(skua__io *io, destination *into) {
    int status = skua__io_prepare(io);
    if (status == 0 && io->wait.timeout != SKUA_NOWAIT && into->size > 0 &&
        skua__source_is_drained(io->source, io->seen))
        status = skua__io_await(io);
    if (status < 0) return status;
    const ssize_t length = skua__io_perform(io, try_read, into);
    /* Only with TCP does a short read mean that nothing is left. The other kinds may stop at a message boundary. */
    if ((length > 0 || length == -ETIMEDOUT) && io->source) {
        const bool took_all = length < 0 || ((size_t)length < into->size && io->fd->kind == SKUA__FD_TCP);
        /* Store in both cases: a stale value would match again when the edge count wraps. */
        skua__store(&io->source->drained_at, took_all ? io->seen : io->seen - 1, relaxed);
    }
    return length;
}

static bool has_offsets(const skua_fd *fd) { return fd->kind == SKUA__FD_FILE || fd->kind == SKUA__FD_DEVICE; }

SKUA__INLINE ssize_t read_call(skua_fd *fd, destination into, skua_duration timeout, const char *call) {
    if (!fd || (!into.bytes && into.size > 0)) return -EINVAL;
    skua__io io;
    ssize_t result = skua__io_begin(&io, fd, SKUA__READING, timeout, call);
    if (SKUA__LIKELY(result == 0)) result = read_some(&io, &into);
    skua__io_end(&io);
    return result;
}

ssize_t skua_read(skua_fd *fd, void *buffer, size_t size, skua_duration timeout) {
    return read_call(fd, (destination){buffer, size, AT_POSITION}, timeout, __func__);
}

ssize_t skua_pread(skua_fd *fd, void *buffer, size_t size, off_t offset, skua_duration timeout) {
    if (!fd || offset < 0) return -EINVAL;
    return has_offsets(fd) ? read_call(fd, (destination){buffer, size, offset}, timeout, __func__) : -ESPIPE;
}

SKUA__INLINE ssize_t try_write(skua_fd *fd, void *arg) {
    const message *const rest = arg;
    if (SKUA__LIKELY(skua__fd_is_socket(fd))) return write_socket(fd, rest);
    const bool is_announced = fd->kind == SKUA__FD_FILE && skua__blocking_try_begin();
    const ssize_t result = write_other(fd, rest);
    if (is_announced) skua_blocking_end();
    return result;
}

/* After a short write it tries again at once, since only EAGAIN guarantees a later edge. */
SKUA__INLINE int write_all(skua__io *io, message *rest) {
    for (;;) {
        const ssize_t length = skua__io_perform(io, try_write, rest);
        if (length < 0) return (int)length;
        if (SKUA__LIKELY((rest->size -= (size_t)length) == 0)) return 0;
        if (length == 0) return -EIO; /* a device that takes nothing would have us spin */
        rest->bytes += length;
        rest->offset = moved(rest->offset, (size_t)length);
    }
}

SKUA__INLINE int write_call(skua_fd *fd, message rest, size_t *sent, skua_duration timeout, const char *call) {
    const size_t size = rest.size;
    int status = -EINVAL;
    if (SKUA__LIKELY(fd && (rest.bytes || size == 0))) {
        skua__io io;
        status = skua__io_begin(&io, fd, SKUA__WRITING, timeout, call);
        if (SKUA__LIKELY(status == 0)) status = write_all(&io, &rest);
        skua__io_end(&io);
    }
    if (sent) *sent = size - rest.size;
    return status;
}

int skua_write(skua_fd *fd, const void *buffer, size_t size, size_t *sent, skua_duration timeout) {
    return write_call(fd, (message){buffer, size, AT_POSITION}, sent, timeout, __func__);
}

int skua_pwrite(skua_fd *fd, const void *buffer, size_t size, off_t offset, size_t *sent, skua_duration timeout) {
    if (sent) *sent = 0;
    if (!fd || offset < 0) return -EINVAL;
    return has_offsets(fd) ? write_call(fd, (message){buffer, size, offset}, sent, timeout, __func__) : -ESPIPE;
}
