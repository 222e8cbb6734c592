/* GET  /             a greeting
 * POST /echo         the request's body
 * POST /count/NAME   adds one to a counter in SQLite, inside a blocking section, and gives its value
 * GET  /sleep/MS     parks its task, as a call to another service would
 * GET  /block/MS     blocks its thread without telling Skua
 * GET  /compute/MS   computes without a pause
 * GET  /bytes/N      that many bytes
 * GET  /metrics      see metrics.c; never shed */
#include "routes.h"

#include "server.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_MILLISECONDS = 60000, MAX_BYTES = 16 << 20 };

/* `rest` is what follows the route's prefix. */
typedef reply handler_fn(const request *asked, const char *rest);

static reply status_only(int status) { return (reply){.status = status}; }

static reply bytes_reply(const char *bytes, size_t size) {
    return (reply){.status = HTTP_STATUS_OK, .body = bytes ? bytes : "", .body_size = size};
}

/* -1 unless all of `text` is a number up to `most`. */
static long number_in(const char *text, long most) {
    char *end = NULL;
    const long value = strtol(text, &end, 10);
    return end != text && *end == '\0' && value >= 0 && value <= most ? value : -1;
}

static reply greet(const request *asked, const char *rest) {
    static const char greeting[] = "Hello, World!\n";
    (void)asked, (void)rest;
    return bytes_reply(greeting, sizeof greeting - 1);
}

static reply echo(const request *asked, const char *rest) {
    (void)rest;
    return bytes_reply(asked->body, asked->body_size);
}

static reply count(const request *asked, const char *name) {
    (void)asked;
    const int64_t value = counters_add_one(server.counters, name);
    char *text = NULL;
    if (value < 0 || asprintf(&text, "%" PRId64 "\n", value) < 0) return status_only(HTTP_STATUS_INTERNAL_SERVER_ERROR);
    return (reply){.status = HTTP_STATUS_OK, .body = text, .body_size = strlen(text), .owned = text};
}

static reply spend_time(const char *milliseconds, int (*spend)(skua_duration duration)) {
    const long value = number_in(milliseconds, MAX_MILLISECONDS);
    if (value < 0) return status_only(HTTP_STATUS_BAD_REQUEST);
    return status_only(spend(SKUA_MS(value)) == 0 ? HTTP_STATUS_OK : HTTP_STATUS_INTERNAL_SERVER_ERROR);
}

static int block_for(skua_duration duration) {
    return nanosleep(&(struct timespec){duration / SKUA_SEC(1), duration % SKUA_SEC(1)}, NULL);
}

static int compute_for(skua_duration duration) {
    for (const int64_t end = skua_now() + duration; skua_now() < end;) continue;
    return 0;
}

static reply sleep_route(const request *asked, const char *rest) {
    (void)asked;
    return spend_time(rest, skua_sleep);
}

static reply block_route(const request *asked, const char *rest) {
    (void)asked;
    return spend_time(rest, block_for);
}

static reply compute_route(const request *asked, const char *rest) {
    (void)asked;
    return spend_time(rest, compute_for);
}

static reply bytes_route(const request *asked, const char *rest) {
    static char zeroes[MAX_BYTES]; /* never written, so it takes no memory */
    (void)asked;
    const long size = number_in(rest, MAX_BYTES);
    return size < 0 ? status_only(HTTP_STATUS_BAD_REQUEST) : bytes_reply(zeroes, (size_t)size);
}

static reply run_or_shed(handler_fn *handler, const request *asked, const char *rest) {
    if (skua_limiter_acquire(server.handlers, SKUA_NOWAIT) < 0) {
        atomic_fetch_add_explicit(&server.shed, 1, memory_order_relaxed);
        return (reply){.status = HTTP_STATUS_SERVICE_UNAVAILABLE, .headers = "Retry-After: 1\r\n"};
    }
    const reply answer = handler(asked, rest);
    skua_limiter_release(server.handlers);
    return answer;
}

reply route(const request *asked) {
    static const struct {
        const char *path; /* a prefix, if it ends in a slash */
        enum http_method method;
        handler_fn *handler;
    } routes[] = {
        {"/metrics", HTTP_GET, NULL},       {"/echo", HTTP_POST, echo},
        {"/count/", HTTP_POST, count},      {"/sleep/", HTTP_GET, sleep_route},
        {"/block/", HTTP_GET, block_route}, {"/compute/", HTTP_GET, compute_route},
        {"/bytes/", HTTP_GET, bytes_route}, {"/", HTTP_GET, greet},
    };
    struct http_parser_url url;
    http_parser_url_init(&url);
    if (http_parser_parse_url(asked->target, strlen(asked->target), false, &url) != 0)
        return status_only(HTTP_STATUS_BAD_REQUEST);
    char path[MAX_TARGET] = "";
    memcpy(path, asked->target + url.field_data[UF_PATH].off, url.field_data[UF_PATH].len);

    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
        const size_t length = strlen(routes[i].path);
        if (strncmp(path, routes[i].path, length) != 0 || (path[length] && path[length - 1] != '/')) continue;
        if (length == 1 && path[length]) break; /* "/" alone is no prefix */
        if (routes[i].method != (asked->method == HTTP_HEAD ? HTTP_GET : asked->method))
            return (reply){.status = HTTP_STATUS_METHOD_NOT_ALLOWED,
                           .headers = routes[i].method == HTTP_GET ? "Allow: GET, HEAD\r\n" : "Allow: POST\r\n"};
        return routes[i].handler ? run_or_shed(routes[i].handler, asked, path + length) : metrics();
    }
    return status_only(HTTP_STATUS_NOT_FOUND);
}
