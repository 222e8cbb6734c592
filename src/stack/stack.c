/* Stacks are carved from mappings, in which guards and stacks alternate. A stack is first carved (given its guard and
 * its top page), and from then on is either taken or free. Carving is lazy, and in batches that grow with the arena, so
 * a small pool pays for what it uses and a burst shares its system calls.
 *
 * A mapping is unmapped when its last stack is freed. Nothing else frees its page tables, since guard regions are
 * entries in them. So mappings are small: a stack that outlives a burst keeps only its neighbours' page tables. */
#include "stack/stack.h"

#include "base/minmax.h"
#include "base/tuning.h"
#include "os/memory.h"
#include "os/pages.h"
#include "os/sanitizer.h"
#include "stack/guard.h"

#include <assert.h>
#include <stdlib.h>

enum { HOST_ROOM = 32 << 20 }; /* of skua__pages_room(): only an arena's first stacks may take it from the host */

/* The fields that change are under the arena's lock. */
typedef struct skua__stack_mapping {
    skua__node node; /* in the arena's `open` or `full` */
    char *memory;
    size_t stride; /* the size of a stack and its guard */
    size_t capacity;
    size_t carved; /* stacks[0..carved) have been set up, or are being set up by a thread that counts them as taken */
    size_t taken;
    skua__stack *free;
    skua__stack stacks[];
} skua__stack_mapping;

static size_t record_size(size_t capacity) { return sizeof(skua__stack_mapping) + capacity * sizeof(skua__stack); }
static skua__stack_mapping *mapping_of(skua__node *node) {
    return node ? SKUA__CONTAINER(node, skua__stack_mapping, node) : NULL;
}

static size_t choose_stride(const skua__stack_arena *arena, size_t existing) {
    const bool is_wide = existing < SKUA__WIDE_GUARDS && !skua__pages_are_limited();
    /* An odd number of pages, or the stacks' top pages would all compete for a few sets of the TLB. */
    return (arena->stack_size + (is_wide ? SKUA__WIDE_GUARD_SIZE : SKUA__GUARD_SIZE)) | skua__page_size();
}

/* How many stacks a new mapping should hold, when the arena has `existing`. 0 if that would leave the host no room. */
static size_t choose_capacity(size_t stride, size_t existing) {
    const size_t doubling = skua__min(skua__max(existing, SKUA__FIRST_MAPPING_STACKS), SKUA__USUAL_MAPPING_STACKS);
    const size_t wanted =
        skua__min(skua__max(doubling, existing / SKUA__MAPPING_DIVISOR), SKUA__MAX_MAPPING_BYTES / stride + 1);
    const size_t room = skua__pages_room();
    const size_t spare = room > HOST_ROOM ? (room - HOST_ROOM) / stride : 0;
    /* Half, since another thread may be taking its share of the same room. */
    return skua__max(skua__min(wanted, spare / 2), existing < SKUA__FIRST_MAPPING_STACKS);
}

static skua__stack_mapping *mapping_create(const skua__stack_arena *arena, size_t existing) {
    const size_t stride = choose_stride(arena, existing);
    for (size_t capacity = choose_capacity(stride, existing); capacity > 0; capacity /= 2) {
        skua__stack_mapping *mapping = skua__alloc(record_size(capacity));
        if (!mapping) continue;
        *mapping =
            (skua__stack_mapping){.memory = skua__pages_map(capacity * stride), .stride = stride, .capacity = capacity};
        if (mapping->memory) return mapping;
        skua__free(mapping, record_size(capacity));
    }
    return NULL;
}

static void mappings_destroy(skua__list *mappings) {
    for (skua__stack_mapping *mapping; (mapping = mapping_of(skua__list_pop(mappings)));) {
        for (size_t i = 0; i < mapping->carved; i++) VALGRIND_STACK_DEREGISTER(mapping->stacks[i].valgrind_id);
        skua__guards_forget(mapping->stacks, mapping->carved);
        skua__pages_unmap(mapping->memory, mapping->capacity * mapping->stride);
        skua__free(mapping, record_size(mapping->capacity));
    }
}

/* Sets up stacks[first..first + count). They go from the top down, since skua__pages_map() touched the top page. */
static void carve(const skua__stack_arena *arena, skua__stack_mapping *mapping, size_t first, size_t count) {
    skua__stack *stacks = &mapping->stacks[first];
    const uint32_t guard_size = (uint32_t)(mapping->stride - arena->stack_size);
    for (size_t i = 0; i < count; i++) {
        char *top = mapping->memory + (mapping->capacity - first - i) * mapping->stride;
        stacks[i] =
            (skua__stack){.bottom = top - arena->stack_size, .top = top, .guard_size = guard_size, .mapping = mapping};
        stacks[i].valgrind_id = VALGRIND_STACK_REGISTER(stacks[i].bottom, top - 1);
    }
    skua__guards_install(stacks, count);
    /* Faults in a row are cheaper than scattered ones, and than asking the kernel to populate each page. */
    for (size_t i = 0; i < count; i++) ((volatile char *)stacks[i].top)[-1] = 0;
}

/* Under the lock. */
static void count_taken(skua__stack_arena *arena, skua__stack_mapping *mapping, size_t count) {
    mapping->taken += count;
    assert(mapping->taken <= mapping->carved && mapping->carved <= mapping->capacity);
    if (mapping->taken < mapping->capacity) return;
    skua__list_remove(&arena->open, &mapping->node);
    skua__list_append(&arena->full, &mapping->node);
}

