/* One TLS connection, as a stream's transport.
 *
 * OpenSSL reaches the socket through a BIO that never waits. Each call into OpenSSL is made under the session's lock,
 * and has its outcome read and the thread's error queue emptied before the lock is released. The stream then waits
 * outside OpenSSL, on any thread, and the reader and the sender do not hold each other up. */
#ifndef SKUA_TLS_SESSION_H
#define SKUA_TLS_SESSION_H

#include <openssl/ssl.h>
#include <pthread.h>
#include <skua/internal/transport.h>

typedef struct skua__tls_session {
    pthread_mutex_t lock; /* guards the rest; no task waits while it holds this */
    SSL *ssl;
    skua_fd *fd;
    int socket_error;    /* what the BIO met during this call into OpenSSL */
    unsigned reads_left; /* of the socket, in this call */
    int failure;         /* once it is not 0, OpenSSL may not be called again */
    const char *reason;  /* for the failure, or NULL */
    bool has_read;       /* data or the end, which follow a server's tickets */
} skua__tls_session;

extern const skua__transport skua__tls_transport;

/* NULL if there is no memory. The transport's `destroy` frees it. May change errno and the error queue. */
skua__tls_session *skua__tls_session_create(skua_fd *fd, SSL_CTX *context);

/* Goes on with the handshake. Returns 0 once it is over, POLLIN or POLLOUT to wait for, or an error. */
int skua__tls_session_handshake(skua__tls_session *session);

#endif
