/* Objects that come through fork(). The parent's waiters are plain threads, whose stacks the child makes unreadable. */
#include "flow/future.h"
#include "support/tasks.h"
#include "sync/chan.h"
#include "sync/limiter.h"
#include "sync/mutex.h"
#include "sync/scenes.h"

enum { STACK_SIZE = 1 << 21, MAX_WAITERS = 4 };

static struct {
    pthread_t thread;
    void *stack;
    skua_task_fn *wait;
    _Atomic(skua__task *) task;
} waiters[MAX_WAITERS];
static int waiter_count;

static void *run_waiter(void *index) {
    waiters[INT(index)].task = skua__task_here();
    waiters[INT(index)].wait(NULL);
    return NULL;
}

/* Returns once the thread has opened its wait. It may still hold the object's lock. */
static void start_waiter(skua_task_fn *wait) {
    const int i = waiter_count++;
    LT(i, MAX_WAITERS);
    waiters[i].wait = wait;
    waiters[i].task = NULL;
    waiters[i].stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(waiters[i].stack != MAP_FAILED);
    pthread_attr_t attributes;
    OK(pthread_attr_init(&attributes));
    OK(pthread_attr_setstack(&attributes, waiters[i].stack, STACK_SIZE));
    OK(pthread_create(&waiters[i].thread, &attributes, run_waiter, PTR(i)));
    OK(pthread_attr_destroy(&attributes));
    BLOCK_UNTIL(waiters[i].task && skua__claim_is_open(&waiters[i].task->claim));
}

static void join_waiters(void) {
    for (int i = 0; i < waiter_count; i++) {
        OK(pthread_join(waiters[i].thread, NULL));
        OK(munmap(waiters[i].stack, STACK_SIZE));
    }
    waiter_count = 0;
}

static void hide_inherited_waiters(void) {
    for (; waiter_count > 0; waiter_count--) OK(mprotect(waiters[waiter_count - 1].stack, STACK_SIZE, PROT_NONE));
}

static void (*child_body)(void);
TASK(run_child) {
    alarm(LONG / SKUA_SEC(1));
    hide_inherited_waiters();
    child_body();
}

static void in_child(void (*body)(void)) {
    child_body = body;
    EQ(status_of_child(run_child), 0);
}

static void require_fork(void) {
    if (!FORKS_AMONG_THREADS) cr_skip_test("a child cannot start threads here");
}
TestSuite(inherited, .init = require_fork);

/* ---- Channels ---- */

static skua_chan *chan;
static void send_value(int value) { OK(skua_chan_send(chan, &value, SKUA_NOWAIT)); }
static void expect_value(int expected) {
    int value = 0;
    OK(skua_chan_recv(chan, &value, LONG));
    EQ(value, expected);
}
static void expect_empty(void) {
    int value = 0;
    EQ(skua_select(&(skua_case){.chan = chan, .element = &value}, 1, SKUA_NOWAIT), -ETIMEDOUT);
    EQ(skua_chan_recv(chan, &value, SKUA_NOWAIT), -ETIMEDOUT);
}
static void destroy_chan(void) { skua_chan_destroy(chan); }
static void close_chan(void) { OK(skua_chan_close(chan)); }

TASK(receive_one) { expect_value(1); }
TASK(select_one) { EQ(skua_select(&(skua_case){.chan = chan, .element = &(int){0}}, 1, LONG), 0); }
static void send_to_new_receivers(void) {
    send_value(2);
    expect_value(2);
    start_waiter(receive_one);
    send_value(1);
    join_waiters();
}
Test(inherited, no_element_goes_to_a_receiver_of_the_parent) {
    OK(skua_chan_create(&chan, sizeof(int), 1));
    start_waiter(receive_one);
    start_waiter(select_one);
    in_child(send_to_new_receivers);
    in_child(close_chan);
    in_child(destroy_chan);
    send_value(1);
    send_value(1);
    join_waiters();
    destroy_chan();
}

TASK(send_two) { OK(skua_chan_send(chan, &(int){2}, LONG)); }
static void receive_only_the_buffer(void) {
    expect_value(1);
    expect_empty();
}
Test(inherited, no_element_comes_from_a_sender_of_the_parent) {
    OK(skua_chan_create(&chan, sizeof(int), 1));
    send_value(1);
    start_waiter(send_two);
    in_child(receive_only_the_buffer);
    in_child(destroy_chan);
    expect_value(1);
    expect_value(2);
    join_waiters();
    destroy_chan();
}

