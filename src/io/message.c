/* Transfers that are not of one buffer: messages, lists of parts, and ranges of files. */
#include "base/minmax.h"
#include "io/call.h"
#include "io/failure.h"
#include "os/keep_errno.h"
#include "os/write.h"
#include "pool/blocking.h"

#include <limits.h>
#include <skua/task.h>

typedef struct incoming {
    struct msghdr *message;
    int flags;
} incoming;

typedef struct outgoing {
    const struct msghdr *message;
    int flags;
} outgoing;

static ssize_t try_receive(skua_fd *fd, void *arg) {
    SKUA__KEEP_ERRNO();
    const incoming *const call = arg;
    skua__begin_transfer(fd);
    return skua__end_receive(
        fd, skua__or_errno(recvmsg(fd->raw, call->message, call->flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC)));
}

static ssize_t try_send(skua_fd *fd, void *arg) {
    SKUA__KEEP_ERRNO();
    const outgoing *const call = arg;
    skua__begin_transfer(fd);
    return skua__end_send(fd,
                          skua__or_errno(sendmsg(fd->raw, call->message, call->flags | MSG_DONTWAIT | MSG_NOSIGNAL)));
}

ssize_t skua_recvmsg(skua_fd *fd, struct msghdr *message, int flags, skua_duration timeout) {
    if (!fd || !message || (flags & MSG_WAITALL)) return -EINVAL;
    skua__io io;
    ssize_t result = skua__io_begin(&io, fd, SKUA__READING, timeout, __func__);
    if (result == 0) result = skua__io_perform(&io, try_receive, &(incoming){message, flags});
    skua__io_end(&io);
    return result;
}

ssize_t skua_sendmsg(skua_fd *fd, const struct msghdr *message, int flags, skua_duration timeout) {
    if (!fd || !message) return -EINVAL;
    skua__io io;
    ssize_t result = skua__io_begin(&io, fd, SKUA__WRITING, timeout, __func__);
    if (result == 0) result = skua__io_perform(&io, try_send, &(outgoing){message, flags});
    skua__io_end(&io);
    return result;
}

/* ---- skua_writev ---- */

typedef struct unsent_parts {
    const struct iovec *parts;
    size_t count;
    size_t offset; /* in the first part */
} unsent_parts;

/* Drops `length` bytes from the front, and the empty parts that follow them. */
static void advance(unsent_parts *rest, size_t length) {
    for (rest->offset += length; rest->count > 0 && rest->offset >= rest->parts->iov_len; rest->count--)
        rest->offset -= rest->parts++->iov_len;
}

static bool keeps_boundaries(const skua_fd *fd) {
    return fd->kind == SKUA__FD_SOCKET && skua__socket_option(fd->raw, SO_TYPE) != SOCK_STREAM;
}

/* The caller's array is constant, so the remainder of a part goes in a system call of its own. */
static ssize_t try_write_parts(skua_fd *fd, void *arg) {
    const unsent_parts *const rest = arg;
    struct iovec remainder;
    struct msghdr message = {.msg_iov = (struct iovec *)rest->parts,
                             .msg_iovlen = skua__min(rest->count, (size_t)IOV_MAX)};
    if (rest->offset > 0) {
        remainder = (struct iovec){(char *)rest->parts->iov_base + rest->offset, rest->parts->iov_len - rest->offset};
        message = (struct msghdr){.msg_iov = &remainder, .msg_iovlen = 1};
    }
    if (rest->count > IOV_MAX && keeps_boundaries(fd)) return -EMSGSIZE;
    if (skua__fd_is_socket(fd)) return try_send(fd, &(outgoing){&message, 0});
    const bool is_announced = fd->kind == SKUA__FD_FILE && skua__blocking_try_begin();
    const ssize_t result = skua__writev(fd->raw, message.msg_iov, message.msg_iovlen);
    if (is_announced) skua_blocking_end();
    return result;
}

static int write_parts(skua__io *io, unsent_parts rest, size_t *sent) {
    advance(&rest, 0);
    do {
        const ssize_t length = skua__io_perform(io, try_write_parts, &rest);
        if (length < 0) return (int)length;
        if (length == 0 && rest.count > 0) return -EIO; /* a device that takes nothing would have us spin */
        *sent += (size_t)length;
        advance(&rest, (size_t)length);
    } while (rest.count > 0);
    return 0;
}

static bool are_valid(const struct iovec *parts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!parts || (!parts[i].iov_base && parts[i].iov_len > 0)) return false;
    return true;
}

int skua_writev(skua_fd *fd, const struct iovec *parts, size_t count, size_t *sent, skua_duration timeout) {
    size_t done = 0;
    int status = -EINVAL;
    if (fd && are_valid(parts, count)) {
        skua__io io;
        status = skua__io_begin(&io, fd, SKUA__WRITING, timeout, __func__);
        if (status == 0) status = write_parts(&io, (unsent_parts){parts, count, 0}, &done);
        skua__io_end(&io);
    }
    if (sent) *sent = done;
    return status;
}

/* ---- skua_sendfile ---- */

typedef struct file_range {
    int file;
    off_t offset;
    size_t size;
} file_range;

/* Nothing says beforehand whether it will wait for the disk. The monitor notices if it does. */
static ssize_t try_send_range(skua_fd *fd, void *arg) {
    SKUA__KEEP_ERRNO();
    const file_range *const rest = arg;
    if (rest->size == 0) return 0;
    skua__begin_transfer(fd);
    return skua__end_send(fd,
                          skua__sendfile(fd->raw, rest->file, rest->offset, skua__min(rest->size, (size_t)INT_MAX)));
}

static int send_range(skua__io *io, file_range *rest) {
    for (;;) {
        const ssize_t length = skua__io_perform(io, try_send_range, rest);
        if (length < 0) return (int)length;
        if ((rest->size -= (size_t)length) == 0) return 0;
        if (length == 0) return -ENODATA;
        rest->offset += length;
    }
}

int skua_sendfile(skua_fd *fd, int file, off_t offset, size_t size, size_t *sent, skua_duration timeout) {
    file_range rest = {file, offset, size};
    int status = -EINVAL;
    if (fd && offset >= 0) {
        skua__io io;
        status = skua__io_begin(&io, fd, SKUA__WRITING, timeout, __func__);
        if (status == 0) status = send_range(&io, &rest);
        skua__io_end(&io);
    }
    if (sent) *sent = size - rest.size;
    return status;
}
