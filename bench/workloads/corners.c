/* Uses of locks and channels that the fast paths do not favour. */
#include <stdalign.h>

#include "common/channels.h"
#include "workloads/workloads.h"

enum { TASKS = 64, WRITE_EVERY = 100, PAGE_WORDS = 512, PAGE_CAPACITY = 16, CASES = 32, QUEUE_CAPACITY = 16 };
enum { WORK_ROUNDS = 30 };

typedef struct guarded {
    alignas(64) skua_mutex mutex;
    long value, copy;
    skua_rwlock rwlock;
    skua_cond has_room, has_items;
    long each; /* operations for each task */
} guarded;

/* Returns the state that TASKS tasks leave. */
static guarded share(const char *name, long n, void (*task)(long index, void *context)) {
    guarded shared = {.each = n / TASKS};
    const stopwatch start = stopwatch_start();
    run_tasks(TASKS, task, &shared);
    report_each(name, start, shared.each * TASKS);
    return shared;
}

static void yield_under_lock(long index, void *context) {
    (void)index;
    guarded *shared = context;
    for (long left = shared->each; left > 0; left--) {
        skua_mutex_lock(&shared->mutex);
        const long seen = shared->value;
        skua_yield();
        shared->value = seen + 1;
        skua_mutex_unlock(&shared->mutex);
    }
}

void run_mutex_held(long n) {
    const guarded end = share("mutex_held", n, yield_under_lock);
    check(end.value == end.each * TASKS, "mutex_held");
}

static void hash_between_locks(long index, void *context) {
    guarded *shared = context;
    uint64_t hash = (uint64_t)index;
    for (long left = shared->each; left > 0; left--) {
        hash = churn(hash, WORK_ROUNDS);
        skua_mutex_lock(&shared->mutex);
        shared->value++;
        shared->copy ^= (long)hash;
        skua_mutex_unlock(&shared->mutex);
    }
}

void run_mutex_work(long n) {
    const guarded end = share("mutex_work", n, hash_between_locks);
    check(end.value == end.each * TASKS, "mutex_work");
}

static void read_mostly(long index, void *context) {
    (void)index;
    guarded *shared = context;
    for (long left = shared->each; left > 0; left--) {
        if (left % WRITE_EVERY == 0) {
            skua_rwlock_write_lock(&shared->rwlock);
            shared->copy = ++shared->value;
            skua_rwlock_write_unlock(&shared->rwlock);
        } else {
            skua_rwlock_read_lock(&shared->rwlock);
            check(shared->copy == shared->value, "a reader saw half of a write");
            skua_rwlock_read_unlock(&shared->rwlock);
        }
    }
}

void run_rwlock(long n) {
    const guarded end = share("rwlock", n, read_mostly);
    check(end.value == end.each / WRITE_EVERY * TASKS, "rwlock");
}

static void put_or_take(long index, void *context) {
    guarded *queue = context;
    const bool puts = index % 2 == 0;
    for (long left = queue->each; left > 0; left--) {
        skua_mutex_lock(&queue->mutex);
        while (queue->value == (puts ? QUEUE_CAPACITY : 0))
            MUST(skua_cond_wait(puts ? &queue->has_room : &queue->has_items, &queue->mutex, SKUA_FOREVER));
        queue->value += puts ? 1 : -1;
        skua_mutex_unlock(&queue->mutex);
        skua_cond_signal(puts ? &queue->has_items : &queue->has_room);
    }
}

void run_cond(long n) { check(share("cond", n, put_or_take).value == 0, "cond"); }

typedef struct wiring {
    skua_chan *chans[CASES];
    long senders, messages;
} wiring;

static void pass_pages(long index, void *context) {
    const wiring *wires = context;
    long page[PAGE_WORDS] = {0};
    for (long i = 0; i < wires->messages; i++) {
        if (index == 0) {
            page[0] = page[PAGE_WORDS - 1] = i;
            MUST(skua_chan_send(wires->chans[0], page, SKUA_FOREVER));
        } else {
            MUST(skua_chan_recv(wires->chans[0], page, SKUA_FOREVER));
            check(page[0] == i && page[PAGE_WORDS - 1] == i, "chan_large");
        }
    }
}

void run_chan_large(long n) {
    wiring wires = {.messages = n};
    MUST(skua_chan_create(&wires.chans[0], PAGE_WORDS * sizeof(long), PAGE_CAPACITY));
    const stopwatch start = stopwatch_start();
    run_tasks(2, pass_pages, &wires);
    report_each("chan_large", start, n);
    skua_chan_destroy(wires.chans[0]);
}

/* Message i goes through channel i % CASES, from sender i % senders. */
static void send_or_select(long index, void *context) {
    const wiring *wires = context;
    if (index < wires->senders) {
        for (long i = index; i < wires->messages; i += wires->senders) send_long(wires->chans[i % CASES], i);
        return;
    }
    long value = 0;
    skua_case cases[CASES];
    for (int i = 0; i < CASES; i++) cases[i] = (skua_case){.chan = wires->chans[i], .element = &value};
    for (long left = wires->messages; left > 0; left--) {
        const int chosen = skua_select(cases, CASES, SKUA_FOREVER);
        check(chosen == value % CASES, "the chosen case");
    }
}

static void select_from(const char *name, long senders, long n) {
    wiring wires = {.senders = senders, .messages = n};
    for (int i = 0; i < CASES; i++) wires.chans[i] = new_chan(0);
    const stopwatch start = stopwatch_start();
    run_tasks(senders + 1, send_or_select, &wires);
    report_each(name, start, n);
    for (int i = 0; i < CASES; i++) skua_chan_destroy(wires.chans[i]);
}

void run_select_busy(long n) { select_from("select_busy", CASES, n); }
void run_select_idle(long n) { select_from("select_idle", 1, n); }
