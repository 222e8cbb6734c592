/* Replaces the real header in the simulator: each cell is on the checked heap, so that a use after free shows. */
#ifndef SKUA_OS_CELLS_H
#define SKUA_OS_CELLS_H

#include "os/compiler.h"
#include "os/memory.h"

typedef struct skua__cells {
    size_t taken;
} skua__cells;

static inline void *skua__cell_alloc(skua__cells *cells) {
    void *const memory = skua__alloc(SKUA__CACHE_LINE);
    cells->taken += memory != NULL;
    return memory;
}

static inline void skua__cell_free(skua__cells *cells, void *memory) {
    cells->taken--;
    skua__free(memory, SKUA__CACHE_LINE);
}

#define skua__cell_is_easily_freed(memory) (((const skua__alarm *)(memory))->home->cells.taken > 1)

static inline void skua__cell_put_back(skua__cells *cells, void *memory) { skua__cell_free(cells, memory); }
static inline void skua__cells_destroy(skua__cells *cells) { (void)cells; }

#endif
