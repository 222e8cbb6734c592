#include "queue/deque.h"

#include "base/minmax.h"
#include "base/tuning.h"
#include "os/clock.h"
#include "os/fence.h"
#include "os/memory.h"
#include "os/pages.h"
#include "os/rcu.h"

static size_t slots_size(int64_t capacity) { return (size_t)capacity * sizeof(skua__slot); }

static skua__ring *ring_create(int64_t capacity, int64_t top) {
    skua__ring *const ring = skua__alloc(sizeof *ring);
    if (!ring) return NULL;
    ring->mask = capacity - 1;
    ring->outgrown = NULL;
    ring->untouched = capacity > SKUA__DEQUE_PREFAULT_SLOTS ? top - top % SKUA__DEQUE_PREFAULT_SLOTS : INT64_MAX;
    ring->first_lap_end = top + capacity;
    ring->slots = skua__alloc_lines(slots_size(capacity));
    if (ring->slots) return ring;
    skua__free(ring, sizeof *ring);
    return NULL;
}

static void rings_destroy(skua__ring *ring) {
    while (ring) {
        skua__ring *const outgrown = ring->outgrown;
        skua__free_lines(ring->slots, slots_size(ring->mask + 1));
        skua__free(ring, sizeof *ring);
        ring = outgrown;
    }
}

/* Raises `limit` to at least `end`. A large ring's pages are faulted in a batch at a time, which costs less. */
static void open_slots(skua__deque *deque, skua__ring *ring, int64_t top, int64_t end) {
    for (; ring->untouched < end; ring->untouched += SKUA__DEQUE_PREFAULT_SLOTS)
        skua__pages_prefault(&ring->slots[ring->untouched & ring->mask], slots_size(SKUA__DEQUE_PREFAULT_SLOTS));
    if (ring->untouched >= ring->first_lap_end) ring->untouched = INT64_MAX;
    deque->limit = top + ring->mask < ring->untouched ? top + ring->mask + 1 : ring->untouched;
}

static void install(skua__deque *deque, skua__ring *ring) {
    deque->slots = ring->slots;
    deque->mask = ring->mask;
    skua__store(&deque->ring, ring, release); /* pairs with current_ring(), for the copied slots */
}

bool skua__deque_init(skua__deque *deque, int64_t first_index) {
    skua__ring *const ring = ring_create(skua__min(SKUA__FIRST_RING_SLOTS, SKUA__DEQUE_CAPACITY), first_index);
    if (!ring) return false;
    skua__store(&deque->bottom, first_index, relaxed);
    skua__store(&deque->top, first_index, relaxed);
    skua__store(&deque->floor, SKUA__DEQUE_SHARED, relaxed);
    skua__store(&deque->requests, 0, relaxed);
    deque->last_top = (uint16_t)first_index;
    deque->quiet_pops = 0;
    open_slots(deque, ring, first_index, first_index);
    install(deque, ring);
    return true;
}

void skua__deque_destroy(skua__deque *deque) { rings_destroy(skua__load(&deque->ring, relaxed)); }

/* Makes a new ring of `capacity` slots current, with the entries from `top` on and room up to `end`. */
static skua__ring *replace_ring(skua__deque *deque, int64_t capacity, int64_t top, int64_t end) {
    skua__ring *const ring = ring_create(capacity, top);
    if (!ring) return NULL;
    open_slots(deque, ring, top, end);
    for (int64_t index = top; index < skua__load(&deque->bottom, relaxed); index++)
        skua__slot_write(&ring->slots[index & ring->mask], skua__slot_read(skua__deque_slot(deque, index)));
    install(deque, ring);
    return ring;
}

bool skua__deque_grow(skua__deque *deque, int64_t count) {
    const int64_t bottom = skua__load(&deque->bottom, relaxed);
    /* Pairs with the claim in steal_one(): the thief has read a slot before we reuse it.
     * Unchecked acquire: in Relacy a load never sees a store that is made later. */
    const int64_t top = skua__load(&deque->top, acquire);
    skua__ring *const old = skua__load(&deque->ring, relaxed);
    int64_t capacity = deque->mask + 1;
    if (bottom + count <= top + capacity) {
        open_slots(deque, old, top, bottom + count);
        return true;
    }

    /* Fourfold, because touching fresh pages is the main cost, and only what is used gets touched. */
    while (bottom + count > top + capacity) capacity *= 4;
    skua__ring *const ring = replace_ring(deque, capacity, top, bottom + count);
    if (ring) ring->outgrown = old;
    return ring != NULL;
}

void skua__deque_trim(skua__deque *deque) {
    if (!skua__deque_has_grown(deque) || !skua__deque_is_small(deque)) return;
    skua__ring *const large = skua__load(&deque->ring, relaxed);
    if (!replace_ring(deque, SKUA__DEQUE_CAPACITY, skua__load(&deque->top, relaxed),
                      skua__load(&deque->bottom, relaxed)))
        return;
    skua__rcu_synchronize();
    rings_destroy(large);
}

#ifndef SKUA__DEQUE_BAN /* the checkers want private mode often */
#define SKUA__DEQUE_BAN SKUA__PRIVATE_MODE_BAN_NS
#endif

/* A heavy fence interrupts every running thread of the process. So each one bars all deques from private mode for a
 * while, on top of any ban in force. */
static SKUA__ATOMIC(int64_t) ban_end;

