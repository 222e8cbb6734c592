/* Skua's own limiter. */
#include "limiters/style.h"

static skua_limiter *limiter_of(limit *self) { return (skua_limiter *)self; }

static limit *create(size_t max) {
    skua_limiter *limiter = NULL;
    return skua_limiter_create(&limiter, max) == 0 ? (limit *)limiter : NULL;
}

static void destroy(limit *self) { skua_limiter_destroy(limiter_of(self)); }
static int add(limit *self) { return skua_limiter_acquire(limiter_of(self), SKUA_FOREVER); }
static int done(limit *self) { return skua_limiter_release(limiter_of(self)); }
static int set_max(limit *self, size_t max) { return skua_limiter_set_max(limiter_of(self), max); }
static int wait_zero(limit *self) { return skua_limiter_wait_zero(limiter_of(self), SKUA_FOREVER); }
static size_t get_count(limit *self) { return skua_limiter_count(limiter_of(self)); }
static size_t get_max(limit *self) { return skua_limiter_max(limiter_of(self)); }

const limit_style atomic_style = {"atomic", create, destroy, add, done, set_max, wait_zero, get_count, get_max};
