/* Asks one replica, and another each time that the last has failed or is slow. The first success cancels the rest.
 *
 *     hedged_request PATIENCE_MS REPLICA_MS...
 *
 * Each replica answers after that many milliseconds, or fails after that many if the number is negative. */
#include <skua/skua.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_REPLICAS = 8 };

typedef struct replica {
    long latency_ms;
    const char *outcome;
} replica;

static int ask(void *arg) {
    replica *self = arg;
    int status = skua_sleep(SKUA_MS(labs(self->latency_ms))); /* stands for a request: any wait ends when cancelled */
    if (status == 0 && self->latency_ms < 0) status = -EIO;
    self->outcome = strerror(-status);
    return status;
}

static int ask_any(replica *replicas, int count, skua_duration patience) {
    skua_group *group;
    int status = skua_group_create(&group, &(skua_group_options){.cancel_on = SKUA_CANCEL_ON_SUCCESS});
    if (status < 0) return status;
    for (int i = 0; i < count && status == 0; i++) {
        status = skua_group_spawn(group, ask, &replicas[i]); /* refused once a replica has answered */
        skua_group_wait(group, NULL, patience);              /* ends early if all those asked have ended */
    }
    if (status == 0 || status == -ECANCELED) skua_group_wait(group, &status, SKUA_FOREVER);
    skua_group_destroy(group);
    return status;
}

static bool parse_ms(const char *text, long *out) {
    char *end;
    *out = strtol(text, &end, 10);
    return end != text && !*end && *out > INT32_MIN && *out < INT32_MAX;
}

int main(int argc, char **argv) {
    replica replicas[MAX_REPLICAS];
    const int count = argc - 2;
    long patience_ms = 0;
    bool valid = count >= 1 && count <= MAX_REPLICAS && parse_ms(argv[1], &patience_ms) && patience_ms >= 0;
    for (int i = 0; i < count && valid; i++) {
        replicas[i].outcome = "Not asked";
        valid = parse_ms(argv[i + 2], &replicas[i].latency_ms);
    }
    if (!valid) {
        fprintf(stderr, "usage: hedged_request PATIENCE_MS REPLICA_MS... (up to %d replicas)\n", MAX_REPLICAS);
        return 2;
    }
    const int status = ask_any(replicas, count, SKUA_MS(patience_ms));
    for (int i = 0; i < count; i++) printf("replica %d: %s\n", i, replicas[i].outcome);
    printf("request: %s\n", strerror(-status));
    return status == 0 ? 0 : 1;
}
