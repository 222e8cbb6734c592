/* Buffered streams. */
#include <poll.h>
#include <sys/socket.h>

#include "calls/calls.h"

enum { LINE = 32, MAX_KIB = 10000, BLOCK = 128 << 10, MAX_BLOCKS = 1000 };

static const char line[LINE + 1] = "thirty-two bytes, with its end\r\n";

static skua_stream *stream_on(int raw) {
    skua_fd *fd = NULL;
    skua_stream *stream = NULL;
    MUST(skua_fd_adopt(&fd, raw));
    MUST(skua_stream_create(&stream, fd, NULL));
    return stream;
}

/* Runs `peer` on the far end until the caller has ended the near one. */
static void talk_to(const setting *at, skua_task_fn *peer, void (*talk)(skua_stream *near, const setting *at)) {
    int raw[2];
    check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, raw) == 0, "socketpair");
    skua_stream *const near = stream_on(raw[0]);
    skua_stream *const far = stream_on(raw[1]);
    crowd task;
    crowd_start(&task, at->pool, 1, peer, far);
    talk(near, at);
    MUST(skua_stream_shutdown(near, SKUA_FOREVER));
    crowd_wait(&task);
    MUST(skua_stream_close(near, NULL, SKUA_FOREVER));
    MUST(skua_stream_close(far, NULL, SKUA_FOREVER));
}

static void discard(void *stream) {
    const char *bytes = NULL;
    for (ssize_t size; (size = skua_stream_peek(stream, &bytes, 1, SKUA_FOREVER)) > 0;)
        skua_stream_consume(stream, (size_t)size);
}

static void copy_out(void *stream) {
    static char block[BLOCK];
    while (skua_stream_read(stream, block, sizeof block, SKUA_FOREVER) > 0) continue;
}

static void echo_lines(void *stream) {
    const char *bytes = NULL;
    for (ssize_t size; (size = skua_stream_peek_until(stream, &bytes, LINE, "\r\n", SKUA_FOREVER)) > 0;) {
        MUST(skua_stream_write(stream, bytes, (size_t)size, SKUA_FOREVER));
        skua_stream_consume(stream, (size_t)size);
    }
}

static void write_line(void *stream) { MUST(skua_stream_write(stream, line, LINE, SKUA_FOREVER)); }

static void write_lines(skua_stream *near, const setting *at) {
    for (long i = 0; i < at->size; i++) write_line(near);
}

static void write_from_tasks(skua_stream *near, const setting *at) {
    crowd writers;
    crowd_start(&writers, at->pool, at->size, write_line, near);
    crowd_wait(&writers);
}

static void flush_lines(skua_stream *near, const setting *at) {
    for (long i = 0; i < at->size; i++) {
        write_line(near);
        MUST(skua_stream_flush(near, SKUA_FOREVER));
    }
}

static void write_kibibytes(skua_stream *near, const setting *at) {
    static char half[512];
    const struct iovec parts[] = {{half, sizeof half}, {half, sizeof half}};
    for (long i = 0; i < at->size; i++) MUST(skua_stream_writev(near, parts, 2, SKUA_FOREVER));
}

static void write_blocks(skua_stream *near, const setting *at) {
    static const char block[BLOCK];
    for (long i = 0; i < at->size; i++) MUST(skua_stream_write(near, block, sizeof block, SKUA_FOREVER));
}

static void ask_in_turn(skua_stream *near, const setting *at) {
    char reply[LINE];
    for (long i = 0; i < at->size; i++) {
        write_line(near);
        check(skua_stream_read_exact(near, reply, LINE, SKUA_SEC(10)) == LINE, "the echo");
    }
}

static void ask_at_once(skua_stream *near, const setting *at) {
    char reply[LINE];
    write_lines(near, at);
    for (long i = 0; i < at->size; i++)
        check(skua_stream_read_until(near, reply, LINE, "\r\n", SKUA_SEC(10)) == LINE, "the echo");
}

static void ask_and_select(skua_stream *near, const setting *at) {
    char reply[LINE];
    skua_case input = {.fd = skua_stream_fd(near), .events = POLLIN};
    write_lines(near, at);
    for (ssize_t left = at->size * LINE; left > 0;) {
        if (!skua_stream_has_input(near)) MUST(skua_select(&input, 1, SKUA_SEC(10)));
        const ssize_t size = skua_stream_read(near, reply, LINE, SKUA_SEC(10));
        check(size > 0, "the echo");
        left -= size;
    }
}

static void use_write(const setting *at) { talk_to(at, discard, write_lines); }
static void use_writers(const setting *at) { talk_to(at, discard, write_from_tasks); }
static void use_flush(const setting *at) { talk_to(at, discard, flush_lines); }
static void use_writev(const setting *at) { talk_to(at, discard, write_kibibytes); }
static void use_blocks(const setting *at) { talk_to(at, copy_out, write_blocks); }
static void use_round_trips(const setting *at) { talk_to(at, echo_lines, ask_in_turn); }
static void use_pipeline(const setting *at) { talk_to(at, echo_lines, ask_at_once); }
static void use_select(const setting *at) { talk_to(at, echo_lines, ask_and_select); }

const use stream_uses[] = {
    {"stream_write", use_write, 0},
    {"stream_writers", use_writers, 0},
    {"stream_flush", use_flush, 1000},
    {"stream_writev_kib", use_writev, MAX_KIB},
    {"stream_128_kib", use_blocks, MAX_BLOCKS},
    {"stream_round_trip", use_round_trips, 1000},
    {"stream_pipeline", use_pipeline, 1000},
    {"stream_select_read", use_select, 1000},
    {0},
};
