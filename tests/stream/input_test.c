#include "base/minmax.h"
#include "stream/state.h"
#include "stream/streams.h"
#include "support/tasks.h"

/* ---- Every way of splitting the input ---- */

/* A transport that gives `text` in pieces, and has nothing for one try after each. */
typedef struct script {
    const char *text;
    size_t size, given;
    uint64_t cuts; /* bit N: a piece ends after byte N */
    rng *random;   /* if set, it chooses the pieces instead */
    bool is_paused;
} script;

static ssize_t read_script(void *state, void *buffer, size_t room) {
    script *const self = state;
    if (self->is_paused) {
        self->is_paused = false;
        return -EAGAIN;
    }
    size_t size = 1;
    if (self->random) size += rng_below(self->random, UINT64_C(1) << rng_below(self->random, 17));
    while (!self->random && self->given + size < self->size && !(self->cuts >> (self->given + size - 1) & 1)) size++;
    if (size > room) size = room;
    if (size > self->size - self->given) size = self->size - self->given;
    memcpy(buffer, self->text + self->given, size);
    self->given += size;
    self->is_paused = self->given % 3 != 0 && size > 0;
    return (ssize_t)size;
}

static int end_script(UNUSED void *state) { return 0; }
static bool never(UNUSED void *state) { return false; }

static const skua__transport scripted = {read_script, NULL, end_script, never, never, do_nothing};

typedef enum read_kind { SOME, EXACT, UNTIL, PEEK, PEEK_UNTIL, READ_KINDS } read_kind;

static char received[1 << 17];

/* What a call other than SOME must give, however the `left` bytes of `text` arrive. */
static ssize_t expected(read_kind kind, const char *text, size_t left, size_t size, const char *delimiter) {
    if (kind == UNTIL || kind == PEEK_UNTIL) {
        const char *const found = memmem(text, left < size ? left : size, delimiter, strlen(delimiter));
        if (found) return found - text + (ssize_t)strlen(delimiter);
        if (left >= size) return -EMSGSIZE;
    }
    return left >= size ? (ssize_t)size : left ? -ENODATA : 0;
}

static ssize_t try_read(skua_stream *stream, read_kind kind, const char **bytes, size_t size, const char *delimiter) {
    *bytes = received;
    switch (kind) {
    case SOME: return skua_stream_read(stream, received, size, SKUA_NOWAIT);
    case EXACT: return skua_stream_read_exact(stream, received, size, SKUA_NOWAIT);
    case UNTIL: return skua_stream_read_until(stream, received, size, delimiter, SKUA_NOWAIT);
    case PEEK: return skua_stream_peek(stream, bytes, size, SKUA_NOWAIT);
    default: return skua_stream_peek_until(stream, bytes, size, delimiter, SKUA_NOWAIT);
    }
}

/* Reads it all with random calls of up to `most` bytes, trying again after each timeout. */
static void check_reads(script input, rng random, size_t most) {
    static const char *const delimiters[] = {"\n", "\r\n", "\r\n\r\n", "\r\r\n"};
    skua_stream *stream = NULL;
    OK(skua__stream_create(&stream, adopted(open("/dev/null", O_RDONLY)), NULL, &scripted, &input));
    for (size_t offset = 0;;) {
        const read_kind kind = (read_kind)rng_below(&random, READ_KINDS);
        const size_t size = 1 + rng_below(&random, 1 + (most >> rng_below(&random, 3)));
        const char *const delimiter = delimiters[rng_below(&random, LENGTH(delimiters))];
        const size_t left = input.size - offset;
        const char *bytes = NULL;
        ssize_t length;
        while ((length = try_read(stream, kind, &bytes, size, delimiter)) == -ETIMEDOUT) {
        }
        if (length > 0) OK(memcmp(bytes, input.text + offset, (size_t)length));
        if (kind == PEEK && length > (ssize_t)size) length = (ssize_t)size;
        if (kind == SOME)
            CHECK(length >= (left > 0) && length <= (ssize_t)size);
        else
            EQ(length, expected(kind, input.text + offset, left, size, delimiter));
        if (length == 0) break;
        if (length < 0) continue;
        if (kind >= PEEK) skua_stream_consume(stream, (size_t)length);
        offset += (size_t)length;
        EQ(stream->input != NULL, offset < input.given);
        if (stream->input) CHECK(stream->input->capacity <= skua__max(4 * (most + 1), (size_t)SKUA__READ_AHEAD_BYTES));
    }
    close_stream(stream);
}

