/* Scenes of pipes and sockets. */
#include "programs/world.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READER, WRITER, SHUTTER };
enum { SMALL_BUFFER = 4096, LARGEST_WRITE = 3 * SMALL_BUFFER, PATTERN = 251 };

static skua_fd *adopt(int raw) {
    skua_fd *fd = NULL;
    OK(RETRY(skua_fd_adopt(&fd, raw)));
    return fd;
}

static uint16_t last_port;

static skua_fd *listen_at(uint16_t port) {
    skua_fd *listener = NULL;
    OK(RETRY(skua_tcp_listen(&listener, "127.0.0.1", port)));
    return listener;
}

/* A name is looked up on a thread of Skua's, by the simulator's own resolver. */
static skua_fd *connect_to(const actor *who, uint16_t port) {
    skua_fd *fd = NULL;
    const char *const host = sim_one_in(2) ? "localhost" : "127.0.0.1";
    OK(PERSIST(who, skua_tcp_connect(&fd, host, port, timeout)));
    return fd;
}

/* ---- Every byte that was written is read, in order, unless a shutdown ends both sides. ---- */

typedef struct stream {
    skua_fd *ends[2];
    size_t written, read;
    bool has_shutter, is_shutting;
} stream;

static void open_stream(stream *self) {
    int raw[2];
    const unsigned kind = sim_below(3);
    if (kind == 0) {
        const uint16_t port = ++last_port;
        skua_fd *const listener = listen_at(port);
        self->ends[WRITER] = connect_to(&undisturbed, port);
        OK(PERSIST(&undisturbed, skua_accept(&self->ends[READER], listener, timeout)));
        OK(skua_fd_close(listener));
    } else {
        OK(kind == 1 ? pipe(raw) : socketpair(AF_UNIX, SOCK_STREAM, 0, raw));
        self->ends[READER] = adopt(raw[READER]);
        self->ends[WRITER] = adopt(raw[WRITER]);
    }
    const int out = skua_fd_raw(self->ends[WRITER]);
    const int size = SMALL_BUFFER;
    CHECK((kind == 1 ? fcntl(out, F_SETPIPE_SZ, size) : setsockopt(out, SOL_SOCKET, SO_SNDBUF, &size, sizeof size)) >=
          0);
}

static const unsigned char *pattern;

__attribute__((constructor, no_sanitize("thread"))) static void make_pattern(void) {
    unsigned char *const bytes = malloc(PATTERN + LARGEST_WRITE); /* not static, which would be copied for each run */
    for (size_t i = 0; i < PATTERN + LARGEST_WRITE; i++) bytes[i] = (unsigned char)(i % PATTERN);
    pattern = bytes;
}

static const unsigned char *bytes_at(size_t offset) { return pattern + offset % PATTERN; }

static int write_some(stream *self, size_t end, skua_duration timeout) {
    size_t sent = 0;
    const int status = skua_write(self->ends[WRITER], bytes_at(self->written), end - self->written, &sent, timeout);
    self->written += sent;
    CHECK(status != 0 || self->written == end);
    return status;
}

static void write_stream(const actor *who, stream *self) {
    for (unsigned round = 1 + sim_below(3); round > 0; round--) {
        dally();
        const size_t end = self->written + 1 + sim_below(sim_one_in(3) ? LARGEST_WRITE : 16);
        const int status = PERSIST(who, write_some(self, end, timeout));
        CHECK(status == 0 || (status == -ESHUTDOWN && self->is_shutting));
    }
    if (!self->has_shutter) OK(skua_fd_close(self->ends[WRITER]));
}

static void read_stream(const actor *who, stream *self) {
    unsigned char *const buffer = sim_alloc(SMALL_BUFFER);
    for (int length = 1; length > 0;) {
        struct pollfd watched = {skua_fd_raw(self->ends[READER]), POLLIN, 0};
        if (!self->has_shutter && sim_one_in(4)) EQ(PERSIST(who, skua_poll(&watched, 1, timeout)), 1);
        length = PERSIST(who, skua_read(self->ends[READER], buffer, SMALL_BUFFER, timeout));
        if (length <= 0) {
            EQ(length, self->is_shutting ? -ESHUTDOWN : 0);
            break;
        }
        OK(memcmp(buffer, bytes_at(self->read), (size_t)length));
        self->read += (size_t)length;
        dally();
    }
    sim_free(buffer);
}

static void use_stream(const actor *who) {
    stream *const self = who->scene;
    if (who->index == READER) read_stream(who, self);
    if (who->index == WRITER) write_stream(who, self);
    if (who->index != SHUTTER) return;
    skua_sleep(any_duration());
    self->is_shutting = true;
    OK(skua_fd_shutdown(self->ends[READER]));
    OK(skua_fd_shutdown(self->ends[WRITER]));
}

void scene_stream(void) {
    stream self = {.has_shutter = sim_one_in(4)};
    open_stream(&self);
    run_actors(SHUTTER + self.has_shutter, use_stream, &self);
    OK(skua_fd_close(self.ends[READER]));
    if (self.has_shutter)
        OK(skua_fd_close(self.ends[WRITER]));
    else
        EQ(self.read, self.written);
}

/* ---- Each of several that wait in accept gets one of as many connections. ---- */

typedef struct server {
    skua_fd *listener;
    uint16_t port;
    unsigned acceptors;
} server;

static void accept_or_connect(const actor *who) {
    const server *const self = who->scene;
    skua_fd *fd = NULL;
    if (who->index < self->acceptors) {
        OK(PERSIST(who, skua_accept(&fd, self->listener, timeout)));
        OK(skua_fd_close(fd));
        return;
    }
    for (unsigned i = 0; i < self->acceptors; i++) {
        dally();
        OK(skua_fd_close(connect_to(who, self->port)));
    }
}

void scene_accept(void) {
    server self = {.port = ++last_port, .acceptors = 1 + sim_below(3)};
    self.listener = listen_at(self.port);
    run_actors(self.acceptors + 1, accept_or_connect, &self);
    OK(skua_fd_close(self.listener));
}
