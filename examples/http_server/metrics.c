#include "routes.h"
#include "server.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

reply metrics(void) {
    skua_pool_stats pool;
    skua_pool_get_stats(server.pool, &pool);
    const struct {
        const char *name; /* a counter's ends in _total */
        const char *help;
        uint64_t value;
    } all[] = {
        {"skua_threads", "Worker threads, spares included.", pool.threads},
        {"skua_threads_idle", "Worker threads with nothing to run.", pool.idle},
        {"skua_threads_blocked", "Worker threads in a blocking section.", pool.blocked},
        {"skua_tasks_queued", "Tasks that have not started.", pool.queued},
        {"skua_tasks_waiting", "Tasks that are parked.", pool.waiting},
        {"skua_stacks", "Stacks that hold memory.", pool.stacks},
        {"skua_tasks_completed_total", "Tasks finished.", pool.completed},
        {"skua_tasks_stolen_total", "Tasks and jobs taken from another worker.", pool.stolen},
        {"skua_handoffs_total", "Times that a spare worker was brought in.", pool.handoffs},
        {"http_connections", "Open connections.", server.connections},
        {"http_requests_active", "Requests in a handler.", skua_limiter_count(server.handlers)},
        {"http_requests_total", "Requests received whole.", server.requests},
        {"http_requests_shed_total", "Requests refused with 503 by the limiter.", server.shed},
    };
    reply answer = {.status = HTTP_STATUS_OK};
    FILE *const text = open_memstream(&answer.owned, &answer.body_size);
    if (!text) return (reply){.status = HTTP_STATUS_INTERNAL_SERVER_ERROR};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        const char *const name = all[i].name;
        fprintf(text, "# HELP %s %s\n# TYPE %s %s\n%s %" PRIu64 "\n", name, all[i].help, name,
                strstr(name, "_total") ? "counter" : "gauge", name, all[i].value);
    }
    if (fclose(text) != 0) answer.status = HTTP_STATUS_INTERNAL_SERVER_ERROR;
    answer.body = answer.owned;
    return answer;
}