static void make_text(char *text, size_t size, rng *random, uint64_t rarity) {
    for (size_t i = 0; i < size; i++) {
        text[i] = (char)rng_below(random, 256);
        if (rng_below(random, rarity) == 0) text[i] = '\r';
        if (i > 0 && text[i - 1] == '\r' && rng_below(random, 3)) text[i] = '\n';
    }
}

Test(splits, every_split_of_a_short_input_reads_alike) {
    enum { SIZE = 10 };
    for (uint64_t round = 0; round < SCALED(100); round++) {
        rng random = rng_seeded(round);
        char text[SIZE];
        make_text(text, SIZE, &random, 2);
        for (uint64_t cuts = 0; cuts < 1 << (SIZE - 1); cuts++)
            check_reads((script){.text = text, .size = SIZE, .cuts = cuts}, random, SIZE);
    }
}

Test(splits, random_splits_of_a_long_input_read_alike) {
    static char text[300000];
    for (uint64_t round = 0; round < SCALED(60); round++) {
        rng random = rng_seeded(round);
        make_text(text, sizeof text, &random, UINT64_C(4) << round % 14);
        check_reads((script){.text = text, .size = sizeof text, .random = &random}, random, (size_t)100 << round % 11);
    }
}

/* ---- Bulk input ---- */

/* A transport that always has `piece` bytes, and notes where the last read was to go. */
typedef struct endless {
    size_t piece, room;
    const void *buffer;
} endless;

static ssize_t read_endless(void *state, void *buffer, size_t room) {
    endless *const self = state;
    self->buffer = buffer;
    self->room = room;
    return (ssize_t)skua__min(room, self->piece);
}

static skua_stream *open_endless(endless *input) {
    static const skua__transport calls = {read_endless, NULL, end_script, never, never, do_nothing};
    skua_stream *stream = NULL;
    OK(skua__stream_create(&stream, adopted(open("/dev/null", O_RDONLY)), NULL, &calls, input));
    return stream;
}

Test(bulk, buffers_grow_with_the_input_up_to_a_limit_and_shrink_again) {
    const struct {
        size_t piece, room_kib;
    } reads[] = {{100, 16},  {16383, 16}, {1 << 20, 16}, {1 << 20, 32}, {1 << 20, 64}, {1 << 20, 128}, {70000, 128},
                 {100, 128}, {100, 64},   {20000, 32},   {100, 32},     {100, 16},     {100, 16}};
    endless input = {0};
    skua_stream *const stream = open_endless(&input);
    for (size_t i = 0; i < LENGTH(reads); i++) {
        const char *bytes = NULL;
        input.piece = reads[i].piece;
        skua_stream_consume(stream, (size_t)skua_stream_peek(stream, &bytes, 1, SKUA_NOWAIT));
        EQ(input.room, reads[i].room_kib << 10);
    }
    close_stream(stream);
}

Test(bulk, a_large_read_takes_what_is_held_and_then_needs_no_buffer) {
    endless input = {.piece = 100};
    skua_stream *const stream = open_endless(&input);
    EQ(skua_stream_read(stream, received, 1, SKUA_NOWAIT), 1);
    EQ(skua_stream_read(stream, received, sizeof received, SKUA_NOWAIT), 99);
    CHECK(input.buffer != received);
    EQ(skua_stream_read(stream, received, sizeof received, SKUA_NOWAIT), 100);
    CHECK(input.buffer == received && input.room == sizeof received);
    close_stream(stream);
}

/* ---- Real descriptors ---- */

TEST_BOTH(input, a_timeout_loses_nothing_and_an_empty_stream_holds_no_buffer) {
    for (transport kind = PIPE; kind < TRANSPORTS; kind++) {
        const pair ends = open_pair(kind);
        skua_stream *const stream = stream_on(ends.near);
        TIMES_OUT(skua_stream_read(stream, received, 1, timeout));
        TIMES_OUT(skua_stream_read(stream, received, sizeof received, timeout));
        CHECK(!stream->input && !skua_stream_has_input(stream));
        write_text(ends.far, "half a li");
        TIMES_OUT(skua_stream_read_until(stream, received, 99, "\r\n", timeout));
        TIMES_OUT(skua_stream_read_exact(stream, received, 10, timeout));
        write_text(ends.far, "ne\r\nrest");
        EQ(skua_stream_read_until(stream, received, 13, "\r\n", HOUR), 13);
        OK(memcmp(received, "half a line\r\n", 13));
        CHECK(skua_stream_has_input(stream));
        OK(skua_fd_close(ends.far));
        EQ(skua_stream_read_exact(stream, received, 5, HOUR), -ENODATA);
        hear(stream, "rest");
        hear_end(stream);
        CHECK(!stream->input);
        close_stream(stream);
    }
}

