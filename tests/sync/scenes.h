/* Situations that every kind of wait is put through. */
#ifndef SKUA_TESTS_SYNC_SCENES_H
#define SKUA_TESTS_SYNC_SCENES_H

#include "support/support.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int started, finished;
static atomic_bool stop;

/* Starts fn(arg) in `pool`, which has nothing else to run, and returns once it is parked. */
static inline void spawn_and_await_park(skua_pool *pool, skua_task_fn *fn, void *arg) {
    const uint64_t before = stats_of(pool).waiting;
    OK(skua_spawn(pool, fn, arg));
    AWAIT_EQ(stats_of(pool).waiting, before + 1);
}

/* Runs fn(PTR(0)) to fn(PTR(count - 1)) at once, spread over two pools and plain threads. */
static inline void run_crowd(size_t count, skua_task_fn *fn) {
    skua_pool *const pools[] = {POOL(.workers = 2), POOL(.workers = 1)};
    pthread_t threads[8];
    LE(count / 3, LENGTH(threads));
    for (size_t i = 0; i < count; i++) {
        if (i % 3 == 2)
            threads[i / 3] = thread_start(fn, PTR(i));
        else
            OK(skua_spawn(pools[i % 3], fn, PTR(i)));
    }
    for (size_t i = 0; i < count / 3; i++) thread_join(threads[i]);
    for (size_t i = 0; i < 2; i++) finish_pool(pools[i]);
}

/* Calls the body with the error that must now end its waits. */
typedef void interrupted_fn(int error);

static inline void call_once_cancelled(void *arg) {
    interrupted_fn *const *const body = arg;
    EQ(skua_sleep(SKUA_FOREVER), -ECANCELED);
    (*body)(-ECANCELED);
}

static inline void call_past_deadline(void *arg) {
    interrupted_fn *const *const body = arg;
    const int64_t previous = skua_deadline_push(1);
    EQ(skua_sleep(SKUA_FOREVER), -ETIMEDOUT);
    (*body)(-ETIMEDOUT);
    skua_deadline_pop(previous);
}

/* Runs `body` in a cancelled task, and past a deadline in a task and on a plain thread. */
static inline void run_interrupted(interrupted_fn *body) {
    skua_pool *const pool = fixed_pool(1);
    run_in_task(pool, call_past_deadline, &body);
    call_past_deadline(&body);
    OK(skua_spawn(pool, call_once_cancelled, &body));
    skua_pool_destroy(pool);
}

static inline void sleep_then_stop(UNUSED void *arg) {
    AWAIT(started);
    OK(skua_sleep(SKUA_MS(1)));
    stop = true;
}

static inline void repeat_until_stopped(void *arg) {
    void (*const *const step)(void) = arg;
    started = 1;
    SPIN_UNTIL(((*step)(), stop));
}

/* On the only worker, a loop of `step`, which never has to wait, must let a sleeper run. */
static inline void check_starves_nothing(void (*step)(void)) {
    skua_pool *const pool = fixed_pool(1);
    OK(skua_spawn(pool, sleep_then_stop, NULL));
    OK(skua_spawn(pool, repeat_until_stopped, &step));
    finish_pool(pool);
}

/* A zeroed page. Once it is unmapped, a late access faults. */
static inline void *map_page(void) {
    void *const page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    return page;
}

static inline void unmap_page(void *page) { OK(munmap(page, 4096)); }

/* `misuse` must abort with a message that names `call`. It runs in a child process. */
static inline void check_aborts(void (*misuse)(void), const char *call) {
    int ends[2];
    OK(pipe(ends));
    const pid_t child = fork();
    GE(child, 0);
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        misuse();
        _exit(0);
    }
    int status = 0;
    char message[256] = {0};
    OK(close(ends[1]));
    EQ(waitpid(child, &status, 0), child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    GT(read(ends[0], message, sizeof message - 1), 0);
    CHECK(strstr(message, call));
    OK(close(ends[0]));
}

#endif
