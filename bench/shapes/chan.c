/* Channels and select. */
#include <errno.h>

#include "shapes.h"

enum { CHANNELS = 4, BURST = 100, CROWD = 1000 };

static skua_chan *chans[CHANNELS]; /* shared by a run's tasks */

static long run_and_destroy(long count, part_fn *part) {
    const long done = run_parts(count, part);
    for (int i = 0; i < CHANNELS; i++) {
        skua_chan_destroy(chans[i]);
        chans[i] = NULL;
    }
    return done;
}

static int select_among(skua_case *cases, size_t count, skua_duration timeout) {
    const int chosen = skua_select(cases, count, timeout);
    MUST(chosen);
    return chosen;
}

/* A channel of 8 elements of `size` bytes. */
static long make_chan(long index UNUSED) {
    for (long i = 0; i < trial.n; i++) {
        skua_chan *chan = NULL;
        MUST(skua_chan_create(&chan, (size_t)trial.size, 8));
        skua_chan_destroy(chan);
    }
    return trial.n;
}

static long chan_creation(long index UNUSED) {
    long done = 0;
    EACH_OPERATION {
        skua_chan *const chan = new_chan(1);
        send_long(chan, 1);
        done += recv_long(chan, SKUA_FOREVER);
        skua_chan_destroy(chan);
    }
    return done;
}

static void send_one(void *chan) { send_long(chan, 1); }

long ask_a_task(skua_chan *reply) {
    MUST(skua_spawn(NULL, send_one, reply));
    return recv_long(reply, SKUA_FOREVER);
}

static long chan_creation_task(long index UNUSED) {
    long done = 0;
    EACH_OPERATION {
        skua_chan *const reply = new_chan(0);
        done += ask_a_task(reply);
        skua_chan_destroy(reply);
    }
    return done;
}

static long poll_for(int status) {
    skua_chan *const chan = chans[0];
    long done = 0;
    long value;
    EACH_OPERATION done += skua_chan_recv(chan, &value, SKUA_NOWAIT) == status;
    return done;
}

static long poll_open(long index UNUSED) { return poll_for(-ETIMEDOUT); }
static long poll_closed(long index UNUSED) { return poll_for(-EPIPE); }

static long chan_nonblocking(long index UNUSED) {
    chans[0] = new_chan(0);
    return run_and_destroy(trial.workers, poll_open);
}

static long chan_closed(long index UNUSED) {
    chans[0] = new_chan(0);
    MUST(skua_chan_close(chans[0]));
    return run_and_destroy(trial.workers, poll_closed);
}

/* An operation is 100 sends and then 100 receives. */
static long fill_and_drain(skua_chan *chan) {
    long sum = 0;
    EACH_OPERATION {
        for (int i = 0; i < BURST; i++) send_long(chan, 1);
        for (int i = 0; i < BURST; i++) sum += recv_long(chan, SKUA_FOREVER);
    }
    return sum / BURST;
}

static long chan_uncontended(long index UNUSED) {
    skua_chan *const own = new_chan(BURST);
    const long done = fill_and_drain(own);
    skua_chan_destroy(own);
    return done;
}

static long fill_and_drain_shared(long index UNUSED) { return fill_and_drain(chans[0]); }

static long chan_contended(long index UNUSED) {
    chans[0] = new_chan((size_t)(BURST * trial.workers));
    return run_and_destroy(trial.workers, fill_and_drain_shared);
}

static long acquire_and_release(long index UNUSED) {
    skua_chan *const chan = chans[0];
    long done = 0;
    EACH_OPERATION {
        MUST(skua_chan_send(chan, NULL, SKUA_FOREVER));
        MUST(skua_chan_recv(chan, NULL, SKUA_FOREVER));
        done++;
    }
    return done;
}

static long chan_semaphore(long index UNUSED) {
    MUST(skua_chan_create(&chans[0], 0, (size_t)trial.workers));
    return run_and_destroy(trial.workers, acquire_and_release);
}

/* Even tasks send ones and then a zero. Odd tasks receive until they get a zero. */
static long produce_or_consume(long index) {
    skua_chan *const chan = chans[0];
    const long rounds = trial.rounds;
    uint64_t state = 0;
    long done = 0;
    if (index % 2 == 0) {
        EACH_OPERATION {
            state = work(state, rounds);
            send_long(chan, 1);
        }
        send_long(chan, 0);
    } else {
        for (; recv_long(chan, SKUA_FOREVER) != 0; done++) state = work(state, rounds);
    }
    keep(state);
    return done;
}

static long prod_cons(long index UNUSED) {
    chans[0] = new_chan((size_t)trial.size);
    return run_and_destroy(2 * trial.workers, produce_or_consume);
}

/* The same, but each step also watches a stop channel and a timeout, which never come. */
static long produce_or_consume_selecting(long index) {
    const skua_duration hour = SKUA_SEC(3600);
    const long rounds = trial.rounds;
    uint64_t state = 0;
    long done = 0;
    long value = 1;
    skua_case cases[] = {{.chan = chans[0], .send = index % 2 == 0, .element = &value},
                         {.chan = chans[1], .element = &value}};
    if (index % 2 == 0) {
        EACH_OPERATION {
            state = work(state, rounds);
            select_among(cases, 2, hour);
        }
        send_long(chans[0], 0);
    } else {
        for (; select_among(cases, 2, hour) == 0 && value != 0; done++) state = work(state, rounds);
    }
    keep(state);
    return done;
}

static long select_prod_cons(long index UNUSED) {
    chans[0] = new_chan((size_t)trial.size), chans[1] = new_chan(0);
    return run_and_destroy(2 * trial.workers, produce_or_consume_selecting);
}

