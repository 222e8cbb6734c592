/* Threads, and what the kernel knows of them. No call changes errno. */
#ifndef SKUA_OS_THREAD_H
#define SKUA_OS_THREAD_H

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum { SKUA__THREAD_NAME_SIZE = 16 };

typedef struct skua__thread {
    pthread_t handle;
} skua__thread;

typedef void *skua__thread_fn(void *arg);

typedef struct skua__priority {
    int policy;    /* SCHED_OTHER and so on */
    int real_time; /* for SCHED_FIFO and SCHED_RR */
    int nice;
} skua__priority;

/* What a new thread would otherwise inherit from whichever thread happened to start it. */
typedef struct skua__thread_attributes {
    sigset_t signal_mask;
    cpu_set_t cpus[8192 / CPU_SETSIZE]; /* the most that Linux can be built for; empty if the kernel would not say */
    skua__priority priority;
} skua__thread_attributes;

typedef enum skua__which_thread { SKUA__CALLING_THREAD, SKUA__MAIN_THREAD } skua__which_thread;

/* Takes the affinity and priority that `source` would pass on to a new thread, and the caller's signal mask. */
void skua__thread_attributes_capture(skua__thread_attributes *out, skua__which_thread source);

/* Starts a thread that has `attributes` before it calls `fn`, as far as the kernel allows: raising a priority takes
 * privilege. NULL means the main thread's, with every signal blocked. Returns 0 or a negative errno. */
int skua__thread_start(skua__thread *thread, const skua__thread_attributes *attributes, skua__thread_fn *fn, void *arg);
void skua__thread_join(const skua__thread *thread);

/* For a new thread of Skua's: takes `name`, and asks for default time slices and timed sleeps without slack. Returns
 * the kernel's id. */
int32_t skua__thread_prepare(const char *name);

/* The kernel's id for the calling thread. */
int32_t skua__thread_id(void);

/* Holds back pthread_cancel() of the calling thread. The second takes the result of the first. */
int skua__thread_disable_cancel(void);
void skua__thread_restore_cancel(int state);

/* The next two are advice, and may fail silently. `id` is the kernel's, or 0 for the caller. */

/* Asks for time slices of this length, or for the default with 0. Linux honours it from 6.12 on. */
void skua__thread_set_slice(int32_t id, int64_t nanoseconds);

/* Raises the nice value, which without privilege cannot be undone. */
void skua__thread_add_niceness(int32_t id, int amount);

/* Offers the CPU to other threads. */
void skua__thread_yield(void);

/* Whether the thread with that kernel id is asleep in the kernel, as opposed to running or waiting for a CPU. */
bool skua__thread_is_asleep(int32_t id);

/* The CPU time in nanoseconds that the thread with that kernel id has used, or 0 if it has gone. */
int64_t skua__thread_cpu_time(int32_t id);

/* Zeroed bytes, aligned to a cache line, that belong to the calling thread: room for a plain thread's task header.
 * The address is never cached by the compiler. */
enum { SKUA__THREAD_STORAGE_SIZE = 256 };
void *skua__thread_storage(void);

typedef void skua__thread_exit_fn(void *storage);

/* Has `fn` called when the calling thread exits. The process uses one `fn`. Returns 0 or a negative errno. */
int skua__thread_at_exit(skua__thread_exit_fn *fn);

#endif
