#include "session.h"

#include <openssl/err.h>
#include <stdlib.h>
#include <sys/socket.h>

/* OpenSSL goes on reading while records hold no data, so a peer could keep the thread for ever with those. */
enum { READS_PER_CALL = 8 };

/* ---- The BIO ---- */

static int refuse(BIO *bio, int error, int direction) {
    skua__tls_session *const session = BIO_get_data(bio);
    if (error == -ETIMEDOUT) {
        BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    } else {
        session->socket_error = error;
        errno = -error; /* by which OpenSSL forgives a client that has gone before its tickets were sent */
    }
    return 0;
}

static int read_socket(BIO *bio, char *buffer, size_t size, size_t *done) {
    skua__tls_session *const session = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    if (session->reads_left == 0) return refuse(bio, -ETIMEDOUT, BIO_FLAGS_READ);
    const ssize_t length = skua_read(session->fd, buffer, size, SKUA_NOWAIT);
    /* OpenSSL reads nothing after close_notify, so any end that comes here is a truncation. */
    if (length <= 0) return refuse(bio, length < 0 ? (int)length : -ECONNRESET, BIO_FLAGS_READ);
    session->reads_left--;
    *done = (size_t)length;
    return 1;
}

static int write_socket(BIO *bio, const char *buffer, size_t size, size_t *done) {
    const skua__tls_session *const session = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    const int status = skua_write(session->fd, buffer, size, done, SKUA_NOWAIT);
    return *done > 0 ? 1 : refuse(bio, status, BIO_FLAGS_WRITE);
}

static long control_socket(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* Made on first use, and kept. NULL if there is no memory. */
static const BIO_METHOD *socket_method(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static BIO_METHOD *method;
    pthread_mutex_lock(&lock);
    if (!method && (method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "skua"))) {
        BIO_meth_set_read_ex(method, read_socket);
        BIO_meth_set_write_ex(method, write_socket);
        BIO_meth_set_ctrl(method, control_socket);
    }
    const BIO_METHOD *const result = method;
    pthread_mutex_unlock(&lock);
    return result;
}

/* ---- Calls into OpenSSL ---- */

/* Returns the errno to give to leave(). */
static int enter(skua__tls_session *session) {
    const int saved_errno = errno;
    pthread_mutex_lock(&session->lock);
    if (ERR_peek_error()) ERR_clear_error(); /* SSL_get_error() would take it for ours */
    session->socket_error = 0;
    session->reads_left = READS_PER_CALL;
    return saved_errno;
}

static void leave(skua__tls_session *session, int saved_errno) {
    pthread_mutex_unlock(&session->lock);
    errno = saved_errno;
}

static int fail(skua__tls_session *session) {
    const unsigned long error = ERR_peek_error();
    const int reason = ERR_GET_REASON(error);
    const bool is_rejected = ERR_GET_LIB(ERR_peek_last_error()) == ERR_LIB_SSL &&
                             ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    session->reason = is_rejected ? X509_verify_cert_error_string(SSL_get_verify_result(session->ssl))
                                  : ERR_reason_error_string(error);
    ERR_clear_error();
    if (is_rejected) return session->failure = -EKEYREJECTED;
    if (reason == ERR_R_MALLOC_FAILURE) return session->failure = -ENOBUFS;
    return session->failure = !error && session->socket_error ? session->socket_error : -EPROTO;
}

/* What a transport returns for a call that has not succeeded, and that usually waits with the error `usual`. */
static int refusal(skua__tls_session *session, int returned, int usual) {
    const int error = SSL_get_error(session->ssl, returned);
    if (error == SSL_ERROR_ZERO_RETURN && usual == SSL_ERROR_WANT_READ && !session->socket_error) return 0;
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) return fail(session);
    if (error == SSL_ERROR_WANT_READ && session->reads_left == 0) return -ERESTART;
    return error == usual ? -EAGAIN : -EINPROGRESS;
}

int skua__tls_session_handshake(skua__tls_session *session) {
    const int saved_errno = enter(session);
    const int returned = SSL_do_handshake(session->ssl);
    const int status = returned == 1 ? 0 : refusal(session, returned, SSL_ERROR_WANT_READ);
    leave(session, saved_errno);
    if (status == -EAGAIN || status == -ERESTART) return POLLIN;
    if (status == -EINPROGRESS) return POLLOUT;
    if (status == -ENOBUFS) return -ENOMEM;
    return status == 0 && returned != 1 ? -ECONNRESET : status;
}

/* ---- The transport ---- */

static bool has_peer_ended(const skua__tls_session *session) {
    return SSL_get_shutdown(session->ssl) & SSL_RECEIVED_SHUTDOWN;
}

/* A full record is usually followed by another, so it reads on while one more would fit. If it has read any bytes it
 * returns those, and the next read or write meets the failure, if there was one. */
