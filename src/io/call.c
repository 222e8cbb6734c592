#include "io/call.h"

#include "io/reactors.h"

/* Under the lock. Returns the descriptor's source in that reactor, and counts a call on it; or NULL. */
SKUA__INLINE skua__source *use_source(const skua_fd *fd, const skua__reactor *reactor) {
    skua__source *source = fd->sources;
    while (source && source->reactor != reactor) source = source->next;
    if (source) source->calls++;
    return source;
}

SKUA__INLINE skua__source *acquire(skua_fd *fd, const skua__reactor *reactor) {
    skua__fd_enter(fd);
    fd->references++;
    skua__source *const source = use_source(fd, reactor);
    skua__lock_release(&fd->lock);
    return source;
}

SKUA__INLINE void release(skua_fd *fd, skua__source *source) {
    skua__lock_take(&fd->lock);
    if (source) source->calls--;
    if (SKUA__UNLIKELY(skua__fd_leave(fd, 1))) skua__fd_destroy(fd);
}

skua__source *skua__fd_acquire(skua_fd *fd, const skua__reactor *reactor) { return acquire(fd, reactor); }
void skua__fd_release(skua_fd *fd, skua__source *source) { release(fd, source); }

int skua__io_begin(skua__io *io, skua_fd *fd, skua__direction direction, skua_duration timeout, const char *call) {
    *io = (skua__io){.fd = fd, .source = acquire(fd, skua__reactor_here()), .direction = direction};
    return skua__wait_begin(&io->wait, direction == SKUA__READING ? SKUA__WAIT_TAKE : SKUA__WAIT_GIVE, timeout, call);
}

/* Under the lock. Joins the reactor's epoll set, and leaves any other set in which no call is using the descriptor. */
static int add_source(skua__source **out, skua_fd *fd, skua__reactor *reactor, skua__source *source) {
    if (skua__load(&fd->is_shut, relaxed) || (*out = use_source(fd, reactor))) return 0;
    const int status = skua__source_own(source, reactor, fd->raw);
    if (status < 0) return status;
    skua__fd_drop_idle_sources(fd);
    skua__reactor_retain(reactor);
    source->calls = 1;
    source->next = fd->sources;
    fd->sources = *out = source;
    return 1;
}

int skua__fd_join(skua__source **out, skua_fd *fd, skua__reactor *reactor, skua__direction direction, uint32_t *seen) {
    skua__source *const source = skua__reactor_source(reactor, fd->raw);
    if (!source) return -ENOMEM;
    skua__lock_take(&fd->lock);
    const int status = add_source(out, fd, reactor, source);
    *seen = skua__load(&source->edges[direction], relaxed);
    skua__lock_release(&fd->lock);
    return status;
}

static SKUA__NOINLINE int find_source(skua__io *io) {
    skua__reactor *reactor = NULL;
    const int status = skua__reactor_get(&reactor);
    return status < 0 ? status : skua__fd_join(&io->source, io->fd, reactor, io->direction, &io->seen);
}

int skua__io_await(skua__io *io) {
    if (io->wait.timeout == SKUA_NOWAIT) return -ETIMEDOUT;
    if (SKUA__UNLIKELY(!io->source)) {
        const int status = find_source(io);
        if (status <= 0) return status;
    }
    const int result = skua__source_await(io->source, io->direction, io->seen, &io->wait);
    io->must_wake_next = result == SKUA__SOURCE_MORE_WAITERS;
    if (SKUA__UNLIKELY(result == -ESHUTDOWN)) io->fd = NULL;
    if (SKUA__LIKELY(result != -ETIMEDOUT)) return result < 0 ? result : 0;
    /* A stalled pool may fire the timeout before it sees an event that came in time, so try one last time. */
    io->wait.timeout = SKUA_NOWAIT;
    return 0;
}

void skua__io_end(skua__io *io) {
    if (SKUA__UNLIKELY(!io->fd)) return;
    if (SKUA__UNLIKELY(io->must_wake_next)) skua__source_wake_next(io->source, io->direction);
    release(io->fd, io->source);
}
