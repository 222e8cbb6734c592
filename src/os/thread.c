#include "os/thread.h"

#include "os/clock.h"
#include "os/compiler.h"
#include "os/file.h"
#include "os/keep_errno.h"
#include "os/memory.h"

#include <skua/internal/atomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Aligned on use: on aarch64, glibc refuses to dlopen initial-exec thread-locals that are aligned to more than 16. */
static SKUA__THREAD_LOCAL char storage[SKUA__THREAD_STORAGE_SIZE + SKUA__CACHE_LINE - 1];
static SKUA__ATOMIC(pthread_key_t) exit_key_plus_one; /* 0 until the first skua__thread_at_exit() that succeeds */

static skua__priority inherited_priority(pid_t id) {
    struct sched_param parameters = {0};
    sched_getparam(id, &parameters);
    const int policy = sched_getscheduler(id);
    const int nice = getpriority(PRIO_PROCESS, (id_t)id);
    if (!(policy & SCHED_RESET_ON_FORK)) return (skua__priority){policy, parameters.sched_priority, nice};
    /* The thread has asked that a raised priority should not be passed on. */
    const int own = policy & ~SCHED_RESET_ON_FORK;
    return (skua__priority){own == SCHED_BATCH || own == SCHED_IDLE ? own : SCHED_OTHER, 0, nice > 0 ? nice : 0};
}

void skua__thread_attributes_capture(skua__thread_attributes *out, skua__which_thread source) {
    SKUA__KEEP_ERRNO();
    const pid_t id = source == SKUA__MAIN_THREAD ? getpid() : 0;
    *out = (skua__thread_attributes){.priority = inherited_priority(id)};
    sched_getaffinity(id, sizeof out->cpus, out->cpus);
    pthread_sigmask(SIG_BLOCK, NULL, &out->signal_mask);
}

typedef struct start_request {
    skua__thread_fn *fn;
    void *arg;
    skua__priority priority;
} start_request;

/* pthread attributes cannot hold a nice value, and fail the whole start if a policy is refused. */
static void *set_priority_and_run(void *allocated) {
    const start_request request = *(start_request *)allocated;
    skua__free(allocated, sizeof request);
    setpriority(PRIO_PROCESS, 0, request.priority.nice);
    pthread_setschedparam(pthread_self(), request.priority.policy,
                          &(struct sched_param){.sched_priority = request.priority.real_time});
    return request.fn(request.arg);
}

/* Returns 0 or a positive errno. */
static int create(skua__thread *thread, const skua__thread_attributes *wanted, bool sets_cpus, skua__thread_fn *fn,
                  void *arg) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = pthread_attr_setsigmask_np(&attributes, &wanted->signal_mask);
    if (!error && sets_cpus) error = pthread_attr_setaffinity_np(&attributes, sizeof wanted->cpus, wanted->cpus);
    if (!error) error = pthread_create(&thread->handle, &attributes, fn, arg);
    pthread_attr_destroy(&attributes);
    return error;
}

/* Sets only what differs from the caller's: the kernel keeps an explicit affinity even when the cpuset grows. */
int skua__thread_start(skua__thread *thread, const skua__thread_attributes *attributes, skua__thread_fn *fn,
                       void *arg) {
    SKUA__KEEP_ERRNO();
    skua__thread_attributes mains;
    if (!attributes) {
        skua__thread_attributes_capture(&mains, SKUA__MAIN_THREAD);
        sigfillset(&mains.signal_mask);
        attributes = &mains;
    }
    skua__thread_attributes own;
    skua__thread_attributes_capture(&own, SKUA__CALLING_THREAD);
    start_request *request = NULL;
    if (memcmp(&attributes->priority, &own.priority, sizeof own.priority) != 0) {
        if (!(request = skua__alloc(sizeof *request))) return -ENOMEM;
        *request = (start_request){fn, arg, attributes->priority};
        fn = set_priority_and_run;
        arg = request;
    }
    const bool sets_cpus = !CPU_EQUAL_S(sizeof own.cpus, attributes->cpus, own.cpus);
    int error = create(thread, attributes, sets_cpus, fn, arg);
    if (error && sets_cpus) error = create(thread, attributes, false, fn, arg); /* those CPUs may have been withdrawn */
    if (error) skua__free(request, sizeof *request);
    return -error;
}

