#include "stream/streams.h"
#include "support/tasks.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <skua/tls.h>

static SSL_CTX *server_context, *client_context;

/* The server has a new certificate for good.test and the loopback address, and the client trusts it. */
static void make_contexts(void) {
    EVP_PKEY *const key = EVP_EC_gen("P-256");
    X509 *const certificate = X509_new();
    X509_EXTENSION *const names = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "DNS:good.test,IP:" LOOPBACK);
    X509_NAME *const subject = X509_get_subject_name(certificate);
    CHECK(X509_NAME_add_entry_by_txt(subject, "O", MBSTRING_ASC, (const unsigned char *)"Test", -1, -1, 0));
    CHECK(X509_set_version(certificate, X509_VERSION_3) && X509_set_issuer_name(certificate, subject));
    CHECK(X509_gmtime_adj(X509_getm_notBefore(certificate), -3600));
    CHECK(X509_gmtime_adj(X509_getm_notAfter(certificate), 3600));
    CHECK(X509_add_ext(certificate, names, -1) && X509_set_pubkey(certificate, key));
    CHECK(X509_sign(certificate, key, EVP_sha256()));
    server_context = SSL_CTX_new(TLS_server_method());
    client_context = SSL_CTX_new(TLS_client_method());
    CHECK(SSL_CTX_use_certificate(server_context, certificate) && SSL_CTX_use_PrivateKey(server_context, key));
    CHECK(X509_STORE_add_cert(SSL_CTX_get_cert_store(client_context), certificate));
    X509_EXTENSION_free(names);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

TestSuite(handshake, .init = make_contexts);
TestSuite(tls, .init = make_contexts);

typedef struct connection {
    pair ends;
    skua_stream *server, *client; /* NULL if that side's handshake failed */
    int server_status, client_status;
} connection;

static int accept_tls(void *arg) {
    connection *const self = arg;
    self->server_status = skua_tls_accept(&self->server, self->ends.near, server_context, NULL, HOUR);
    if (self->server_status < 0) OK(skua_fd_close(self->ends.near));
    return 0;
}

static connection try_connect(transport kind, const char *host, const skua_tls_options *options) {
    connection self = {.ends = open_pair(kind)};
    skua_group *group = NULL;
    OK(skua_group_create(&group, NULL));
    OK(skua_group_spawn(group, accept_tls, &self));
    self.client_status = skua_tls_connect(&self.client, self.ends.far, client_context, host, options, HOUR);
    EQ(ERR_peek_error(), 0);
    if (self.client_status < 0) OK(skua_fd_close(self.ends.far));
    OK(skua_group_wait(group, NULL, LONG));
    skua_group_destroy(group);
    return self;
}

static connection open_connection(transport kind) {
    const connection self = try_connect(kind, "good.test", NULL);
    OK(self.client_status);
    OK(self.server_status);
    return self;
}

static void abandon(connection self) {
    if (self.server) skua_stream_close(self.server, NULL, SKUA_NOWAIT);
    if (self.client) skua_stream_close(self.client, NULL, SKUA_NOWAIT);
}

/* ---- Handshakes ---- */

static void expect_client(const char *host, skua_tls_check check, int status, const char *reason) {
    const char *given = "unset";
    const connection self = try_connect(TCP, host, &(skua_tls_options){.check = check, .reason = &given});
    EQ(self.client_status, status);
    CHECK(reason ? given && strstr(given, reason) : !given);
    abandon(self);
}

TEST_BOTH(handshake, a_client_checks_the_host_unless_told_not_to) {
    expect_client("good.test", SKUA_TLS_CHECK_HOST, 0, NULL);
    expect_client("good.test.", SKUA_TLS_CHECK_HOST, 0, NULL);
    expect_client(LOOPBACK, SKUA_TLS_CHECK_HOST, 0, NULL);
    expect_client("other.test", SKUA_TLS_CHECK_HOST, -EKEYREJECTED, "hostname mismatch");
    expect_client("::1", SKUA_TLS_CHECK_HOST, -EKEYREJECTED, "IP address mismatch");
    expect_client(NULL, SKUA_TLS_CHECK_HOST, -EINVAL, NULL);
    expect_client("", SKUA_TLS_CHECK_HOST, -EINVAL, NULL);
    expect_client(".test", SKUA_TLS_CHECK_HOST, -EINVAL, NULL);
    expect_client("other.test", SKUA_TLS_CHECK_CHAIN, 0, NULL);
    expect_client("good.test", (skua_tls_check)3, -EINVAL, NULL);
}

