/* What the tests of plain and TLS streams share. */
#ifndef SKUA_TESTS_STREAMS_H
#define SKUA_TESTS_STREAMS_H

#include "io/sockets.h"

static inline skua_stream *stream_on(skua_fd *fd) {
    skua_stream *stream = NULL;
    OK(skua_stream_create(&stream, fd, NULL));
    return stream;
}

static inline void say(skua_stream *stream, const char *text) {
    OK(skua_stream_write(stream, text, strlen(text), HOUR));
}

static inline void hear(skua_stream *stream, const char *text) {
    char received[64];
    EQ(skua_stream_read_exact(stream, received, strlen(text), HOUR), strlen(text));
    OK(memcmp(received, text, strlen(text)));
}

static inline void hear_end(skua_stream *stream) { EQ(skua_stream_read(stream, &(char){0}, 1, HOUR), 0); }

static inline void close_stream(skua_stream *stream) {
    size_t unsent = 1;
    OK(skua_stream_close(stream, &unsent, HOUR));
    EQ(unsent, 0);
}

/* Makes closing the socket reset its connection. */
static inline void reset_on_close(const skua_fd *fd) {
    OK(setsockopt(skua_fd_raw(fd), SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
}

static inline void shrink_send_buffer(const skua_fd *fd) {
    OK(setsockopt(skua_fd_raw(fd), SOL_SOCKET, SO_SNDBUF, &(int){8192}, sizeof(int)));
}

/* A message that shows whether it came whole and in order: this header, and then `size` bytes that depend on it. */
typedef struct header {
    uint32_t writer, number, size;
} header;

enum { LARGEST_BODY = 50000 };

static inline char body_byte(header about, size_t offset) { return (char)(about.writer * 31 + about.number + offset); }

/* Every other message goes in parts. */
static inline int write_message(skua_stream *stream, header about, skua_duration timeout) {
    char whole[sizeof about + LARGEST_BODY];
    char *const body = whole + sizeof about;
    memcpy(whole, &about, sizeof about);
    for (size_t i = 0; i < about.size; i++) body[i] = body_byte(about, i);
    if (about.number % 2) return skua_stream_write(stream, whole, sizeof about + about.size, timeout);
    return skua_stream_writev(stream, (struct iovec[]){{&about, sizeof about}, {NULL, 0}, {body, about.size}}, 3,
                              timeout);
}

/* `next` holds the number that is due from each writer. False at the end of the stream. */
static inline bool read_message(skua_stream *stream, uint32_t *next) {
    header about;
    const ssize_t length = skua_stream_read_exact(stream, &about, sizeof about, HOUR);
    if (length == 0) return false;
    EQ(length, sizeof about);
    EQ(about.number, next[about.writer]++);
    const char *body = NULL;
    GE(skua_stream_peek(stream, &body, about.size, HOUR), about.size);
    for (size_t i = 0; i < about.size; i++) EQ(body[i], body_byte(about, i));
    skua_stream_consume(stream, about.size);
    return true;
}

enum { STALL_BODY = 1000, STALL_MESSAGE = sizeof(header) + STALL_BODY };

/* Writes as writer 0 until the peer's silence stops it. Returns how many messages. A timeout proves that only if the
 * task that sends had parked before it: until then, that task may merely be slow. */
static inline uint32_t write_until_stalled(skua_stream *stream) {
    shrink_send_buffer(skua_stream_fd(stream));
    for (uint32_t count = 0;;) {
        const bool has_parked = stats_of(NULL).waiting > 0;
        const int status = write_message(stream, (header){0, count, STALL_BODY}, 5 * SHORT);
        if (status == -ETIMEDOUT && has_parked) return count;
        if (status == -ETIMEDOUT) continue;
        OK(status);
        count++;
        LT(count, 20000);
    }
}

#endif
