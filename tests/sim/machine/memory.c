/* Replaces src/os/memory.c and pages.c, and knows which bytes may be touched: not those of a freed block, between
 * blocks, in a guard, in an unmapped stack, or just below the stack pointer of a suspended stack. */
#include "os/memory.h"

#include "machine/machine.h"
#include "os/pages.h"
#include "pool/overflow.h"

#include <string.h>
#include <sys/mman.h>

/* Takes the cache line before each block. */
typedef struct header {
    _Alignas(64) size_t size;
    const void *allocated_by, *freed_by;
} header;

enum { POPPED = PAGE, GUARD, UNMAPPED }; /* pages that are dead throughout */
enum { JUNK = 0xa5 };

bool *granule_is_live;
uint16_t *page_dead_below;

static size_t heap_used, heap_forgiven, stacks_used, stack_bytes_mapped;
static unsigned faults_left, fault_odds;
static bool has_injected, lacks_guard_regions;

static void *map(uintptr_t address, size_t size) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED_NOREPLACE : 0);
    void *const memory = mmap((void *)address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) sim_fail("cannot map %zu bytes", size);
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void *memory_reserve(size_t size) { return map(0, size); }

void memory_init(void) {
    map(ARENA, ARENA_SIZE);
    granule_is_live = memory_reserve(HEAP_SIZE / GRANULE);
    page_dead_below = memory_reserve(ARENA_SIZE / PAGE * sizeof *page_dead_below);
}

void sim_inject_faults(unsigned count) {
    faults_left = count;
    fault_odds = (unsigned)sim_scaled(1, 6);
    lacks_guard_regions = sim_one_in(2);
}

bool sim_has_injected_fault(void) { return has_injected; }

bool should_fail(void) {
    static bool failed_last; /* shortages last */
    failed_last = faults_left > 0 && (sim_one_in(fault_odds) || (failed_last && !sim_one_in(4)));
    faults_left -= failed_last;
    has_injected |= failed_last;
    return failed_last;
}

/* ---- The heap ---- */

static size_t footprint(size_t size) {
    return sizeof(header) + (size + sizeof(header) - 1) / sizeof(header) * sizeof(header);
}
static header *header_at(size_t offset) { return (header *)(ARENA + offset); }

static void set_live(const void *memory, size_t size, bool live) {
    memset(&granule_is_live[((uintptr_t)memory - ARENA) / GRANULE], live, (size + GRANULE - 1) / GRANULE);
}

static void *allocate(size_t size, int fill, const void *caller) {
    if (fill == JUNK) policy_memory_call(MEMORY_HEAP, 1, caller);
    if (size > HEAP_SIZE || heap_used + footprint(size) > HEAP_SIZE) sim_fail("the heap is full");
    header *const block = header_at(heap_used);
    heap_used += footprint(size);
    *block = (header){size, caller, NULL};
    set_live(block, footprint(size), false);
    set_live(block + 1, size, true);
    return memset(block + 1, fill, size);
}

static void release(void *memory, size_t size, const void *caller) {
    header *const block = (header *)memory - 1;
    if (block->freed_by) memory_fault(memory);
    if (size != block->size) sim_fail("a block of %zu bytes is freed as %zu", block->size, size);
    block->freed_by = caller;
    set_live(memory, size, false);
}

void *sim_alloc(size_t size) { return allocate(size, 0, CALLER); }
void sim_free(void *memory) { release(memory, ((header *)memory - 1)->size, CALLER); }

void *skua__alloc(size_t size) { return should_fail() ? NULL : allocate(size, JUNK, CALLER); }
void *skua__alloc_lines(size_t size) { return should_fail() ? NULL : allocate(size, 0, CALLER); }

void skua__free(void *memory, size_t size) {
    if (memory) release(memory, size, CALLER);
}

/* Only the slab allocator, which is replaced, needs more alignment than a cache line. */
void *skua__alloc_aligned(size_t size) { return should_fail() ? NULL : allocate(size, JUNK, CALLER); }

void skua__free_aligned(void *memory, size_t size) {
    if (memory) release(memory, size, CALLER);
}

void skua__free_lines(void *memory, size_t size) {
    if (memory) release(memory, size, CALLER);
}

static void describe(const header *block) {
    fprintf(stderr, "block %p of %zu bytes\n  allocated in ", (const void *)(block + 1), block->size);
    print_place(stderr, block->allocated_by);
    if (!block->freed_by) return;
    fputs("  freed in ", stderr);
    print_place(stderr, block->freed_by);
}

void sim_forgive_leaks(void) { heap_forgiven = heap_used; }

void memory_check_leaks(void) {
    for (size_t offset = heap_forgiven; offset < heap_used; offset += footprint(header_at(offset)->size)) {
        if (header_at(offset)->freed_by) continue;
        describe(header_at(offset));
        sim_fail("leak: a block is never freed");
    }
    if (stack_bytes_mapped) sim_fail("leak: %zu bytes of stacks are never unmapped", stack_bytes_mapped);
}

