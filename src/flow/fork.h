/* The side of fork and join that skua/fork.h does not inline. */
#ifndef SKUA_FLOW_FORK_H
#define SKUA_FLOW_FORK_H

#include <skua/fork.h>

/* Runs `fn(arg)` as a job of `pool`, and waits for it. From outside the pool it first waits for room. A plain
 * thread may run it itself, as a guest. Returns 0, -ESHUTDOWN or -ENOMEM. `call` is the public function, for dumps. */
int skua__run_as_job(skua_pool *pool, skua_task_fn *fn, void *arg, const char *call);

#endif
