/* Blocking sections, and the ceiling on them. A task that would open one too many parks, first come, first served; so
 * sections never take a pool's last thread. */
#ifndef SKUA_POOL_BLOCKING_H
#define SKUA_POOL_BLOCKING_H

#include "pool/pool.h"

/* Like skua_blocking_begin(), for a call that must not move: at the ceiling, or on a guest, it returns false and
 * opens no section. */
bool skua__blocking_try_begin(void);

/* For a task that has ended inside a section. Its thread may have been altered, so no other task gets it. */
void skua__blocking_abandon(void);

/* What the monitor needs to know. */
typedef struct skua__section_counts {
    unsigned peak; /* since the last call */
    uint64_t ended;
    bool has_waiters;
} skua__section_counts;

skua__section_counts skua__sections_count(skua_pool *pool);

/* Admits the waiters that a higher ceiling has room for. */
void skua__sections_set_ceiling(skua_pool *pool, unsigned ceiling);

/* Whether another section may open. The last usable thread is kept for tasks that do not block. */
bool skua__sections_have_room(const skua_pool *pool);

#endif