/* Keeps the buffer a run of consecutive numbers, of every length from empty to full. */
TASK(fill_and_drain) {
    rng random = rng_seeded(1);
    for (int next = 0, value = 0; !stop; started = 1) {
        if (rng_below(&random, 2))
            next += skua_chan_send(chan, &next, SKUA_NOWAIT) == 0;
        else
            skua_chan_recv(chan, &value, SKUA_NOWAIT);
    }
}
static void check_buffer_is_consecutive(void) {
    int last = -1;
    for (int value = 0; skua_chan_recv(chan, &value, SKUA_NOWAIT) == 0; last = value)
        CHECK(last < 0 || value == last + 1);
    for (int i = 0; i < 3; i++) send_value(i);
    for (int i = 0; i < 3; i++) expect_value(i);
    expect_empty();
}
Test(inherited, a_channel_in_use_is_neither_locked_nor_torn) {
    if (UNDER_VALGRIND) cr_skip_test("Valgrind starves the thread that forks");
    OK(skua_chan_create(&chan, sizeof(int), 3));
    const pthread_t user = thread_start(fill_and_drain, NULL);
    AWAIT(started);
    for (int i = 0; i < 300; i++) in_child(check_buffer_is_consecutive);
    stop = true;
    thread_join(user);
    destroy_chan();
}

static void receive_two_and_three(void) {
    EQ(skua_chan_len(chan), 2);
    expect_value(2);
    expect_value(3);
    expect_empty();
}
Test(inherited, a_send_that_had_moved_the_tail_is_finished) {
    OK(skua_chan_create(&chan, sizeof(int), 2));
    send_value(1);
    send_value(2);
    expect_value(1);
    send_value(3);
    skua__chan_lock(chan);
    chan->length--;
    in_child(receive_two_and_three);
    skua__chan_unlock(chan);
    destroy_chan();
}

/* A waiting sender's element is made unreadable, so that a fault stops the receive that moves it into the buffer. */
static int *senders_page;
static int buffer_capacity, faults;

TASK(send_from_page) { OK(skua_chan_send(chan, senders_page, LONG)); }
static void receive_all_but_the_oldest(void) {
    EQ(skua_chan_len(chan), (size_t)buffer_capacity - 1);
    for (int value = 1; value < buffer_capacity; value++) expect_value(value);
    expect_empty();
    for (int value = 0; value < buffer_capacity; value++) send_value(value);
    for (int value = 0; value < buffer_capacity; value++) expect_value(value);
}
static void look_during_refill(UNUSED int number) {
    faults++;
    EQ(skua_chan_len(chan), (size_t)buffer_capacity);
    EQ(skua__chan_poll_failure(chan, false), 0);
    in_child(receive_all_but_the_oldest);
    OK(mprotect(senders_page, sizeof *senders_page, PROT_READ | PROT_WRITE));
}
static void check_refill(int capacity, int rotations) {
    OK(skua_chan_create(&chan, sizeof(int), (size_t)(buffer_capacity = capacity)));
    for (int value = -rotations; value < capacity; value++) {
        if (skua_chan_len(chan) == (size_t)capacity) expect_value(value - capacity);
        send_value(value);
    }
    *senders_page = capacity;
    start_waiter(send_from_page);
    OK(mprotect(senders_page, sizeof *senders_page, PROT_NONE));
    faults = 0;
    for (int value = 0; value <= capacity; value++) expect_value(value);
    EQ(faults, 1);
    join_waiters();
    destroy_chan();
}
Test(inherited, a_buffer_that_is_being_refilled_is_full_to_a_poll_and_whole_in_a_child) {
    if (UNDER_VALGRIND) cr_skip_test("Valgrind reports the fault, and does not resume exactly");
    senders_page = mmap(NULL, sizeof *senders_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(senders_page != MAP_FAILED);
    OK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = look_during_refill}, NULL));
    for (int capacity = 1; capacity <= 3; capacity++)
        for (int rotations = 0; rotations < capacity; rotations++) check_refill(capacity, rotations);
}