void skua__thread_join(const skua__thread *thread) {
    SKUA__KEEP_ERRNO();
    pthread_join(thread->handle, NULL);
}

int32_t skua__thread_prepare(const char *name) {
    SKUA__KEEP_ERRNO();
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_TIMERSLACK, 1UL);
    skua__thread_set_slice(0, 0); /* its creator may have had another */
    return gettid();
}

int32_t skua__thread_id(void) { return gettid(); }

int skua__thread_disable_cancel(void) {
    int state = PTHREAD_CANCEL_ENABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

void skua__thread_restore_cancel(int state) { pthread_setcancelstate(state, NULL); }

/* The first version of the kernel's sched_attr, which glibc declares only from 2.41 on. */
typedef struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
} scheduling;

void skua__thread_set_slice(int32_t id, int64_t nanoseconds) {
    SKUA__KEEP_ERRNO();
    scheduling current = {0};
    if (syscall(SYS_sched_getattr, id, &current, sizeof current, 0) != 0) return;
    if (current.policy != SCHED_OTHER && current.policy != SCHED_BATCH) return;
    current.runtime = (uint64_t)nanoseconds;
    syscall(SYS_sched_setattr, id, &current, 0);
}

void skua__thread_add_niceness(int32_t id, int amount) {
    SKUA__KEEP_ERRNO();
    setpriority(PRIO_PROCESS, (id_t)id, getpriority(PRIO_PROCESS, (id_t)id) + amount);
}

void skua__thread_yield(void) { sched_yield(); }

int64_t skua__thread_cpu_time(int32_t id) {
    SKUA__KEEP_ERRNO();
    /* Builds the kernel's clock id directly, since pthread_getcpuclockid() needs a thread that is still alive. */
    enum { ID_SHIFT = 3, PER_THREAD = 4, SCHEDULER_TIME = 2 };
    const clockid_t clock = (clockid_t)(~(uint32_t)id << ID_SHIFT | PER_THREAD | SCHEDULER_TIME);
    struct timespec used;
    return clock_gettime(clock, &used) == 0 ? skua__clock_nanoseconds(used) : 0;
}

bool skua__thread_is_asleep(int32_t id) {
    char path[48];
    char stat[64]; /* "id (name) state ...", where the name may hold any character */
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/stat", id);
    if (skua__file_read(path, stat, sizeof stat)) {
        const char *name_end = strrchr(stat, ')');
        return name_end && name_end[1] && (name_end[2] == 'S' || name_end[2] == 'D');
    }
    /* No /proc, or no free descriptor: see if its CPU time stands still. Mistaking a preempted thread for a sleeping
     * one only starts an extra spare. */
    const int64_t used = skua__thread_cpu_time(id);
    return used != 0 && used == skua__thread_cpu_time(id);
}

SKUA__NOINLINE void *skua__thread_storage(void) {
    void *address = storage + -(uintptr_t)storage % SKUA__CACHE_LINE;
    __asm__ volatile("" : "+r"(address)); /* as in keep_errno.c */
    return address;
}

int skua__thread_at_exit(skua__thread_exit_fn *fn) {
    SKUA__KEEP_ERRNO();
    /* This load pairs with the CAS below, which publishes the key. Lock-free, so that fork() cannot copy a held lock.
     */
    pthread_key_t key_plus_one = skua__load(&exit_key_plus_one, acquire);
    if (!key_plus_one) {
        pthread_key_t key = 0;
        const int error = pthread_key_create(&key, fn);
        if (error) return -error;
        if (skua__cas(&exit_key_plus_one, &key_plus_one, key + 1, acq_rel, acquire)) {
            key_plus_one = key + 1;
        } else {
            pthread_key_delete(key);
        }
    }
    return -pthread_setspecific(key_plus_one - 1, skua__thread_storage());
}
