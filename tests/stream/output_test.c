#include "stream/state.h"
#include "stream/streams.h"
#include "support/tasks.h"

#include <sys/mman.h>

static skua_stream *stream;

/* Each system call that writes to `near` is one message at `far`. */
static skua_fd *open_counting_stream(void) {
    int raw[2];
    OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, raw));
    stream = stream_on(adopted(raw[0]));
    return adopted(raw[1]);
}

static skua_fd *open_stream(transport kind) {
    const pair ends = open_pair(kind);
    stream = stream_on(ends.far);
    return ends.near;
}

/* ---- Batching ---- */

/* A thread that the kernel holds up may pass the time for which a send is held back, so only some rounds count. */
static void expect_one_send(skua_task_fn *fn, const char *text) {
    skua_pool *const pool = fixed_pool(1);
    skua_fd *const peer = open_counting_stream();
    int whole = 0;
    for (int round = 0; round < 100; round++) {
        OK(skua_spawn(pool, fn, NULL));
        char bytes[64];
        size_t size = 0;
        int sends = 0;
        for (ssize_t length; size < strlen(text); size += (size_t)length, sends++)
            GT(length = skua_read(peer, bytes + size, sizeof bytes - size, HOUR), 0);
        OK(memcmp(bytes, text, strlen(text)));
        whole += sends == 1;
    }
    if (!EMULATED) GT(whole, 0); /* an emulator always takes longer than a send is held back */
    finish_pool(pool);
    close_stream(stream);
    OK(skua_fd_close(peer));
}

TASK(write_thrice) {
    for (int i = 0; i < 3; i++) say(stream, "ab");
}

Test(batching, writes_of_one_task_leave_together_with_no_flush) { expect_one_send(write_thrice, "ababab"); }

TASK(yield_and_write) {
    say(stream, "x");
    skua_yield();
    say(stream, "x");
}

TASK(spawn_writers) { spawn_many(NULL, 4, yield_and_write); }

Test(batching, writes_of_many_tasks_leave_together) { expect_one_send(spawn_writers, "xxxxxxxx"); }

static int find_no_input(UNUSED void *unused) { return (int)skua_stream_read(stream, &(char){0}, 1, SKUA_NOWAIT); }

TASK(write_around_a_read) {
    say(stream, "a");
    EQ(skua_run(NULL, find_no_input, NULL), -ETIMEDOUT);
    say(stream, "b");
}

Test(batching, a_read_by_another_task_splits_no_batch) { expect_one_send(write_around_a_read, "ab"); }

TEST_ON_WORKERS(batching, a_read_sends_the_replies_only_when_it_needs_input, 1) {
    skua_fd *const peer = open_counting_stream();
    write_text(peer, "1\n2\n3\n");
    char line[8];
    for (int i = 0; i < 3; i++) { /* with SKUA_NOWAIT the task keeps the only worker */
        EQ(skua_stream_read_until(stream, line, sizeof line, "\n", SKUA_NOWAIT), 2);
        OK(skua_stream_write(stream, line, 1, SKUA_NOWAIT));
    }
    EQ(skua_read(peer, line, sizeof line, SKUA_NOWAIT), -ETIMEDOUT);
    EQ(skua_stream_read(stream, line, 1, SKUA_NOWAIT), -ETIMEDOUT);
    EQ(skua_read(peer, line, sizeof line, SKUA_NOWAIT), 3);
    CHECK(!stream->output.first);
    close_stream(stream);
    OK(skua_fd_close(peer));
}

/* With SKUA_NOWAIT the task keeps the only worker, so nothing is sent before the flush. */
TASK(write_a_header_and_a_body) {
    static const char body[4 * SKUA__FIRST_OUTPUT_BYTES] = "body";
    OK(skua_stream_write(stream, "head", 4, SKUA_NOWAIT));
    EQ(stream->output.first->capacity, SKUA__FIRST_OUTPUT_BYTES);
    OK(skua_stream_write(stream, body, sizeof body, SKUA_NOWAIT));
    CHECK(stream->output.first == stream->output.last);
    OK(skua_stream_flush(stream, SKUA_NOWAIT));
    char sent[2 * sizeof body];
    EQ(skua_read(arg, sent, sizeof sent, SKUA_NOWAIT), (ssize_t)(4 + sizeof body));
    OK(strcmp(sent, "headbody"));
}

