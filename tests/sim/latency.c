/* Bounds on lateness and on CPU time, in the many-core model: its time is exact, and nothing stalls at random. Every
 * thread has a core of its own there, so this tests the scheduler's choices, and not the kernel's time slices. */
#include "base/minmax.h"
#include "cores/cores.h"
#include "scaling/platform.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { WORKERS = 2, SEEDS = 20 };

#define PROMPT SKUA_US(2500) /* "about 2 ms" */
#define PIECE SKUA_MS(5)
#define LOAD_TIME SKUA_MS(300)

/* Each run starts with these zeroed. */
static skua_pool *pool;
static skua_waitgroup pending;
static int64_t worst, replies, load_end;

void require(bool condition, const char *text) {
    if (!condition) sim_fail("%s", text);
}

static void check_at_most(const char *what, int64_t value, int64_t bound) {
    printf("  %s: %" PRId64 ", at most %" PRId64 "\n", what, value, bound);
    if (value > bound) sim_fail("%s is %" PRId64 ", above %" PRId64, what, value, bound);
}

void measure_count(int64_t operations) { replies += operations; }
void measure_latency(int64_t nanoseconds) { worst = skua__max(worst, nanoseconds); }

static void work(skua_duration time) {
    spend(IN_WORK, time, NULL);
    keep_pace();
}

static void create_pool(unsigned max_workers) {
    const skua_pool_options options = {.workers = WORKERS, .max_workers = max_workers, .idle_timeout = SKUA_MS(20)};
    OK(skua_pool_create(&pool, &options));
}

static int64_t thread_total(void) {
    skua_pool_stats stats;
    skua_pool_get_stats(pool, &stats);
    return (int64_t)stats.threads;
}

/* Each of these tasks ends with finish(). */
static void start(skua_task_fn *fn, unsigned count) {
    skua_waitgroup_add(&pending, count);
    while (count-- > 0) OK(skua_spawn(pool, fn, NULL));
}

static void finish(void) { skua_waitgroup_done(&pending); }
static void await_all(void) { OK(skua_waitgroup_wait(&pending, SKUA_FOREVER)); }

static void do_nothing(void *unused) {
    (void)unused;
    finish();
}

/* ---- A timer and a socket, beside a load ---- */

static void keep_time(void *unused) {
    for ((void)unused;;) {
        const int64_t due = sim_now + SKUA_MS(1);
        OK(skua_sleep(SKUA_MS(1)));
        measure_latency(sim_now - due);
    }
}

static void echo(void *listener) {
    skua_fd *connection = NULL;
    OK(skua_accept(&connection, listener, SKUA_FOREVER));
    for (uint64_t requests[64];;) {
        const ssize_t size = skua_read(connection, requests, sizeof requests, SKUA_FOREVER);
        require(size > 0, "skua_read");
        OK(skua_write(connection, requests, (size_t)size, NULL, SKUA_FOREVER));
    }
}

static void check_served_beside(skua_task_fn *load, unsigned count, unsigned max_workers, skua_duration bound) {
    create_pool(max_workers);
    skua_fd *listener = NULL;
    OK(skua_tcp_listen(&listener, "127.0.0.1", 0));
    platform_add_client(skua_fd_raw(listener), (client_plan){.delay = SKUA_MS(1), .mean_gap = SKUA_MS(2)});
    OK(skua_spawn(pool, echo, listener));
    OK(skua_spawn(pool, keep_time, NULL));
    sim_sleep_for(SKUA_MS(20) + sim_below(SKUA_MS(1)));
    load_end = sim_now + LOAD_TIME;
    start(load, count);
    await_all();
    const int64_t before = replies;
    sim_sleep_for(SKUA_MS(20)); /* whatever was held up is measured now */
    require(replies > before, "the client is answered");
    check_at_most("worst lateness", worst, bound);
}

static void compute(void *unused) {
    for ((void)unused; sim_now < load_end;) work(SKUA_US(100));
    finish();
}

static void block_in_section(void *unused) {
    (void)unused;
    skua_blocking_begin();
    sim_sleep_for(SKUA_MS(50));
    skua_blocking_end();
    finish();
}

static void do_piece(void *unused) {
    (void)unused;
    work(PIECE);
    finish();
}

