/* A growable Chase-Lev deque. Its owner pushes and pops at `bottom`; anyone takes the oldest entry at `top`.
 * skua/internal/deque.h has the layout and the owner's fast paths. Two things are added to the published algorithm.
 *
 * Private mode. A pop must order its store of `bottom` before its load of `top`, and that fence is most of the cost
 * of a join. After many pops with no theft the owner lowers `floor` from SHARED to `top`, and claims what is above it
 * with no fence. A thief takes nothing then. It raises `floor` to a request, and the owner's next pop answers SHARED.
 * If no answer comes, because the owner computes or blocks, the thief runs a heavy fence and sets SHARED itself: so
 * work is never stranded. A thief that saw SHARED just before that mode began can only take the `top` that it had
 * already read, which is not above `floor`.
 *
 * Taking from the middle. The owner lowers `bottom` to the entry, as in a pop, which puts every newer one out of the
 * thieves' reach; it then fills the hole with the newest.
 *
 * Thieves claim one entry at a time: one compare-and-swap over a range could overlap the owner's pops. They read the
 * ring inside an RCU read section, and outgrown rings are kept until skua__deque_trim(). */
#ifndef SKUA_QUEUE_DEQUE_H
#define SKUA_QUEUE_DEQUE_H

#include "os/compiler.h"
#include "queue/item.h"

#include <skua/internal/deque.h>

#ifndef SKUA__DEQUE_CAPACITY /* the model checker shrinks these */
#define SKUA__DEQUE_CAPACITY 256
#define SKUA__DEQUE_QUIET_POPS 256 /* pops without a theft before private mode */
#define SKUA__DEQUE_PATIENCE 40    /* spins that a thief gives the owner to answer */
#endif

typedef struct skua__ring {
    int64_t mask;
    skua__slot *slots;
    /* The owner's alone. */
    struct skua__ring *outgrown;
    int64_t untouched; /* the first index whose page may not be there yet, or INT64_MAX */
    int64_t first_lap_end;
} skua__ring;

/* Indexes stay below the values that `floor` takes outside private mode. */
#define SKUA__DEQUE_INDEXES (INT64_C(1) << 62)
#define SKUA__DEQUE_SHARED INT64_MAX

/* Entries are numbered from `first_index`. False if there is no memory. */
bool skua__deque_init(skua__deque *deque, int64_t first_index);
void skua__deque_destroy(skua__deque *deque);

/* Owner: makes room for `count` more entries. False if there is no memory. */
bool skua__deque_grow(skua__deque *deque, int64_t count);

/* Owner: gives back the memory of a burst. Does nothing unless the deque is small. May wait for thieves. */
void skua__deque_trim(skua__deque *deque);

/* The owner of `into`: moves up to half of `victim`'s entries there, oldest first, and at most `max`. Returns how many.
 * `moved` may be NULL. */
int64_t skua__deque_steal(skua__deque *victim, skua__deque *into, int64_t max, skua__deque_moved_fn *moved);

/* Owner: ends private mode, if there is one. */
static inline void skua__deque_share(skua__deque *deque) {
    if (skua__load(&deque->floor, relaxed) != SKUA__DEQUE_SHARED)
        skua__store(&deque->floor, SKUA__DEQUE_SHARED, release); /* pairs with a thief: shows it our unfenced pops */
}

/* Whether its ring is larger than SKUA__DEQUE_CAPACITY, the size to which it is trimmed. */
static inline bool skua__deque_has_grown(const skua__deque *deque) { return deque->mask >= SKUA__DEQUE_CAPACITY; }

/* Anyone: the number of entries, which may be stale. Zero or less means none. */
static inline int64_t skua__deque_size(const skua__deque *deque) {
    const int64_t top = skua__load(&deque->top, relaxed);
    return skua__load(&deque->bottom, relaxed) - top;
}

/* Owner: whether the entries would fill at most half of a trimmed ring. */
static inline bool skua__deque_is_small(const skua__deque *deque) {
    return skua__deque_size(deque) <= SKUA__DEQUE_CAPACITY / 2;
}

static inline skua__item skua__slot_read(const skua__slot *slot) {
    return (skua__item){skua__load(&slot->fn, relaxed), skua__load(&slot->arg, relaxed),
                        skua__load(&slot->owner, relaxed)};
}

static inline void skua__slot_write(skua__slot *slot, skua__item item) {
    skua__store(&slot->fn, item.fn, relaxed);
    skua__store(&slot->arg, item.arg, relaxed);
    skua__store(&slot->owner, item.owner, relaxed);
}

/* Owner: whether `count` pushes are sure to fit as it is. */
SKUA__INLINE bool skua__deque_has_room(const skua__deque *deque, int64_t count) {
    return skua__load(&deque->bottom, relaxed) + count <= deque->limit;
}

/* Owner: true if the next `count` pushes will succeed. */
SKUA__INLINE bool skua__deque_reserve(skua__deque *deque, int64_t count) {
    return SKUA__LIKELY(skua__deque_has_room(deque, count)) || skua__deque_grow(deque, count);
}

/* Owner: pushes into room that is reserved. */
SKUA__INLINE void skua__deque_push(skua__deque *deque, skua__item item) {
    const int64_t index = skua__load(&deque->bottom, relaxed);
    skua__slot_write(skua__deque_slot(deque, index), item);
    skua__deque_publish(deque, index);
}

/* Owner: the `owner` word of the entry at `index`, which a thief may be taking. */
SKUA__INLINE uintptr_t skua__deque_peek(const skua__deque *deque, int64_t index) {
    return skua__load(&skua__deque_slot(deque, index)->owner, relaxed);
}

/* Owner: takes the entry at `index`, which is below `bottom`. False if a thief has it. */
SKUA__INLINE bool skua__deque_take_at(skua__deque *deque, int64_t index, skua__item *out, skua__deque_moved_fn *moved) {
    *out = skua__slot_read(skua__deque_slot(deque, index));
    return skua__deque_claim(deque, index, skua__load(&deque->bottom, relaxed), moved);
}

/* Owner: takes the newest entry. False if there is none. */
SKUA__INLINE bool skua__deque_pop(skua__deque *deque, skua__item *out) {
    const int64_t bottom = skua__load(&deque->bottom, relaxed);
    if (!skua__deque_claim(deque, bottom - 1, bottom, NULL)) return false;
    *out = skua__slot_read(skua__deque_slot(deque, bottom - 1));
    return true;
}

#endif
