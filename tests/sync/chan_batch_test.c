#include "scenes.h"

enum { MANY = 1000 };

static skua_chan *chan;
static int numbers[MANY];

static void create(size_t capacity) {
    for (int i = 0; i < MANY; i++) numbers[i] = i;
    OK(skua_chan_create(&chan, sizeof(int), capacity));
}

TEST_BOTH(batch, moves_what_is_ready_and_then_times_out) {
    create(200);
    int got[MANY];
    size_t sent = 0;
    TIMES_OUT(skua_chan_recv_n(chan, got, MANY, timeout));
    EQ(skua_chan_send_n(chan, numbers, MANY, &sent, SHORT), -ETIMEDOUT);
    EQ(sent, 200);
    TIMES_OUT(skua_chan_send_n(chan, numbers, MANY, &sent, timeout));
    EQ(sent, 0);
    EQ(skua_chan_recv_n(chan, got, 30, LONG), 30);
    OK(skua_chan_send_n(chan, numbers + 200, 30, NULL, SKUA_NOWAIT));
    OK(skua_chan_close(chan));
    EQ(skua_chan_send_n(chan, numbers, 1, &sent, LONG), -EPIPE);
    EQ(skua_chan_recv_n(chan, got + 30, MANY - 30, LONG), 200);
    OK(memcmp(got, numbers, 230 * sizeof(int)));
    EQ(skua_chan_recv_n(chan, got, MANY, LONG), -EPIPE);
    skua_chan_destroy(chan);
}

Test(batch, random_batches_keep_their_order_round_the_buffer) {
    enum { MOST_BYTES = 24, MOST = 150 };
    static unsigned char bytes[MOST * MOST_BYTES];
    rng random = rng_seeded(0);
    for (size_t size = 0; size <= MOST_BYTES; size++) {
        const size_t capacity = 1 + rng_below(&random, MOST);
        OK(skua_chan_create(&chan, size, capacity));
        for (size_t step = 0, in = 0, out = 0; step < 200; step++) {
            const size_t offered = rng_below(&random, MOST);
            const size_t room = capacity - (in - out);
            size_t sent = 0;
            for (size_t i = 0; i < offered * size; i++) bytes[i] = (unsigned char)((in * size + i) % 251);
            EQ(skua_chan_send_n(chan, bytes, offered, &sent, SKUA_NOWAIT), offered > room ? -ETIMEDOUT : 0);
            EQ(sent, offered > room ? room : offered);
            in += sent;
            if (in == out) continue;
            const size_t wanted = 1 + rng_below(&random, capacity);
            const size_t got = wanted < in - out ? wanted : in - out;
            EQ(skua_chan_recv_n(chan, bytes, wanted, SKUA_NOWAIT), got);
            for (size_t i = 0; i < got * size; i++) EQ(bytes[i], (out * size + i) % 251);
            out += got;
            EQ(skua_chan_len(chan), in - out);
        }
        skua_chan_destroy(chan);
    }
}

TASK(send_one) { OK(skua_chan_send(chan, &numbers[INT(arg)], LONG)); }

TASK(receive_one) {
    int got[2] = {-1, -1};
    EQ(skua_chan_recv_n(chan, got, 2, LONG), 1);
    EQ(got[0], INT(arg));
}

Test(batch, serves_waiters_in_arrival_order) {
    enum { WAITERS = 70 };
    create(0);
    skua_pool *pool = fixed_pool(1);
    int got[MANY];
    for (int i = 0; i < WAITERS; i++) spawn_and_await_park(pool, send_one, PTR(i));
    EQ(skua_chan_recv_n(chan, got, MANY, SKUA_NOWAIT), WAITERS);
    OK(memcmp(got, numbers, WAITERS * sizeof(int)));
    OK(skua_pool_wait(pool, LONG));
    for (int i = 0; i < WAITERS; i++) spawn_and_await_park(pool, receive_one, PTR(i));
    OK(skua_chan_send_n(chan, numbers, WAITERS, NULL, SKUA_NOWAIT));
    finish_pool(pool);
    skua_chan_destroy(chan);
}

TASK(receive_slowly) {
    for (int number; skua_chan_recv(chan, &number, LONG) == 0; finished++) {
        EQ(number, finished);
        OK(skua_sleep(SKUA_MS(1)));
    }
}

Test(batch, one_timeout_covers_every_wait) {
    create(0);
    skua_pool *pool = fixed_pool(1);
    OK(skua_spawn(pool, receive_slowly, NULL));
    size_t sent = 0;
    EQ(skua_chan_send_n(chan, numbers, MANY, &sent, SHORT), -ETIMEDOUT);
    OK(skua_chan_close(chan));
    finish_pool(pool);
    EQ(sent, finished);
    skua_chan_destroy(chan);
}

static void move_when_interrupted(int error) {
    int got[4];
    size_t sent = 0;
    EQ(skua_chan_send_n(chan, numbers, 4, &sent, LONG), error);
    EQ(sent, 3);
    EQ(skua_chan_recv_n(chan, got, 4, LONG), error);
    EQ(skua_chan_recv_n(chan, got, 4, SKUA_NOWAIT), 3);
}

Test(batch, when_interrupted_it_gives_what_fits_and_takes_nothing) {
    create(3);
    run_interrupted(move_when_interrupted);
    skua_chan_destroy(chan);
}

Test(batch, bad_arguments_are_refused_and_empty_ones_are_not) {
    create(1);
    size_t sent = 1;
    EQ(skua_chan_send_n(NULL, numbers, 1, &sent, LONG), -EINVAL);
    EQ(sent, 0);
    EQ(skua_chan_send_n(chan, NULL, 1, NULL, LONG), -EINVAL);
    EQ(skua_chan_recv_n(NULL, numbers, 1, LONG), -EINVAL);
    EQ(skua_chan_recv_n(chan, NULL, 1, LONG), -EINVAL);
    EQ(skua_chan_recv_n(chan, numbers, SIZE_MAX, LONG), -EINVAL);
    OK(skua_chan_send_n(chan, NULL, 0, NULL, LONG));
    EQ(skua_chan_recv_n(chan, NULL, 0, LONG), 0);
    skua_chan_destroy(chan);
    OK(skua_chan_create(&chan, 0, 5));
    OK(skua_chan_send_n(chan, NULL, 5, NULL, LONG));
    EQ(skua_chan_recv_n(chan, NULL, 9, LONG), 5);
    skua_chan_destroy(chan);
}
