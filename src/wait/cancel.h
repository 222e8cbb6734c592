/* A task's place in the tree of scopes. */
#ifndef SKUA_WAIT_CANCEL_H
#define SKUA_WAIT_CANCEL_H

#include "task/task.h"

/* Whether the calling task is cancelled and not shielded. From now on, cancellation will also end its open waits.
 * May take the lock of a scope, so call it with no lock held. */
bool skua__task_watch_cancellation(skua__task *task);

/* -ECANCELED, -ETIMEDOUT if the task's deadline has passed, or 0. Writes nothing. */
int skua__task_interruption(skua__task *task);

/* Attaches `link` so that it is told when the calling task is cancelled, until that task ends. Does nothing on a plain
 * thread or inside a shield. False if the task is cancelled already: the link is then not told. */
bool skua__task_adopt(skua__task *task, skua__link *link, skua__link_fn *on_cancel);

/* Cancels a task that is kept from vanishing, and all below it. */
void skua__task_cancel(skua__task *task);

#endif