static void do_range(size_t begin, size_t end, void *unused) {
    for ((void)unused; begin < end; begin++) work(SKUA_MS(1));
}

static void run_loop(void *unused) {
    (void)unused;
    OK(skua_parallel_for(NULL, 0, WORKERS * LOAD_TIME / SKUA_MS(1), 0, do_range, NULL));
    finish();
}

/* The cheap calls raise the worker's budget, which the pieces must not be allowed to use up. */
static void mix_cheap_calls_and_pieces(void *unused) {
    skua_mutex mutex = {0};
    for ((void)unused; sim_now < load_end;) {
        for (int i = 0; i < 5000 + 20; i++) {
            if (i >= 5000) work(PIECE);
            skua_mutex_lock(&mutex);
            skua_mutex_unlock(&mutex);
        }
    }
    finish();
}

static void beside_computations(void) { check_served_beside(compute, 2 * WORKERS, 0, PROMPT); }
static void beside_blocking_past_the_ceiling(void) { check_served_beside(block_in_section, 100, 32, PROMPT); }
static void beside_a_loop(void) { check_served_beside(run_loop, 1, 0, PROMPT); }
static void beside_a_backlog(void) { check_served_beside(do_piece, 120, 0, PIECE + PROMPT); }
static void beside_a_backlog_in_a_fixed_pool(void) { check_served_beside(do_piece, 120, WORKERS, PIECE + PROMPT); }
static void beside_pieces_after_cheap_calls(void) {
    check_served_beside(mix_cheap_calls_and_pieces, 2 * WORKERS, WORKERS, 3 * PIECE + PROMPT);
}

/* ---- Tasks that have yet to start ---- */

static void count_call(size_t begin, size_t end, void *unused) {
    (void)begin, (void)end, (void)unused;
    measure_count(1);
}

/* The number of calls follows from how long the first takes, so it is exact only here. */
static void a_quick_loop_takes_few_calls(void) {
    create_pool(WORKERS);
    OK(skua_parallel_for(pool, 0, SIZE_MAX, 0, count_call, NULL));
    check_at_most("calls", replies, INT64_C(100) * WORKERS);
    skua_pool_destroy(pool);
}

static void a_batch_keeps_to_its_workers(void) {
    create_pool(0);
    const int64_t began = sim_now;
    start(do_piece, 100);
    for (int64_t end = began + 45 * PIECE; sim_now < end; sim_sleep_for(SKUA_MS(1)))
        worst = skua__max(worst, thread_total());
    await_all();
    check_at_most("threads", worst, WORKERS);
    check_at_most("time", sim_now - began, 100 * PIECE / WORKERS + 2 * PIECE);
}

static void set_flag(void *flag) { *(bool *)flag = true; }

static void spawn_then_compute(void *unused) {
    (void)unused;
    work(SKUA_MS(1)); /* until every worker is busy */
    const int64_t began = sim_now;
    bool has_run = false;
    OK(skua_spawn(NULL, set_flag, &has_run));
    while (!has_run && sim_now < began + SKUA_SEC(1)) work(SKUA_US(100));
    check_at_most("wait to start", sim_now - began, SKUA_MS(110));
    finish();
}

static void a_long_turn_gets_a_spare(void) {
    create_pool(0);
    start(spawn_then_compute, WORKERS);
    await_all();
}

/* Each turn spans several ticks, but not a slice, and some task is always woken. */
static void work_in_calls_and_sleep(void *unused) {
    skua_mutex mutex = {0};
    for ((void)unused; sim_now < load_end; OK(skua_sleep(SKUA_US(1)))) {
        for (int i = 0; i < 150; i++) {
            work(SKUA_US(1));
            skua_mutex_lock(&mutex);
            skua_mutex_unlock(&mutex);
        }
    }
    finish();
}

/* These bring a reserve, and then keep it busy. */
static void compute_and_sleep(void *unused) {
    for ((void)unused; sim_now < load_end; OK(skua_sleep(SKUA_MS(1))))
        for (int i = 0; i < 200; i++) work(SKUA_US(100));
    finish();
}

static void note_start(void *submitted) {
    measure_latency(sim_now - *(const int64_t *)submitted);
    finish();
}