Test(batching, a_short_message_has_a_small_buffer_until_more_is_written) {
    skua_pool *const pool = fixed_pool(1);
    skua_fd *const peer = open_counting_stream();
    run_in_task(pool, write_a_header_and_a_body, peer);
    finish_pool(pool);
    close_stream(stream);
    OK(skua_fd_close(peer));
}

/* With SKUA_NOWAIT the task keeps the only worker, so only the write itself can have sent anything. */
TEST_ON_WORKERS(batching, a_large_message_leaves_at_once_and_its_rest_is_copied, 1) {
    static char large[8 * SKUA__DIRECT_TRANSFER_BYTES];
    skua_stream *const peer = stream_on(open_stream(UNIX_STREAM));
    shrink_send_buffer(skua_stream_fd(stream));
    for (size_t i = 0; i < sizeof large; i++) large[i] = (char)(i % 251);
    OK(skua_stream_write(stream, "head", 4, SKUA_NOWAIT));
    OK(skua_stream_write(stream, large, sizeof large, SKUA_NOWAIT));
    memset(large, 0, sizeof large);
    const char *bytes = NULL;
    GT(skua_stream_peek(peer, &bytes, 1, SKUA_NOWAIT), 4);
    GT(stream->output.written, stream->output.sent);
    hear(peer, "head");
    EQ(skua_stream_read_exact(peer, large, sizeof large, HOUR), sizeof large);
    for (size_t i = 0; i < sizeof large; i++) EQ(large[i], (char)(i % 251));
    close_stream(stream);
    close_stream(peer);
}

typedef enum pastime { COMPUTES, BLOCKS, BLOCKS_ANNOUNCED, WRITES_IN_A_SECTION, YIELDS, PASTIMES } pastime;

static atomic_int heard;

TASK(write_and_stay_busy) {
    const pastime how = (pastime)INT(arg);
    for (int round = 1; round <= 3; round++) {
        if (how == WRITES_IN_A_SECTION) skua_blocking_begin();
        say(stream, "early");
        if (how == BLOCKS_ANNOUNCED) skua_blocking_begin();
        POLL_UNTIL(heard >= round,
                   how == COMPUTES ? (void)0
                   : how == YIELDS ? skua_yield()
                                   : sleep_thread_for(SKUA_MS(5)),
                   EQ(heard, round));
        if (how == BLOCKS_ANNOUNCED || how == WRITES_IN_A_SECTION) skua_blocking_end();
    }
}

Test(batching, a_write_leaves_while_its_writer_computes_or_blocks) {
    skua_fd *const peer = open_stream(TCP);
    for (unsigned workers = 1; workers <= 2; workers++)
        for (pastime how = COMPUTES; how < PASTIMES; how++) {
            skua_pool *const pool = workers == 1 ? POOL(.workers = 1) : fixed_pool(2);
            heard = 0;
            OK(skua_spawn(pool, write_and_stay_busy, PTR(how)));
            for (; heard < 3; heard++) expect_text(peer, "early");
            finish_pool(pool);
        }
    close_stream(stream);
    OK(skua_fd_close(peer));
}

/* ---- Many writers ---- */

enum { WRITERS = 12, MESSAGES = SCALED(400) };

TASK(write_messages) {
    rng random = rng_seeded((uint64_t)INT(arg));
    for (uint32_t number = 0; number < MESSAGES;) {
        const uint32_t size = (uint32_t)rng_below(&random, rng_below(&random, 16) ? 200 : LARGEST_BODY);
        const skua_duration timeouts[] = {SKUA_NOWAIT, SKUA_US(30), HOUR};
        const skua_duration timeout = timeouts[rng_below(&random, LENGTH(timeouts))];
        int status = write_message(stream, (header){(uint32_t)INT(arg), number, size}, timeout);
        number += status == 0;
        if (status == 0 && rng_below(&random, 20) == 0) status = skua_stream_flush(stream, timeout);
        if (status != -ETIMEDOUT || timeout == HOUR) OK(status);
    }
    if (++finished == WRITERS) OK(skua_stream_shutdown(stream, HOUR));
}

