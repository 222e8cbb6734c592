/* Time, pools, tasks, and fork and join. */
#include "calls/calls.h"

static void read_clock(const setting *at) {
    for (long i = 0; i < at->size; i++) check(skua_now() > 0, "skua_now");
}

static void sleep_briefly(void *arg) {
    (void)arg;
    MUST(skua_sleep(SKUA_US(1)));
}

static void sleep_in_turn(const setting *at) {
    for (long i = 0; i < at->size; i++) sleep_briefly(NULL);
}

static void sleep_together(const setting *at) {
    crowd tasks;
    crowd_start(&tasks, at->pool, at->size, sleep_briefly, NULL);
    crowd_wait(&tasks);
}

static void push_deadlines(const setting *at) {
    for (long i = 0; i < at->size; i++) skua_deadline_pop(skua_deadline_push(SKUA_SEC(10)));
}

/* A pool's whole life, with a queue so short that the caller waits for room. */
static void use_bounded_pool(const setting *at) {
    skua_pool *pool = NULL;
    MUST(skua_pool_create(&pool, &(skua_pool_options){.workers = (unsigned)at->workers, .queue_capacity = 64}));
    for (long i = 0; i < at->size; i++) MUST(skua_submit(pool, do_nothing, NULL, SKUA_SEC(10)));
    MUST(skua_pool_wait(pool, SKUA_FOREVER));
    MUST(skua_pool_close(pool, SKUA_FOREVER));
    skua_pool_destroy(pool);
}

static void sleep_until_cancelled(void *arg) {
    (void)arg;
    check(skua_sleep(SKUA_FOREVER) == -ECANCELED, "the sleep is cancelled");
}

static void destroy_busy_pool(const setting *at) {
    skua_pool *pool = new_pool(at->workers);
    crowd tasks;
    crowd_start(&tasks, pool, at->size, sleep_until_cancelled, NULL);
    skua_pool_destroy(pool);
}

static void resize_pool(const setting *at) {
    skua_pool *pool = NULL;
    MUST(skua_pool_create(&pool, &(skua_pool_options){.workers = (unsigned)at->workers}));
    for (long i = 1; i <= at->size; i++) MUST(skua_pool_set_workers(pool, (unsigned)(at->workers + i % 2)));
    skua_pool_destroy(pool);
}

static void get_stats(const setting *at) {
    skua_pool_stats stats;
    for (long i = 0; i < at->size; i++) skua_pool_get_stats(at->pool, &stats);
}

static void get_delays(const setting *at) {
    skua_pool_delays delays;
    for (long i = 0; i < at->size; i++) skua_pool_get_delays(at->pool, &delays);
}

static void with_parked_tasks(const setting *at, void (*meanwhile)(void *pool)) {
    skua_waitgroup gate = {0};
    skua_waitgroup_add(&gate, 1);
    crowd tasks;
    crowd_start(&tasks, at->pool, at->size, await_done, &gate);
    meanwhile(at->pool);
    skua_waitgroup_done(&gate);
    crowd_wait(&tasks);
}

static void park_tasks(const setting *at) { with_parked_tasks(at, do_nothing); }

static void spawn_tasks(const setting *at) {
    skua_waitgroup pending = {0};
    skua_waitgroup_add(&pending, (size_t)at->size);
    for (long i = 0; i < at->size; i++) MUST(skua_spawn(at->pool, mark_done, &pending));
    await_done(&pending);
}

static void spawn_in_turn(const setting *at) {
    for (long i = 0; i < at->size; i++) run_as_task(at->pool, do_nothing, NULL);
}

typedef struct copied {
    skua_waitgroup *pending;
    long more[3];
} copied;

static void run_copy(void *arg) { mark_done(((const copied *)arg)->pending); }

static void spawn_copies(const setting *at) {
    skua_waitgroup pending = {0};
    skua_waitgroup_add(&pending, (size_t)at->size);
    for (long i = 0; i < at->size; i++)
        MUST(skua_spawn_copy(at->pool, run_copy, &(copied){&pending, {i}}, sizeof(copied)));
    await_done(&pending);
}

static int succeed(void *arg) {
    (void)arg;
    return 0;
}

static void spawn_copies_in_group(const setting *at) {
    skua_group *group = NULL;
    MUST(skua_group_create(&group, &(skua_group_options){.pool = at->pool}));
    for (long i = 0; i < at->size; i++)
        MUST(skua_group_spawn_copy(group, succeed, &(copied){NULL, {i}}, sizeof(copied)));
    MUST(skua_group_wait(group, NULL, SKUA_FOREVER));
    skua_group_destroy(group);
}

static void run_in_turn(const setting *at) {
    for (long i = 0; i < at->size; i++) MUST(skua_run(at->pool, succeed, NULL));
}

