/* Records of one cache line, for an owner that makes millions and has a lock of its own. A general allocator's
 * bookkeeping would cost several cache misses for each that is freed out of order. */
#ifndef SKUA_OS_CELLS_H
#define SKUA_OS_CELLS_H

#include "os/list.h"

/* Empty when zeroed. Not thread-safe. */
typedef struct skua__cells {
    skua__list open; /* the blocks that have room */
    size_t blocks, taken;
} skua__cells;

/* NULL if there is no memory. Neither call changes errno. */
void *skua__cell_alloc(skua__cells *cells);
void skua__cell_free(skua__cells *cells, void *memory);

/* Every cell has been freed. */
void skua__cells_destroy(skua__cells *cells);

#endif