Test(writers, messages_of_tasks_and_threads_arrive_whole_and_in_order) {
    const size_t limits[] = {1, 3000, 0};
    for (size_t i = 0; i < LENGTH(limits); i++) {
        const pair ends = open_pair(i % 2 ? TCP : UNIX_STREAM);
        shrink_send_buffer(ends.far);
        OK(skua_stream_create(&stream, ends.far, &(skua_stream_options){.write_limit = limits[i]}));
        skua_stream *const peer = stream_on(ends.near);
        skua_pool *const pools[] = {fixed_pool(2), fixed_pool(1)};
        finished = 0;
        const pthread_t thread = thread_start(write_messages, PTR(0));
        for (int writer = 1; writer < WRITERS; writer++) OK(skua_spawn(pools[writer % 2], write_messages, PTR(writer)));
        uint32_t next[WRITERS] = {0};
        while (read_message(peer, next)) {
        }
        for (int writer = 0; writer < WRITERS; writer++) EQ(next[writer], MESSAGES);
        thread_join(thread);
        finish_pool(pools[0]);
        finish_pool(pools[1]);
        EQ(stream->output.reserved, 0);
        close_stream(stream);
        close_stream(peer);
    }
}

TASK(say_and_compute) {
    say(stream, "late");
    SPIN_UNTIL(finished);
}

TASK(compute_until_the_send_is_long_overdue) {
    OK(skua_spawn(NULL, say_and_compute, NULL));
    spin(SKUA_MS(200));
}

/* While both workers compute, the monitor fires the send's timer. */
Test(batching, a_stalled_writers_bytes_go_once_another_worker_is_free) {
    skua_pool *const pool = fixed_pool(2);
    skua_stream *const peer = stream_on(open_stream(UNIX_STREAM));
    OK(skua_spawn(pool, compute_until_the_send_is_long_overdue, NULL));
    hear(peer, "late");
    finished++;
    close_stream(peer);
    close_stream(stream);
    finish_pool(pool);
}

/* ---- Peers that stall or go ---- */

static size_t bytes_until_end(skua_fd *fd) {
    static char bytes[65536];
    size_t total = 0;
    for (ssize_t length; (length = skua_read(fd, bytes, sizeof bytes, HOUR)); total += (size_t)length) GT(length, 0);
    OK(skua_fd_close(fd));
    return total;
}

TEST_BOTH(stall, writers_meet_back_pressure_and_closing_reports_the_rest) {
    skua_fd *const peer = open_stream(UNIX_STREAM);
    const size_t written = (size_t)write_until_stalled(stream) * STALL_MESSAGE;
    TIMES_OUT(skua_stream_write(stream, "x", 1, timeout));
    TIMES_OUT(skua_stream_flush(stream, timeout));
    size_t unsent = 0;
    EQ(skua_stream_close(stream, &unsent, SHORT), -ETIMEDOUT);
    GE(unsent, 65536);
    LT(unsent, 65536 + STALL_MESSAGE);
    EQ(bytes_until_end(peer), written - unsent);
}

TEST_BOTH(stall, a_half_close_that_timed_out_follows_the_last_message) {
    skua_stream *const peer = stream_on(open_stream(UNIX_STREAM));
    const uint32_t count = write_until_stalled(stream);
    EQ(skua_stream_shutdown(stream, SHORT), -ETIMEDOUT);
    EQ(skua_stream_write(stream, "x", 1, HOUR), -EPIPE);
    uint32_t next = 0;
    while (read_message(peer, &next)) {
    }
    EQ(next, count);
    OK(skua_stream_shutdown(stream, HOUR));
    say(peer, "still open");
    close_stream(peer);
    hear(stream, "still open");
    hear_end(stream);
    close_stream(stream);
}

static int write_stalled(void *expected) {
    EQ(skua_stream_write(stream, "x", 1, HOUR), INT(expected));
    return 0;
}

static int flush_stalled(void *expected) {
    EQ(skua_stream_flush(stream, HOUR), INT(expected));
    return 0;
}

static int read_stalled(void *expected) {
    EQ(skua_stream_read(stream, &(char){0}, 1, HOUR), INT(expected));
    return 0;
}