Test(handshake, a_client_checks_the_chain_though_its_context_would_not) {
    SSL_CTX_set_cert_store(client_context, X509_STORE_new());
    expect_client("good.test", SKUA_TLS_CHECK_HOST, -EKEYREJECTED, "self-signed");
    expect_client(NULL, SKUA_TLS_CHECK_CHAIN, -EKEYREJECTED, "self-signed");
    expect_client(NULL, SKUA_TLS_CHECK_NOTHING, 0, NULL);
}

Test(handshake, a_server_with_no_certificate_is_rejected) {
    CHECK(SSL_CTX_set_max_proto_version(server_context, TLS1_2_VERSION));
    CHECK(SSL_CTX_set_cipher_list(server_context, "AECDH:@SECLEVEL=0"));
    CHECK(SSL_CTX_set_cipher_list(client_context, "AECDH:@SECLEVEL=0"));
    expect_client("good.test", SKUA_TLS_CHECK_HOST, -EKEYREJECTED, NULL);
    expect_client("good.test", SKUA_TLS_CHECK_NOTHING, 0, NULL);
}

static int limit_version(SSL *ssl, void *version) { return SSL_set_max_proto_version(ssl, INT(version)) ? 0 : -EDOM; }

Test(handshake, the_name_and_what_was_prepared_reach_the_server) {
    const skua_tls_options options = {.prepare = limit_version, .prepare_arg = PTR(TLS1_2_VERSION)};
    const connection self = try_connect(TCP, "good.test", &options);
    EQ(SSL_version(skua_tls_ssl(self.server)), TLS1_2_VERSION);
    OK(strcmp(SSL_get_servername(skua_tls_ssl(self.server), TLSEXT_NAMETYPE_host_name), "good.test"));
    abandon(self);
    EQ(try_connect(TCP, "good.test", &(skua_tls_options){.prepare = limit_version, .prepare_arg = PTR(1)})
           .client_status,
       -EDOM);
}

static int accept_until_cancelled(void *fd) {
    skua_stream *stream = NULL;
    EQ(skua_tls_accept(&stream, fd, server_context, NULL, HOUR), -ECANCELED);
    return 0;
}

TEST_BOTH(handshake, silence_plain_text_and_an_early_end_are_errors) {
    const pair ends = open_pair(TCP);
    skua_stream *stream = NULL;
    TIMES_OUT(skua_tls_accept(&stream, ends.near, server_context, NULL, timeout));
    skua_group *group = NULL;
    OK(skua_group_create(&group, NULL));
    OK(skua_group_spawn(group, accept_until_cancelled, ends.near));
    skua_group_destroy(group);
    write_text(ends.far, "GET / HTTP/1.1\r\n\r\n");
    errno = EDOM;
    EQ(skua_tls_accept(&stream, ends.near, server_context, NULL, HOUR), -EPROTO);
    OK(skua_fd_close(ends.far));
    EQ(skua_tls_accept(&stream, ends.near, server_context, NULL, HOUR), -ECONNRESET);
    EQ(errno, EDOM);
    stream = stream_on(ends.near);
    CHECK(!skua_tls_ssl(stream));
    close_stream(stream);
}

/* ---- Streams ---- */

enum { MESSAGES = SCALED(600) };

static int write_messages(void *stream) {
    rng random = rng_seeded(SSL_is_server(skua_tls_ssl(stream)) ? 1 : 0);
    for (uint32_t number = 0; number < MESSAGES;) {
        const uint32_t size = (uint32_t)rng_below(&random, rng_below(&random, 4) ? 200 : LARGEST_BODY);
        const int status = write_message(stream, (header){0, number, size}, SKUA_US(100));
        if (status != -ETIMEDOUT) OK(status);
        number += status == 0;
    }
    return skua_stream_shutdown(stream, HOUR);
}

static int read_messages(void *stream) {
    uint32_t next = 0;
    while (read_message(stream, &next)) {
    }
    EQ(next, MESSAGES);
    return 0;
}

/* The test makes the first attempt itself, so that the stream's is a second one. */
Test(tls, a_shutdown_waits_until_close_notify_has_gone) {
    const connection self = open_connection(UNIX_STREAM);
    while (skua_write(skua_stream_fd(self.server), "x", 1, NULL, SKUA_NOWAIT) == 0) continue;
    EQ(SSL_shutdown(skua_tls_ssl(self.server)), -1);
    EQ(skua_stream_shutdown(self.server, 5 * SHORT), -ETIMEDOUT);
    EQ(skua_stream_close(self.server, NULL, SKUA_NOWAIT), -ETIMEDOUT);
    skua_stream_close(self.client, NULL, SKUA_NOWAIT);
}

