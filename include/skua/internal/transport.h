/* What a stream reads and writes through: its descriptor, or libskua-tls. Not for users. */
#ifndef SKUA_INTERNAL_TRANSPORT_H
#define SKUA_INTERNAL_TRANSPORT_H

#include <skua/stream.h>

SKUA_BEGIN_DECLS

/* No function waits or changes errno. The reader's calls may overlap one sender's. Each returns as the system call
 * would, with a negative errno, of which three mean "try again":
 *
 *     -EAGAIN         once the descriptor is ready in the call's own direction
 *     -EINPROGRESS    after a pause: it needs the other direction
 *     -ERESTART       at once, if there is time left
 *
 * A write that is tried again begins with the same bytes, perhaps at another address, and has no fewer. */
typedef struct skua__transport {
    ssize_t (*read)(void *state, void *buffer, size_t size);
    ssize_t (*write)(void *state, const struct iovec *parts, size_t count);
    int (*end)(void *state); /* tells the peer that nothing more will be written */

    /* The rest are NULL for a plain descriptor. With any other transport, closing calls `end` too. */
    bool (*has_input)(void *state);     /* a read may succeed though the descriptor is not readable */
    bool (*expects_input)(void *state); /* the peer may send something that the user would not know to read */
    void (*destroy)(void *state);
} skua__transport;

/* Like skua_stream_create(). If it succeeds, the stream owns `state` too. */
SKUA_API int skua__stream_create(skua_stream **out, skua_fd *fd, const skua_stream_options *options,
                                 const skua__transport *transport, void *state);

/* The state of a stream that has that transport, else NULL. `stream` may be NULL. */
SKUA_API void *skua__stream_state(const skua_stream *stream, const skua__transport *transport);

SKUA_END_DECLS

#endif