/* ---- Limiters ---- */

static skua_limiter *limiter;
static void acquire_and_release(size_t permits) {
    OK(skua_limiter_acquire_n(limiter, permits, LONG));
    OK(skua_limiter_release_n(limiter, permits));
}
TASK(use_one) { acquire_and_release(1); }
TASK(use_two) { acquire_and_release(2); }
TASK(await_zero) { OK(skua_limiter_wait_zero(limiter, LONG)); }
static void count_grant(UNUSED skua__permit_request *request) { finished++; }
static void destroy_limiter(void) { skua_limiter_destroy(limiter); }
static void release_to_a_new_waiter(void) {
    start_waiter(use_one);
    OK(skua_limiter_release(limiter));
    join_waiters();
    OK(skua_limiter_set_max(limiter, 10));
    EQ(skua_limiter_count(limiter), 0);
    EQ(finished, 0);
}
Test(inherited, no_permit_goes_to_a_waiter_of_the_parent) {
    static skua__permit_request request;
    OK(skua_limiter_create(&limiter, 1));
    OK(skua_limiter_acquire(limiter, LONG));
    start_waiter(use_two);
    start_waiter(use_one);
    start_waiter(await_zero);
    CHECK(!skua__limiter_request(limiter, &request, count_grant));
    OK(skua_limiter_set_max(limiter, 1)); /* sets the first aside */
    in_child(release_to_a_new_waiter);
    in_child(destroy_limiter);
    OK(skua_limiter_set_max(limiter, 10));
    OK(skua_limiter_release_n(limiter, 2));
    join_waiters();
    destroy_limiter();
}

/* ---- Locks, conditions and wait groups ---- */

static skua_mutex mutex;
TASK(lock_once) {
    skua_mutex_lock(&mutex);
    skua_mutex_unlock(&mutex);
}
static void unlock_and_relock(void) {
    skua_mutex_unlock(&mutex);
    CHECK(skua_mutex_trylock(&mutex));
}
static void unlock_to_a_new_waiter(void) {
    start_waiter(lock_once);
    skua_mutex_unlock(&mutex);
    join_waiters();
}
static void unlock_in_a_grandchild(void) {
    start_waiter(lock_once);
    in_child(unlock_to_a_new_waiter);
}
Test(inherited, a_mutex_forgets_the_waiters_of_the_parent) {
    skua_mutex_lock(&mutex);
    start_waiter(lock_once);
    in_child(unlock_and_relock);
    in_child(unlock_to_a_new_waiter);
    in_child(unlock_in_a_grandchild);
    skua_mutex_unlock(&mutex);
    join_waiters();
}

/* The usual way to keep a lock sound across fork(), installed as early as a program can. */
static bool is_unlocked_by_hook;
static void unlock_in_hook(void) {
    if (!is_unlocked_by_hook) return;
    hide_inherited_waiters();
    unlock_and_relock();
}
__attribute__((constructor)) static void install_hook(void) { OK(pthread_atfork(NULL, NULL, unlock_in_hook)); }
Test(inherited, a_fork_hook_of_the_program_may_unlock_a_mutex) {
    is_unlocked_by_hook = true;
    skua_mutex_lock(&mutex);
    start_waiter(lock_once);
    in_child(unlock_to_a_new_waiter);
    skua_mutex_unlock(&mutex);
    join_waiters();
}

Test(inherited, a_mutex_forgets_every_flag_of_another_thread) {
    for (uint64_t flag = 1; flag <= 16; flag *= 2) {
        ((skua__mutex *)&mutex)->word = SKUA__MUTEX_LOCKED | flag;
        in_child(unlock_and_relock);
        in_child(unlock_to_a_new_waiter);
    }
}

