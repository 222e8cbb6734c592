/* Cells are carved from aligned blocks. A block is freed with its last cell, unless the others have little room: so at
 * most one is empty, and half a block of cells is taken between freeing one block and needing another. */
#include "os/cells.h"

#include "os/compiler.h"
#include "os/memory.h"
#include "os/pages.h"
#include "os/sanitizer.h"

#include <stdint.h>

#if SKUA__ASAN || defined(SKUA__CELLS_APART) /* nothing may be reused at once, and a leak must show */
enum { BLOCK_SIZE = 2 * SKUA__CACHE_LINE, KEEPS_SPARE = false };
#else
enum { BLOCK_SIZE = 128 << 10, KEEPS_SPARE = true };
#endif
enum { CELLS = BLOCK_SIZE / SKUA__CACHE_LINE - 1 };

typedef struct SKUA__OVERLAY cell {
    alignas(SKUA__CACHE_LINE) struct cell *next;
} cell;

typedef struct block {
    skua__node node;
    cell *free; /* with those that are taken, these are the first in `cells` */
    size_t taken;
    cell cells[CELLS];
} block;

static SKUA__COLD bool grow(skua__cells *cells) {
    block *const fresh = skua__alloc_aligned(BLOCK_SIZE);
    if (!fresh) return false;
    if (cells->blocks++ > 0) skua__pages_prefault_span(fresh, BLOCK_SIZE);
    fresh->free = NULL;
    fresh->taken = 0;
    skua__list_append(&cells->open, &fresh->node);
    return true;
}

static SKUA__COLD void shrink(skua__cells *cells, block *empty) {
    skua__list_remove(&cells->open, &empty->node);
    cells->blocks--;
    skua__free_aligned(empty, BLOCK_SIZE);
}

void *skua__cell_alloc(skua__cells *cells) {
    if (skua__list_is_empty(&cells->open) && !grow(cells)) return NULL;
    block *const home = SKUA__CONTAINER(cells->open.first, block, node);
    cell *const taken = home->free ? home->free : &home->cells[home->taken];
    if (home->free) home->free = taken->next;
    cells->taken++;
    if (++home->taken == CELLS) skua__list_pop(&cells->open);
    return taken;
}

/* When one block is empty. */
static size_t room_in_others(const skua__cells *cells) { return (cells->blocks - 1) * CELLS - cells->taken; }

void skua__cell_free(skua__cells *cells, void *memory) {
    cell *const freed = memory;
    block *const home = (block *)((uintptr_t)freed & ~(uintptr_t)(BLOCK_SIZE - 1));
    freed->next = home->free;
    home->free = freed;
    cells->taken--;
    if (home->taken-- == CELLS) skua__list_append(&cells->open, &home->node);
    if (home->taken == 0 && (!KEEPS_SPARE || room_in_others(cells) > CELLS / 2)) shrink(cells, home);
}

void skua__cells_destroy(skua__cells *cells) {
    while (!skua__list_is_empty(&cells->open)) shrink(cells, SKUA__CONTAINER(cells->open.first, block, node));
}
