/* A stream's state, which its reading half (input.c) and its writing half (output.c) share. */
#ifndef SKUA_STREAM_STATE_H
#define SKUA_STREAM_STATE_H

#include "io/call.h"

#include <skua/internal/transport.h>

/* The bytes from `start` to `end` have yet to be consumed, or sent. A stream keeps no buffer that has none. */
typedef struct skua__buffer {
    struct skua__buffer *next;
    /* If not NULL, the sender's own message, to be sent in place of `bytes`. The sender clears it without the lock. */
    const char *borrowed;
    size_t start, end, capacity;
    char bytes[];
} skua__buffer;

typedef struct skua__output {
    skua__lock lock;            /* guards the rest, and the buffers' `next`, `start` and `end` */
    unsigned references;        /* to the stream's memory: the user's, and those of deferred sends */
    bool is_sending;            /* someone has the right to call the transport */
    bool is_scheduled;          /* a deferred send has yet to start */
    bool is_ending;             /* the end of the stream has been written */
    skua__buffer *first, *last; /* `last` is NULL if `first` is */
    uint64_t written, sent;     /* bytes so far; the end of the stream counts as one */
    size_t reserved;            /* room given to writers that have yet to use it */
    size_t limit;               /* constant */
    const skua__task *starter;  /* that wrote first to the newest buffer; only compared */
    skua__wait_queue writers;   /* that wait for room */
    skua__wait_queue flushers;  /* that wait for `sent` to reach their mark; or, as it closes, for the sender to stop */
} skua__output;

struct skua_stream {
    skua_fd *fd; /* these three are constant */
    const skua__transport *transport;
    void *state;

    skua__buffer *input; /* these two are the reader's alone */
    uint32_t read_ahead; /* the capacity of the next input buffer */

    SKUA__ATOMIC(int) failure; /* the negative errno that stopped sending, or 0; written under the output's lock */
    skua__output output;
};

/* Nothing is published with it. */
static inline int skua__stream_failure(const skua_stream *stream) { return skua__load(&stream->failure, relaxed); }

/* NULL if there is no memory. */
skua__buffer *skua__buffer_create(size_t capacity);

/* Ignores NULL. */
void skua__buffer_destroy(skua__buffer *buffer);

/* skua__io_perform() for a call of the transport, which has more ways to say "try again". */
ssize_t skua__transport_perform(skua__io *io, skua__io_fn *attempt, void *arg);

#endif
