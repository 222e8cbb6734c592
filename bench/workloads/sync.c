/* The workloads over channels, the mutex and the limiter. */
#include <stdatomic.h>

#include "common/channels.h"
#include "workloads/workloads.h"

typedef struct rally {
    skua_chan *ping, *pong;
    long rounds;
    skua_duration timeout;
} rally;

static void play(long player, void *context) {
    const rally game = *(const rally *)context;
    if (player == 1) {
        for (long i = 0; i < game.rounds; i++) send_long(game.pong, recv_long(game.ping, game.timeout) + 1);
        return;
    }
    long counter = 0;
    for (long i = 0; i < game.rounds; i++) {
        send_long(game.ping, counter);
        counter = recv_long(game.pong, game.timeout);
    }
    check(counter == game.rounds, "the counter");
}

static void play_rally(long rounds, size_t capacity, skua_duration timeout) {
    rally game = {new_chan(capacity), new_chan(capacity), rounds, timeout};
    run_tasks(2, play, &game);
    skua_chan_destroy(game.ping);
    skua_chan_destroy(game.pong);
}

void run_pingpong(long n) {
    const stopwatch start = stopwatch_start();
    play_rally(n, 0, SKUA_FOREVER);
    report_each("pingpong", start, n);
}

/* With room for the one message in flight no send waits, so every wait is a receive that has a timeout. */
void run_timed_wait(long n) {
    const stopwatch start = stopwatch_start();
    play_rally(n, 1, SKUA_SEC(10));
    report_each("timed_wait", start, 2 * n);
}

typedef struct stream {
    skua_chan *chan;
    long messages; /* for each task */
    atomic_long total;
} stream;

static void run_stage(long stage, void *context) {
    const stream *pipe = context;
    for (long i = 0; i < pipe->messages; i++) {
        if (stage == 1) check(recv_long(pipe->chan, SKUA_FOREVER) == i, "pipeline");
        compute_for(SKUA_US(20));
        if (stage == 0) send_long(pipe->chan, i);
    }
}

void run_pipeline(long n) {
    const stopwatch start = stopwatch_start();
    stream pipe = {.chan = new_chan(0), .messages = n};
    run_tasks(2, run_stage, &pipe);
    report_each("pipeline", start, n);
    skua_chan_destroy(pipe.chan);
}

enum { PRODUCERS = 4, BATCH = 64 };

static void produce_or_consume(long index, void *context) {
    stream *queue = context;
    skua_chan *chan = queue->chan;
    const long messages = queue->messages;
    long sum = 0;
    if (index < PRODUCERS)
        for (long i = 0; i < messages; i++) send_long(chan, i);
    else
        for (long i = 0; i < messages; i++) sum += recv_long(chan, SKUA_FOREVER);
    queue->total += sum;
}

static size_t next_batch(long left) { return left < BATCH ? (size_t)left : BATCH; }

static void produce_batches(skua_chan *chan, long messages) {
    long batch[BATCH];
    for (long first = 0; first < messages; first += BATCH) {
        for (long k = 0; k < BATCH; k++) batch[k] = first + k;
        MUST(skua_chan_send_n(chan, batch, next_batch(messages - first), NULL, SKUA_FOREVER));
    }
}

static long consume_batches(skua_chan *chan, long messages) {
    long batch[BATCH];
    long sum = 0;
    for (long left = messages; left > 0;) {
        const ssize_t count = skua_chan_recv_n(chan, batch, next_batch(left), SKUA_FOREVER);
        check(count > 0, "skua_chan_recv_n");
        for (long k = 0; k < count; k++) sum += batch[k];
        left -= count;
    }
    return sum;
}

static void produce_or_consume_batches(long index, void *context) {
    stream *queue = context;
    if (index < PRODUCERS)
        produce_batches(queue->chan, queue->messages);
    else
        queue->total += consume_batches(queue->chan, queue->messages);
}

static void measure_chan(long n, void (*task)(long index, void *context)) {
    const long each = n / PRODUCERS;
    stream queue = {.chan = new_chan(128), .messages = each};
    const stopwatch start = stopwatch_start();
    run_tasks(2L * PRODUCERS, task, &queue);
    report_each(workload_name, start, each * PRODUCERS);
    check(queue.total == PRODUCERS * each * (each - 1) / 2, workload_name);
    skua_chan_destroy(queue.chan);
}

void run_chan(long n) { measure_chan(n, produce_or_consume); }
void run_chan_batch(long n) { measure_chan(n, produce_or_consume_batches); }

enum { LOCKERS = 64 };

typedef struct tally {
    skua_mutex mutex;
    long counter;
    long each;
} tally;

static void count_under_lock(long index, void *context) {
    (void)index;
    tally *shared = context;
    for (long left = shared->each; left > 0; left--) {
        skua_mutex_lock(&shared->mutex);
        shared->counter++;
        skua_mutex_unlock(&shared->mutex);
    }
}

void run_mutex(long n) {
    tally shared = {.each = n / LOCKERS};
    const stopwatch start = stopwatch_start();
    run_tasks(LOCKERS, count_under_lock, &shared);
    report_each("mutex", start, shared.each * LOCKERS);
    check(shared.counter == shared.each * LOCKERS, "mutex");
}

enum { ENTRANTS = 1000, ROOM = 8 };

typedef struct room {
    skua_limiter *limiter;
    long each;
    atomic_int inside;
} room;

static void enter_often(long index, void *context) {
    (void)index;
    room *shared = context;
    skua_limiter *limiter = shared->limiter;
    for (long left = shared->each; left > 0; left--) {
        MUST(skua_limiter_acquire(limiter, SKUA_FOREVER));
        check(atomic_fetch_add_explicit(&shared->inside, 1, memory_order_relaxed) < ROOM, "over the limit");
        skua_yield();
        atomic_fetch_sub_explicit(&shared->inside, 1, memory_order_relaxed);
        MUST(skua_limiter_release(limiter));
    }
}

void run_limiter(long n) {
    room shared = {.each = n / ENTRANTS};
    MUST(skua_limiter_create(&shared.limiter, ROOM));
    const stopwatch start = stopwatch_start();
    run_tasks(ENTRANTS, enter_often, &shared);
    report_each("limiter", start, shared.each * ENTRANTS);
    skua_limiter_destroy(shared.limiter);
}

static void do_nothing(void *arg) { (void)arg; }

void run_limited(long n) {
    const long limit = env_or("LIMIT", 1000);
    const stopwatch start = stopwatch_start();
    skua_limiter *limiter = NULL;
    MUST(skua_limiter_create(&limiter, (size_t)limit));
    for (long i = 0; i < n; i++) MUST(skua_limiter_spawn(limiter, NULL, do_nothing, NULL, SKUA_FOREVER));
    MUST(skua_limiter_wait_zero(limiter, SKUA_FOREVER));
    report_each("limited", start, n);
    check(skua_limiter_count(limiter) == 0, "limited");
    skua_limiter_destroy(limiter);
}
