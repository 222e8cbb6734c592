/* The excerpts of docs/cancellation.md, each in a scene that shows what the page says of it. */
#include "support/support.h"

#include <semaphore.h>
#include <stdlib.h>

typedef struct page {
    skua_duration takes;
    int error;
    bool has_ended;
} page;

static int fetch(void *arg) {
    page *const self = arg;
    const int status = skua_sleep(self->takes);
    self->has_ended = true;
    return status < 0 ? status : self->error;
}

static int fetch_both(page *first, page *second) {
    skua_group *group;
    int status = skua_group_create(&group, &(skua_group_options){.timeout = SKUA_MS(200)});
    if (status < 0) return status;
    status = skua_group_spawn(group, fetch, first);
    if (status == 0) status = skua_group_spawn(group, fetch, second);
    if (status == 0 || status == -ECANCELED) skua_group_wait(group, &status, SKUA_FOREVER);
    skua_group_destroy(group); /* on every path: no task uses the pages after this */
    return status;
}

Test(cancellation_page, a_group_times_out_and_leaves_no_task_behind) {
    page first = {.takes = SKUA_FOREVER};
    page second = {.takes = SKUA_FOREVER};
    cr_assert_eq(fetch_both(&first, &second), -ETIMEDOUT);
    cr_assert(first.has_ended);
}

static int read_request(skua_chan *connection) { return skua_chan_recv(connection, NULL, SKUA_FOREVER); }

Test(cancellation_page, a_deadline_ends_a_wait_that_has_no_timeout) {
    skua_chan *connection;
    cr_assert_eq(skua_chan_create(&connection, 0, 0), 0);
    const int64_t previous = skua_deadline_push(SKUA_MS(50));
    const int status = read_request(connection); /* however many reads that takes */
    skua_deadline_pop(previous);
    cr_assert_eq(status, -ETIMEDOUT);
    skua_chan_destroy(connection);
}

/* Starts `fn` in a group, and then cancels it and waits. */
static void run_and_cancel(skua_group_fn *fn, void *arg) {
    skua_group *group;
    cr_assert_eq(skua_group_create(&group, NULL), 0);
    cr_assert_eq(skua_group_spawn(group, fn, arg), 0);
    skua_group_destroy(group);
}

static void roll_back(int *transaction) { *transaction = skua_sleep(0); }

static int clean_up(void *transaction) {
    const int status = skua_sleep(SKUA_FOREVER);
    skua_shield_begin();
    const int64_t previous = skua_deadline_push(SKUA_SEC(1));
    roll_back(transaction);
    skua_deadline_pop(previous);
    skua_shield_end();
    return status;
}

Test(cancellation_page, a_shield_hides_cancellation) {
    int transaction = -ECANCELED;
    run_and_cancel(clean_up, &transaction);
    cr_assert_neq(transaction, -ECANCELED);
}

static void interrupt_query(void *connection) { sem_post(connection); }
static void run_query(sem_t *connection) { sem_wait(connection); }

static int query(void *connection) {
    skua_cancel_hook hook;
    skua_cancel_hook_push(&hook, interrupt_query, connection);
    skua_blocking_begin();
    run_query(connection);
    skua_blocking_end();
    skua_cancel_hook_pop(&hook);
    return 0;
}

Test(cancellation_page, a_hook_ends_a_foreign_wait_once) {
    sem_t connection;
    sem_init(&connection, 0, 0);
    run_and_cancel(query, &connection);
    cr_assert_eq(sem_trywait(&connection), -1);
}

static skua_result answer(skua_result previous, void *request) {
    free(request);
    return previous;
}

/* The sanitizers see whether the request is freed exactly once. */
static bool abandon_request(bool after_it_ran) {
    skua_future *source;
    skua_future *future;
    void *const request = malloc(1);
    cr_assert_eq(skua_promise_create(&source), 0);
    cr_assert_eq(skua_future_then(&future, source, NULL, answer, request), 0);
    if (after_it_ran) {
        cr_assert_eq(skua_promise_resolve(source, (skua_result){0}), 0);
        cr_assert_eq(skua_future_get(future, NULL, SKUA_FOREVER), 0);
    }
    skua_future_retain(future);
    skua_future *const kept = future;
    if (skua_future_cancel(future)) free(request); /* otherwise the function frees it */
    skua_future_destroy(future);
    const bool was_cancelled = skua_future_is_cancelled(kept);
    skua_future_release(kept);
    skua_future_release(source);
    return was_cancelled;
}

Test(cancellation_page, cancel_says_who_frees_the_argument) {
    cr_assert(abandon_request(false));
    cr_assert_not(abandon_request(true));
}