static void yield(const setting *at) {
    for (long i = 0; i < at->size; i++) skua_yield();
}

static void query_task(const setting *at) {
    const uint64_t id = skua_task_id();
    for (long i = 0; i < at->size; i++) {
        skua_task_set_name("caller");
        check(!skua_cancelled() && skua_task_id() == id, "the caller stays the same");
    }
}

static void shield(const setting *at) {
    for (long i = 0; i < at->size; i++) skua_shield_begin();
    for (long i = 0; i < at->size; i++) skua_shield_end();
}

static void enter_blocking_sections(const setting *at) {
    for (long i = 0; i < at->size; i++) {
        skua_blocking_begin();
        skua_blocking_end();
    }
}

static void nest_cancel_hooks(const setting *at) {
    skua_cancel_hook *hooks = new_array(at->size, sizeof *hooks);
    for (long i = 0; i < at->size; i++) skua_cancel_hook_push(&hooks[i], do_nothing, NULL);
    for (long i = at->size - 1; i >= 0; i--) skua_cancel_hook_pop(&hooks[i]);
    free(hooks);
}

static void use_one_key(const setting *at) {
    skua_key *key = NULL;
    MUST(skua_key_create(&key, NULL));
    for (long i = 1; i <= at->size; i++) {
        MUST(skua_key_set(key, to_arg(i)));
        check(from_arg(skua_key_get(key)) == i, "the key's value");
    }
    skua_key_destroy(key);
}

static void use_many_keys(const setting *at) {
    skua_key **keys = new_array(at->size, sizeof(skua_key *));
    for (long i = 0; i < at->size; i++) {
        MUST(skua_key_create(&keys[i], NULL));
        MUST(skua_key_set(keys[i], to_arg(i + 1)));
    }
    for (long i = 0; i < at->size; i++) check(from_arg(skua_key_get(keys[i])) == i + 1, "the key's value");
    for (long i = 0; i < at->size; i++) skua_key_destroy(keys[i]);
    free(keys);
}

static void fork_then_join(const setting *at) {
    skua_job *jobs = new_array(at->size, sizeof *jobs);
    for (long i = 0; i < at->size; i++) skua_fork(&jobs[i], do_nothing, NULL);
    for (long i = 0; i < at->size; i++) skua_join(&jobs[i]);
    free(jobs);
}

static void invoke(const setting *at) {
    for (long i = 0; i < at->size; i++) skua_invoke(do_nothing, NULL, do_nothing, NULL);
}

SKUA_FORKABLE(void, do_nothing, void *)

static void invoke_typed(const setting *at) {
    for (long i = 0; i < at->size; i++) SKUA_INVOKE(, do_nothing, (NULL), , do_nothing, (NULL));
}

static void fork_then_join_typed(const setting *at) {
    SKUA_JOB(do_nothing) *jobs = new_array(at->size, sizeof *jobs);
    for (long i = 0; i < at->size; i++) SKUA_FORK(&jobs[i], do_nothing, (NULL));
    for (long i = 0; i < at->size; i++) SKUA_JOIN(, do_nothing, &jobs[i]);
    free(jobs);
}

static void descend(void *depth) {
    if (from_arg(depth) > 0) skua_invoke(descend, to_arg(from_arg(depth) - 1), do_nothing, NULL);
}

static void invoke_nested(const setting *at) { descend(to_arg(at->size)); }

const use sched_uses[] = {
    {"now", read_clock, 0},
    {"sleep_in_turn", sleep_in_turn, 1000},
    {"sleep_together", sleep_together, 0},
    {"deadline", push_deadlines, 0},
    {"pool_bounded", use_bounded_pool, 0},
    {"pool_destroy_busy", destroy_busy_pool, 0},
    {"pool_set_workers", resize_pool, 1000},
    {"pool_get_stats", get_stats, 0},
    {"pool_get_delays", get_delays, 0},
    {"waitgroup_park", park_tasks, 0},
    {"spawn", spawn_tasks, 0},
    {"spawn_in_turn", spawn_in_turn, 1000},
    {"spawn_copy", spawn_copies, 0},
    {"group_spawn_copy", spawn_copies_in_group, 0},
    {"run", run_in_turn, 1000},
    {"yield", yield, 0},
    {"task_queries", query_task, 0},
    {"shield", shield, 0},
    {"blocking_section", enter_blocking_sections, 0},
    {"cancel_hook", nest_cancel_hooks, 0},
    {"key_one", use_one_key, 0},
    {"key_many", use_many_keys, 0},
    {"fork_join", fork_then_join, 0},
    {"invoke", invoke, 0},
    {"invoke_typed", invoke_typed, 0},
    {"fork_join_typed", fork_then_join_typed, 0},
    {"invoke_nested", invoke_nested, 0},
    {0},
};
