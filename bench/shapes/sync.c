/* Locks, wait groups, conditions and once. */
#include "shapes.h"

/* What a run's tasks share. Each run leaves the locks free. */
static struct {
    alignas(CACHE_LINE) skua_mutex mutex;
    long count; /* under whichever lock the shape uses */
    alignas(CACHE_LINE) skua_cond cond;
    alignas(CACHE_LINE) skua_rwlock rwlock;
    alignas(CACHE_LINE) skua_waitgroup group;
    alignas(CACHE_LINE) skua_once once;
} shared;

/* Runs `size` tasks for each worker, and returns what they counted, with or without the lock. */
static long run_counting(part_fn *part) {
    shared.count = 0;
    const long unlocked = run_parts(trial.size * trial.workers, part);
    return unlocked + shared.count;
}

static inline void count_under(skua_mutex *mutex, long *count) {
    skua_mutex_lock(mutex);
    ++*count;
    skua_mutex_unlock(mutex);
}

static long mutex_uncontended(long index UNUSED) {
    skua_mutex own = {0};
    long done = 0;
    EACH_OPERATION count_under(&own, &done);
    return done;
}

static long lock_and_work(long index UNUSED) {
    const long rounds = trial.rounds;
    uint64_t state = 0;
    EACH_OPERATION {
        count_under(&shared.mutex, &shared.count);
        state = work(state, rounds);
    }
    keep(state);
    return 0;
}

static long mutex(long index UNUSED) { return run_counting(lock_and_work); }

/* One operation in four locks. The others work and switch tasks, so a waiter that spins delays runnable tasks. */
static long lock_or_switch(long index UNUSED) {
    skua_chan *const reply = new_chan(0);
    uint64_t state = 0;
    long done = 0;
    long step = 0;
    EACH_OPERATION {
        if (step++ % 4 == 0) {
            count_under(&shared.mutex, &shared.count);
        } else {
            state = work(state, trial.rounds);
            done += ask_a_task(reply);
        }
    }
    keep(state);
    skua_chan_destroy(reply);
    return done;
}

static long mutex_no_spin(long index UNUSED) { return run_counting(lock_or_switch); }

/* An operation is two read locks, held together, and a write lock. */
static long rwlock_uncontended(long index UNUSED) {
    skua_rwlock own = {0};
    long done = 0;
    EACH_OPERATION {
        skua_rwlock_read_lock(&own);
        skua_rwlock_read_lock(&own);
        skua_rwlock_read_unlock(&own);
        skua_rwlock_read_unlock(&own);
        skua_rwlock_write_lock(&own);
        done++;
        skua_rwlock_write_unlock(&own);
    }
    return done;
}

/* One operation in `size` writes. The readers work while they hold the lock. */
static long rwlock(long index UNUSED) {
    const long rounds = trial.rounds;
    uint64_t state = 0;
    long done = 0;
    long until_write = trial.size;
    EACH_OPERATION {
        if (--until_write == 0) {
            until_write = trial.size;
            skua_rwlock_write_lock(&shared.rwlock);
            skua_rwlock_write_unlock(&shared.rwlock);
        } else {
            skua_rwlock_read_lock(&shared.rwlock);
            state = work(state, rounds);
            skua_rwlock_read_unlock(&shared.rwlock);
        }
        done++;
    }
    keep(state);
    return done;
}

static long waitgroup_uncontended(long index UNUSED) {
    skua_waitgroup own = {0};
    long done = 0;
    EACH_OPERATION {
        skua_waitgroup_add(&own, 1);
        skua_waitgroup_done(&own);
        done += skua_waitgroup_wait(&own, SKUA_FOREVER) == 0;
    }
    return done;
}

static long waitgroup_add_done(long index UNUSED) {
    const long rounds = trial.rounds;
    uint64_t state = 0;
    long done = 0;
    EACH_OPERATION {
        skua_waitgroup_add(&shared.group, 1);
        state = work(state, rounds);
        skua_waitgroup_done(&shared.group);
        done++;
    }
    keep(state);
    return done;
}

