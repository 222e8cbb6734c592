/* An owned descriptor. It is closed and freed when it has neither its user nor a call left, so no system call can reach
 * a number that has been reused. Its lock comes before those of its sources. */
#ifndef SKUA_IO_FD_H
#define SKUA_IO_FD_H

#include "io/source.h"

#include <skua/io.h>

typedef enum skua__fd_kind {
    SKUA__FD_TCP,
    SKUA__FD_SOCKET, /* any other */
    SKUA__FD_PIPE,
    SKUA__FD_DEVICE,
    SKUA__FD_FILE, /* always ready, and yet it blocks */
} skua__fd_kind;

struct skua_fd {
    int raw; /* these three are constant */
    skua__fd_kind kind;
    bool is_adopted;

    SKUA__ATOMIC(bool) is_shut;        /* written under the lock */
    SKUA__ATOMIC(unsigned) generation; /* of the process to which the rest belongs */
    skua__lock lock;
    unsigned references;   /* the user's, and one for each call; under the lock */
    skua__source *sources; /* one in each reactor where it was waited for of late; under the lock */
};

/* Makes a record whose `raw` is still -1. Returns 0 or a negative errno. */
int skua__fd_create(skua_fd **out, skua__fd_kind kind);

/* Gives a TCP socket TCP_NODELAY. */
void skua__socket_send_at_once(int raw);

/* Closes and frees it. Returns 0 or the error of close(). */
int skua__fd_destroy(skua_fd *fd);

/* Forgets the calls, waiters and epoll sets of the parent process. */
SKUA__COLD void skua__fd_inherit(skua_fd *fd);

/* Under the lock, or with the last reference. */
void skua__fd_drop_idle_sources(skua_fd *fd);

/* Takes the lock, at the start of a public call. */
SKUA__INLINE void skua__fd_enter(skua_fd *fd) {
    if (SKUA__UNLIKELY(skua__load(&fd->generation, acquire) != skua__process_generation)) skua__fd_inherit(fd);
    skua__lock_take(&fd->lock);
}

/* Drops references, and releases the lock. */
SKUA__INLINE int skua__fd_leave(skua_fd *fd, unsigned references) {
    const bool is_last = (fd->references -= references) == 0;
    skua__lock_release(&fd->lock);
    return SKUA__UNLIKELY(is_last) ? skua__fd_destroy(fd) : 0;
}

#endif
