/* One connection, from its first request to its close.
 *
 * To stop the server is to cancel these tasks. That ends the wait for the next request at once; a request that has
 * begun is shielded from it, and is bounded by its own deadlines. */
#include "routes.h"
#include "server.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define LINGER SKUA_SEC(1)

static int send_reply(skua_fd *fd, const request *asked, reply answer) {
    const char *const reason = http_status_str((enum http_status)answer.status);
    if (!answer.body) {
        answer.body = reason;
        answer.body_size = strlen(reason);
    }
    char packet[1024];
    size_t size = (size_t)snprintf(
        packet, sizeof packet,
        "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %zu\r\nConnection: %s\r\n%s\r\n",
        answer.status, reason, answer.body_size, asked->keeps_alive ? "keep-alive" : "close",
        answer.headers ? answer.headers : "");
    if (asked->method == HTTP_HEAD) answer.body_size = 0;
    if (answer.body_size <= sizeof packet - size) { /* one system call, and one segment */
        memcpy(packet + size, answer.body, answer.body_size);
        size += answer.body_size;
        answer.body_size = 0;
    }
    const int64_t outer = skua_deadline_push(SKUA_MS(server.settings.read_timeout));
    int status = skua_write(fd, packet, size, NULL, SKUA_FOREVER);
    if (status == 0 && answer.body_size > 0) status = skua_write(fd, answer.body, answer.body_size, NULL, SKUA_FOREVER);
    skua_deadline_pop(outer);
    return status;
}

/* Closing with bytes unread would reset the connection, and the client might lose our last reply. */
static void linger(inbox *from) {
    shutdown(skua_fd_raw(from->fd), SHUT_WR);
    const int64_t outer = skua_deadline_push(LINGER);
    while (skua_read(from->fd, from->bytes, sizeof from->bytes, SKUA_FOREVER) > 0) continue;
    skua_deadline_pop(outer);
}

/* True if the connection may carry another. */
static bool serve_request(inbox *from) {
    request asked = {0};
    /* One deadline for the whole request, so that a trickle of bytes cannot keep it open. */
    const int64_t outer = skua_deadline_push(SKUA_MS(server.settings.read_timeout));
    reply answer = {.status = request_receive(&asked, from, (size_t)server.settings.max_bytes)};
    skua_deadline_pop(outer);
    if (answer.status == HTTP_STATUS_OK) {
        atomic_fetch_add_explicit(&server.requests, 1, memory_order_relaxed);
        answer = route(&asked);
    }
    if (server.is_stopping) asked.keeps_alive = false;
    const bool is_sent = answer.status != 0 && send_reply(from->fd, &asked, answer) == 0;
    free(answer.owned);
    free(asked.body);
    if (is_sent && !asked.keeps_alive) linger(from);
    return is_sent && asked.keeps_alive;
}

int serve_connection(void *fd) {
    skua_task_set_name("connection");
    server.connections++;
    inbox from = {.fd = fd};
    for (bool goes_on = true; goes_on && inbox_fill(&from, SKUA_MS(server.settings.idle_timeout)) == 0;) {
        skua_shield_begin();
        goes_on = serve_request(&from);
        skua_shield_end();
    }
    server.connections--;
    return skua_fd_close(fd);
}
