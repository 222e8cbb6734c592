/* Channel-style: a buffered channel with room for `max` tokens. Add sends one and Done receives one. */
#include "limiters/style.h"

#include <stdlib.h>

struct limit {
    skua_chan *tokens;
    size_t max;
    skua_mutex draining; /* two callers of wait_zero() would each get half of the room, and deadlock */
};

static limit *create(size_t max, size_t token_size) {
    if (max == 0) return NULL; /* that would be a rendezvous, in which a spare Done admits someone */
    limit *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (limit){.max = max};
    if (skua_chan_create(&self->tokens, token_size, max) == 0) return self;
    free(self);
    return NULL;
}

static limit *create0(size_t max) { return create(max, 0); }
static limit *create8(size_t max) { return create(max, sizeof(uint64_t)); }

static void destroy(limit *self) {
    skua_chan_destroy(self->tokens);
    free(self);
}

static int add(limit *self) { return skua_chan_send(self->tokens, &(uint64_t){0}, SKUA_FOREVER); }
static int done(limit *self) { return skua_chan_recv(self->tokens, &(uint64_t){0}, SKUA_NOWAIT) == 0 ? 0 : -EINVAL; }
static size_t get_count(limit *self) { return skua_chan_len(self->tokens); }
static size_t get_max(limit *self) { return self->max; }

/* A channel cannot be waited empty, so this takes all of the room and gives it back. */
static int wait_zero(limit *self) {
    if (get_count(self) == 0) return 0;
    int status = 0;
    size_t taken = 0;
    skua_mutex_lock(&self->draining);
    while (taken < self->max && (status = add(self)) == 0) taken++;
    for (; taken > 0; taken--) done(self);
    skua_mutex_unlock(&self->draining);
    return status;
}

const limit_style chan0_style = {"chan0", create0, destroy, add, done, NULL, wait_zero, get_count, get_max};
const limit_style chan8_style = {"chan8", create8, destroy, add, done, NULL, wait_zero, get_count, get_max};
