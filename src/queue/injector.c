/* The injector is a list of segments of slots. `head` and `tail` are cursors: a segment and an index in one word.
 *
 * Tickets. A thread gets a ticket by raising a cursor's index, and touches a segment only while it holds a ticket for
 * it. A ticket below SLOTS names a slot. One past the end entitles its holder to move the cursor to the next segment;
 * every such holder tries, so none waits for another.
 *
 * Slots. One producer and one consumer meet at each slot. The producer marks it filled. A consumer that has waited in
 * vain marks it passed, and the producer then takes a new ticket. The producer that appends a segment has already put
 * its item in it, so even if every slot is passed, a push completes for each segment used.
 *
 * Freeing. A segment's `holds` counts one for each slot, dropped by the party that comes second, and CURSOR_HOLD for
 * each cursor that has not left it. Moving a cursor on trades that for one hold per ticket issued past the end.
 *
 * Reuse. A consumer sizes its claim before it holds a ticket, so the same cursor value may have come round again by
 * the time of its compare-and-swap. The ticket is good all the same: at worst it is for slots that no producer has
 * reached, which are passed like any others. So `head` can be ahead of `tail`, but only within a segment.
 *
 * Rejected: a ring, which is bounded and waits for a stalled producer; hazard pointers and epochs, which need threads
 * to register. */
#include "queue/injector.h"

#include "base/minmax.h"
#include "base/tuning.h"
#include "os/memory.h"

#include <assert.h>

/* The model checker shrinks these. */
#ifndef SKUA__INJECTOR_SLOTS
#define SKUA__INJECTOR_SLOTS 508 /* makes a segment 16 KiB */
#define SKUA__INJECTOR_PATIENCE 32
#endif

enum {
    SLOTS = SKUA__INJECTOR_SLOTS,
    PREFETCHED = SKUA__INJECTOR_PREFETCH_SLOTS,
    PATIENCE = SKUA__INJECTOR_PATIENCE, /* spins before a slot is passed: a few cache misses' worth */

    /* A cursor is [46 bits of address | 18 of index]: an address has at most 52 bits, and its low 6 are zero.
     * The index exceeds SLOTS by at most the number of threads that are changing segment at that moment. */
    INDEX_BITS = 18,
    ADDRESS_SHIFT = INDEX_BITS - 6,
    CURSOR_HOLD = 1 << INDEX_BITS,
};

/* A slot's mark is its segment's `lap` plus one of these. Marks of earlier laps mean empty, so reuse clears nothing. */
enum { FILLED = 1, PASSED = 2, LAP_STEP = 2 };

typedef struct slot {
    skua__item item; /* written by the producer, before its mark */
    SKUA__ATOMIC(uint32_t) mark;
} slot;

struct skua__segment {
    alignas(SKUA__CACHE_LINE) uint32_t lap; /* constant while the segment is in the list */
    SKUA__ATOMIC(skua__segment *) next;     /* set once, by a producer with a ticket past the end */
    alignas(SKUA__CACHE_LINE) SKUA__ATOMIC(uint32_t) holds;
    alignas(SKUA__CACHE_LINE) slot slots[SLOTS];
};

static uint32_t index_of(uint64_t cursor) { return (uint32_t)(cursor % CURSOR_HOLD); }
static bool same_segment(uint64_t a, uint64_t b) { return (a ^ b) >> INDEX_BITS == 0; }

static skua__segment *segment_of(uint64_t cursor) {
    return (skua__segment *)(uintptr_t)(cursor >> ADDRESS_SHIFT & ~(uint64_t)(SKUA__CACHE_LINE - 1));
}

static uint64_t start_of(const skua__segment *segment) {
    assert((uintptr_t)segment >> (64 - ADDRESS_SHIFT) == 0); /* Linux maps higher only on request */
    return (uint64_t)(uintptr_t)segment << ADDRESS_SHIFT;
}

/* How many tickets a consumer could take at once: to slots of `head`'s segment, or one past its end. */
static size_t tickets_between(uint64_t head, uint64_t tail) {
    const size_t from = skua__min(index_of(head), SLOTS);
    if (!same_segment(head, tail)) return from < SLOTS ? SLOTS - from : 1;
    const size_t to = skua__min(index_of(tail), SLOTS);
    return to > from ? to - from : 0;
}

