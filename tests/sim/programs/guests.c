/* Plain threads run loops in idle workers' places, while tasks arrive, wait and block, and the pool changes size and
 * closes. A fixed pool runs no more at once than it has workers, and a guest's thread runs only its own ranges. */
#include "os/thread.h"
#include "programs/world.h"

enum { MOST_CALLERS = 3, MOST_RANGES = 10 };

typedef struct caller {
    struct host *host;
    sim_thread *thread;
    int32_t id;
    bool waits_for_task; /* its first range keeps its thread until a task has run */
    unsigned char visits[MOST_RANGES];
} caller;

typedef struct host {
    skua_pool *pool;
    unsigned most_workers, running;
    bool is_fixed, is_closing;
    caller callers[MOST_CALLERS];
    skua_waitgroup pending;
} host;

/* `owner` is the caller whose range this is, or NULL in a task. */
static void keep_thread(host *self, const caller *owner) {
    for (const caller *other = self->callers; other < self->callers + MOST_CALLERS; other++)
        CHECK(other == owner || other->id != skua__thread_id());
    self->running++;
    CHECK(!self->is_fixed || self->running <= self->most_workers);
    sim_note_progress();
    if (sim_one_in(2)) sim_compute(any_duration());
    self->running--;
}

static void run_task(void *arg) {
    host *const self = arg;
    keep_thread(self, NULL);
    if (sim_one_in(2)) await_any_event();
    keep_thread(self, NULL);
    skua_waitgroup_done(&self->pending);
}

static void start_task(host *self, skua_pool *pool) {
    skua_waitgroup_add(&self->pending, 1);
    const int status = RETRY(skua_spawn(pool, run_task, self));
    CHECK(status == 0 || (status == -ESHUTDOWN && self->is_closing));
    if (status < 0) skua_waitgroup_done(&self->pending);
}

static void set_after_event(void *event) {
    if (sim_one_in(2)) await_any_event();
    sim_event_set(event);
}

/* Only a spare can run the task, if the pool has one worker. */
static void block_until_task_has_run(void) {
    sim_event has_run = {0};
    const bool computes = sim_one_in(4);
    OK(RETRY(skua_spawn(NULL, set_after_event, &has_run)));
    while (computes && !has_run.is_set) sim_compute(SKUA_MS(2));
    sim_event_await(&has_run);
}

static void run_ranges(size_t begin, size_t end, void *arg) {
    caller *const owner = arg;
    host *const self = owner->host;
    keep_thread(self, owner);
    if (begin == 0 && owner->waits_for_task) block_until_task_has_run();
    switch (sim_below(16)) {
    case 0: start_task(self, NULL); break;
    case 1: await_any_event(); break;
    case 2:
        skua_blocking_begin();
        CHECK(skua__thread_id() != owner->id);
        skua_blocking_end();
        break;
    case 3: random_delay(); break;
    default: break;
    }
    keep_thread(self, owner);
    for (size_t i = begin; i < end; i++) owner->visits[i]++;
}

static void call_loops(void *arg) {
    caller *const self = arg;
    self->id = skua__thread_id();
    for (unsigned left = 1 + sim_below(4); left > 0; left--) {
        if (sim_one_in(2)) sim_sleep_for(any_duration());
        const size_t count = 1 + sim_below(MOST_RANGES);
        self->waits_for_task = !self->host->is_fixed && self == self->host->callers && sim_one_in(8);
        const int status = RETRY(skua_parallel_for(self->host->pool, 0, count, 1, run_ranges, self));
        CHECK(status == 0 || (status == -ESHUTDOWN && self->host->is_closing));
        for (size_t i = 0; i < count; i++) {
            EQ(self->visits[i], status == 0);
            self->visits[i] = 0;
        }
    }
}

static void disturb(host *self) {
    for (unsigned left = sim_below(4); left > 0; left--) {
        random_delay();
        if (sim_one_in(4))
            OK(RETRY(skua_pool_set_workers(self->pool, 1 + sim_below(self->most_workers))));
        else
            start_task(self, self->pool);
    }
}

static void play_host(host *self) {
    const unsigned count = sim_one_in(3) ? 1 + sim_below(MOST_CALLERS) : 1;
    for (unsigned i = 0; i < count; i++) {
        self->callers[i].host = self;
        self->callers[i].thread = sim_thread_start(call_loops, &self->callers[i]);
    }
    disturb(self);
    if ((self->is_closing = sim_one_in(4))) {
        OK(FINISH(skua_pool_close(self->pool, timeout)));
        EQ(self->running, 0);
    }
    skua_blocking_begin();
    for (unsigned i = 0; i < count; i++) sim_thread_join(self->callers[i].thread);
    skua_blocking_end();
    OK(skua_waitgroup_wait(&self->pending, SKUA_FOREVER));
}

/* The pool is destroyed as soon as it has drained, which may be before the guest has left. */
static void run_and_tell(size_t begin, size_t end, void *arg) {
    (void)begin, (void)end;
    skua_waitgroup_done(&((host *)arg)->pending);
}

static void call_last_loop(void *arg) { OK(RETRY(skua_parallel_for(((host *)arg)->pool, 0, 1, 1, run_and_tell, arg))); }

static void destroy_under_guest(host *self) {
    skua_waitgroup_add(&self->pending, 1);
    sim_thread *const thread = sim_thread_start(call_last_loop, self);
    OK(skua_waitgroup_wait(&self->pending, SKUA_FOREVER));
    skua_pool_destroy(self->pool);
    sim_thread_join(thread);
}

void scene_guests(void) {
    host self = {.is_fixed = sim_one_in(2), .most_workers = sim_one_in(24) ? 9 + sim_below(2) : 1 + sim_below(3)};
    const unsigned workers = self.is_fixed ? self.most_workers : 1 + sim_below(self.most_workers);
    self.pool =
        make_pool((skua_pool_options){.name = "host", .workers = workers, .max_workers = self.is_fixed ? workers : 0});
    play_host(&self);
    if (!self.is_closing && sim_one_in(2))
        destroy_under_guest(&self);
    else
        skua_pool_destroy(self.pool);
}
