/* The scaling programs that need no sockets. tools/manycore/rows.py describes each. */
#include "scaling/platform.h"

#include <stdlib.h>

/* Starts a pool, and `each` tasks for each of its workers. A task's argument is its index. */
static void start_tasks(unsigned workers, unsigned each, skua_task_fn *fn) {
    skua_pool *const pool = start_pool(workers);
    for (uintptr_t i = 0; i < (uintptr_t)workers * each; i++) OK(skua_spawn(pool, fn, (void *)i));
}

/* Records the time since `*began`, and starts the next interval. */
static void lap(int64_t *began) {
    const int64_t now = skua_now();
    measure_latency(now - *began);
    *began = now;
}

/* ---- A repeated parallel loop ---- */

enum { PIECES = 64 };

static void run_pieces(size_t begin, size_t end, void *piece_time) {
    for (size_t i = begin; i < end; i++) {
        platform_work((intptr_t)piece_time);
        measure_count(1);
    }
}

static void repeat_loop(void *piece_time) {
    for (int64_t began = skua_now();; lap(&began)) OK(skua_parallel_for(NULL, 0, PIECES, 1, run_pieces, piece_time));
}

static void loop5(unsigned workers) { OK(skua_spawn(start_pool(workers), repeat_loop, (void *)SKUA_US(5))); }
static void loop50(unsigned workers) { OK(skua_spawn(start_pool(workers), repeat_loop, (void *)SKUA_US(50))); }

/* ---- Uneven loops, with no grain ---- */

enum { ITERATIONS = 64000, MEAN_COST = 200, SPIKE_ODDS = 100 };

typedef skua_duration cost_fn(size_t index);

static skua_duration front_cost(size_t index) { return index < ITERATIONS / 100 ? 100 * MEAN_COST : 1; }
static skua_duration triangle_cost(size_t index) { return 1 + (skua_duration)index * 2 * MEAN_COST / ITERATIONS; }

static skua_duration spike_cost(size_t index) {
    uint64_t hash = index * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (hash >> 32) % SPIKE_ODDS == 0 ? SPIKE_ODDS * MEAN_COST : 1;
}

static cost_fn *cost_of;

/* An operation is a microsecond of work. */
static void run_uneven(size_t begin, size_t end, void *unused) {
    (void)unused;
    cost_fn *const cost = cost_of;
    skua_duration time = 0;
    for (size_t i = begin; i < end; i++) time += cost(i);
    platform_work(time);
    measure_count((time + SKUA_US(1) / 2) / SKUA_US(1));
}

static void repeat_uneven(void *unused) {
    for (int64_t began = skua_now();; lap(&began)) OK(skua_parallel_for(NULL, 0, ITERATIONS, 0, run_uneven, unused));
}

static void start_uneven(unsigned workers, cost_fn *cost) {
    cost_of = cost;
    OK(skua_spawn(start_pool(workers), repeat_uneven, NULL));
}

static void front(unsigned workers) { start_uneven(workers, front_cost); }
static void triangle(unsigned workers) { start_uneven(workers, triangle_cost); }
static void spikes(unsigned workers) { start_uneven(workers, spike_cost); }

/* ---- Small requests in groups ---- */

static int run_member(void *unused) {
    (void)unused;
    platform_work(200);
    return 0;
}

static void repeat_group(void *unused) {
    (void)unused;
    for (int64_t began = skua_now();; lap(&began)) {
        skua_group *group = NULL;
        OK(skua_group_create(&group, &(skua_group_options){.timeout = SKUA_SEC(1)}));
        for (int i = 0; i < 4; i++) OK(skua_group_spawn(group, run_member, NULL));
        OK(skua_group_wait(group, NULL, SKUA_FOREVER));
        skua_group_destroy(group);
        measure_count(1);
    }
}

static void groups(unsigned workers) { start_tasks(workers, 2, repeat_group); }

/* ---- Calls between pools ---- */

static skua_result answer(void *unused) {
    (void)unused;
    platform_work(SKUA_US(2));
    return (skua_result){0};
}

static void repeat_call(void *server) {
    for (int64_t began = skua_now();; lap(&began)) {
        skua_future *reply = NULL;
        OK(skua_async(&reply, server, answer, NULL));
        OK(skua_future_get(reply, NULL, SKUA_FOREVER));
        skua_future_release(reply);
        measure_count(1);
    }
}

static void pools(unsigned workers) {
    skua_pool *const clients = start_pool(workers);
    skua_pool *const server = start_pool(workers);
    for (unsigned i = 0; i < 8 * workers; i++) OK(skua_spawn(clients, repeat_call, server));
}

