/* What a worker does when its own queues are empty. */
#ifndef SKUA_SCHED_SEARCH_H
#define SKUA_SCHED_SEARCH_H

#include "sched/worker.h"

/* Returns once the worker's queues have had work put in them, or with `leaves` set. Sleeps if need be. */
void skua__search(skua__worker *worker);

#endif
