/* A snapshot does not stop the pool. It only keeps fibers from being freed, and holds up their creation for a moment.
 * For each fiber:
 *
 * 1. Read its state.
 * 2. Copy its name and unwind its stack, either of which may change meanwhile.
 * 3. Read its state again. If that has changed, go back to step 2; after a few tries, do without the backtrace. */
#include "debug/snapshot.h"

#include "base/minmax.h"
#include "debug/sample.h"
#include "debug/text_reader.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE = 128, ATTEMPTS = 3, SAMPLING_TIME = 1000000000 /* for all running tasks together */ };

typedef struct collector {
    skua_pool *pool;
    skua__unwinder unwinder;
    skua__text_reader reader;
    int64_t sampling_end;
} collector;

typedef struct fiber_state {
    bool on_cpu, is_claimed;
    skua_task_fn *fn;
    const char *name, *call;
    const void *object;
    uint64_t id;
    int64_t since;
    skua__registers saved; /* if it is not on a CPU */
} fiber_state;

static fiber_state read_fiber(const skua__fiber *fiber) {
    fiber_state seen = {.on_cpu = skua__load(&fiber->on_cpu, acquire)}; /* pairs with the end of a switch */
    seen.fn = skua__load(&fiber->fn, relaxed);
    seen.name = skua__load(&fiber->task.name, acquire); /* pairs with skua_task_set_name() */
    seen.id = skua__load(&fiber->task.id, relaxed);
    if (seen.on_cpu) return seen;
    seen.is_claimed = skua__load(&fiber->task.claim.state, relaxed) == SKUA__CLAIM_CLOSED;
    seen.call = skua__load(&fiber->waits_in, relaxed);
    seen.object = skua__load(&fiber->waits_on, relaxed);
    seen.since = skua__load(&fiber->waits_since, relaxed);
    seen.saved.sp = skua__context_frame(&fiber->context, &seen.saved.pc, &seen.saved.fp);
    seen.saved.pc--;
    return seen;
}

static bool states_are_equal(const fiber_state *a, const fiber_state *b) {
    return a->on_cpu == b->on_cpu && a->fn == b->fn && a->name == b->name && a->id == b->id && a->call == b->call &&
           a->since == b->since && a->saved.sp == b->saved.sp && a->saved.pc == b->saved.pc;
}

static const skua__worker *worker_on(const skua_pool *pool, const skua__fiber *fiber) {
    for (unsigned i = 0; i < skua__sched_worker_count(&pool->sched); i++)
        if (skua__peek_word(&pool->sched.workers[i]->head.task) == (uintptr_t)&fiber->task.head)
            return pool->sched.workers[i];
    return NULL;
}

static SKUA__NOINLINE void unwind_caller(skua__unwinder *unwinder, skua__stack_view stack, skua__backtrace *out) {
    const skua__registers caller = {.pc = (uintptr_t)__builtin_return_address(0) - 1,
                                    .sp = (uintptr_t)__builtin_dwarf_cfa(),
                                    .fp = skua__peek_word(__builtin_frame_address(0))};
    skua__unwind(unwinder, caller, stack, out);
    __asm__ volatile(""); /* no tail call: the caller's frame must last */
}

/* Fills in `group` and `task`, except for the name. */
static void describe(collector *self, const skua__fiber *fiber, const fiber_state *seen, skua__stack_group *group,
                     skua__task_record *task) {
    const skua__stack_view stack = {(uintptr_t)fiber->stack->bottom, (uintptr_t)fiber, fiber->stack->bottom};
    *group = (skua__stack_group){.activity = SKUA__ACTIVITY_RUNNING, .fn = seen->fn};
    *task = (skua__task_record){.id = seen->id};
    if (!seen->on_cpu) {
        group->activity = SKUA__ACTIVITY_RUNNABLE;
        skua__unwind(&self->unwinder, seen->saved, stack, &group->backtrace);
        if (!seen->call || seen->is_claimed) return;
        group->activity = SKUA__ACTIVITY_PARKED;
        group->call = seen->call;
        task->object = seen->object;
        task->waited = skua__clock_now() - seen->since;
        return;
    }
    const skua__worker *const worker = worker_on(self->pool, fiber);
    if (!worker) return;
    if (skua__load(&worker->status.activity, relaxed) == SKUA__WORKER_BLOCKED)
        group->activity = SKUA__ACTIVITY_BLOCKING;
    task->thread_id = skua__worker_thread_id(worker);
    if (worker == skua__worker_here())
        unwind_caller(&self->unwinder, stack, &group->backtrace);
    else if (task->thread_id)
        skua__thread_sample(&self->unwinder, task->thread_id, stack, self->sampling_end, &group->backtrace);
}

static int compare_groups(const void *left, const void *right) {
    const skua__stack_group *const a = left;
    const skua__stack_group *const b = right;
    int order = SKUA__COMPARE(a->activity, b->activity);
    if (!order) order = SKUA__COMPARE((uintptr_t)a->fn, (uintptr_t)b->fn);
    if (!order) order = SKUA__COMPARE((uintptr_t)a->call, (uintptr_t)b->call);
    if (!order) order = SKUA__COMPARE(a->backtrace.count, b->backtrace.count);
    return order ? order : memcmp(a->backtrace.pcs, b->backtrace.pcs, a->backtrace.count * sizeof(uintptr_t));
}