Test(tls, both_sides_read_and_write_at_once) {
    for (int version = TLS1_3_VERSION; version >= TLS1_2_VERSION; version--) {
        CHECK(SSL_CTX_set_max_proto_version(server_context, version));
        const connection self = open_connection(version == TLS1_3_VERSION ? TCP : UNIX_STREAM);
        skua_group *group = NULL;
        OK(skua_group_create(&group, NULL));
        for (int side = 0; side < 2; side++) {
            skua_stream *const stream = side ? self.server : self.client;
            shrink_send_buffer(skua_stream_fd(stream));
            OK(skua_group_spawn(group, write_messages, stream));
            OK(skua_group_spawn(group, read_messages, stream));
        }
        int error = 0;
        OK(skua_group_wait(group, &error, HOUR));
        OK(error);
        skua_group_destroy(group);
        close_stream(self.client);
        close_stream(self.server);
    }
}

TEST_BOTH(tls, a_half_close_leaves_the_other_way_open) {
    for (transport kind = UNIX_STREAM; kind < TRANSPORTS; kind++) {
        const connection self = open_connection(kind);
        TIMES_OUT(skua_stream_read(self.client, &(char){0}, 1, timeout));
        say(self.client, "question");
        OK(skua_stream_shutdown(self.client, HOUR));
        hear(self.server, "question");
        hear_end(self.server);
        hear_end(self.server);
        say(self.server, "answer");
        close_stream(self.server);
        hear(self.client, "answer");
        hear_end(self.client);
        close_stream(self.client);
    }
}

TEST_BOTH(tls, records_that_came_together_are_not_left_inside_openssl) {
    const connection self = open_connection(TCP);
    TIMES_OUT(skua_stream_read(self.server, &(char){0}, 1, timeout));
    for (int i = 0; i < 2; i++) {
        say(self.client, "record");
        OK(skua_stream_flush(self.client, HOUR));
    }
    OK(skua_sleep(SHORT));
    hear(self.server, "record");
    CHECK(skua_stream_has_input(self.server));
    hear(self.server, "record");
    CHECK(!skua_stream_has_input(self.server));
    abandon(self);
}