static void check_starts_beside(skua_task_fn *load, skua_duration bound) {
    create_pool(0);
    load_end = sim_now + LOAD_TIME;
    start(load, 8 * WORKERS);
    sim_sleep_for(LOAD_TIME / 2);
    int64_t submitted = sim_now;
    skua_waitgroup_add(&pending, 1);
    OK(skua_spawn(pool, note_start, &submitted));
    await_all();
    check_at_most("wait to start", worst, bound);
}

static void woken_tasks_let_a_new_one_start(void) { check_starts_beside(work_in_calls_and_sleep, PROMPT); }
static void a_busy_reserve_lets_a_new_task_start(void) { check_starts_beside(compute_and_sleep, SKUA_MS(110)); }

/* Requests come at 110% of the pool's capacity, and then at 70%. */
enum { REQUEST_NS = 100000, OVERLOAD_REQUESTS = 6000, REQUESTS = 12000 };
static int64_t arrivals[REQUESTS];

static void serve_request(void *arrival) {
    measure_latency(sim_now - *(const int64_t *)arrival);
    work(REQUEST_NS);
    finish();
}

static void dispatch_requests(void *unused) {
    (void)unused;
    for (size_t i = 0; i < REQUESTS; i++) {
        if (arrivals[i] > sim_now) OK(skua_sleep(arrivals[i] - sim_now));
        skua_waitgroup_add(&pending, 1);
        OK(skua_spawn(NULL, serve_request, &arrivals[i]));
    }
    finish();
}

static void overload_is_served_nearly_in_order(void) {
    create_pool(0);
    int64_t time = sim_now;
    for (size_t i = 0; i < REQUESTS; i++)
        arrivals[i] = time += REQUEST_NS / WORKERS * 100 / (i < OVERLOAD_REQUESTS ? 110 : 70);
    const int64_t in_order =
        arrivals[0] + (int64_t)OVERLOAD_REQUESTS * REQUEST_NS / WORKERS - arrivals[OVERLOAD_REQUESTS];
    start(dispatch_requests, 1);
    await_all();
    check_at_most("worst wait", worst, 2 * in_order);
}

/* ---- CPU time ---- */

static int64_t monitor_cpu_time(void) {
    for (unsigned i = 0; i < thread_count; i++)
        if (strcmp(threads[i]->name, "skua-mon") == 0) return threads[i]->cpu_time;
    sim_fail("there is no monitor");
}

static unsigned queue_length;

static void queue_and_compute(void *unused) {
    work(SKUA_MS(1)); /* until every worker is busy */
    start(do_nothing, queue_length);
    compute(unused);
}

static int64_t monitor_cost_beside(unsigned queued) {
    queue_length = queued;
    load_end = sim_now + SKUA_MS(80);
    start(queue_and_compute, WORKERS);
    sim_sleep_for(SKUA_MS(20));
    const int64_t before = monitor_cpu_time();
    sim_sleep_for(SKUA_MS(50));
    const int64_t cost = monitor_cpu_time() - before;
    await_all();
    return cost;
}

static void the_monitor_costs_no_more_for_long_queues(void) {
    create_pool(0);
    const int64_t cost = monitor_cost_beside(10);
    check_at_most("monitor's CPU time", monitor_cost_beside(50000), cost + cost / 4);
}

static int64_t cost_of_a_wake_up(void) {
    enum { WAKE_UPS = 100 };
    sim_sleep_for(SKUA_SEC(2));
    const int64_t before = cores_cpu_time();
    for (int i = 0; i < WAKE_UPS; i++) {
        start(do_nothing, 1);
        sim_sleep_for(SKUA_MS(1));
    }
    return (cores_cpu_time() - before) / WAKE_UPS;
}

static void a_burst_of_blocking_leaves_no_cost(void) {
    create_pool(0);
    const int64_t cost = cost_of_a_wake_up();
    start(block_in_section, 200);
    await_all();
    check_at_most("CPU time for a wake-up", cost_of_a_wake_up(), cost + cost / 10);
    check_at_most("threads", thread_total(), WORKERS);
}

enum { SLEEPERS = 300 };

static void sleep_twice(void *unused) {
    (void)unused;
    OK(skua_sleep(sim_below(SKUA_MS(450))));
    OK(skua_sleep(SKUA_MS(450)));
    finish();
}

