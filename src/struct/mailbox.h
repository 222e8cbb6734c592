/* A FIFO that needs no memory, for what must not fail to be queued. Any thread may use either end. */
#ifndef SKUA_STRUCT_MAILBOX_H
#define SKUA_STRUCT_MAILBOX_H

#include "os/list.h"
#include "os/lock.h"

typedef struct skua__mailbox {
    skua__lock lock;
    SKUA__ATOMIC(size_t) count; /* written under the lock */
    skua__list nodes;
} skua__mailbox;

/* Raises `count` with seq_cst, which pairs with a sleeper's last look at it. */
void skua__mailbox_put(skua__mailbox *mailbox, skua__node *node);

/* Removes the oldest nodes: a fair share for one of `takers`, and at most `max`. */
skua__list skua__mailbox_take(skua__mailbox *mailbox, size_t takers, size_t max);

#endif
