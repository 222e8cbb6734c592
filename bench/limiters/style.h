/* Three ways to cap concurrency, behind one interface. Every call works from a task and from a plain thread. */
#ifndef BENCH_LIMITERS_STYLE_H
#define BENCH_LIMITERS_STYLE_H

#include <skua/skua.h>

/* Each style has its own idea of what this is. */
typedef struct limit limit;

typedef struct limit_style {
    const char *name;
    limit *(*create)(size_t max); /* NULL if the style cannot have that limit, or there is no memory */
    void (*destroy)(limit *self);
    int (*add)(limit *self);                 /* waits for room */
    int (*done)(limit *self);                /* -EINVAL if the count is zero */
    int (*set_max)(limit *self, size_t max); /* NULL if the style cannot be resized */
    int (*wait_zero)(limit *self);
    size_t (*count)(limit *self);
    size_t (*max)(limit *self);
} limit_style;

extern const limit_style atomic_style, lock_style;
extern const limit_style chan0_style, chan8_style; /* with tokens of 0 and 8 bytes */

#endif