static void extend_ban(void) {
    const int64_t now = skua__clock_now();
    int64_t end = skua__load(&ban_end, relaxed);
    while (!skua__cas(&ban_end, &end, skua__max(end, now) + SKUA__DEQUE_BAN, relaxed, relaxed)) continue;
}

static bool is_banned(void) { return SKUA__DEQUE_BAN > 0 && skua__clock_now() < skua__load(&ban_end, relaxed); }

/* Answers a thief, or begins private mode once thieves have stayed away. */
static void review_floor(skua__deque *deque, int64_t top) {
    const int64_t floor = skua__load(&deque->floor, relaxed);
    if (floor < SKUA__DEQUE_INDEXES) return;
    if (floor != SKUA__DEQUE_SHARED) {
        skua__deque_share(deque);
    } else if (deque->last_top != (uint16_t)top) {
        deque->last_top = (uint16_t)top;
        deque->quiet_pops = 0;
    } else if (++deque->quiet_pops >= SKUA__DEQUE_QUIET_POPS) {
        deque->quiet_pops = 0;
        if (is_banned()) return;
        /* Pairs with steal_one(), which loads `top` and then `floor`: if it missed the new mode, its `top` is at most
         * the one that we load. */
        skua__store(&deque->floor, top, seq_cst);
        if (skua__load(&deque->top, seq_cst) != top) skua__deque_share(deque);
    }
}

bool skua__deque_claim_fenced(skua__deque *deque, int64_t index, int64_t bottom, skua__deque_moved_fn *moved) {
    /* Pairs with steal_one(), which loads `top` and then `bottom`: it sees our claim, or we see its `top`. */
    skua__exchange(&deque->bottom, index, seq_cst);
    int64_t top = skua__load(&deque->top, seq_cst);
    bool won = top < index;
    if (won) {
        skua__deque_fill_hole(deque, index, bottom, moved);
    } else {
        /* Unchecked seq_cst: as published. Relacy's seq_cst follows real time, which hides a weaker write here. */
        won = top == index && skua__cas(&deque->top, &top, index + 1, seq_cst, relaxed);
        skua__store(&deque->bottom, bottom, release); /* pairs with a thief's load of `bottom` */
        if (won) {
            top++;
            deque->last_top++; /* our own doing, so it does not count as a theft */
        }
    }
    review_floor(deque, top);
    return won;
}

/* Ends the private mode in which `floor` was read, or finds that things have moved on. */
static void end_private_mode(skua__deque *deque, int64_t floor) {
    int64_t request = floor;
    if (floor < SKUA__DEQUE_INDEXES) {
        request = SKUA__DEQUE_INDEXES + skua__fetch_add(&deque->requests, 1, relaxed);
        if (!skua__cas(&deque->floor, &floor, request, relaxed, relaxed)) return;
    }
    for (int spin = 0; spin < SKUA__DEQUE_PATIENCE; spin++) {
        if (skua__load(&deque->floor, relaxed) != request) return;
        skua__spin_hint();
    }
    extend_ban();
    /* Pairs with the light fence of a claim: it sees the request and fences, or we see the `bottom` that it stored. */
    skua__heavy_fence();
    skua__cas(&deque->floor, &request, SKUA__DEQUE_SHARED, release, relaxed); /* passes that on to other thieves */
}

/* Inside a read section. */
static const skua__ring *current_ring(const skua__deque *deque) {
    return skua__load(&deque->ring, acquire); /* pairs with install() */
}

typedef enum steal_outcome { STOLEN, EMPTY, RETRY } steal_outcome;

static steal_outcome steal_one(skua__deque *deque, skua__item *out) {
    /* Unchecked seq_cst: it puts this load before the next two in the total order, where Relacy always has it. */
    int64_t top = skua__load(&deque->top, seq_cst);
    const int64_t floor = skua__load(&deque->floor, seq_cst);     /* pairs with review_floor() */
    if (skua__load(&deque->bottom, seq_cst) <= top) return EMPTY; /* pairs with each claim and push */
    if (floor != SKUA__DEQUE_SHARED) {
        end_private_mode(deque, floor);
        return RETRY;
    }
    const skua__ring *const ring = current_ring(deque);
    *out = skua__slot_read(&ring->slots[top & ring->mask]);
    return skua__cas(&deque->top, &top, top + 1, seq_cst, relaxed) ? STOLEN : RETRY;
}

int64_t skua__deque_steal(skua__deque *victim, skua__deque *into, int64_t max, skua__deque_moved_fn *moved) {
    /* Pairs with an earlier thief's claim. If that took the entry that we were sent for, we must see the later one that
     * it was sent for. */
    const int64_t top = skua__load(&victim->top, acquire);
    const int64_t half = (skua__load(&victim->bottom, relaxed) - top + 1) / 2;
    int64_t goal = half < max ? half : max;
    while (goal > 0 && !skua__deque_reserve(into, goal)) goal /= 2; /* with no memory, take what fits */
    if (goal <= 0) return 0;
    int64_t count = 0;
    skua__rcu_read_begin();
    while (count < goal) {
        skua__item item;
        const steal_outcome outcome = steal_one(victim, &item);
        if (outcome == STOLEN) {
            if (moved) moved(item.owner, skua__load(&into->bottom, relaxed));
            skua__deque_push(into, item);
            count++;
        } else if (outcome == EMPTY || count > 0) {
            break;
        }
    }
    skua__rcu_read_end();
    return count;
}
