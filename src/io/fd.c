/* A descriptor's life. Its lock comes before those of its sources. */
#include "io/fd.h"

#include "os/keep_errno.h"
#include "os/memory.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static skua__lock inheritance_lock;

static void reset_in_child(void) { skua__lock_release(&inheritance_lock); }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, reset_in_child); }

/* Forgets the calls, waiters and epoll sets of the parent process. */
static SKUA__COLD void inherit(skua_fd *fd) {
    skua__lock_take(&inheritance_lock);
    if (skua__load(&fd->generation, relaxed) != skua__process_generation) {
        fd->references = 1;
        fd->sources = NULL;
        skua__lock_release(&fd->lock);
        skua__store(&fd->generation, skua__process_generation, release); /* pairs with enter() */
    }
    skua__lock_release(&inheritance_lock);
}

/* Takes the lock, at the start of a public call. */
SKUA__INLINE void enter(skua_fd *fd) {
    if (SKUA__UNLIKELY(skua__load(&fd->generation, acquire) != skua__process_generation)) inherit(fd);
    skua__lock_take(&fd->lock);
}

/* Under the lock, or with the last reference. */
static void drop_idle_sources(skua_fd *fd) {
    for (skua__source **link = &fd->sources, *source; (source = *link);) {
        if (source->calls > 0) {
            link = &source->next;
            continue;
        }
        const skua__reactor *const reactor = source->reactor;
        *link = source->next;
        skua__source_disown(source);
        skua__reactor_release(reactor);
    }
}

static int destroy(skua_fd *fd) {
    SKUA__KEEP_ERRNO();
    drop_idle_sources(fd);
    const int status = fd->raw < 0 || close(fd->raw) == 0 || errno == EINTR ? 0 : -errno;
    skua__free(fd, sizeof *fd);
    return status;
}

/* Drops references, and releases the lock. */
SKUA__INLINE int leave(skua_fd *fd, unsigned references) {
    const bool is_last = (fd->references -= references) == 0;
    skua__lock_release(&fd->lock);
    return SKUA__UNLIKELY(is_last) ? destroy(fd) : 0;
}

int skua__fd_create(skua_fd **out, skua__fd_kind kind) {
    /* The pool's own descriptors come first, or a burst of connections could leave none with which to wait. */
    skua__reactor *reactor = NULL;
    const int status = kind != SKUA__FD_FILE && skua__watching_pool() ? skua__reactor_get(&reactor) : 0;
    if (status < 0) return status;
    skua_fd *const fd = skua__alloc(sizeof *fd);
    if (!fd) return -ENOMEM;
    *fd = (skua_fd){.raw = -1, .kind = kind, .generation = skua__process_generation, .references = 1};
    *out = fd;
    return 0;
}