/* The count is always zero. */
static long waitgroup_wait(long index UNUSED) {
    const long rounds = trial.rounds;
    uint64_t state = 0;
    long done = 0;
    EACH_OPERATION {
        done += skua_waitgroup_wait(&shared.group, SKUA_FOREVER) == 0;
        state = work(state, rounds);
    }
    keep(state);
    return done;
}

static void finish(void *group) { skua_waitgroup_done(group); }

static long waitgroup_actually_wait(long index UNUSED) {
    long done = 0;
    EACH_OPERATION {
        skua_waitgroup own = {0};
        skua_waitgroup_add(&own, 1);
        MUST(skua_spawn(NULL, finish, &own));
        done += skua_waitgroup_wait(&own, SKUA_FOREVER) == 0;
    }
    return done;
}

/* A barrier: `size` tasks wait, and the next to come wakes them all. That is one operation. */
static long meet(long index UNUSED) {
    long broadcasts = 0;
    for (long i = 0; i < trial.n; i++) {
        skua_mutex_lock(&shared.mutex);
        if (++shared.count > trial.size) {
            shared.count = 0;
            skua_cond_broadcast(&shared.cond);
            broadcasts++;
        } else {
            MUST(skua_cond_wait(&shared.cond, &shared.mutex, SKUA_FOREVER));
        }
        skua_mutex_unlock(&shared.mutex);
    }
    return broadcasts;
}

static long cond(long index UNUSED) {
    shared.count = 0;
    return run_parts(trial.size + 1, meet);
}

static int initialise(void *arg UNUSED) {
    static bool has_run;
    check(!has_run, "the initialiser runs once");
    has_run = true;
    return 0;
}

static long once(long index UNUSED) {
    long done = 0;
    EACH_OPERATION done += skua_call_once(&shared.once, initialise, NULL, SKUA_FOREVER) == 0;
    return done;
}

const shape sync_shapes[] = {
    {"mutex_uncontended", .part = mutex_uncontended, .per_worker = 1},
    {"mutex", .part = mutex, .size = 1},
    {"mutex_slack", .part = mutex, .size = 10},
    {"mutex_work", .part = mutex, .size = 1, .rounds = SHORT_WORK},
    {"mutex_work_slack", .part = mutex, .size = 10, .rounds = SHORT_WORK},
    {"mutex_no_spin", .part = mutex_no_spin, .size = 4, .rounds = MEDIUM_WORK},
    {"mutex_spin", .part = mutex, .size = 1, .rounds = LONG_WORK},
    {"rwlock_uncontended", .part = rwlock_uncontended, .per_worker = 1},
    {"rwlock_write_10", .part = rwlock, .per_worker = 1, .size = 10},
    {"rwlock_write_100", .part = rwlock, .per_worker = 1, .size = 100},
    {"rwlock_work_write_10", .part = rwlock, .per_worker = 1, .size = 10, .rounds = SHORT_WORK},
    {"rwlock_work_write_100", .part = rwlock, .per_worker = 1, .size = 100, .rounds = SHORT_WORK},
    {"waitgroup_uncontended", .part = waitgroup_uncontended, .per_worker = 1},
    {"waitgroup_add_done", .part = waitgroup_add_done, .per_worker = 1},
    {"waitgroup_add_done_work", .part = waitgroup_add_done, .per_worker = 1, .rounds = SHORT_WORK},
    {"waitgroup_wait", .part = waitgroup_wait, .per_worker = 1},
    {"waitgroup_wait_work", .part = waitgroup_wait, .per_worker = 1, .rounds = SHORT_WORK},
    {"waitgroup_actually_wait", .part = waitgroup_actually_wait, .per_worker = 1},
    {"cond_1", .part = cond, .size = 1},
    {"cond_4", .part = cond, .size = 4},
    {"cond_32", .part = cond, .size = 32},
    {"once", .part = once, .per_worker = 1},
    {0},
};
