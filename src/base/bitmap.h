/* A set of small numbers that any thread may change. Each run of eight has a cache line of its own, so that threads
 * which use different runs share nothing.
 *
 * Every access is seq_cst: users add a number here and then look elsewhere, against others who do the reverse. */
#ifndef SKUA_BASE_BITMAP_H
#define SKUA_BASE_BITMAP_H

#include "os/compiler.h"

#include <skua/internal/atomic.h>
#include <stdint.h>

enum { SKUA__BITMAP_RUN = 8, SKUA__BITMAP_NONE = -1 };

typedef struct skua__bitmap_line {
    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(uint32_t) bits;
} skua__bitmap_line;

typedef struct skua__bitmap {
    skua__bitmap_line *lines;
    SKUA__ATOMIC(unsigned) searched; /* lines that searches cover */
    unsigned cleared, capacity;      /* lines; for whoever sets the limit */
} skua__bitmap;

/* For numbers below `capacity`. The limit starts at 0. False if there is no memory; it must be destroyed either way. */
bool skua__bitmap_init(skua__bitmap *map, unsigned capacity);
void skua__bitmap_destroy(skua__bitmap *map);

/* Makes the numbers below `limit` usable, and lets searches skip the rest. One thread at a time. */
void skua__bitmap_set_limit(skua__bitmap *map, unsigned limit);

SKUA__INLINE SKUA__ATOMIC(uint32_t) *skua__bitmap_word(const skua__bitmap *map, unsigned number) {
    return &map->lines[number / SKUA__BITMAP_RUN].bits;
}

SKUA__INLINE uint32_t skua__bitmap_bit(unsigned number) { return 1U << number % SKUA__BITMAP_RUN; }

/* For a number that may be beyond the limit. */
SKUA__INLINE bool skua__bitmap_is_usable(const skua__bitmap *map, unsigned number) {
    /* Unchecked seq_cst: as in skua__bitmap_set_limit(), which has cleared the line. */
    return number / SKUA__BITMAP_RUN < skua__load(&map->searched, seq_cst);
}

SKUA__INLINE bool skua__bitmap_has(const skua__bitmap *map, unsigned number) {
    return skua__load(skua__bitmap_word(map, number), seq_cst) & skua__bitmap_bit(number);
}

SKUA__INLINE void skua__bitmap_add(skua__bitmap *map, unsigned number) {
    skua__fetch_or(skua__bitmap_word(map, number), skua__bitmap_bit(number), seq_cst);
}

/* Both are true for the one caller that removes it. The first is for a number that is probably there: it fetches the
 * line once, and the second does not write it in vain. */
SKUA__INLINE bool skua__bitmap_take(skua__bitmap *map, unsigned number) {
    const uint32_t bit = skua__bitmap_bit(number);
    return skua__fetch_and(skua__bitmap_word(map, number), ~bit, seq_cst) & bit;
}

SKUA__INLINE bool skua__bitmap_remove(skua__bitmap *map, unsigned number) {
    return skua__bitmap_has(map, number) && skua__bitmap_take(map, number);
}

/* The `step`th of `count` runs to try from run `home`: that one first, then its neighbours in ever larger aligned
 * blocks, which is how caches and NUMA nodes nest. Steps go up to skua__nearby_steps(); skip results of `count` or
 * more. */
SKUA__INLINE unsigned skua__nearby(unsigned home, unsigned step) { return home ^ step; }

SKUA__INLINE unsigned skua__nearby_steps(unsigned home, unsigned count) {
    const unsigned highest = home | (count - 1);
    return highest ? 2U << (31 - __builtin_clz(highest)) : 1;
}

/* One pass over the members, the nearest to `origin` first. Each line is read once, when the pass reaches it. */
typedef struct skua__bitmap_pass {
    const skua__bitmap *map;
    unsigned origin, lines, step, line;
    uint32_t bits; /* of `line`, not yet returned */
} skua__bitmap_pass;

SKUA__INLINE skua__bitmap_pass skua__bitmap_begin(const skua__bitmap *map, unsigned origin) {
    /* Unchecked seq_cst: as in skua__bitmap_set_limit(). */
    return (skua__bitmap_pass){.map = map, .origin = origin, .lines = skua__load(&map->searched, seq_cst)};
}

/* The next member, or SKUA__BITMAP_NONE. */
int skua__bitmap_next(skua__bitmap_pass *pass);

unsigned skua__bitmap_count(const skua__bitmap *map);

SKUA__INLINE bool skua__bitmap_is_empty(const skua__bitmap *map) {
    /* Unchecked seq_cst: no modelled thread asks. */
    for (unsigned line = skua__load(&map->searched, seq_cst); line-- > 0;)
        if (skua__load(&map->lines[line].bits, seq_cst)) return false; /* Unchecked seq_cst: likewise */
    return true;
}

#endif