/* Starts a writer, a flusher and a reader that must each end with `error`, and waits until they have parked. */
static skua_group *park_callers(skua_pool *pool, int error) {
    skua_group *group = NULL;
    OK(skua_group_create(&group, &(skua_group_options){.pool = pool}));
    OK(skua_group_spawn(group, write_stalled, PTR(error)));
    OK(skua_group_spawn(group, flush_stalled, PTR(error)));
    OK(skua_group_spawn(group, read_stalled, PTR(error)));
    AWAIT(stats_of(pool).waiting >= 3);
    return group;
}

Test(stall, cancellation_tears_no_message) {
    skua_pool *const pool = fixed_pool(2);
    skua_stream *const peer = stream_on(open_stream(UNIX_STREAM));
    const uint32_t count = write_until_stalled(stream);
    skua_group_destroy(park_callers(pool, -ECANCELED));
    for (uint32_t next = 0; next < count;) CHECK(read_message(peer, &next));
    close_stream(stream);
    hear_end(peer);
    close_stream(peer);
    finish_pool(pool);
}

static void check_failed_with(int error) {
    const char *bytes = NULL;
    EQ(skua_stream_write(stream, "x", 1, HOUR), error);
    EQ(skua_stream_flush(stream, HOUR), error);
    EQ(skua_stream_peek(stream, &bytes, 1, HOUR), error);
    EQ(skua_stream_read(stream, (char[SKUA__DIRECT_TRANSFER_BYTES]){0}, SKUA__DIRECT_TRANSFER_BYTES, HOUR), error);
    EQ(skua_stream_shutdown(stream, HOUR), error);
    CHECK(skua_stream_has_input(stream));
    size_t unsent = 0;
    EQ(skua_stream_close(stream, &unsent, HOUR), error);
    GT(unsent, 0);
}

Test(failure, aborting_the_descriptor_ends_every_waiting_call) {
    skua_pool *const pool = fixed_pool(2);
    skua_fd *const peer = open_stream(UNIX_STREAM);
    write_until_stalled(stream);
    skua_group *const group = park_callers(pool, -ESHUTDOWN);
    OK(skua_fd_shutdown(skua_stream_fd(stream)));
    OK(skua_group_wait(group, NULL, LONG));
    skua_group_destroy(group);
    check_failed_with(-ESHUTDOWN);
    OK(skua_fd_close(peer));
    finish_pool(pool);
}

TEST_BOTH(failure, a_deferred_error_wakes_the_reader_and_comes_from_every_later_call) {
    skua_fd *const peer = open_stream(UNIX_STREAM);
    OK(shutdown(skua_fd_raw(peer), SHUT_RD)); /* which only a write can notice */
    skua_group *group = NULL;
    OK(skua_group_create(&group, NULL));
    OK(skua_group_spawn(group, read_stalled, PTR(-EPIPE)));
    OK(skua_sleep(SHORT));
    say(stream, "lost");
    OK(skua_group_wait(group, NULL, LONG));
    skua_group_destroy(group);
    check_failed_with(-EPIPE);
    OK(skua_fd_close(peer));
}

TEST_BOTH(failure, a_reset_ends_a_stall) {
    skua_fd *const peer = open_stream(TCP);
    write_until_stalled(stream);
    OK(skua_fd_close(peer)); /* with input unread */
    check_failed_with(skua_stream_flush(stream, HOUR) == -EPIPE ? -EPIPE : -ECONNRESET);
}

TASK(stall) { write_until_stalled(stream); }

Test(failure, a_stalled_send_does_not_outlive_its_pool) {
    skua_pool *const pool = fixed_pool(1);
    skua_fd *const peer = open_stream(UNIX_STREAM);
    run_in_task(pool, stall, NULL);
    EQ(skua_pool_close(pool, SHORT), -ETIMEDOUT);
    skua_pool_destroy(pool);
    check_failed_with(-ESHUTDOWN);
    OK(skua_fd_close(peer));
}

TEST_BOTH(output, a_message_may_be_larger_than_the_limit_and_go_to_a_file) {
    static char large[1 << 20];
    const int file = memfd_create("stream", 0);
    stream = stream_on(adopted(dup(file)));
    say(stream, "a");
    OK(skua_stream_write(stream, large, sizeof large, HOUR));
    say(stream, "z");
    EQ(skua_stream_shutdown(stream, HOUR), -ENOTSOCK);
    close_stream(stream);
    EQ(pread(file, large, sizeof large, 2), sizeof large);
    EQ(large[sizeof large - 1], 'z');
    OK(close(file));
}
