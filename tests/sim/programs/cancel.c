/* Cancellation reaches every wait: a task, its jobs and its groups wait at gates that nobody opens, and are cancelled
 * in one of the ways that there are, at a random moment. */
#include "programs/world.h"

typedef enum means { BY_FUTURE, BY_GROUP, BY_GROUP_TIMEOUT, BY_SIBLING, BY_TIMER, BY_POOL, BY_DEADLINE, MEANS } means;

typedef struct siege {
    means means;
    bool is_elastic, is_cancelling;
    unsigned branches_left, starts, ends;
} siege;

static void endure(void *arg);

static int endure_as_member(void *self) {
    endure(self);
    return 0;
}

static skua_result endure_as_future(void *self) {
    endure(self);
    return (skua_result){NULL, 0};
}

static int fail_soon(void *self) {
    dally();
    ((siege *)self)->is_cancelling = true;
    return 1;
}

static void wait_in_vain(const siege *self) {
    const int expected = self->means == BY_DEADLINE ? -ETIMEDOUT : -ECANCELED;
    const skua_duration timeout = sim_one_in(2) ? SKUA_FOREVER : SKUA_SEC(3600);
    if (sim_one_in(8)) {
        EQ(skua_sleep(timeout), expected);
        return;
    }
    const gate *const shut = any_interruptible_gate();
    void *const object = shut->create();
    EQ(shut->wait(object, timeout), expected);
    shut->destroy(object);
}

static void interrupt(void *event) {
    CHECK(!((sim_event *)event)->is_set);
    sim_event_set(event);
}

/* A hook that is popped in a race with the canceller, or one that must end a call that Skua knows nothing of. */
static void use_hook(const siege *self) {
    skua_cancel_hook *const hook = sim_alloc(sizeof *hook);
    sim_event *const event = sim_alloc(sizeof *event);
    skua_cancel_hook_push(hook, interrupt, event);
    if (self->is_elastic && sim_one_in(2))
        sim_event_await(event);
    else
        dally();
    skua_cancel_hook_pop(hook);
    sim_free(hook);
    sim_free(event);
}

static void endure_with_group(siege *self) {
    skua_group *group = NULL;
    OK(RETRY(skua_group_create(&group, NULL)));
    const int status = RETRY(skua_group_spawn(group, endure_as_member, self));
    CHECK(status == 0 || status == -ECANCELED);
    OK(FINISH(skua_group_wait(group, NULL, timeout)));
    skua_group_destroy(group);
}

static void endure(void *arg) {
    siege *const self = arg;
    self->starts++;
    dally();
    const unsigned choice = self->branches_left > 0 ? sim_below(4) : 0;
    self->branches_left -= choice > 0;
    if (choice == 1) skua_invoke(endure, self, endure, self);
    if (choice == 2 && self->means != BY_DEADLINE) endure_with_group(self);
    if (choice == 3 && self->means != BY_DEADLINE) use_hook(self);
    const bool blocks = self->is_elastic && sim_one_in(4);
    if (blocks) skua_blocking_begin();
    wait_in_vain(self);
    if (blocks) skua_blocking_end();
    CHECK(self->is_cancelling);
    EQ(skua_cancelled(), self->means != BY_DEADLINE);
    self->ends++;
}

static void endure_until_deadline(void *self) {
    const int64_t previous = skua_deadline_push(any_duration());
    endure(self);
    skua_deadline_pop(previous);
}

static void begin_cancelling(siege *self) {
    if (!sim_one_in(4)) OK(skua_sleep(any_duration()));
    self->is_cancelling = true;
}

static void besiege_group(siege *self, skua_pool *pool) {
    self->is_cancelling = self->means == BY_GROUP_TIMEOUT;
    const skua_group_options options = {.pool = pool, .timeout = self->is_cancelling ? any_duration() : 0};
    skua_group *group = NULL;
    OK(RETRY(skua_group_create(&group, &options)));
    const int status = RETRY(skua_group_spawn(group, endure_as_member, self));
    CHECK(status == 0 || (status == -ECANCELED && self->is_cancelling));
    if (self->means == BY_SIBLING) OK(RETRY(skua_group_spawn(group, fail_soon, self)));
    if (self->means == BY_GROUP)
        begin_cancelling(self);
    else
        OK(FINISH(skua_group_wait(group, NULL, timeout)));
    skua_group_destroy(group);
}

static void besiege(siege *self, skua_pool *pool) {
    skua_future *future = NULL;
    skua_timer *timer = NULL;
    switch (self->means) {
    case BY_FUTURE:
        OK(RETRY(skua_async(&future, pool, endure_as_future, self)));
        begin_cancelling(self);
        skua_future_destroy(future);
        break;
    case BY_TIMER:
        OK(RETRY(skua_schedule_once(&timer, pool, 0, endure, self)));
        begin_cancelling(self);
        skua_timer_destroy(timer);
        break;
    case BY_POOL:
        OK(RETRY(skua_spawn(pool, endure, self)));
        begin_cancelling(self);
        break;
    case BY_DEADLINE:
        self->is_cancelling = true;
        OK(RETRY(skua_spawn(pool, endure_until_deadline, self)));
        OK(FINISH(skua_pool_wait(pool, timeout)));
        break;
    default: besiege_group(self, pool);
    }
}

void scene_cancel(void) {
    siege self = {.means = (means)sim_below(MEANS), .is_elastic = sim_one_in(3), .branches_left = sim_below(5)};
    const unsigned workers = 1 + sim_below(3);
    skua_pool *const pool = make_pool(
        (skua_pool_options){.name = "siege", .workers = workers, .max_workers = workers + 8 * self.is_elastic});
    besiege(&self, pool);
    const unsigned ends = self.ends;
    skua_pool_destroy(pool);
    EQ(self.starts, self.ends);
    if (self.means != BY_POOL) EQ(self.ends, ends);
}
