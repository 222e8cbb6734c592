#include "common/tasks.h"

#include <stdlib.h>

skua_pool *new_pool(long workers) {
    skua_pool *pool = NULL;
    MUST(skua_pool_create(&pool, &(skua_pool_options){.workers = (unsigned)workers}));
    return pool;
}

typedef struct single {
    skua_task_fn *fn;
    void *arg;
    skua_waitgroup done;
} single;

static void run_single(void *arg) {
    single *task = arg;
    task->fn(task->arg);
    skua_waitgroup_done(&task->done);
}

void run_as_task(skua_pool *pool, skua_task_fn *fn, void *arg) {
    single task = {.fn = fn, .arg = arg};
    skua_waitgroup_add(&task.done, 1);
    MUST(skua_spawn(pool, run_single, &task));
    MUST(skua_waitgroup_wait(&task.done, SKUA_FOREVER));
}

typedef struct member {
    void (*fn)(long index, void *context);
    long index;
    void *context;
    skua_waitgroup *done;
} member;

static void run_member(void *arg) {
    const member *task = arg;
    task->fn(task->index, task->context);
    skua_waitgroup_done(task->done);
}

void run_tasks(long count, void (*fn)(long index, void *context), void *context) {
    member *members = new_array(count, sizeof *members);
    skua_waitgroup done = {0};
    skua_waitgroup_add(&done, (size_t)count);
    for (long i = 0; i < count; i++) {
        members[i] = (member){fn, i, context, &done};
        MUST(skua_spawn(NULL, run_member, &members[i]));
    }
    MUST(skua_waitgroup_wait(&done, SKUA_FOREVER));
    free(members);
}