/* Adds a token, and then moves one from whichever channel has one to the other. */
static long move_tokens(skua_chan *first, skua_chan *second) {
    long done = 0;
    long value = 0;
    skua_case cases[] = {{.chan = first, .element = &value}, {.chan = second, .element = &value}};
    send_long(first, 1);
    EACH_OPERATION {
        skua_chan *const other = select_among(cases, 2, SKUA_FOREVER) == 0 ? second : first;
        send_long(other, value);
        done += value;
    }
    return done;
}

static long select_uncontended(long index UNUSED) {
    skua_chan *const first = new_chan(1);
    skua_chan *const second = new_chan(1);
    const long done = move_tokens(first, second);
    skua_chan_destroy(first), skua_chan_destroy(second);
    return done;
}

static long move_shared_tokens(long index UNUSED) { return move_tokens(chans[0], chans[1]); }

static long select_async_contended(long index UNUSED) {
    chans[0] = new_chan((size_t)trial.workers), chans[1] = new_chan((size_t)trial.workers);
    return run_and_destroy(trial.workers, move_shared_tokens);
}

static long receive_from_any(long index UNUSED) {
    long done = 0;
    long value = 0;
    skua_case cases[3] = {0};
    for (int i = 0; i < 3; i++) cases[i] = (skua_case){.chan = chans[i], .element = &value};
    EACH_OPERATION {
        select_among(cases, 3, SKUA_FOREVER);
        done += value;
    }
    return done;
}

/* Task 0 runs the receivers, and then closes the fourth channel. The others send on any of three until it does. */
static long send_to_any(long index) {
    if (index == 0) {
        const long done = run_parts(trial.workers, receive_from_any);
        MUST(skua_chan_close(chans[3]));
        return done;
    }
    long value = 1;
    skua_case cases[CHANNELS] = {0};
    for (int i = 0; i < CHANNELS; i++) cases[i] = (skua_case){.chan = chans[i], .send = i < 3, .element = &value};
    while (select_among(cases, CHANNELS, SKUA_FOREVER) < 3) continue;
    return 0;
}

static long select_sync_contended(long index UNUSED) {
    for (int i = 0; i < CHANNELS; i++) chans[i] = new_chan(0);
    return run_and_destroy(1 + trial.workers, send_to_any);
}

/* An operation is four tries that fail. Go compiles a select of one case and a default to such a try. */
static long try_four(long index UNUSED) {
    long done = 0;
    long value = 0;
    EACH_OPERATION {
        done += skua_chan_recv(chans[0], &value, SKUA_NOWAIT) == -ETIMEDOUT &&
                skua_chan_send(chans[1], &value, SKUA_NOWAIT) == -ETIMEDOUT &&
                skua_chan_recv(chans[2], &value, SKUA_NOWAIT) == -ETIMEDOUT &&
                skua_chan_send(chans[3], &value, SKUA_NOWAIT) == -ETIMEDOUT;
    }
    return done;
}

static long select_nonblocking(long index UNUSED) {
    for (int i = 0; i < CHANNELS; i++) chans[i] = new_chan(i < 2 ? 0 : 1);
    send_long(chans[3], 0);
    return run_and_destroy(trial.workers, try_four);
}

static skua_chan *inboxes[CROWD];

/* A crowd selects between one silent channel and an inbox each. In an operation the last task sends to every inbox. */
static long listen_or_notify(long index) {
    if (index == CROWD) {
        for (long i = 0; i < trial.n; i++)
            for (int k = 0; k < CROWD; k++) send_long(inboxes[k], 1);
        return 0;
    }
    long done = 0;
    long value = 0;
    skua_case cases[] = {{.chan = chans[0], .element = &value}, {.chan = inboxes[index], .element = &value}};
    for (long i = 0; i < trial.n; i++) done += select_among(cases, 2, SKUA_FOREVER);
    return done;
}

static long chan_popular(long index UNUSED) {
    chans[0] = new_chan(0);
    for (int k = 0; k < CROWD; k++) inboxes[k] = new_chan(0);
    const long received = run_and_destroy(CROWD + 1, listen_or_notify);
    for (int k = 0; k < CROWD; k++) skua_chan_destroy(inboxes[k]);
    return received / CROWD;
}

const shape chan_shapes[] = {
    {"make_chan_8", .part = make_chan, .size = 8},
    {"make_chan_40", .part = make_chan, .size = 40},
    {"chan_creation", .part = chan_creation, .per_worker = 1},
    {"chan_creation_task", .part = chan_creation_task, .per_worker = 1},
    {"chan_nonblocking", .part = chan_nonblocking},
    {"chan_closed", .part = chan_closed},
    {"chan_uncontended", .part = chan_uncontended, .per_worker = 1},
    {"chan_contended", .part = chan_contended},
    {"chan_semaphore", .part = chan_semaphore},
    {"chan_popular", .part = chan_popular},
    {"prod_cons_0", .part = prod_cons, .size = 0},
    {"prod_cons_10", .part = prod_cons, .size = 10},
    {"prod_cons_100", .part = prod_cons, .size = 100},
    {"prod_cons_work_0", .part = prod_cons, .size = 0, .rounds = SHORT_WORK},
    {"prod_cons_work_10", .part = prod_cons, .size = 10, .rounds = SHORT_WORK},
    {"prod_cons_work_100", .part = prod_cons, .size = 100, .rounds = SHORT_WORK},
    {"select_uncontended", .part = select_uncontended, .per_worker = 1},
    {"select_sync_contended", .part = select_sync_contended},
    {"select_async_contended", .part = select_async_contended},
    {"select_nonblocking", .part = select_nonblocking},
    {"select_prod_cons", .part = select_prod_cons, .size = 128, .rounds = SHORT_WORK},
    {0},
};