const void *memory_origin(const void *address, size_t *offset) {
    static size_t start; /* of the block that was found last */
    const size_t target = (uintptr_t)address - ARENA;
    if (target < start) start = 0;
    while (start < heap_used && start + footprint(header_at(start)->size) <= target)
        start += footprint(header_at(start)->size);
    *offset = target - start - sizeof(header);
    return header_at(start)->allocated_by;
}

void memory_fault(const void *address) {
    const size_t target = (uintptr_t)address - ARENA;
    if (target >= HEAP_SIZE) {
        const uint16_t page = page_dead_below[target / PAGE];
        sim_fail("use after free: %p is in %s", address,
                 page == GUARD      ? "a guard"
                 : page == UNMAPPED ? "an unmapped stack"
                                    : "a frame that has returned");
    }
    size_t offset = 0;
    memory_origin(address, &offset);
    const header *const block = header_at(target - offset - sizeof(header));
    describe(block);
    sim_fail("%s: %p", block->freed_by ? "use after free" : "out of bounds", address);
}

/* ---- Stacks ---- */

static uint16_t *page_of(const void *address) { return &page_dead_below[((uintptr_t)address - ARENA) / PAGE]; }

static void set_pages(const void *memory, size_t size, uint16_t state) {
    for (uint16_t *page = page_of(memory), *const end = page + size / PAGE; page < end; page++) *page = state;
}

char *memory_map_stack(size_t size) {
    if (HEAP_SIZE + stacks_used + size > ARENA_SIZE) sim_fail("no room is left for stacks");
    char *const memory = (char *)(ARENA + HEAP_SIZE + stacks_used);
    stacks_used += size;
    set_pages(memory, size, 0);
    return memory;
}

size_t skua__page_size(void) { return PAGE; }
size_t skua__pages_room(void) { return SIZE_MAX; }
bool skua__pages_are_limited(void) { return true; } /* narrow guards are quicker to mark */

void skua__pages_prefault(void *start, size_t size) { (void)start, (void)size; }

char *skua__pages_map(size_t size) {
    if (should_fail()) return NULL;
    policy_memory_call(MEMORY_MAP, 1, CALLER);
    stack_bytes_mapped += size;
    return memory_map_stack(size);
}

void skua__pages_unmap(char *memory, size_t size) { /* NOLINT(readability-non-const-parameter) */
    policy_memory_call(MEMORY_PROTECT, 1, CALLER);
    stack_bytes_mapped -= size;
    set_pages(memory, size, UNMAPPED);
}

void skua__pages_discard(const struct iovec *ranges, size_t count) {
    policy_memory_call(MEMORY_DISCARD, count, CALLER);
    for (const struct iovec *range = ranges; range < ranges + count; range++) {
        /* A range that ends below a suspended stack's pointer ends in the page before it. */
        for (unsigned i = 0; i < thread_count; i++)
            if ((uintptr_t)threads[i]->host.resumed_at - (uintptr_t)range->iov_base < range->iov_len + PAGE)
                sim_fail("pages are discarded from the stack that %s is on", threads[i]->name);
        for (uint16_t *page = page_of(range->iov_base), *const end = page + range->iov_len / PAGE; page < end; page++)
            if (*page != GUARD) *page = 0;
    }
}

/* These replace pool/overflow.c: simulated threads get no signals. */
void skua__overflow_handler_install(void) {}
char *skua__signal_stack_create(void) { return NULL; }
bool skua__signal_stack_ensure(void) { return true; }
void skua__signal_stack_destroy(char *memory) { (void)memory; } /* NOLINT(readability-non-const-parameter) */

bool skua__pages_install_guards(const struct iovec *ranges, size_t count) {
    if (lacks_guard_regions) return false;
    policy_memory_call(MEMORY_GUARD, count, CALLER);
    for (size_t i = 0; i < count; i++) set_pages(ranges[i].iov_base, ranges[i].iov_len, GUARD);
    return true;
}

static bool protect(struct iovec range, uint16_t state) {
    if (should_fail()) return false;
    policy_memory_call(MEMORY_PROTECT, 1, CALLER);
    set_pages(range.iov_base, range.iov_len, state);
    return true;
}

bool skua__pages_forbid(struct iovec range) { return protect(range, GUARD); }
bool skua__pages_allow(struct iovec range) { return protect(range, 0); }

WRAP(void *, skua__context_swap, (void **save, void *resume, void *message)) {
    const char *const frame = __builtin_frame_address(0);
    if (self) self->host.resumed_at = resume;
    if ((uintptr_t)frame - ARENA >= ARENA_SIZE) return __real_skua__context_swap(save, resume, message);
    uint16_t *const page = page_of(frame);
    const uint16_t below = page[-1];
    page[0] = (uint16_t)((uintptr_t)frame % PAGE);
    if (below == 0) page[-1] = POPPED;
    message = __real_skua__context_swap(save, resume, message);
    page[0] = 0;
    if (below == 0) page[-1] = 0;
    return message;
}