static skua__segment *obtain_segment(skua__injector *injector) {
    skua__segment *segment = skua__exchange(&injector->spare, NULL, acquire); /* pairs with recycle_segment() */
    if (!segment) segment = skua__alloc_lines(sizeof *segment);
    if (!segment) return NULL;
    segment->lap += LAP_STEP;
    skua__store(&segment->next, NULL, relaxed);
    skua__store(&segment->holds, SLOTS + 2 * CURSOR_HOLD, relaxed);
    return segment;
}

static void recycle_segment(skua__injector *injector, skua__segment *segment) {
    /* Releases this segment to its next user, and acquires the one that it displaces. */
    skua__free_lines(skua__exchange(&injector->spare, segment, acq_rel), sizeof *segment);
}

static void drop_holds(skua__injector *injector, skua__segment *segment, uint32_t count) {
    /* Every holder's accesses come before the last holder's recycling. */
    if (skua__fetch_sub(&segment->holds, count, acq_rel) == count) recycle_segment(injector, segment);
}

/* Spends a ticket past the end: moves the cursor to `index` of `next`, unless another thread has done so. */
static void move_cursor(skua__injector *injector, SKUA__ATOMIC(uint64_t) *cursor, uint64_t ticket,
                        const skua__segment *next, uint32_t index) {
    const uint64_t moved = start_of(next) + index;
    uint64_t seen = ticket + 1;
    uint32_t holds = 1;
    do {
        /* Publishes `next`, and acquires from return_ticket(). For a push, this shows the item, or sees it shown.
         * Unchecked seq_cst: on failure, it puts another thread's move before the pusher's next seq_cst load. In Relacy
         * acquire does that too, but not in C11 as compiled for POWER. */
        if (skua__cas(cursor, &seen, moved, seq_cst, seq_cst)) {
            holds += CURSOR_HOLD - (index_of(seen) - SLOTS);
            skua__fetch_add(&injector->segments_apart, cursor == &injector->tail ? 1 : -1, relaxed);
            break;
        }
    } while (same_segment(seen, ticket));
    drop_holds(injector, segment_of(ticket), holds);
}

/* Gives up a ticket past the end when there is no segment to move to, so that the index cannot creep upwards. */
static void return_ticket(skua__injector *injector, SKUA__ATOMIC(uint64_t) *cursor, uint64_t ticket) {
    uint64_t seen = ticket + 1;
    do {
        if (skua__cas(cursor, &seen, seen - 1, release, relaxed)) return; /* pairs with move_cursor() */
    } while (same_segment(seen, ticket));
    drop_holds(injector, segment_of(ticket), 1);
}

bool skua__injector_init(skua__injector *injector) {
    skua__store(&injector->spare, NULL, relaxed);
    skua__store(&injector->segments_apart, 0, relaxed);
    skua__segment *const first = obtain_segment(injector);
    skua__store(&injector->first, first, relaxed);
    skua__store(&injector->head, start_of(first), relaxed);
    skua__store(&injector->tail, start_of(first), relaxed);
    return first != NULL;
}

void skua__injector_destroy(skua__injector *injector) {
    skua__segment *segment = skua__load(&injector->first, relaxed);
    while (segment) {
        skua__segment *next = skua__load(&segment->next, relaxed);
        skua__free_lines(segment, sizeof *segment);
        segment = next;
    }
    skua__free_lines(skua__load(&injector->spare, relaxed), sizeof *segment);
}

typedef enum push_outcome { PUSHED, TRY_AGAIN, NO_MEMORY } push_outcome;

static SKUA__NOINLINE push_outcome push_past_end(skua__injector *injector, uint64_t ticket, const skua__item *item) {
    skua__segment *full = segment_of(ticket);
    skua__segment *next = skua__load(&full->next, acquire); /* pairs with the link below */
    push_outcome outcome = TRY_AGAIN;
    if (!next) {
        skua__segment *fresh = obtain_segment(injector);
        if (!fresh) {
            return_ticket(injector, &injector->tail, ticket);
            return NO_MEMORY;
        }
        fresh->slots[0].item = *item;
        skua__store(&fresh->slots[0].mark, fresh->lap + FILLED, relaxed);
        /* Whoever moves `tail` passes the segment's contents on, so it must have acquired them. */
        if (skua__cas(&full->next, &next, fresh, release, acquire)) {
            next = fresh;
            outcome = PUSHED;
        } else {
            recycle_segment(injector, fresh);
        }
    }
    move_cursor(injector, &injector->tail, ticket, next, 1);
    return outcome;
}

/* Several lines at a time, so that their misses overlap: on some CPUs the next atomic instruction waits for them. */
static void prefetch_slots(const skua__segment *segment, uint32_t first) {
    const uint32_t end = skua__min(first + PREFETCHED, (uint32_t)SLOTS);
    for (uint32_t i = first; i < end; i += SKUA__CACHE_LINE / sizeof(slot))
        skua__prefetch_for_write(&segment->slots[i]);
}