/* Returns the snapshot's group that equals `group`, adding it if need be; or NULL if there is no memory. */
static skua__stack_group *intern(skua__snapshot *snapshot, const skua__stack_group *group) {
    skua__stack_group *const *const found = tfind(group, &snapshot->groups, compare_groups);
    if (found) return *found;
    skua__stack_group *const copy = malloc(sizeof *copy);
    if (!copy) return NULL;
    *copy = *group;
    if (tsearch(copy, &snapshot->groups, compare_groups)) return copy;
    free(copy);
    return NULL;
}

/* Adds the fiber's task, if it has one. Returns 0 or -ENOMEM. */
static int add_task(collector *self, const skua__fiber *fiber, skua__snapshot *snapshot) {
    skua__task_record *const task = &snapshot->tasks[snapshot->count];
    skua__stack_group group;
    char name[NAME_SIZE];
    bool is_named = false;
    bool is_consistent = false;
    fiber_state seen = read_fiber(fiber);
    for (int attempt = 0; attempt < ATTEMPTS && !is_consistent; attempt++) {
        if (!seen.fn) return 0;
        const fiber_state before = seen;
        is_named = before.name && skua__text_copy(&self->reader, before.name, name, sizeof name);
        is_named = is_named && skua__load(&fiber->task.name, acquire) == before.name;
        describe(self, fiber, &before, &group, task);
        seen = read_fiber(fiber);
        is_consistent = states_are_equal(&before, &seen);
    }
    if (!is_consistent) group.backtrace = (skua__backtrace){0};
    if (!(task->group = intern(snapshot, &group)) || (is_named && !(task->name = strdup(name)))) return -ENOMEM;
    task->group->count++;
    snapshot->count++;
    return 0;
}

static int compare_identities(const skua__task_record *a, const skua__task_record *b) {
    int order = SKUA__COMPARE(a->group->activity, b->group->activity);
    if (!order) order = SKUA__COMPARE(a->group->count, b->group->count);
    if (!order && a->group != b->group) order = compare_groups(a->group, b->group);
    if (!order) order = SKUA__COMPARE((uintptr_t)a->object, (uintptr_t)b->object);
    if (!order) order = strcmp(a->name ? a->name : "", b->name ? b->name : "");
    if (!order) order = SKUA__COMPARE(a->id, b->id);
    return order ? order : SKUA__COMPARE(a->thread_id, b->thread_id);
}

bool skua__task_records_are_equal(const skua__task_record *a, const skua__task_record *b) {
    return !compare_identities(a, b);
}

static int compare_records(const void *left, const void *right) {
    const skua__task_record *const a = left;
    const skua__task_record *const b = right;
    const int order = compare_identities(a, b);
    return order ? order : SKUA__COMPARE(a->waited, b->waited);
}

static collector begin_collecting(skua_pool *pool) {
    collector self = {.pool = pool};
    skua__text_reader_open(&self.reader);
    skua__lock_take(&pool->sched.fibers.keep_lock);
    self.sampling_end = skua__clock_now() + SAMPLING_TIME;
    return self;
}

static void end_collecting(collector *self) {
    skua__lock_release(&self->pool->sched.fibers.keep_lock);
    skua__text_reader_close(&self->reader);
    skua__unwinder_destroy(&self->unwinder);
}

int skua__snapshot_take_running(skua__snapshot *snapshot, const skua__worker *worker) {
    *snapshot = (skua__snapshot){.tasks = malloc(sizeof(skua__task_record))};
    if (!snapshot->tasks) return -ENOMEM;
    collector self = begin_collecting(worker->pool);
    /* Orders this after the making of the fiber. */
    skua__lock_take(&worker->sched->fibers.all_lock);
    const uintptr_t head = skua__peek_word(&worker->head.task);
    skua__lock_release(&worker->sched->fibers.all_lock);
    const int status =
        !head ? 0 : add_task(&self, (const skua__fiber *)(head - offsetof(skua__fiber, task.head)), snapshot);
    end_collecting(&self);
    return status;
}

int skua__snapshot_take(skua__snapshot *snapshot, skua_pool *pool) {
    skua__fiber_store *const store = &pool->sched.fibers;
    collector self = begin_collecting(pool);
    skua__lock_take(&store->all_lock);
    skua__node *node = store->all.first;
    const size_t count = node ? skua__load(&store->count, relaxed) : 0;
    skua__lock_release(&store->all_lock);
    *snapshot = (skua__snapshot){.tasks = malloc((count + 1) * sizeof(skua__task_record))};
    int status = snapshot->tasks ? 0 : -ENOMEM;
    /* The list only grows meanwhile, so of these links only the last can change, and that one is not read. */
    for (size_t i = 0; status == 0 && i < count; i++) {
        if (i > 0) node = node->next;
        status = add_task(&self, SKUA__CONTAINER(node, skua__fiber, registered), snapshot);
    }
    end_collecting(&self);
    if (status == 0) qsort(snapshot->tasks, snapshot->count, sizeof(skua__task_record), compare_records);
    return status;
}

void skua__snapshot_destroy(skua__snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->count; i++) free(snapshot->tasks[i].name);
    free(snapshot->tasks);
    tdestroy(snapshot->groups, free);
}
