#include "programs/world.h"

#include <string.h>

enum { SPARES = 20, SMALL_STACK = 32 << 10, FEW_WORKERS = 8, SWEEP_PERIOD = 128 };

typedef struct scene {
    const char *name;
    void (*play)(void);
} scene;

static const scene scenes[] = {
    {"spawn", scene_spawn},
    {"fork", scene_fork},
    {"loops", scene_loops},
    {"guests", scene_guests},
    {"stranded", scene_stranded},
    {"ceiling", scene_ceiling},
    {"unmonitored", scene_unmonitored},
    {"clusters", scene_clusters},
    {"resize", scene_resize},
    {"altered", scene_altered},
    {"reserve", scene_reserve},
    {"hooks", scene_hooks},
    {"close", scene_close},
    {"handover", scene_handover},
    {"cancel", scene_cancel},
    {"limiter", scene_limiter},
    {"locks", scene_locks},
    {"condition", scene_condition},
    {"channels", scene_channels},
    {"batches", scene_batches},
    {"once", scene_once},
    {"rate", scene_rate},
    {"copies", scene_copies},
    {"promise", scene_promise},
    {"futures", scene_futures},
    {"group", scene_group},
    {"timer", scene_timer},
    {"stream", scene_stream},
    {"accept", scene_accept},
    {"hangup", scene_hangup},
    {"bursts", scene_bursts},
    {"teardown", scene_teardown},
    {"orphan_group", scene_orphan_group},
    {"keys", scene_keys},
    {"blocking_readers", scene_blocking_readers},
    {"lookups", scene_lookups},
    {"buffered_stream", scene_buffered_stream},
    {"messages", scene_messages},
    {"when_ready", scene_when_ready},
    {"select_anything", scene_select_anything},
    {"select_order", scene_select_order},
    {"backlog", scene_backlog},
    {"process", scene_process},
    {"scavenge", scene_scavenge},
};
static_assert(LENGTH(scenes) <= MAX_SCENES, "coverage has a count for each");

struct world world;
int sim_deque_capacity, sim_deque_quiet_pops, sim_deque_patience;

const char *scene_name(unsigned index) { return index < LENGTH(scenes) ? scenes[index].name : NULL; }
const world_pool *any_world_pool(void) { return &world.pools[sim_below(world.pool_count)]; }

bool was_shortage(int status) {
    if (status != -ENOMEM && status != -EAGAIN) return false;
    CHECK(sim_has_injected_fault());
    skua_yield();
    sim_sleep_for(SKUA_US(300));
    return true;
}

skua_pool *make_pool(skua_pool_options options) {
    options.stack_size = SMALL_STACK;
    options.idle_timeout = sim_scaled(12, 26);
    skua_pool *pool = NULL;
    OK(RETRY(skua_pool_create(&pool, &options)));
    return pool;
}

/* Mostly few, since races need few and runs should be short. Some seeds go through every number in turn. */
static unsigned any_worker_count(uint64_t seed) {
    if (seed % SWEEP_PERIOD == 0) return 1 + seed / SWEEP_PERIOD % MAX_WORKERS;
    return 1 + sim_below(sim_one_in(10) ? FEW_WORKERS : 3);
}

static void add_pool(unsigned workers) {
    const bool is_elastic = sim_one_in(3);
    skua_pool *const pool = make_pool((skua_pool_options){.name = world.pool_count ? "second" : "first",
                                                          .workers = workers,
                                                          .max_workers = workers + is_elastic * SPARES,
                                                          .queue_capacity = sim_one_in(5) ? 1 + sim_below(3) : 0});
    world.pools[world.pool_count++] = (world_pool){pool, is_elastic};
}

static const scene *pick_scene(coverage *covered) {
    unsigned index = sim_below(LENGTH(scenes));
    while (covered->only && strcmp(scenes[index].name, covered->only) != 0) index = (index + 1) % LENGTH(scenes);
    covered->by_scene[index]++;
    return &scenes[index];
}

static skua_waitgroup playing;

static void play(void *which) {
    ((const scene *)which)->play();
    skua_waitgroup_done(&playing);
}

static void play_scenes(coverage *covered) {
    const unsigned count = sim_one_in(6) ? 2 : 1;
    skua_waitgroup_add(&playing, count);
    for (unsigned i = 0; i < count; i++) {
        void *const which = (void *)pick_scene(covered);
        if (i == count - 1 && sim_one_in(2))
            play(which);
        else
            OK(RETRY(skua_spawn(any_pool(), play, which)));
    }
    OK(skua_waitgroup_wait(&playing, SKUA_FOREVER));
}

static void check_at_rest(void) {
    /* Twice round, since a last task of one pool may still be in a call to the other. */
    for (unsigned i = 0; i < 2 * world.pool_count; i++)
        OK(skua_pool_wait(world.pools[i % world.pool_count].pool, SKUA_FOREVER));
    if (world.has_default_pool) OK(RETRY(skua_pool_wait(NULL, SKUA_FOREVER)));
    sim_await_quiet(SKUA_SEC(30));
    for (unsigned i = 0; i < world.pool_count; i++) {
        skua_pool_stats stats;
        skua_pool_get_stats(world.pools[i].pool, &stats);
        EQ(stats.queued + stats.waiting + stats.blocked, 0);
        EQ(stats.idle, stats.threads);
    }
}

static void live(void *covered) {
    const unsigned workers = any_worker_count(((coverage *)covered)->seed);
    world.extra_tasks = workers > FEW_WORKERS ? workers : 0;
    ((coverage *)covered)->by_workers[workers]++;
    add_pool(workers);
    if (sim_one_in(4)) add_pool(1 + sim_below(2));
    if (sim_one_in(4)) sim_sleep_for(any_duration());
    play_scenes(covered);
    if (sim_deque_capacity == ROOMY_DEQUE && sim_one_in(4)) check_at_rest();
    for (unsigned i = 0; i < world.pool_count; i++) {
        if (sim_one_in(3)) OK(FINISH(skua_pool_close(world.pools[i].pool, timeout)));
        skua_pool_destroy(world.pools[i].pool);
    }
}

void world_main(void *covered) {
    world.has_default_pool = sim_one_in(12);
    /* A worker keeps room for a batch of outside work. With a smaller deque it never rests, but grows and trims it. */
    sim_deque_capacity = !world.has_default_pool && sim_one_in(3) ? 2 : ROOMY_DEQUE;
    sim_deque_quiet_pops = (int)sim_scaled(0, 4);
    sim_deque_patience = (int)sim_scaled(0, 3);
    OK(skua_key_create(&world.key, sim_free));
    skua_key *spares[SPARE_KEYS];
    for (unsigned i = 0; i < SPARE_KEYS; i++) OK(skua_key_create(&spares[i], NULL));
    for (unsigned i = 0; i < SPARE_KEYS; i++) skua_key_destroy(spares[i]);
    sim_forgive_leaks(); /* a key's memory is kept for reuse */
    const skua_pool_options options = {.name = "default", .workers = 1 + sim_below(2), .stack_size = SMALL_STACK};
    if (world.has_default_pool) OK(skua_default_pool_configure(&options));
    world.has_faults = sim_one_in(8);
    ((coverage *)covered)->with_faults += world.has_faults;
    if (world.has_faults) sim_inject_faults((unsigned)sim_scaled(0, 5));

    sim_thread_join(sim_thread_start(live, covered)); /* so that what a thread frees at its exit is freed */
    sim_await_quiet(SKUA_SEC(30));
    /* These two last as long as the process. The second watches descriptors for plain threads. */
    if (!world.has_default_pool && !sim_has_thread("skua-io")) sim_check_leaks();
}