void skua__socket_send_at_once(int raw) {
    SKUA__KEEP_ERRNO();
    setsockopt(raw, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static int socket_option(int raw, int name) {
    int value = -1;
    getsockopt(raw, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static skua__fd_kind kind_of(int raw, mode_t mode) {
    if (S_ISFIFO(mode)) return SKUA__FD_PIPE;
    if (S_ISREG(mode) || S_ISBLK(mode) || S_ISDIR(mode)) return SKUA__FD_FILE;
    if (!S_ISSOCK(mode)) return SKUA__FD_DEVICE;
    return socket_option(raw, SO_TYPE) == SOCK_STREAM && socket_option(raw, SO_PROTOCOL) == IPPROTO_TCP
               ? SKUA__FD_TCP
               : SKUA__FD_SOCKET;
}

int skua_fd_adopt(skua_fd **out, int fd) {
    SKUA__KEEP_ERRNO();
    if (!out) return -EINVAL;
    struct stat about;
    if (fstat(fd, &about) < 0) return -errno;
    skua_fd *self = NULL;
    int status = skua__fd_create(&self, kind_of(fd, about.st_mode));
    if (status < 0) return status;
    if (self->kind != SKUA__FD_FILE && fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) < 0) {
        status = -errno;
        destroy(self);
        return status;
    }
    if (self->kind == SKUA__FD_TCP) {
        skua__socket_send_at_once(fd);
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    self->raw = fd;
    self->is_adopted = true;
    *out = self;
    return 0;
}

int skua_fd_raw(const skua_fd *fd) { return fd ? fd->raw : -EINVAL; }

/* Drops the references of the waiters that it ends, so that closing need not wait for their pools to run them. */
static int shut(skua_fd *fd, unsigned references) {
    if (!fd) return -EINVAL;
    skua__list claimed = {0};
    enter(fd);
    skua__store(&fd->is_shut, true, relaxed); /* a call that misses it meets it under a source's lock, or this one */
    for (skua__source *source = fd->sources; source; source = source->next) {
        const unsigned ended = skua__source_shut(source, &claimed);
        source->calls -= ended;
        references += ended;
    }
    const int status = leave(fd, references);
    skua__waiters_wake(claimed, -ESHUTDOWN);
    return status;
}

int skua_fd_shutdown(skua_fd *fd) { return shut(fd, 0); }

int skua_fd_close(skua_fd *fd) { return shut(fd, 1); }

/* Under the lock: the source in that reactor, with one more call counted, or NULL. */
SKUA__INLINE skua__source *use_source(const skua_fd *fd, const skua__reactor *reactor) {
    skua__source *source = fd->sources;
    while (source && source->reactor != reactor) source = source->next;
    if (source) source->calls++;
    return source;
}

int skua__io_begin(skua__io *io, skua_fd *fd, skua__direction direction, skua__wait wait) {
    const skua__reactor *const reactor = skua__reactor_here();
    enter(fd);
    fd->references++;
    *io = (skua__io){.fd = fd, .source = use_source(fd, reactor), .direction = direction};
    skua__lock_release(&fd->lock);
    const int status = skua__wait_begin(&io->wait, wait.kind, wait.timeout, wait.call);
    io->wait.expiry = wait.expiry;
    return status;
}

/* Under the lock. A descriptor that has moved on leaves the sets where no call is using it. */
static int add_source(skua__io *io, skua__reactor *reactor, skua__source *source) {
    skua_fd *const fd = io->fd;
    if (skua__load(&fd->is_shut, relaxed)) return 0;
    if ((io->source = use_source(fd, reactor))) return 0;
    const int status = skua__source_own(source, reactor, fd->raw);
    if (status < 0) return status;
    drop_idle_sources(fd);
    skua__reactor_retain(reactor);
    source->calls = 1;
    source->next = fd->sources;
    fd->sources = io->source = source;
    io->seen = skua__load(&source->edges[io->direction], relaxed);
    return 1;
}

/* Returns 1 if the source is new, and so will report what is ready already; 0 to try again first; or an error. */
static SKUA__NOINLINE int find_source(skua__io *io) {
    skua__reactor *reactor = NULL;
    int status = skua__reactor_get(&reactor);
    if (status < 0) return status;
    skua__source *const source = skua__reactor_source(reactor, io->fd->raw);
    if (!source) return -ENOMEM;
    skua__lock_take(&io->fd->lock);
    status = add_source(io, reactor, source);
    skua__lock_release(&io->fd->lock);
    return status;
}

int skua__io_await(skua__io *io) {
    if (io->wait.timeout == SKUA_NOWAIT) return -ETIMEDOUT;
    if (SKUA__UNLIKELY(!io->source)) {
        const int status = find_source(io);
        if (status <= 0) return status;
    }
    const int result = skua__source_await(io->source, io->direction, io->seen, &io->wait);
    io->must_relay = result == SKUA__SOURCE_RELAY;
    if (SKUA__UNLIKELY(result == -ESHUTDOWN)) io->fd = NULL;
    if (SKUA__LIKELY(result != -ETIMEDOUT)) return result < 0 ? result : 0;
    /* A stalled pool may ring the timeout before it collects an edge that came in time, so there is one last try. */
    io->wait.timeout = SKUA_NOWAIT;
    return 0;
}

void skua__io_end(skua__io *io) {
    if (SKUA__UNLIKELY(!io->fd)) return;
    if (SKUA__UNLIKELY(io->must_relay)) skua__source_relay(io->source, io->direction);
    skua__lock_take(&io->fd->lock);
    if (io->source) io->source->calls--;
    leave(io->fd, 1);
}