/* ---- A fresh channel for each request ---- */

static void send_reply(void *chan) {
    platform_work(SKUA_US(2));
    OK(skua_chan_send(chan, &(long){1}, SKUA_FOREVER));
}

static void repeat_fresh_channel(void *unused) {
    enum { REPLIES = 4 };
    (void)unused;
    for (int64_t began = skua_now();; lap(&began)) {
        skua_chan *chan = NULL;
        OK(skua_chan_create(&chan, sizeof(long), REPLIES));
        for (int i = 0; i < REPLIES; i++) OK(skua_spawn(NULL, send_reply, chan));
        for (int i = 0; i < REPLIES; i++) OK(skua_chan_recv(chan, &(long){0}, SKUA_FOREVER));
        skua_chan_destroy(chan);
        measure_count(1);
    }
}

/* Fewer clients than workers, so that idle workers steal. */
static void replies(unsigned workers) {
    skua_pool *const pool = start_pool(workers);
    for (unsigned i = 0; i < (workers + 3) / 4; i++) OK(skua_spawn(pool, repeat_fresh_channel, NULL));
}

/* ---- Independent pairs and batches ---- */

static void return_messages(void *chan) {
    for (long message = 0;;) {
        OK(skua_chan_recv(chan, &message, SKUA_FOREVER));
        platform_work(SKUA_US(1));
        OK(skua_chan_send(chan, &message, SKUA_FOREVER));
    }
}

static void exchange_messages(void *unused) {
    (void)unused;
    skua_chan *chan = NULL;
    OK(skua_chan_create(&chan, sizeof(long), 0));
    OK(skua_spawn(NULL, return_messages, chan));
    long message = 0;
    for (int64_t began = skua_now();; lap(&began)) {
        OK(skua_chan_send(chan, &message, SKUA_FOREVER));
        OK(skua_chan_recv(chan, &message, SKUA_FOREVER));
        platform_work(SKUA_US(1));
        measure_count(1);
    }
}

static void pairs(unsigned workers) { start_tasks(workers, 2, exchange_messages); }

static void run_batch_task(void *pending) {
    platform_work(SKUA_US(1));
    measure_count(1);
    skua_waitgroup_done(pending);
}

static void repeat_batch(void *size) {
    for (int64_t began = skua_now();; lap(&began)) {
        skua_waitgroup pending = {0};
        skua_waitgroup_add(&pending, (size_t)size);
        for (size_t i = 0; i < (size_t)size; i++) OK(skua_spawn(NULL, run_batch_task, &pending));
        OK(skua_waitgroup_wait(&pending, SKUA_FOREVER));
    }
}

static void batches(unsigned workers) {
    skua_pool *const pool = start_pool(workers);
    for (unsigned i = 0; i < 2 * workers; i++) OK(skua_spawn(pool, repeat_batch, (void *)64));
}

static void spawn(unsigned workers) { OK(skua_spawn(start_pool(workers), repeat_batch, (void *)10000)); }

/* ---- Sleepers ---- */

static void repeat_sleep(void *index) {
    for (unsigned seed = (unsigned)(uintptr_t)index * 2654435761U;;) {
        const skua_duration duration = SKUA_MS(1) + rand_r(&seed) % SKUA_MS(9);
        const int64_t due = skua_now() + duration;
        OK(skua_sleep(duration));
        measure_latency(skua_now() - due);
        measure_count(1);
    }
}

static void sleepers(unsigned workers) { start_tasks(workers, 100, repeat_sleep); }

/* ---- Recursive forks ---- */

static void fork_halves(void *depth) {
    if (depth) {
        void *const below = (void *)((uintptr_t)depth - 1);
        skua_invoke(fork_halves, below, fork_halves, below);
    } else {
        platform_work(200);
        measure_count(1);
    }
}

static void repeat_tree(void *depth) {
    for (int64_t began = skua_now();; lap(&began)) fork_halves(depth);
}

static void tree(unsigned workers) { OK(skua_spawn(start_pool(workers), repeat_tree, (void *)17)); }

const program task_programs[] = {
    {"loop5", loop5, 1},   {"loop50", loop50, 1},   {"groups", groups, 1},     {"pools", pools, 2},
    {"pairs", pairs, 1},   {"batches", batches, 1}, {"sleepers", sleepers, 1}, {"tree", tree, 1},
    {"spawn", spawn, 1},   {"replies", replies, 1}, {"front", front, 1},       {"triangle", triangle, 1},
    {"spikes", spikes, 1}, {NULL, NULL, 0},
};
