/* Several writers share a buffered stream. Their messages arrive whole and in order, and every byte that was written
 * is either read or reported by the close. */
#include "base/tuning.h"
#include "programs/world.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { READER, THIRD_PARTY, FIRST_WRITER, MOST_WRITERS = 3 };
enum { SMALL_BUFFER = 4096, LARGEST_BODY = SKUA__DIRECT_TRANSFER_BYTES };

/* What the third party does to the writers' stream. */
typedef enum interference { NONE, READS, ABORTS, INTERFERENCES } interference;

/* A message is this, then `size` dots and a newline. */
typedef struct header {
    uint8_t writer, number;
    uint16_t size;
} header;

typedef struct scene {
    skua_stream *out, *in;
    interference third_party;
    bool is_aborting;
    SKUA__ATOMIC(unsigned) writers_left;
    uint8_t next[FIRST_WRITER + MOST_WRITERS];
    SKUA__ATOMIC(size_t) written;
    size_t read, unsent;
} scene;

static char *dots; /* LARGEST_BODY of them, and a newline */

__attribute__((constructor, no_sanitize("thread"))) static void make_dots(void) {
    dots = malloc(LARGEST_BODY + 1); /* not static, which would be copied for each run */
    memset(dots, '.', LARGEST_BODY);
    dots[LARGEST_BODY] = '\n';
}

static char *body_of(header about) { return dots + LARGEST_BODY - about.size; }

/* Whether it is 0. Anything else must have a cause. */
static bool succeeded(const scene *self, int status) {
    CHECK(status == 0 || (status == -ESHUTDOWN && self->is_aborting) ||
          (status == -ENOBUFS && sim_has_injected_fault()));
    return status == 0;
}

/* Has the caller keep its thread from here on, where the pools can spare one. Few worlds let a plain thread take part.
 */
static bool begin_section(void) {
    const bool begins = world.pools[0].is_elastic && world.pools[world.pool_count - 1].is_elastic && !sim_one_in(4);
    if (begins) skua_blocking_begin();
    return begins;
}

/* ---- Writing ---- */

static int write_whole(skua_stream *stream, header about, skua_duration timeout) {
    const size_t size = about.size + 1U;
    if (sim_one_in(2))
        return skua_stream_writev(stream, (struct iovec[]){{&about, sizeof about}, {body_of(about), size}}, 2, timeout);
    char *const joined = sim_alloc(sizeof about + size);
    memcpy(joined, &about, sizeof about);
    memcpy(joined + sizeof about, body_of(about), size);
    const int status = skua_stream_write(stream, joined, sizeof about + size, timeout);
    memset(joined, 0, sizeof about + size); /* the stream must not need it any more */
    sim_free(joined);
    return status;
}

static void close_out(scene *self) {
    const int status = skua_stream_close(self->out, &self->unsent, sim_one_in(2) ? SKUA_FOREVER : any_duration());
    if (status != -ETIMEDOUT && status != -ECANCELED && succeeded(self, status)) EQ(self->unsent, 0);
}

/* Tiny, up to a little more than a buffer, or large enough to be sent directly. */
static uint16_t any_body_size(void) {
    if (sim_one_in(2)) return (uint16_t)sim_below(16);
    return (uint16_t)(sim_one_in(3) ? LARGEST_BODY : sim_below(SKUA__STREAM_BUFFER_BYTES + 1000));
}

static void write_messages(const actor *who, scene *self) {
    const unsigned count = 1 + sim_below(4);
    for (uint8_t number = 0; number < count; number++) {
        const header about = {(uint8_t)who->index, number, any_body_size()};
        if (!succeeded(self, PERSIST(who, write_whole(self->out, about, timeout)))) break;
        skua__fetch_add(&self->written, sizeof about + about.size + 1, relaxed);
        if (sim_one_in(5)) succeeded(self, PERSIST(who, skua_stream_flush(self->out, timeout)));
        random_delay();
    }
    if (skua__fetch_sub(&self->writers_left, 1, acq_rel) > 1) return;
    const bool is_in_section = begin_section();
    if (self->third_party == NONE)
        close_out(self);
    else if (!succeeded(self, PERSIST(who, skua_stream_shutdown(self->out, timeout))))
        OK(shutdown(skua_fd_raw(skua_stream_fd(self->out)), SHUT_WR)); /* for the reader's sake */
    if (is_in_section) skua_blocking_end();
}