static int read_line_until_cancelled(void *stream) {
    EQ(skua_stream_read_until(stream, received, 99, "\n", HOUR), -ECANCELED);
    EQ(skua_stream_read(stream, received, 1, HOUR), -ECANCELED);
    EQ(skua_stream_read(stream, received, sizeof received, HOUR), -ECANCELED);
    return 0;
}

Test(input, a_waiting_read_holds_no_buffer_and_cancellation_loses_nothing) {
    skua_pool *const pool = fixed_pool(1);
    const pair ends = open_pair(TCP);
    skua_stream *const stream = stream_on(ends.near);
    for (int has_begun = 0; has_begun < 2; has_begun++) {
        skua_group *group = NULL;
        if (has_begun) write_text(ends.far, "begun");
        OK(skua_group_create(&group, &(skua_group_options){.pool = pool}));
        OK(skua_group_spawn(group, read_line_until_cancelled, stream));
        AWAIT_EQ(stats_of(pool).waiting, 1);
        run_in_task(pool, do_nothing, NULL);
        if (!has_begun) CHECK(!stream->input);
        skua_group_destroy(group);
    }
    hear(stream, "begun");
    close_stream(stream);
    OK(skua_fd_close(ends.far));
    finish_pool(pool);
}

TASK(flood) {
    static const char zeroes[4096];
    while (skua_write(arg, zeroes, sizeof zeroes, NULL, HOUR) == 0) {
    }
}

TASK(drip) {
    while (skua_write(arg, "x", 1, NULL, HOUR) == 0) OK(skua_sleep(SKUA_MS(1)));
}

TEST_BOTH(input, an_endless_line_meets_the_limit_or_the_timeout) {
    for (int floods = 0; floods < 2; floods++) {
        const pair ends = open_pair(TCP);
        skua_stream *const stream = stream_on(ends.near);
        const pthread_t peer = thread_start(floods ? flood : drip, ends.far);
        const char *bytes = NULL;
        EQ(skua_stream_peek_until(stream, &bytes, 50000, "\n", floods ? HOUR : SHORT), floods ? -EMSGSIZE : -ETIMEDOUT);
        CHECK(!stream->input || stream->input->capacity <= 65536);
        close_stream(stream);
        thread_join(peer);
        OK(skua_fd_close(ends.far));
    }
}

TEST_BOTH(input, a_reset_is_not_an_end) {
    const pair ends = open_pair(TCP);
    skua_stream *const stream = stream_on(ends.near);
    write_text(ends.far, "last");
    reset_on_close(ends.far);
    OK(skua_fd_close(ends.far));
    EQ(skua_stream_read_exact(stream, received, 5, HOUR), -ECONNRESET);
    hear(stream, "last");
    EQ(skua_stream_read(stream, received, 1, HOUR), -ECONNRESET);
    close_stream(stream);
}

Test(input, bad_arguments_are_refused) {
    const pair ends = open_pair(UNIX_STREAM);
    skua_stream *stream = NULL;
    EQ(skua_stream_create(NULL, ends.near, NULL), -EINVAL);
    EQ(skua_stream_create(&stream, NULL, NULL), -EINVAL);
    EQ(skua_stream_create(&stream, ends.near, &(skua_stream_options){.reserved = {0, 0, 1}}), -EINVAL);
    stream = stream_on(ends.near);
    EQ(skua_stream_read(NULL, received, 1, HOUR), -EINVAL);
    EQ(skua_stream_read_exact(stream, NULL, 1, HOUR), -EINVAL);
    EQ(skua_stream_read_until(stream, received, 1, "", HOUR), -EINVAL);
    EQ(skua_stream_read_until(stream, NULL, 0, "\n", HOUR), -EMSGSIZE);
    EQ(skua_stream_peek(stream, NULL, 1, HOUR), -EINVAL);
    EQ(skua_stream_read(stream, NULL, 0, HOUR), 0);
    EQ(skua_stream_write(stream, NULL, 1, HOUR), -EINVAL);
    EQ(skua_stream_writev(stream, (struct iovec[]){{received, SIZE_MAX}, {received, 2}}, 2, HOUR), -EINVAL);
    EQ(skua_stream_close(NULL, NULL, HOUR), -EINVAL);
    close_stream(stream);
    OK(skua_fd_close(ends.far));
}

TEST_ABORTS(input, consuming_more_than_it_holds_aborts, skua_stream_consume) {
    skua_stream_consume(stream_on(open_pair(PIPE).near), 1);
}