TEST_BOTH(tls, a_truncated_stream_is_an_error_whatever_the_context_says) {
    SSL_CTX_set_options(server_context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    const connection self = open_connection(TCP);
    say(self.client, "part");
    OK(skua_stream_flush(self.client, HOUR));
    OK(shutdown(skua_fd_raw(self.ends.far), SHUT_WR));
    hear(self.server, "part");
    for (int again = 0; again < 2; again++) EQ(skua_stream_read(self.server, &(char){0}, 1, HOUR), -ECONNRESET);
    abandon(self);
}

TEST_BOTH(tls, full_records_are_read_together_and_before_what_ends_them) {
    enum { RECORD = SSL3_RT_MAX_PLAIN_LENGTH };
    static char bulk[4 * RECORD];
    for (int is_clean = 0; is_clean < 2; is_clean++) {
        const connection self = open_connection(UNIX_STREAM);
        OK(skua_stream_write(self.client, bulk, sizeof bulk - RECORD, HOUR));
        OK(is_clean ? skua_stream_shutdown(self.client, HOUR) : skua_stream_flush(self.client, HOUR));
        OK(shutdown(skua_fd_raw(self.ends.far), SHUT_WR));
        EQ(skua_stream_read(self.server, bulk, sizeof bulk, HOUR), sizeof bulk - RECORD);
        CHECK(skua_stream_has_input(self.server));
        EQ(skua_stream_read(self.server, bulk, sizeof bulk, HOUR), is_clean ? 0 : -ECONNRESET);
        abandon(self);
    }
}

TEST_BOTH(tls, an_aborted_stream_does_not_end_cleanly) {
    const connection self = open_connection(TCP);
    OK(skua_fd_shutdown(skua_stream_fd(self.server)));
    EQ(skua_stream_close(self.server, NULL, HOUR), -ESHUTDOWN);
    EQ(skua_stream_read(self.client, &(char){0}, 1, HOUR), -ECONNRESET);
    EQ(skua_stream_close(self.client, NULL, HOUR), -ECONNRESET);
}

TEST_ON_WORKERS(tls, no_connection_gets_the_error_of_another, 1) {
    const connection bad = open_connection(TCP);
    const connection good = open_connection(TCP);
    write_text(bad.ends.far, "this is not a record");
    EQ(skua_stream_read(bad.server, &(char){0}, 1, HOUR), -EPROTO);
    EQ(ERR_peek_error(), 0);
    EQ(skua_stream_read(bad.client, &(char){0}, 1, HOUR), -EPROTO); /* the server's alert */
    ERR_raise(ERR_LIB_SSL, SSL_R_BAD_LENGTH);
    EQ(skua_stream_read(good.server, &(char){0}, 1, SKUA_NOWAIT), -ETIMEDOUT);
    say(good.client, "fine");
    hear(good.server, "fine");
    abandon(bad);
    abandon(good);
}

TEST_BOTH(tls, a_stall_gives_back_pressure_and_tears_no_record) {
    const connection self = open_connection(UNIX_STREAM);
    const uint32_t count = write_until_stalled(self.server);
    TIMES_OUT(skua_stream_flush(self.server, timeout));
    say(self.client, "still reading");
    hear(self.server, "still reading");
    EQ(skua_stream_shutdown(self.server, SHORT), -ETIMEDOUT);
    uint32_t next = 0;
    while (read_message(self.client, &next)) {
    }
    EQ(next, count);
    close_stream(self.server);
    close_stream(self.client);
}

/* With SKUA_NOWAIT the task keeps the only worker, so no deferred send holds the small buffer in place. */
TEST_ON_WORKERS(tls, a_stalled_record_survives_the_move_to_a_larger_buffer, 1) {
    const connection self = open_connection(UNIX_STREAM);
    uint32_t count = 0;
    for (int status = 0; status != -ETIMEDOUT; status = skua_stream_flush(self.server, SKUA_NOWAIT)) {
        OK(status);
        OK(write_message(self.server, (header){0, count++, 500}, SKUA_NOWAIT));
    }
    OK(write_message(self.server, (header){0, count++, 5000}, SKUA_NOWAIT));
    for (uint32_t next = 0; next < count;) CHECK(read_message(self.client, &next));
    OK(skua_stream_flush(self.server, HOUR));
    abandon(self);
}

static int read_slowly_and_close(void *stream) {
    OK(skua_sleep(SHORT));
    uint32_t next = 0;
    while (read_message(stream, &next)) {
    }
    EQ(next, 20);
    close_stream(stream);
    return 0;
}

TEST_BOTH(tls, a_client_that_only_writes_loses_nothing_to_unread_tickets) {
    const connection self = open_connection(TCP);
    skua_group *group = NULL;
    OK(skua_group_create(&group, NULL));
    OK(skua_group_spawn(group, read_slowly_and_close, self.server));
    for (uint32_t i = 0; i < 20; i++) OK(write_message(self.client, (header){0, i, LARGEST_BODY}, HOUR));
    close_stream(self.client);
    OK(skua_group_wait(group, NULL, LONG));
    skua_group_destroy(group);
}

/* The client's SSL is driven by hand here, to send records that hold no data. */
Test(tls, a_flood_of_key_updates_does_not_outlast_a_timeout) {
    const connection self = open_connection(UNIX_STREAM);
    SSL *const ssl = skua_tls_ssl(self.client);
    BIO *const held = BIO_new(BIO_s_mem());
    BIO *const own = SSL_get_wbio(ssl);
    CHECK(BIO_up_ref(own));
    SSL_set0_wbio(ssl, held);
    enum { UPDATES = 7000 };
    for (int i = 0; i < UPDATES; i++)
        CHECK(SSL_key_update(ssl, SSL_KEY_UPDATE_NOT_REQUESTED) && SSL_do_handshake(ssl) == 1);
    char *bytes = NULL;
    const long size = BIO_get_mem_data(held, &bytes);
    OK(skua_write(self.ends.far, bytes, (size_t)size, NULL, LONG));
    SSL_set0_wbio(ssl, own);

    EQ(skua_stream_read(self.server, &(char){0}, 1, 1), -ETIMEDOUT);
    EQ(skua_fd_wait(self.ends.near, POLLIN, SKUA_NOWAIT), POLLIN); /* it gave up before the flood had ended */
    say(self.client, "at last");
    hear(self.server, "at last");
    abandon(self);
}