bool skua__injector_push(skua__injector *injector, const skua__item *item) {
    for (;;) {
        /* Acquires the segment from move_cursor(), and shows the item to skua__injector_is_empty(). */
        const uint64_t ticket = skua__fetch_add(&injector->tail, 1, seq_cst);
        if (SKUA__UNLIKELY(index_of(ticket) >= SLOTS)) {
            const push_outcome outcome = push_past_end(injector, ticket, item);
            if (outcome != TRY_AGAIN) return outcome == PUSHED;
            continue;
        }
        skua__segment *segment = segment_of(ticket);
        slot *mine = &segment->slots[index_of(ticket)];
        const uint32_t lap = segment->lap;
        if (index_of(ticket) % PREFETCHED == 0) prefetch_slots(segment, index_of(ticket) + PREFETCHED);
        mine->item = *item;
        /* Pairs with await_item(): releases the item, or acquires the segment from a consumer that has passed. */
        if (SKUA__LIKELY(skua__exchange(&mine->mark, lap + FILLED, acq_rel) != lap + PASSED)) return true;
        drop_holds(injector, segment, 1);
    }
}

/* Returns true once the slot is filled, or false having passed it, and with it its hold, to the producer. */
static bool await_item(slot *claimed, uint32_t lap) {
    for (int spins = 0; spins < PATIENCE; spins++) {
        if (SKUA__LIKELY(skua__load(&claimed->mark, acquire) == lap + FILLED)) return true;
        skua__spin_hint();
    }
    return skua__exchange(&claimed->mark, lap + PASSED, acq_rel) == lap + FILLED;
}

static size_t collect(skua__injector *injector, uint64_t ticket, size_t count, skua__item *out) {
    skua__segment *segment = segment_of(ticket);
    slot *claimed = &segment->slots[index_of(ticket)];
    const uint32_t lap = segment->lap;
    uint32_t taken = 0;
    for (size_t i = 0; i < count; i++)
        if (await_item(&claimed[i], lap)) out[taken++] = claimed[i].item;
    if (taken) drop_holds(injector, segment, taken);
    return taken;
}

static SKUA__NOINLINE void take_past_end(skua__injector *injector, uint64_t ticket) {
    /* Only now that the ticket pins the segment is it certain whether `tail` has left. Pairs with move_cursor(). */
    if (same_segment(ticket, skua__load(&injector->tail, acquire))) {
        return_ticket(injector, &injector->head, ticket);
        return;
    }
    skua__segment *spent = segment_of(ticket);
    skua__segment *const next = skua__load(&spent->next, relaxed);
    skua__cas(&injector->first, &spent, next, relaxed, relaxed);
    move_cursor(injector, &injector->head, ticket, next, 0);
}

size_t skua__injector_take(skua__injector *injector, skua__item *out, size_t max) {
    assert(max > 0);
    for (;;) {
        /* These two only size the claim. `head` comes first, lest it be in a later segment than `tail`.
         * Unchecked acquire: without it the claim could be too large, which wastes slots but loses nothing. */
        uint64_t head = skua__load(&injector->head, acquire);
        const size_t count = skua__min(max, tickets_between(head, skua__load(&injector->tail, relaxed)));
        if (count == 0) {
            if (skua__injector_is_empty(injector)) return 0;
            continue;
        }
        /* Acquires the segment from move_cursor(). */
        if (!skua__cas(&injector->head, &head, head + count, acquire, relaxed)) continue;
        if (index_of(head) >= SLOTS) {
            take_past_end(injector, head);
            continue;
        }
        const size_t taken = collect(injector, head, count, out);
        if (taken) return taken;
    }
}

bool skua__injector_is_empty(skua__injector *injector) {
    /* `tail` comes first: if the segment is reused between the loads, `head` has been through all of it. */
    const uint64_t tail = skua__load(&injector->tail, seq_cst);
    return tickets_between(skua__load(&injector->head, relaxed), tail) == 0;
}

size_t skua__injector_size(skua__injector *injector) {
    const int64_t from = skua__min(index_of(skua__load(&injector->head, relaxed)), SLOTS);
    const int64_t to = skua__min(index_of(skua__load(&injector->tail, relaxed)), SLOTS);
    return (size_t)skua__max(skua__load(&injector->segments_apart, relaxed) * SLOTS + to - from, (int64_t)0);
}
