/* A program of someone else's, in the common subset of C11 and C++17. Its tasks sleep, move between threads and fork.
 * With the argument "race" or "overrun", it also commits that fault in a task. */
#include <skua/skua.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TASKS = 100 };

typedef struct fib {
    int n;
    long result;
} fib;

static skua_waitgroup done;
static skua_mutex one_at_a_time;
static volatile int unguarded;
static int racers;
static int moves; /* times that a task has found itself, and its errno, on another thread */

static void compute(void *arg) {
    fib *self = (fib *)arg;
    self->result = self->n;
    if (self->n < 2) return;
    fib left = {self->n - 1, 0};
    fib right = {self->n - 2, 0};
    skua_invoke(compute, &left, compute, &right);
    self->result = left.result + right.result;
}

static void sleep_then_compute(void *arg) {
    const int own = 1000 + (int)((uintptr_t)arg % 100000);
    const int *const first_location = &errno;
    errno = own;
    for (int i = 0; i < 3 || __atomic_load_n(&moves, __ATOMIC_RELAXED) < TASKS; i++) {
        if (skua_sleep(SKUA_MS(1)) != 0 || errno != own) abort();
        if (&errno != first_location) __atomic_fetch_add(&moves, 1, __ATOMIC_RELAXED);
    }
    skua_mutex_lock(&one_at_a_time);
    compute(arg);
    void (*const unlock)(skua_mutex *) = skua_mutex_unlock;
    unlock(&one_at_a_time);
    skua_waitgroup_done(&done);
}

static void wait_for_racers(int count) {
    while (__atomic_load_n(&racers, __ATOMIC_RELAXED) < count) {
    }
}

/* Both run at once, and write in turn with nothing to order the writes. */
static void race(void *arg) {
    (void)arg;
    wait_for_racers(2 + __atomic_fetch_add(&racers, 1, __ATOMIC_RELAXED));
    unguarded = 1;
    __atomic_fetch_add(&racers, 1, __ATOMIC_RELAXED);
    wait_for_racers(4);
}

static void overrun(void *arg) {
    (void)arg;
    char local[8] = {0};
    char *volatile pointer = local;
    if (skua_sleep(SKUA_MS(1)) == 0) pointer[sizeof local] = 1;
}

int main(int argc, char *argv[]) {
    static skua_pool_options options;
    options.workers = 4;
    skua_pool *pool = NULL;
    if (skua_pool_create(&pool, &options) != 0) return EXIT_FAILURE;

    static fib jobs[TASKS];
    skua_waitgroup_add(&done, TASKS);
    for (int i = 0; i < TASKS; i++) {
        jobs[i].n = 10;
        if (skua_spawn(pool, sleep_then_compute, &jobs[i]) != 0) abort();
    }
    if (skua_waitgroup_wait(&done, SKUA_FOREVER) != 0) abort();
    long sum = 0;
    for (int i = 0; i < TASKS; i++) sum += jobs[i].result;

    for (int i = 0; i < 2 && argc > 1; i++)
        if (skua_spawn(pool, strcmp(argv[1], "race") == 0 ? race : overrun, NULL) != 0) abort();
    if (skua_pool_close(pool, SKUA_FOREVER) != 0) abort();
    skua_pool_destroy(pool);

    printf("%ld\n", sum);
    return EXIT_SUCCESS;
}
