#include "base/tuning.h"
#include "heap.h"
#include "os/fence.h"
#include "queue/deque.h"
#include "support/check.h"

static void nothing(UNUSED void *arg) {}

static void push(skua__deque *deque, uintptr_t id) {
    CHECK(skua__deque_reserve(deque, 1));
    skua__deque_push(deque, (skua__item){nothing, PTR(~id), id});
}

static uintptr_t id_of(skua__item item) {
    CHECK(item.fn == nothing && item.arg == PTR(~item.owner));
    return item.owner;
}

/* Returns 0 if the deque is empty. */
static uintptr_t pop(skua__deque *deque) {
    skua__item item;
    return skua__deque_pop(deque, &item) ? id_of(item) : 0;
}

static bool is_private(const skua__deque *deque) { return deque->floor < SKUA__DEQUE_INDEXES; }

static skua__deque victim, loot;

static void create(void) {
    OK(skua__heavy_fence_enable());
    CHECK(skua__deque_init(&victim, 0) && skua__deque_init(&loot, 0));
}

static void destroy(void) {
    skua__deque_destroy(&victim);
    skua__deque_destroy(&loot);
    EQ(heap_blocks, 0);
}

TestSuite(deque, .init = create);

/* The simple model: an array that never wraps, with the deque's own indices. */
enum { IDS = SCALED(400000) };
static uintptr_t expected[IDS + 1];
static int64_t top, bottom;

static void expect_move(uintptr_t id, int64_t index) {
    EQ(id, expected[bottom - 1]);
    expected[index] = id;
}

/* The oldest entry is taken from the thieves' end, unless private mode covers it. */
static bool is_taken_from_top(int64_t index) { return index == top && index <= victim.floor; }

static void check_pop(void) {
    if (top == bottom) {
        EQ(pop(&victim), 0);
        return;
    }
    const bool from_top = is_taken_from_top(bottom - 1);
    EQ(pop(&victim), expected[bottom - 1]);
    if (from_top)
        top++;
    else
        bottom--;
}

static void check_take_at(int64_t index) {
    const uintptr_t id = expected[index];
    const bool from_top = is_taken_from_top(index);
    skua__item item;
    EQ(skua__deque_take_at(&victim, index, &item, expect_move), index >= top);
    if (index < top) return;
    EQ(id_of(item), id);
    if (from_top)
        top++;
    else
        bottom--;
}

static void check_steal(int64_t max) {
    const int64_t half = (bottom - top + 1) / 2;
    const int64_t count = skua__deque_steal(&victim, &loot, max, NULL);
    EQ(count, half < max ? half : max);
    top += count;
    for (int64_t i = 1; i <= count; i++) EQ(pop(&loot), expected[top - i]);
}

Test(deque, behaves_as_an_array_in_every_mode) {
    rng random = rng_seeded(0);
    int private_steals = 0;
    for (uintptr_t id = 1; id <= IDS;) {
        const uint64_t count = rng_below(&random, 1U << rng_below(&random, 12));
        switch (rng_below(&random, 6)) {
        case 0:
        case 1:
            for (uint64_t i = 0; i < count && id <= IDS; i++) push(&victim, expected[bottom++] = id++);
            break;
        case 2:
            for (uint64_t i = 0; i < count; i++) check_pop();
            break;
        case 3:
            for (uint64_t i = 0; i < count && bottom > 1; i++) {
                const int64_t lowest = top > 0 ? top - 1 : 0;
                check_take_at(lowest + (int64_t)rng_below(&random, (uint64_t)(bottom - lowest)));
            }
            break;
        case 4:
            private_steals += is_private(&victim) && top < bottom;
            check_steal(1 + (int64_t)count);
            break;
        default: skua__deque_trim(&victim);
        }
        EQ(skua__deque_size(&victim), bottom - top);
    }
    GT(private_steals, 0);
    destroy();
}

/* A large ring opens its slots a batch at a time, starting wherever the oldest entry is. */
Test(deque, a_large_ring_keeps_its_order_and_its_size_lap_after_lap) {
    enum { BATCH = 4096, CAPACITY = 4 * BATCH };
    const int64_t first_indexes[] = {0, BATCH - 1, CAPACITY - 1, (INT64_C(1) << 32) - BATCH - 7};
    for (size_t i = 0; i < LENGTH(first_indexes); i++) {
        skua__deque_destroy(&victim);
        CHECK(skua__deque_init(&victim, first_indexes[i]));
        uintptr_t newest = 0;
        for (uintptr_t oldest = 1; oldest < (uintptr_t)3 * CAPACITY; oldest++) {
            /* It fills slowly, so that the ring laps before it is full as well as after. */
            while (newest < 2 * oldest + BATCH && skua__deque_size(&victim) < CAPACITY) push(&victim, ++newest);
            EQ(victim.mask + 1, CAPACITY);
            EQ(skua__deque_steal(&victim, &loot, 1, NULL), 1);
            EQ(pop(&loot), oldest);
        }
        CHECK(skua__deque_reserve(&victim, (int64_t)2 * BATCH));
        for (int j = 0; j < 2 * BATCH; j++, newest++)
            skua__deque_push(&victim, (skua__item){nothing, PTR(~(newest + 1)), newest + 1});
        LE(victim.bottom, victim.limit);
        while (skua__deque_size(&victim) > 0) EQ(pop(&victim), newest--);
        EQ(newest, 3 * CAPACITY - 1);
    }
    destroy();
}

