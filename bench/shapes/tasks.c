/* Starting and waking tasks. */
#include <errno.h>

#include "shapes.h"

enum { BATCH = 4 };

static skua_chan *ping, *pong, *stop;

/* The control: it calls nothing of Skua's. */
static long work_alone(long index) {
    uint64_t state = (uint64_t)index;
    for (long i = 0; i < trial.n; i++) state = work(state, trial.rounds);
    keep(state);
    return trial.n;
}

static skua_waitgroup chains;

static void extend_chain(void *arg) {
    const long left = from_arg(arg);
    if (left == 0)
        skua_waitgroup_done(&chains);
    else
        MUST(skua_spawn(NULL, extend_chain, to_arg(left - 1)));
}

/* Each task starts the next and ends. */
static long run_chains(long count) {
    skua_waitgroup_add(&chains, (size_t)count);
    for (long i = 0; i < count; i++) MUST(skua_spawn(NULL, extend_chain, to_arg((trial.n + i) / count)));
    MUST(skua_waitgroup_wait(&chains, SKUA_FOREVER));
    return trial.n;
}

static long spawn_serial(long index UNUSED) { return run_chains(1); }
static long spawn_parallel(long index UNUSED) { return run_chains(trial.workers); }

typedef struct captured {
    skua_waitgroup *group;
    long index;
} captured;

static void use_captured(void *arg) {
    const captured *const own = arg;
    check(own->index < BATCH, "a task has its argument");
    skua_waitgroup_done(own->group);
}

/* Starts four tasks, each with its own copy of two words, and waits for them. */
static long spawn_capture(long index UNUSED) {
    for (long i = 0; i < trial.n; i++) {
        skua_waitgroup group = {0};
        skua_waitgroup_add(&group, BATCH);
        for (long k = 0; k < BATCH; k++)
            MUST(skua_spawn_copy(NULL, use_captured, &(captured){&group, k}, sizeof(captured)));
        MUST(skua_waitgroup_wait(&group, SKUA_FOREVER));
    }
    return trial.n;
}

static long run_with_channels(long count, part_fn *part) {
    ping = new_chan(0), pong = new_chan(0), stop = new_chan(0);
    const long done = run_parts(count, part);
    skua_chan_destroy(ping), skua_chan_destroy(pong), skua_chan_destroy(stop);
    return done;
}

/* Tasks 0 and 1 pass a counter to and fro, with work after each step. Any others poll a channel until they finish. */
static long rally(long index) {
    uint64_t state = 0;
    long count = 0;
    if (index == 0) {
        for (long i = 0; i < trial.n; i++) {
            send_long(ping, count);
            state = work(state, trial.rounds);
            count = recv_long(pong, SKUA_FOREVER);
            state = work(state, trial.rounds);
        }
        MUST(skua_chan_close(stop));
    } else if (index == 1) {
        for (long i = 0; i < trial.n; i++) {
            const long received = recv_long(ping, SKUA_FOREVER);
            state = work(state, trial.rounds);
            send_long(pong, received + 1);
            state = work(state, trial.rounds);
        }
    } else {
        while (skua_chan_recv(stop, &count, SKUA_NOWAIT) == -ETIMEDOUT) continue;
    }
    keep(state);
    return count;
}

static long chan_sync(long index UNUSED) { return run_with_channels(2, rally); }
static long ping_pong_hog(long index UNUSED) { return run_with_channels(2 + trial.workers, rally); }

static void spin_for(long microseconds) {
    const int64_t end = now() + SKUA_US(microseconds);
    while (now() < end) continue;
}

/* Two tasks spin for `size` µs and meet, in turn 5 µs late, so that the other has just gone to sleep. */
static long spin_and_meet(long index) {
    long done = 0;
    for (long step = 0; step < 2 * trial.n; step++) {
        skua_chan *const chan = step % 2 ? pong : ping;
        if (step % 2 == index) {
            spin_for(trial.size + 5);
            send_long(chan, index);
        } else {
            spin_for(trial.size);
            done += recv_long(chan, SKUA_FOREVER);
        }
    }
    return done;
}

static long wake_spinning(long index UNUSED) { return run_with_channels(2, spin_and_meet); }

const shape task_shapes[] = {
    {"work", .part = work_alone, .rounds = SHORT_WORK},
    {"spawn_serial", .part = spawn_serial},
    {"spawn_parallel", .part = spawn_parallel},
    {"spawn_capture", .part = spawn_capture},
    {"wake_spinning_0", .part = wake_spinning, .size = 0},
    {"wake_spinning_10", .part = wake_spinning, .size = 10},
    {"ping_pong_hog", .part = ping_pong_hog, .least = 200000}, /* several of Go's 10 ms time slices */
    {"chan_sync", .part = chan_sync},
    {"chan_sync_work", .part = chan_sync, .rounds = LONG_WORK},
    {0},
};