/* Under the lock. */
static void put_back(skua__stack_arena *arena, skua__stack *stack) {
    skua__stack_mapping *mapping = stack->mapping;
    assert(mapping->taken > 0);
    if (mapping->taken-- == mapping->capacity) {
        skua__list_remove(&arena->full, &mapping->node);
        skua__list_prepend(&arena->open, &mapping->node);
    }
    stack->next_free = mapping->free;
    mapping->free = stack;
}

/* Under the lock, which it drops meanwhile. Returns one new stack, and leaves the rest of its batch free. */
static skua__stack *take_uncarved(skua__stack_arena *arena, skua__stack_mapping *mapping) {
    const size_t first = mapping->carved;
    const size_t batch = skua__min(skua__max(arena->capacity / SKUA__CARVE_DIVISOR, 1), SKUA__PAGES_BATCH);
    const size_t count = skua__min(batch, mapping->capacity - first);
    mapping->carved += count;
    count_taken(arena, mapping, count);
    skua__lock_release(&arena->lock);
    carve(arena, mapping, first, count);
    skua__lock_take(&arena->lock);
    for (size_t i = count - 1; i > 0; i--) put_back(arena, &mapping->stacks[first + i]);
    return &mapping->stacks[first];
}

/* Under the lock, which it drops meanwhile. Returns an open mapping, or NULL. One thread maps at a time: the kernel
 * would make the others wait anyway, and each would then add a mapping of its own. */
static skua__stack_mapping *grow(skua__stack_arena *arena) {
    skua__lock_release(&arena->lock);
    skua__lock_take(&arena->growth_lock);
    skua__lock_take(&arena->lock);
    if (skua__list_is_empty(&arena->open)) {
        const size_t existing = arena->capacity;
        skua__lock_release(&arena->lock);
        skua__stack_mapping *const mapping = mapping_create(arena, existing);
        skua__lock_take(&arena->lock);
        if (mapping) {
            arena->capacity += mapping->capacity;
            /* First, even if another has opened meanwhile: a mapping that is never taken from is never unmapped. */
            skua__list_prepend(&arena->open, &mapping->node);
        }
    }
    skua__lock_release(&arena->growth_lock);
    return mapping_of(arena->open.first);
}

void skua__stack_arena_init(skua__stack_arena *arena, size_t stack_size) {
    const size_t page = skua__page_size();
    /* The clamp keeps sums from overflowing; a size anywhere near it fails to map. */
    const size_t clamped = skua__min(skua__max(stack_size, 1), PTRDIFF_MAX / 2);
    *arena = (skua__stack_arena){.stack_size = (clamped + page - 1) / page * page};
}

void skua__stack_arena_destroy(skua__stack_arena *arena) {
    mappings_destroy(&arena->open);
    mappings_destroy(&arena->full);
    arena->capacity = 0;
}

skua__stack *skua__stack_alloc(skua__stack_arena *arena) {
    skua__lock_take(&arena->lock);
    skua__stack_mapping *mapping = skua__list_is_empty(&arena->open) ? grow(arena) : mapping_of(arena->open.first);
    skua__stack *stack = mapping ? mapping->free : NULL;
    if (stack) {
        mapping->free = stack->next_free;
        count_taken(arena, mapping, 1);
    } else if (mapping) {
        stack = take_uncarved(arena, mapping);
    }
    skua__lock_release(&arena->lock);
    return stack;
}

static int compare_addresses(const void *a, const void *b) {
    const skua__stack *const *const left = a;
    const skua__stack *const *const right = b;
    return SKUA__COMPARE((uintptr_t)(*left)->bottom, (uintptr_t)(*right)->bottom);
}

/* Adjacent stacks are discarded as one range, which leaves the guards between them in place. */
static void discard(const skua__stack_arena *arena, skua__stack *const *stacks, size_t count) {
    const skua__stack *sorted[SKUA__PAGES_BATCH] = {0};
    for (size_t i = 0; i < count; i++) sorted[i] = stacks[i];
    qsort((void *)sorted, count, sizeof(skua__stack *), compare_addresses);
    struct iovec ranges[SKUA__PAGES_BATCH] = {0};
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && sorted[i]->bottom - sorted[i]->guard_size == sorted[i - 1]->top) {
            ranges[used - 1].iov_len += sorted[i]->mapping->stride;
        } else {
            ranges[used++] = (struct iovec){sorted[i]->bottom, arena->stack_size};
        }
    }
    skua__pages_discard(ranges, used);
}

static void free_batch(skua__stack_arena *arena, skua__stack *const *stacks, size_t count) {
    discard(arena, stacks, count);
    skua__list unused = {0};
    skua__lock_take(&arena->lock);
    for (size_t i = 0; i < count; i++) {
        skua__stack_mapping *mapping = stacks[i]->mapping;
        put_back(arena, stacks[i]);
        if (mapping->taken > 0) continue;
        arena->capacity -= mapping->capacity;
        skua__list_remove(&arena->open, &mapping->node);
        skua__list_append(&unused, &mapping->node);
    }
    skua__lock_release(&arena->lock);
    mappings_destroy(&unused);
}

void skua__stack_free(skua__stack_arena *arena, skua__stack *const *stacks, size_t count) {
    for (size_t done = 0; done < count; done += SKUA__PAGES_BATCH) {
        free_batch(arena, stacks + done, skua__min(count - done, SKUA__PAGES_BATCH));
    }
}