/* One sleep and wake-up of a thread is the least that a timer can cost. A second thread's, or a spin, would double it.
 */
static void a_sparse_timer_wakes_one_thread(void) {
    create_pool(0);
    start(sleep_twice, SLEEPERS);
    sim_sleep_for(SKUA_MS(450));
    const int64_t before = cores_cpu_time();
    await_all();
    check_at_most("CPU time for a timer", (cores_cpu_time() - before) / SLEEPERS,
                  2 * (costs.wake_cpu + costs.system_call));
}

/* ---- A plain thread's stream of short tasks ---- */

static void submit_stream(int64_t count) {
    while (count-- > 0) {
        start(do_nothing, 1);
        work(100);
    }
}

/* The producer and one worker are all that it needs. */
static void a_stream_keeps_one_worker_awake(void) {
    create_pool(0);
    submit_stream(1000 + sim_below(1000));
    const int64_t began = sim_now;
    const int64_t before = cores_cpu_time();
    submit_stream(20000);
    check_at_most("CPU time, in percent of one core", 100 * (cores_cpu_time() - before) / (sim_now - began), 210);
    await_all();
}

/* Too short for the monitor to take its worker for stalled. */
#define SHORT_PIECE SKUA_US(110)

static void compute_briefly(void *unused) {
    work(SHORT_PIECE);
    do_nothing(unused);
}

static void a_batch_after_a_stream_is_shared(void) {
    enum { BATCH = 36 };
    create_pool(WORKERS);
    for (int round = 0; round < 10; round++) {
        submit_stream(2000 + sim_below(2000));
        const int64_t began = sim_now;
        start(compute_briefly, BATCH);
        await_all();
        measure_latency(sim_now - began);
    }
    check_at_most("longest time for a batch", worst, (BATCH * SHORT_PIECE + SKUA_US(1500)) / WORKERS);
}

/* ---- Running them ---- */

typedef struct scene {
    const char *name;
    void (*play)(void);
} scene;

#define SCENE(name)                                                                                                    \
    { #name, name }
static const scene scenes[] = {
    SCENE(beside_computations),
    SCENE(beside_blocking_past_the_ceiling),
    SCENE(beside_a_loop),
    SCENE(beside_a_backlog),
    SCENE(beside_a_backlog_in_a_fixed_pool),
    SCENE(beside_pieces_after_cheap_calls),
    SCENE(a_quick_loop_takes_few_calls),
    SCENE(a_batch_keeps_to_its_workers),
    SCENE(a_long_turn_gets_a_spare),
    SCENE(woken_tasks_let_a_new_one_start),
    SCENE(a_busy_reserve_lets_a_new_task_start),
    SCENE(overload_is_served_nearly_in_order),
    SCENE(the_monitor_costs_no_more_for_long_queues),
    SCENE(a_burst_of_blocking_leaves_no_cost),
    SCENE(a_sparse_timer_wakes_one_thread),
    SCENE(a_stream_keeps_one_worker_awake),
    SCENE(a_batch_after_a_stream_is_shared),
};

static void play(void *which) {
    const scene *const chosen = which;
    sim_replay_scene = chosen->name; /* here, since each run resets it */
    chosen->play();
}

/* A failure prints the arguments that replay it. */
int main(int argc, char **argv) {
    const bool replays = argc == 5 && strcmp(argv[1], "--seed") == 0 && strcmp(argv[3], "--scene") == 0;
    const uint64_t first = replays ? strtoull(argv[2], NULL, 10) : 1;
    bool has_played = false;
    for (const scene *next = scenes; next < scenes + sizeof scenes / sizeof *scenes; next++) {
        if (argc > 1 && !(replays && strcmp(argv[4], next->name) == 0)) continue;
        puts(next->name);
        for (uint64_t seed = first; seed < first + (replays ? 1 : SEEDS); seed++) sim_run(seed, play, (void *)next);
        has_played = true;
    }
    if (!has_played) fprintf(stderr, "usage: %s [--seed SEED --scene NAME]\n", argv[0]);
    fflush(stdout);
    _Exit(has_played ? 0 : 2); /* the library's destructors could run only inside the model */
}
