#include "io/fd.h"

#include "io/reactors.h"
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

void skua__fd_inherit(skua_fd *fd) {
    skua__lock_take(&inheritance_lock);
    if (skua__load(&fd->generation, relaxed) != skua__process_generation) {
        fd->references = 1;
        fd->sources = NULL;
        skua__lock_release(&fd->lock);
        skua__store(&fd->generation, skua__process_generation, release); /* pairs with skua__fd_enter() */
    }
    skua__lock_release(&inheritance_lock);
}

void skua__fd_drop_idle_sources(skua_fd *fd) {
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

int skua__fd_destroy(skua_fd *fd) {
    SKUA__KEEP_ERRNO();
    skua__fd_drop_idle_sources(fd);
    const int status = fd->raw < 0 || close(fd->raw) == 0 || errno == EINTR ? 0 : -errno;
    skua__free(fd, sizeof *fd);
    return status;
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
        skua__fd_destroy(self);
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
    skua__fd_enter(fd);
    skua__store(&fd->is_shut, true, relaxed); /* a call that misses it meets it under a source's lock, or this one */
    for (skua__source *source = fd->sources; source; source = source->next) {
        const unsigned ended = skua__source_shut(source, &claimed);
        source->calls -= ended;
        references += ended;
    }
    const int status = skua__fd_leave(fd, references);
    skua__waiters_wake(claimed, -ESHUTDOWN);
    return status;
}

int skua_fd_shutdown(skua_fd *fd) { return shut(fd, 0); }

int skua_fd_close(skua_fd *fd) { return shut(fd, 1); }
