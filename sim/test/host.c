/* Each virtual thread is a real one, which sleeps on its semaphore except in its turn. The coroutines of tests/sim
 * switch faster, but only real threads give a program its own thread-locals, pthread keys and C++ runtime state, and
 * look right to gdb and the sanitizers.
 *
 * A thread that ends is joined by the next to run, so that its destructors overlap with nothing. */
#include "base/lock.h"
#include "os/keep_errno.h"
#include "parts.h"
#include "worker/worker.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SLOW_RUN_SECONDS = 10 };

SKUA__THREAD_LOCAL bool is_virtual;

static sim_thread *first;   /* the caller of skua_test() */
static sim_thread *exiting; /* has given away its last turn, and has yet to be joined */

/* ---- Memory, which lasts until the run ends: a thread uses its record after it has freed it. ---- */

typedef struct allocation {
    struct allocation *next;
    max_align_t bytes[];
} allocation;

static allocation *allocations;

void *sim_alloc(size_t size) {
    SKUA__KEEP_ERRNO();
    allocation *const made = calloc(1, sizeof *made + size);
    if (!made) sim_fail("no memory for a thread");
    made->next = allocations;
    allocations = made;
    return made->bytes;
}

void sim_free(void *memory) { (void)memory; }
void host_check_memory(const void *address) { (void)address; }
bool should_fail(void) { return false; }

/* ---- Turns ---- */

static void give_last_turn(sim_thread *thread) {
    is_virtual = false;
    exiting = thread;
    sem_post(&self->host.turn);
}

/* A worker may be on a task's stack, which no thread can exit from, so it sleeps for good. */
__attribute__((noreturn)) static void leave_run(sim_thread *thread) {
    locks_release_all();
    self = first;
    if (!skua__worker_here()) {
        give_last_turn(thread);
        pthread_exit(NULL);
    }
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    give_last_turn(NULL);
    for (;;) pause();
}

/* Only a notice, since the run may be stopped in a debugger. */
static bool await_turn_in_time(sim_thread *thread) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += SLOW_RUN_SECONDS;
    while (sem_timedwait(&thread->host.turn, &end) != 0) {
        if (errno == EINTR) continue;
        report_slow_run(SLOW_RUN_SECONDS);
        return false;
    }
    return true;
}

static void await_turn(sim_thread *thread) {
    if (thread != first || !await_turn_in_time(thread))
        while (sem_wait(&thread->host.turn) != 0) continue;
    if (exiting) pthread_join(exiting->host.handle, NULL);
    exiting = NULL;
    if (thread->host.is_abandoned) leave_run(thread);
}

void host_switch(sim_thread *previous) {
    SKUA__KEEP_ERRNO();
    if (previous->has_ended) {
        give_last_turn(previous);
    } else {
        sem_post(&self->host.turn);
        await_turn(previous);
    }
}

void host_note_sleep(const void *object, int64_t deadline, const void *caller) {
    (void)object, (void)deadline, (void)caller;
    const skua__worker *const worker = skua__worker_here();
    self->host.pool = worker ? worker->pool : NULL;
}

static void *thread_main(void *arg) {
    sim_thread *const thread = arg;
    await_turn(thread);
    is_virtual = true;
    thread->id = gettid(); /* as skua__thread_prepare() returns it */
    thread->fn(thread->arg);
    end_thread();
    return NULL;
}

static sigset_t start_mask; /* for the thread that is being started */

/* A virtual thread takes only its signal mask from `attributes`. */
WRAP(int, skua__thread_start,
     (skua__thread * thread, const skua__thread_attributes *attributes, skua__thread_fn *fn, void *arg)) {
    policy_system_call(CALL_OTHER, CALLER);
    sigfillset(&start_mask);
    if (attributes) start_mask = attributes->signal_mask;
    return __real_skua__thread_start(thread, attributes, fn, arg);
}

void host_start(sim_thread *thread) {
    SKUA__KEEP_ERRNO();
    thread->id = 0;
    sem_init(&thread->host.turn, 0, 0);
    if (!thread->fn) return; /* the first, which exists */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = pthread_attr_setsigmask_np(&attributes, &start_mask);
    if (!error) error = pthread_create(&thread->host.handle, &attributes, thread_main, thread);
    pthread_attr_destroy(&attributes);
    if (error) sim_fail("cannot start a thread: %s", strerror(error));
}

void host_begin_run(void) {
    self = first = sim_thread_start(NULL, NULL);
    is_in_run = is_virtual = true;
}

void host_end_run(void) {
    for (unsigned i = 0; i < thread_count; i++) {
        if (threads[i] == first) continue;
        self = threads[i];
        self->host.is_abandoned = true;
        host_switch(first);
    }
    is_in_run = is_virtual = false;
    threads_reset(0);
    self = first = NULL;
    for (allocation *next; allocations; allocations = next) {
        next = allocations->next;
        free(allocations);
    }
}

/* ---- Replaces src/base/lock.c. Whoever is waited for needs a turn, not time. ---- */

bool skua__backoff_has_sleepers(void) { return false; }

void skua__backoff(unsigned *round) {
    ++*round;
    if (is_virtual)
        sim_pause();
    else
        sched_yield();
}

void skua__backoff_after_collision(int64_t gap) { (void)gap; }

void skua__lock_contended(skua__lock *lock) {
    for (unsigned round = 0; !skua__lock_try(lock);) skua__backoff(&round);
}