/* ---- Reading ---- */

/* Consumes what it returns, and checks it. */
static ssize_t read_body(skua_stream *stream, header about, char *buffer, skua_duration timeout) {
    const size_t size = about.size + 1U;
    const char *bytes = buffer;
    ssize_t length;
    switch (sim_below(4)) {
    case 0: length = skua_stream_read_exact(stream, buffer, size, timeout); break;
    case 1: length = skua_stream_read_until(stream, buffer, size, "\n", timeout); break;
    case 2: length = skua_stream_peek(stream, &bytes, size, timeout); break;
    default: length = skua_stream_peek_until(stream, &bytes, size, "\n", timeout);
    }
    if (length <= 0) return length;
    CHECK(length >= (ssize_t)size && memcmp(bytes, body_of(about), size) == 0);
    if (bytes != buffer) skua_stream_consume(stream, size);
    return (ssize_t)size;
}

static void read_messages(const actor *who, scene *self) {
    char *const buffer = sim_alloc(LARGEST_BODY + 1);
    const bool is_in_section = begin_section();
    int length;
    for (header about; (length = PERSIST(who, skua_stream_read_exact(self->in, &about, sizeof about, timeout))) > 0;) {
        self->read += sizeof about;
        EQ(about.number, self->next[about.writer]++);
        if ((length = PERSIST(who, read_body(self->in, about, buffer, timeout))) <= 0) break;
        self->read += (size_t)length;
        random_delay();
    }
    CHECK(length == 0 || length == -ENODATA);
    while ((length = PERSIST(who, skua_stream_read(self->in, buffer, LARGEST_BODY, timeout))) > 0)
        self->read += (size_t)length;
    OK(length);
    OK(skua_stream_close(self->in, NULL, SKUA_FOREVER));
    sim_free(buffer);
    if (is_in_section) skua_blocking_end();
}

/* ---- The scene ---- */

static void play_part(const actor *who) {
    scene *const self = who->scene;
    if (who->index == READER) {
        read_messages(who, self);
    } else if (who->index != THIRD_PARTY) {
        write_messages(who, self);
    } else if (self->third_party == READS) { /* each try sends too */
        succeeded(self, PERSIST(who, skua_stream_read(self->out, &(char){0}, 1, timeout)));
    } else if (self->third_party == ABORTS) {
        skua_sleep(any_duration());
        self->is_aborting = true;
        OK(skua_fd_shutdown(skua_stream_fd(self->out)));
    }
}

static int play_as_member(void *who) {
    play_part(who);
    return 0;
}

/* A plain thread sends through the default pool. In a world that has none, a task plays its part. */
static void act_in_stream(const actor *who) {
    if (!who->is_thread || world.has_default_pool) {
        play_part(who);
        return;
    }
    actor stand_in = {.scene = who->scene, .index = who->index};
    skua_group *group = NULL;
    OK(RETRY(skua_group_create(&group, &(skua_group_options){.pool = any_pool()})));
    OK(RETRY(skua_group_spawn(group, play_as_member, &stand_in)));
    OK(skua_group_wait(group, NULL, SKUA_FOREVER));
    skua_group_destroy(group);
}

static skua_stream *stream_on(int raw) {
    const skua_stream_options options = {.write_limit = sim_one_in(4) ? 0 : 1 + sim_below(SMALL_BUFFER)};
    skua_fd *fd = NULL;
    skua_stream *stream = NULL;
    OK(setsockopt(raw, SOL_SOCKET, SO_SNDBUF, &(int){SMALL_BUFFER}, sizeof(int)));
    OK(RETRY(skua_fd_adopt(&fd, raw)));
    OK(RETRY(skua_stream_create(&stream, fd, &options)));
    return stream;
}

void scene_buffered_stream(void) {
    int raw[2];
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, raw));
    const unsigned writers = 1 + sim_below(MOST_WRITERS);
    scene self = {stream_on(raw[0]), stream_on(raw[1]), (interference)sim_below(INTERFERENCES),
                  .writers_left = writers};
    run_actors(FIRST_WRITER + writers, act_in_stream, &self);
    if (self.third_party != NONE) close_out(&self);
    EQ(self.read + self.unsent, skua__load(&self.written, relaxed));
}
