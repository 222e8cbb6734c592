/* Listening and accepting. */
#include "io/call.h"
#include "net/resolve.h"
#include "os/keep_errno.h"

#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

static const skua_listen_options defaults;

/* Returns a listening socket, or a negative errno. */
static int listen_at(const struct sockaddr *address, socklen_t size, const skua_listen_options *options) {
    SKUA__KEEP_ERRNO();
    const int raw = skua__stream_socket(address->sa_family);
    if (raw < 0) return raw;
    /* "::" means every address, whatever net.ipv6.bindv6only says. */
    if (address->sa_family == AF_INET6) setsockopt(raw, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    /* The kernel lowers the backlog to net.core.somaxconn. */
    if (setsockopt(raw, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        (!options->reuse_port || setsockopt(raw, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) == 0) &&
        bind(raw, address, size) == 0 && listen(raw, options->backlog ? options->backlog : INT_MAX) == 0)
        return raw;
    const int error = errno;
    close(raw);
    return -error;
}

static bool are_valid(const skua_listen_options *options) {
    uint32_t reserved = 0;
    for (size_t i = 0; i < sizeof options->reserved / sizeof *options->reserved; i++) reserved |= options->reserved[i];
    return !reserved && options->backlog >= 0;
}

int skua_listen(skua_fd **out, const struct sockaddr *address, socklen_t size, const skua_listen_options *options) {
    if (!options) options = &defaults;
    if (!out || !address || size < sizeof address->sa_family || !are_valid(options)) return -EINVAL;
    skua_fd *fd = NULL;
    const int status = skua__fd_create(&fd, skua__stream_kind(address->sa_family));
    return skua__fd_finish(out, fd, status < 0 ? status : listen_at(address, size, options));
}

static int listen_at_first(const skua__addresses *addresses) {
    int result = -EADDRNOTAVAIL;
    for (size_t i = 0; i < addresses->count && (result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT); i++)
        result = listen_at(&addresses->each[i].any, skua__address_size(&addresses->each[i]), &defaults);
    return result;
}

int skua_tcp_listen(skua_fd **out, const char *host, uint16_t port) {
    if (!out || !host) return -EINVAL;
    skua__wait wait = skua__wait_make(SKUA__WAIT_FINISH, SKUA_FOREVER, __func__);
    skua__addresses *addresses = NULL;
    int result = skua__resolve(&addresses, host, port, &wait);
    if (result < 0) return result;
    skua_fd *fd = NULL;
    result = skua__fd_create(&fd, SKUA__FD_TCP);
    if (result == 0) result = listen_at_first(addresses);
    skua__addresses_free(addresses);
    return skua__fd_finish(out, fd, result);
}

static ssize_t try_accept(skua_fd *listener, void *unused) {
    SKUA__KEEP_ERRNO();
    (void)unused;
    const int raw = accept4(listener->raw, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (raw >= 0) return raw;
    switch (errno) { /* these belong to a connection that died in the queue, not to the listener */
    case ECONNABORTED:
    case EPROTO:
    case ENOPROTOOPT:
    case ENETDOWN:
    case ENETUNREACH:
    case ENONET:
    case EHOSTDOWN:
    case EHOSTUNREACH: return -EINTR;
    default: return -errno;
    }
}

int skua_accept(skua_fd **out, skua_fd *listener, skua_duration timeout) {
    if (!out || !listener) return -EINVAL;
    skua__io io;
    skua_fd *fd = NULL;
    int result = skua__io_begin(&io, listener, SKUA__READING, timeout, __func__);
    /* Allocate first, so that a lack of memory cannot lose an accepted connection. */
    if (result == 0) result = skua__fd_create(&fd, listener->kind);
    if (result == 0) result = (int)skua__io_perform(&io, try_accept, NULL);
    /* A connection inherits the option, unless it came before the listener was adopted. */
    if (result >= 0 && listener->is_adopted && listener->kind == SKUA__FD_TCP) skua__tcp_set_nodelay(result);
    skua__io_end(&io);
    return skua__fd_finish(out, fd, result);
}