Test(deque, trimming_gives_back_a_burst_only_once_empty) {
    const long blocks = heap_blocks;
    for (uintptr_t id = 1; id <= 100000; id++) push(&victim, id);
    skua__deque_trim(&victim);
    for (uintptr_t id = 100000; id; id--) EQ(pop(&victim), id);
    GT(heap_blocks, blocks);
    skua__deque_trim(&victim);
    EQ(heap_blocks, blocks);
    EQ(victim.mask + 1, SKUA__DEQUE_CAPACITY);
    destroy();
}

Test(deque, a_new_one_has_room_for_a_batch_from_an_injector_and_no_more) {
    heap_is_full = true;
    CHECK(skua__deque_reserve(&victim, SKUA__TAKE_BATCH));
    CHECK(!skua__deque_reserve(&victim, SKUA__TAKE_BATCH + 1));
    destroy();
}

Test(deque, without_memory_a_thief_takes_what_fits) {
    for (uintptr_t id = 1; id <= 1000; id++) push(&victim, id);
    heap_is_full = true;
    EQ(skua__deque_steal(&victim, &loot, SKUA__STEAL_BATCH, NULL), SKUA__FIRST_RING_SLOTS);
    for (uintptr_t id = SKUA__FIRST_RING_SLOTS; id > 0; id--) EQ(pop(&loot), id);
    destroy();
}

Test(deque, without_memory_it_refuses_and_loses_nothing) {
    heap_is_full = true;
    uintptr_t count = 0;
    while (skua__deque_reserve(&victim, 1)) push(&victim, ++count);
    while (skua__deque_reserve(&loot, 1)) push(&loot, 1);
    EQ(skua__deque_steal(&victim, &loot, 1, NULL), 0);
    for (; count; count--) EQ(pop(&victim), count);
    destroy();
}

enum { THIEVES = 3, JOBS = SCALED(1000000) };
static unsigned char times_run[JOBS + 1]; /* plain: two takers of one entry are a data race */
static int64_t hints[JOBS + 1];
static atomic_bool owner_done;
static atomic_long stolen;

static void note_move(uintptr_t id, int64_t index) { hints[id] = index; }

static void join(uintptr_t id) {
    skua__item item;
    if (hints[id] >= victim.bottom || skua__deque_peek(&victim, hints[id]) != id) return;
    if (!skua__deque_take_at(&victim, hints[id], &item, note_move)) return;
    EQ(id_of(item), id);
    times_run[id]++;
}

static void own(rng *random) {
    for (uintptr_t next = 1; next <= JOBS;) {
        const uintptr_t first = next;
        for (uint64_t n = 1 + rng_below(random, 1U << rng_below(random, 12)); n && next <= JOBS; n--) {
            hints[next] = victim.bottom;
            push(&victim, next++);
        }
        if (first == 1) BLOCK_UNTIL(stolen);
        for (uint64_t n = rng_below(random, next - first); n; n--) join(first + rng_below(random, next - first));
        for (uintptr_t id = 0; (id = pop(&victim));) times_run[id]++;
        if (rng_below(random, 64) == 0) skua__deque_trim(&victim);
    }
    owner_done = true;
}

static void own_or_steal(void *arg) {
    rng random = rng_seeded((uintptr_t)arg);
    if (!arg) {
        own(&random);
        return;
    }
    skua__deque mine;
    CHECK(skua__deque_init(&mine, 0));
    while (!owner_done) {
        stolen += skua__deque_steal(&victim, &mine, 1 + (int64_t)rng_below(&random, 8), NULL);
        for (uintptr_t id = 0; (id = pop(&mine));) times_run[id]++;
        if (rng_below(&random, 64) == 0) sleep_thread_for(20000); /* long enough for private mode to begin */
    }
    skua__deque_destroy(&mine);
}

Test(deque, racing_threads_take_each_entry_once) {
    run_threads(1 + THIEVES, own_or_steal);
    for (size_t id = 1; id <= JOBS; id++) EQ(times_run[id], 1);
    destroy();
}

/* The owner never answers, so each steal from a private deque costs a heavy fence. */
Test(deque, each_forced_end_of_private_mode_bars_it_for_a_time) {
    enum { FENCES = 20 };
    const int64_t began = now();
    for (int fences = 0; fences <= FENCES; fences++) {
        push(&victim, 1);
        POLL_UNTIL(is_private(&victim), (push(&victim, 2), pop(&victim)), CHECK(is_private(&victim)));
        GE(now() - began, (int64_t)fences * SKUA__PRIVATE_MODE_BAN_NS);
        push(&victim, 3);
        while (skua__deque_steal(&victim, &loot, 1, NULL) > 0) NE(pop(&loot), 0);
        CHECK(!is_private(&victim));
    }
}
