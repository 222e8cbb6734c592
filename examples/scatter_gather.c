/* Asks several shards at once, under one deadline. The first failure, or the deadline, cancels the rest.
 *
 *     scatter_gather DEADLINE_MS SHARD_MS...
 *
 * Each shard answers after that many milliseconds, or fails after that many if the number is negative. */
#include <skua/skua.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SHARDS = 64 };

typedef struct shard {
    long latency_ms;
    int status;
} shard;

static int ask(void *arg) {
    shard *self = arg;
    self->status = skua_sleep(SKUA_MS(labs(self->latency_ms))); /* stands for a request: any wait ends when cancelled */
    if (self->status == 0 && self->latency_ms < 0) self->status = -EIO;
    return self->status;
}

static int ask_all(shard *shards, int count, skua_duration deadline) {
    skua_group *group;
    int status = skua_group_create(&group, &(skua_group_options){.timeout = deadline});
    if (status < 0) return status;
    for (int i = 0; i < count && status == 0; i++) status = skua_group_spawn(group, ask, &shards[i]);
    /* A spawn is refused once the group has failed, and then the group knows why. */
    if (status == 0 || status == -ECANCELED) skua_group_wait(group, &status, SKUA_FOREVER);
    skua_group_destroy(group); /* from here on no task is using `shards` */
    return status;
}

static bool parse_ms(const char *text, long *out) {
    char *end;
    *out = strtol(text, &end, 10);
    return end != text && !*end && *out > INT32_MIN && *out < INT32_MAX;
}

int main(int argc, char **argv) {
    shard shards[MAX_SHARDS];
    const int count = argc - 2;
    long deadline_ms = 0;
    bool valid = count >= 1 && count <= MAX_SHARDS && parse_ms(argv[1], &deadline_ms) && deadline_ms > 0;
    for (int i = 0; i < count && valid; i++) {
        shards[i].status = -ECANCELED; /* unless it is asked */
        valid = parse_ms(argv[i + 2], &shards[i].latency_ms);
    }
    if (!valid) {
        fprintf(stderr, "usage: scatter_gather DEADLINE_MS SHARD_MS... (up to %d shards)\n", MAX_SHARDS);
        return 2;
    }
    const int status = ask_all(shards, count, SKUA_MS(deadline_ms));
    for (int i = 0; i < count; i++) printf("shard %d: %s\n", i, strerror(-shards[i].status));
    printf("request: %s\n", strerror(-status));
    return status == 0 ? 0 : 1;
}