static ssize_t read_records(skua__tls_session *session, char *buffer, size_t size) {
    size_t total = 0;
    size_t done = 0;
    do {
        if (!SSL_read_ex(session->ssl, buffer + total, size - total, &done)) {
            const int status = refusal(session, 0, SSL_ERROR_WANT_READ);
            return total > 0 ? (ssize_t)total : status;
        }
        total += done;
    } while (done == SSL3_RT_MAX_PLAIN_LENGTH && size - total >= SSL3_RT_MAX_PLAIN_LENGTH);
    return (ssize_t)total;
}

static ssize_t read_session(void *state, void *buffer, size_t size) {
    skua__tls_session *const session = state;
    const int saved_errno = enter(session);
    const ssize_t result = session->failure ? session->failure : read_records(session, buffer, size);
    session->has_read |= result >= 0;
    leave(session, saved_errno);
    return result;
}

/* One record, so that the reader gets the lock between records. Rejected: MSG_MORE saves CPU only on loopback, and
 * costs a quarter more with segments of 1,460 bytes. */
static ssize_t write_session(void *state, const struct iovec *parts, size_t count) {
    (void)count;
    skua__tls_session *const session = state;
    const int saved_errno = enter(session);
    size_t done = 0;
    ssize_t result = session->failure;
    if (result == 0)
        result = SSL_write_ex(session->ssl, parts->iov_base, parts->iov_len, &done)
                     ? (ssize_t)done
                     : refusal(session, 0, SSL_ERROR_WANT_WRITE);
    leave(session, saved_errno);
    return result;
}

/* On a second attempt SSL_shutdown() returns 0 whether or not the alert has gone, so the BIO must say. */
static int send_close_notify(skua__tls_session *session) {
    BIO *const bio = SSL_get_wbio(session->ssl);
    BIO_clear_retry_flags(bio);
    if (SSL_shutdown(session->ssl) < 0) return refusal(session, -1, SSL_ERROR_WANT_WRITE);
    if (session->socket_error) return fail(session);
    return BIO_should_write(bio) ? -EAGAIN : 0;
}

static int end_session(void *state) {
    skua__tls_session *const session = state;
    const int saved_errno = enter(session);
    int status = session->failure;
    if (status == 0) {
        status = send_close_notify(session);
        /* A peer that has sent its own close_notify need not stay for ours. */
        if ((status == -EPIPE || status == -ECONNRESET) && has_peer_ended(session)) status = session->failure = 0;
    }
    if (status == 0) shutdown(skua_fd_raw(session->fd), SHUT_WR);
    leave(session, saved_errno);
    return status;
}

static bool has_input(void *state) {
    skua__tls_session *const session = state;
    pthread_mutex_lock(&session->lock);
    const bool result = session->failure || has_peer_ended(session) || SSL_has_pending(session->ssl);
    pthread_mutex_unlock(&session->lock);
    return result;
}

static bool expects_tickets(void *state) {
    skua__tls_session *const session = state;
    pthread_mutex_lock(&session->lock);
    const bool result =
        !session->has_read && !SSL_is_server(session->ssl) && SSL_version(session->ssl) >= TLS1_3_VERSION;
    pthread_mutex_unlock(&session->lock);
    return result;
}

static void destroy_session(void *state) {
    const int saved_errno = errno;
    skua__tls_session *const session = state;
    SSL_free(session->ssl);
    pthread_mutex_destroy(&session->lock);
    free(session);
    errno = saved_errno;
}

const skua__transport skua__tls_transport = {read_session, write_session,   end_session,
                                             has_input,    expects_tickets, destroy_session};

skua__tls_session *skua__tls_session_create(skua_fd *fd, SSL_CTX *context) {
    skua__tls_session *const session = malloc(sizeof *session);
    if (!session) return NULL;
    *session = (skua__tls_session){.lock = PTHREAD_MUTEX_INITIALIZER, .ssl = SSL_new(context), .fd = fd};
    const BIO_METHOD *const method = session->ssl ? socket_method() : NULL;
    BIO *const bio = method ? BIO_new(method) : NULL;
    if (!bio) {
        destroy_session(session);
        return NULL;
    }
    BIO_set_data(bio, session);
    BIO_set_init(bio, 1);
    SSL_set_bio(session->ssl, bio, bio);
    SSL_set_mode(session->ssl, SSL_MODE_AUTO_RETRY | SSL_MODE_ENABLE_PARTIAL_WRITE |
                                   SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_set_options(session->ssl, SSL_OP_NO_RENEGOTIATION);
    SSL_set_quiet_shutdown(session->ssl, 0);
    SSL_set_read_ahead(session->ssl, 1); /* or each record would take two system calls */
    return session;
}
