#include "worker/fiber_store.h"

#include "base/minmax.h"
#include "base/tuning.h"
#include "os/sanitizer.h"

#include <assert.h>

enum {
    BATCH = SKUA__CACHED_FIBERS / 2,
    FRAME_ALLOWANCE = 2048, /* for Skua's own frames between the check for room and the job's first */
};

static skua__fiber *create(skua__fiber_store *store) {
    skua__stack *const stack = skua__stack_alloc(&store->arena);
    if (!stack) return NULL;
    const size_t lines = (sizeof(skua__fiber) + SKUA__CACHE_LINE - 1) / SKUA__CACHE_LINE +
                         skua__load(&store->count, relaxed) % SKUA__STACK_STAGGER_LINES;
    char *const top = stack->top - lines * SKUA__CACHE_LINE;
    skua__fiber *const fiber = (skua__fiber *)(void *)top;
    (void)VALGRIND_MAKE_MEM_UNDEFINED(fiber, sizeof *fiber); /* the stack's last user may have had frames there */
    *fiber =
        (skua__fiber){.borrows_guard = stack->borrows_guard, .stack = stack, .store = store, .task.pool = store->pool};
    skua__store(&fiber->has_slow_entry, true, relaxed); /* it is CLEAN */
    skua__task_set_stack_floor(&fiber->task, skua__stack_floor(stack));
    skua__context_init(&fiber->context, stack->bottom, top, store->entry);
    skua__lock_take(&store->all_lock);
    skua__list_append(&store->all, &fiber->registered);
    skua__store(&store->count, skua__load(&store->count, relaxed) + 1, relaxed);
    skua__lock_release(&store->all_lock);
    return fiber;
}

uintptr_t skua__stack_floor(const skua__stack *stack) {
    return (uintptr_t)stack->bottom + (size_t)(stack->top - stack->bottom) / 2 + FRAME_ALLOWANCE;
}

/* Destroys a batch of the fibers that have been in the store for a whole period, least recently used first. */
static void trim(skua__timer_entry *timer) {
    skua__fiber_store *const store = SKUA__CONTAINER(timer, skua__fiber_store, trim);
    if (!skua__lock_try(&store->keep_lock)) {
        skua__timer_arm(timer, skua__clock_now() + SKUA__FIBER_TRIM_NS);
        return;
    }
    skua__list unused = {0};
    size_t count = 0;
    skua__lock_take(&store->free_lock);
    for (; count < SKUA__FIBER_TRIM_BATCH && count < store->unused_count; count++) {
        skua__node *const node = store->free.last;
        skua__list_remove(&store->free, node);
        skua__list_append(&unused, node);
    }
    store->free_count -= count;
    store->unused_count -= count;
    const bool unfinished = store->unused_count > 0;
    if (!unfinished) store->unused_count = store->free_count;
    const bool again = store->trim_armed = store->free_count > 0;
    skua__lock_release(&store->free_lock);

    for (skua__node *node = unused.first; node; node = node->next)
        skua__scavenger_forget(&store->scavenger, skua__fiber_at(node));
    skua__stack *stacks[SKUA__FIBER_TRIM_BATCH];
    skua__lock_take(&store->all_lock);
    for (size_t i = 0; i < count; i++) {
        skua__fiber *const fiber = skua__fiber_at(skua__list_pop(&unused));
        skua__list_remove(&store->all, &fiber->registered);
        skua__context_destroy(&fiber->context);
        stacks[i] = fiber->stack;
    }
    skua__store(&store->count, skua__load(&store->count, relaxed) - count, relaxed);
    skua__lock_release(&store->all_lock);
    skua__lock_release(&store->keep_lock);
    skua__stack_free(&store->arena, stacks, count);
    if (again)
        skua__timer_arm(timer, skua__clock_now() + (unfinished ? SKUA__STACK_UPKEEP_PAUSE_NS : SKUA__FIBER_TRIM_NS));
}

void skua__fiber_store_init(skua__fiber_store *store, size_t stack_size, skua_pool *pool, skua__timers *timers,
                            skua__context_entry *entry) {
    store->pool = pool;
    store->entry = entry;
    store->trim.home = timers;
    skua__scavenger_init(&store->scavenger, timers);
    skua__stack_arena_init(&store->arena, stack_size);
    store->trim.fire = trim;
}

void skua__fiber_store_destroy(skua__fiber_store *store) {
    skua__lock_take(&store->keep_lock);
    for (skua__node *node; (node = skua__list_pop(&store->all));)
        skua__context_destroy(&SKUA__CONTAINER(node, skua__fiber, registered)->context);
    skua__lock_release(&store->keep_lock);
    skua__stack_arena_destroy(&store->arena);
}

bool skua__fiber_cache_fill(skua__fiber_cache *cache, skua__fiber_store *store) {
    assert(cache->count == 0);
    skua__lock_take(&store->free_lock);
    cache->count = (unsigned)skua__min(store->free_count, BATCH);
    for (unsigned i = cache->count; i > 0; i--) cache->fibers[i - 1] = skua__fiber_at(skua__list_pop(&store->free));
    store->free_count -= cache->count;
    if (store->unused_count > store->free_count) store->unused_count = store->free_count;
    skua__lock_release(&store->free_lock);
    if (cache->count == 0 && (cache->fibers[0] = create(store))) cache->count = 1;
    return cache->count > 0;
}

void skua__fiber_cache_spill(skua__fiber_cache *cache, skua__fiber_store *store, unsigned count) {
    assert(count <= cache->count);
    if (count == 0) return;
    skua__lock_take(&store->free_lock);
    for (unsigned i = 0; i < count; i++) skua__list_prepend(&store->free, &cache->fibers[i]->node);
    store->free_count += count;
    const bool arm = !store->trim_armed;
    if (arm) store->unused_count = store->free_count;
    store->trim_armed = true;
    skua__lock_release(&store->free_lock);
    cache->count -= count;
    for (unsigned i = 0; i < cache->count; i++) cache->fibers[i] = cache->fibers[i + count];
    if (arm) skua__timer_arm(&store->trim, skua__clock_now() + SKUA__FIBER_TRIM_NS);
}

bool skua__fiber_enter_slowly(skua__fiber *fiber) {
    skua__scavenger *const scavenger = &fiber->store->scavenger;
    /* A worker that comes from its thread's own stack leaves nothing to scavenge, so a new pool arms no timer. */
    if (skua__scavenger_watch(scavenger, fiber) && skua__fiber_of(skua__task_here())->stack)
        skua__scavenger_request_pass(scavenger);
    if (skua__stack_enter(fiber->stack)) return true;
    skua__store(&fiber->on_cpu, false, release); /* as in skua__fiber_leave() */
    return false;
}
