/* Walks a tree in parallel and counts its regular files. */
#ifndef WC_WALK_H
#define WC_WALK_H

#include "count.h"

#include <skua/skua.h>
#include <stdbool.h>

typedef struct walk {
    bool quiet; /* do not name what cannot be read */
    totals sum;
    _Atomic uint64_t unreadable;
} walk;

/* Counts `path`, a directory or a regular file, on `pool`. `path` itself may be a symbolic link; none below it is
 * followed. What cannot be read is named on stderr and left out. Returns 0, or a negative errno if it cannot start. */
int walk_tree(walk *result, skua_pool *pool, const char *path);

#endif
