/* The steps of every call on a skua_fd:
 *
 * 1. skua__io_begin() takes a reference, and begins the wait: a take for reading, a give for writing.
 * 2. skua__io_prepare() notes the edge count. Then the call makes its non-blocking system call.
 * 3. skua__io_await() waits, if that gave EAGAIN. Then back to step 2.
 * 4. skua__io_end() drops the reference. It must be called even if step 1 failed.
 *
 * skua__io_perform() is the loop of steps 2 and 3. */
#ifndef SKUA_IO_CALL_H
#define SKUA_IO_CALL_H

#include "io/fd.h"

typedef struct skua__io {
    skua_fd *fd;          /* NULL once a shutdown has ended the call, and dropped its reference */
    skua__source *source; /* NULL until the descriptor has one in the caller's reactor */
    skua__direction direction;
    uint32_t seen;       /* the edge count before the latest system call */
    bool must_wake_next; /* it was woken ahead of other waiters, which the same event may satisfy */
    skua__wait wait;
} skua__io;

/* Takes a reference. Returns the descriptor's source in `reactor` (may be NULL), with a call counted on it; or NULL. */
skua__source *skua__fd_acquire(skua_fd *fd, const skua__reactor *reactor);

/* For a holder of a reference that has no source: sets `out` to the one in `reactor`, unless `fd` is shut down, and
 * notes its edge count. Returns 1 if the caller may wait at once, since a new registration reports earlier readiness
 * too; 0 if it must repeat its system call first; or an error. */
int skua__fd_join(skua__source **out, skua_fd *fd, skua__reactor *reactor, skua__direction direction, uint32_t *seen);

/* Undoes both. `source` may be NULL. May close the descriptor, so the caller holds no lock. */
void skua__fd_release(skua_fd *fd, skua__source *source);

/* Returns 0 or the error of skua__wait_begin(). */
int skua__io_begin(skua__io *io, skua_fd *fd, skua__direction direction, skua_duration timeout, const char *call);

/* Returns 0 or -ESHUTDOWN. */
static inline int skua__io_prepare(skua__io *io) {
    /* Pairs with skua__source_signal(). */
    if (io->source) io->seen = skua__load(&io->source->edges[io->direction], acquire);
    return skua__load(&io->fd->is_shut, relaxed) ? -ESHUTDOWN : 0;
}

/* Returns 0 if the system call is worth another try, or an error. */
int skua__io_await(skua__io *io);

void skua__io_end(skua__io *io);

/* One non-blocking try. Returns zero or more, or a negative errno: -EAGAIN to wait, -EINTR to try again at once. */
typedef ssize_t skua__io_fn(skua_fd *fd, void *arg);

/* Tries and waits until there is an outcome. */
SKUA__INLINE ssize_t skua__io_perform(skua__io *io, skua__io_fn *attempt, void *arg) {
    for (;;) {
        ssize_t result = skua__io_prepare(io);
        if (SKUA__LIKELY(result == 0)) result = attempt(io->fd, arg);
        if (result == -EINTR) continue;
        if (result != -EAGAIN || (result = skua__io_await(io)) < 0) return result;
    }
}

#endif
