/* libcurl's socket interface says which descriptors it waits for, and until when; skua_poll() does the waiting. */
#include "download.h"

#include <string.h>

enum { MAX_SOCKETS = 16, MAX_REDIRECTS = 10 };

typedef struct wishes {
    struct pollfd sockets[MAX_SOCKETS];
    size_t count;
    int64_t timer; /* by skua_now(), or SKUA_FOREVER */
} wishes;

static int on_socket(CURL *easy, curl_socket_t socket, int what, void *arg, void *unused) {
    (void)easy, (void)unused;
    wishes *const self = arg;
    size_t i = 0;
    while (i < self->count && self->sockets[i].fd != socket) i++;
    if (i < self->count) self->sockets[i] = self->sockets[--self->count];
    if (what == CURL_POLL_REMOVE) return 0;
    if (self->count == MAX_SOCKETS) return -1;
    const int events = (what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0);
    self->sockets[self->count++] = (struct pollfd){socket, (short)events, 0};
    return 0;
}

static int on_timer(CURLM *multi, long milliseconds, void *arg) {
    (void)multi;
    ((wishes *)arg)->timer = milliseconds < 0 ? SKUA_FOREVER : skua_now() + SKUA_MS(milliseconds);
    return 0;
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *arg) { // NOLINT(readability-non-const-parameter)
    download *const self = arg;
    self->bytes += size * count;
    return self->copy ? fwrite(bytes, 1, size * count, self->copy) : size * count;
}

static bool fail(download *self, const char *why) {
    if (!self->error[0]) snprintf(self->error, sizeof self->error, "%s", why);
    return false;
}

static CURLMcode report_ready(CURLM *multi, const wishes *wished, int *running) {
    const wishes polled = *wished; /* libcurl changes them as it goes */
    CURLMcode code = CURLM_OK;
    for (size_t i = 0; i < polled.count && code == CURLM_OK; i++) {
        const int events = polled.sockets[i].revents;
        const int mask = (events & (POLLIN | POLLHUP) ? CURL_CSELECT_IN : 0) |
                         (events & POLLOUT ? CURL_CSELECT_OUT : 0) |
                         (events & (POLLERR | POLLNVAL) ? CURL_CSELECT_ERR : 0);
        if (mask) code = curl_multi_socket_action(multi, polled.sockets[i].fd, mask, running);
    }
    return code;
}

static bool drive(download *self, CURLM *multi, wishes *wished) {
    for (int running = 1; running;) {
        const int64_t left = wished->timer == SKUA_FOREVER ? SKUA_FOREVER : wished->timer - skua_now();
        CURLMcode code = CURLM_OK;
        if (left <= 0) {
            wished->timer = SKUA_FOREVER;
            code = curl_multi_socket_action(multi, CURL_SOCKET_TIMEOUT, 0, &running);
        } else {
            const int ready = skua_poll(wished->sockets, wished->count, left);
            if (ready > 0) code = report_ready(multi, wished, &running);
            /* Running out before libcurl's timer means that the caller's deadline has passed. */
            if (ready < 0 && (ready != -ETIMEDOUT || skua_now() < wished->timer)) return fail(self, strerror(-ready));
        }
        if (code != CURLM_OK) return fail(self, curl_multi_strerror(code));
    }
    const CURLMsg *const message = curl_multi_info_read(multi, &(int){0});
    if (!message) return fail(self, "libcurl gave no result");
    if (message->data.result != CURLE_OK) return fail(self, curl_easy_strerror(message->data.result));
    return curl_easy_getinfo(message->easy_handle, CURLINFO_RESPONSE_CODE, &self->status) == CURLE_OK;
}

bool download_run(download *self) {
    wishes wished = {.timer = SKUA_FOREVER};
    CURLM *const multi = curl_multi_init();
    CURL *const easy = curl_easy_init();
    const bool is_set_up =
        multi && easy && !curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket) &&
        !curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, &wished) &&
        !curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer) &&
        !curl_multi_setopt(multi, CURLMOPT_TIMERDATA, &wished) && !curl_easy_setopt(easy, CURLOPT_URL, self->url) &&
        !curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") && !curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) &&
        !curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L) &&
        !curl_easy_setopt(easy, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS) &&
        !curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, self->error) &&
        !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes) && !curl_easy_setopt(easy, CURLOPT_WRITEDATA, self) &&
        !curl_multi_add_handle(multi, easy);
    const bool is_done = is_set_up ? drive(self, multi, &wished) : fail(self, "cannot set up libcurl");
    if (is_set_up) curl_multi_remove_handle(multi, easy);
    curl_easy_cleanup(easy);
    curl_multi_cleanup(multi);
    return is_done;
}