static skua_rwlock rwlock;
TASK(read_once) {
    skua_rwlock_read_lock(&rwlock);
    skua_rwlock_read_unlock(&rwlock);
}
TASK(write_once) {
    skua_rwlock_write_lock(&rwlock);
    skua_rwlock_write_unlock(&rwlock);
}
static void end_read_for_a_new_writer(void) {
    read_once(NULL);
    start_waiter(write_once);
    skua_rwlock_read_unlock(&rwlock);
    join_waiters();
}
static void end_read_and_write(void) {
    skua_rwlock_read_unlock(&rwlock);
    write_once(NULL);
}
Test(inherited, a_read_lock_forgets_the_writers_of_the_parent) {
    skua_rwlock_read_lock(&rwlock);
    start_waiter(write_once);
    start_waiter(write_once);
    in_child(end_read_for_a_new_writer);
    in_child(end_read_and_write);
    skua_rwlock_read_unlock(&rwlock);
    join_waiters();
}

static void end_write_for_new_waiters(void) {
    start_waiter(read_once);
    start_waiter(write_once);
    skua_rwlock_write_unlock(&rwlock);
    join_waiters();
}
Test(inherited, a_write_lock_stays_held_and_forgets_the_waiters_of_the_parent) {
    skua_rwlock_write_lock(&rwlock);
    start_waiter(read_once);
    start_waiter(write_once);
    in_child(end_write_for_new_waiters);
    skua_rwlock_write_unlock(&rwlock);
    join_waiters();
}

static skua_cond cond;
TASK(await_signal) {
    skua_mutex_lock(&mutex);
    OK(skua_cond_wait(&cond, &mutex, LONG));
    skua_mutex_unlock(&mutex);
}
static void signal_a_new_waiter(void) {
    skua_cond_broadcast(&cond);
    start_waiter(await_signal);
    skua_cond_signal(&cond);
    join_waiters();
}
Test(inherited, no_signal_goes_to_a_waiter_of_the_parent) {
    start_waiter(await_signal);
    lock_once(NULL);
    in_child(signal_a_new_waiter);
    skua__lock_take((skua__lock *)&cond);
    in_child(signal_a_new_waiter);
    skua__lock_release((skua__lock *)&cond);
    skua_cond_signal(&cond);
    join_waiters();
}

static skua_waitgroup group;
TASK(await_group) { OK(skua_waitgroup_wait(&group, LONG)); }
static void finish_for_a_new_waiter(void) {
    start_waiter(await_group);
    skua_waitgroup_done(&group);
    join_waiters();
}
Test(inherited, a_wait_group_forgets_the_waiters_of_the_parent) {
    skua_waitgroup_add(&group, 1);
    start_waiter(await_group);
    in_child(finish_for_a_new_waiter);
    finish_for_a_new_waiter();
}

/* ---- Promises ---- */

static skua_future *promise, *continuation;
TASK(await_promise) { OK(skua_future_get(promise, NULL, LONG)); }
static skua_result pass_on(skua_result previous, UNUSED void *arg) { return previous; }
static void resolve_for_new_waiters(void) {
    skua_future *next = NULL;
    skua_result result = {0};
    OK(skua_future_then(&next, promise, NULL, pass_on, NULL));
    start_waiter(await_promise);
    OK(skua_promise_resolve(promise, (skua_result){NULL, 7}));
    join_waiters();
    OK(skua_future_get(next, &result, LONG));
    EQ(result.error, 7);
    skua_future_release(next);
}
static void destroy_promise(void) {
    skua_future_destroy(promise);
    EQ(skua_future_get(continuation, NULL, LONG), -ESHUTDOWN);
    skua_future_destroy(continuation);
}
Test(inherited, a_promise_forgets_the_waiters_and_continuations_of_the_parent) {
    OK(skua_promise_create(&promise));
    OK(skua_future_then(&continuation, promise, NULL, pass_on, NULL));
    start_waiter(await_promise);
    in_child(resolve_for_new_waiters);
    in_child(destroy_promise);
    resolve_for_new_waiters();
    skua_future_destroy(continuation);
    skua_future_release(promise);
}

Test(inherited, a_promise_that_another_thread_had_locked_or_begun_to_resolve_is_open) {
    const uint64_t steps[] = {SKUA__FUTURE_LOCKED, SKUA__FUTURE_STARTED + SKUA__FUTURE_INTERNAL_REF};
    OK(skua_promise_create(&promise));
    for (size_t i = 0; i < LENGTH(steps); i++) {
        promise->word += steps[i];
        in_child(resolve_for_new_waiters);
        promise->word -= steps[i];
    }
    skua_future_release(promise);
}
