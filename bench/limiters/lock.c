/* Lock-style: a mutex for the data, and a gate that stays locked while the limiter is full. Whoever makes room unlocks
 * the gate.
 *
 * Only add() ever locks the gate, and before the data, so there is one lock order. Lowering the limit therefore leaves
 * the gate open: the next add() finds no room, closes it and queues again. That also keeps a limit of 0 shut. */
#include "limiters/style.h"

#include <stdlib.h>

struct limit {
    skua_mutex gate, data;
    size_t count, max;   /* under `data`, as is the rest */
    bool is_closed;      /* the gate is locked, and nobody is on the way to unlock it */
    size_t zero_waiters; /* on `zero` */
    skua_cond zero;
};

static limit *create(size_t max) {
    limit *self = malloc(sizeof *self);
    if (self) *self = (limit){.max = max};
    return self;
}

static void destroy(limit *self) { free(self); }

static int add(limit *self) {
    for (bool entered = false; !entered;) {
        skua_mutex_lock(&self->gate);
        skua_mutex_lock(&self->data);
        entered = self->count < self->max;
        self->count += entered;
        self->is_closed = self->count >= self->max;
        if (!self->is_closed) skua_mutex_unlock(&self->gate);
        skua_mutex_unlock(&self->data);
    }
    return 0;
}

static void open_if_room(limit *self) {
    if (!self->is_closed || self->count >= self->max) return;
    self->is_closed = false;
    skua_mutex_unlock(&self->gate);
}

static int done(limit *self) {
    skua_mutex_lock(&self->data);
    const bool is_spare = self->count == 0;
    self->count -= !is_spare;
    open_if_room(self);
    if (self->count == 0 && self->zero_waiters > 0) skua_cond_broadcast(&self->zero);
    skua_mutex_unlock(&self->data);
    return is_spare ? -EINVAL : 0;
}

static int set_max(limit *self, size_t max) {
    skua_mutex_lock(&self->data);
    self->max = max;
    open_if_room(self);
    skua_mutex_unlock(&self->data);
    return 0;
}

static int wait_zero(limit *self) {
    int status = 0;
    skua_mutex_lock(&self->data);
    self->zero_waiters++;
    while (self->count > 0 && status == 0) status = skua_cond_wait(&self->zero, &self->data, SKUA_FOREVER);
    self->zero_waiters--;
    skua_mutex_unlock(&self->data);
    return status;
}

static size_t read_field(limit *self, const size_t *field) {
    skua_mutex_lock(&self->data);
    const size_t value = *field;
    skua_mutex_unlock(&self->data);
    return value;
}

static size_t get_count(limit *self) { return read_field(self, &self->count); }
static size_t get_max(limit *self) { return read_field(self, &self->max); }

const limit_style lock_style = {"lock", create, destroy, add, done, set_max, wait_zero, get_count, get_max};
