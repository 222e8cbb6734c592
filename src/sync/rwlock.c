/* The reader-writer lock: a state word (sync/word.h) that counts readers, and a mutex that orders the writers.
 *
 *     readers  WRITER
 *        0       0      free
 *       > 0      0      held by readers, and more may join
 *       > 0      1      held by readers; `writer` waits for them to leave, and new readers queue
 *        0       1      held by a writer; new readers queue
 *
 * To read:
 * R1. If WRITER is clear, count itself in. Otherwise join `readers` and park; W4 counts it in.
 * R2. Count itself out. The last reader to leave while WRITER is set claims `writer` under the spinlock, and wakes it.
 *
 * To write:
 * W1. Lock `writers`. So at most one writer at a time goes further.
 * W2. Set WRITER. If there are readers, park until R2.
 * W3. To unlock: take the spinlock, dequeue all of `readers`, and unlock `writers`.
 * W4. In one store, clear WRITER and count those readers in. Then wake them.
 * W5. If a timeout or cancellation ends the park of W2, take the spinlock. If the readers have gone, the call succeeds
 *     after all. Otherwise do W3 and W4.
 *
 * The next writer's W2 comes after W4, so it waits for those readers: the two sides alternate, and neither starves. */
#include "os/fatal.h"
#include "sync/mutex.h"

enum { SPINLOCK = SKUA__WORD_SPINLOCK, WRITER = 4, ONE_READER = 8 };

typedef struct SKUA__OVERLAY rwlock {
    skua__word word;
    skua__fork_stamp stamp;
    skua__task *writer;       /* written in W2, under the spinlock */
    skua__wait_queue readers; /* under the spinlock */
    skua__mutex writers;
} rwlock;
static_assert(sizeof(rwlock) <= sizeof(((skua_rwlock *)0)->opaque), "it must fit the caller's storage");

/* Forgets a writer of the parent process that had begun W1, but did not hold the lock yet. */
SKUA__INLINE void repair_after_fork(rwlock *self) {
    if (!skua__fork_repair_begin(&self->stamp)) return;
    if ((skua__fetch_and(&self->word, ~(uint64_t)SPINLOCK, relaxed) & ~(uint64_t)SPINLOCK) != WRITER) {
        skua__fetch_and(&self->word, ~(uint64_t)WRITER, relaxed);
        skua__store(&self->writers.word, 0, relaxed);
    }
    skua__fork_repair_end(&self->stamp);
}

/* R1: counts the caller in and returns 0, or returns the state that keeps it out. */
SKUA__INLINE uint64_t try_read_lock(rwlock *self, uint64_t state) {
    while (SKUA__LIKELY(!(state & (WRITER | SPINLOCK)))) {
        if (skua__cas(&self->word, &state, state + ONE_READER, acquire, relaxed)) return 0; /* pairs with W4 */
        skua__backoff_after_collision(SKUA__WORD_COLLISION_NS);
        state = skua__load(&self->word, relaxed);
    }
    return state;
}

static SKUA__NOINLINE int read_lock_slowly(rwlock *self, skua__wait wait) {
    repair_after_fork(self);
    uint64_t state;
    do {
        state = try_read_lock(self, skua__word_read(&self->word));
        if (!state) return 0;
        if (state & WRITER && wait.timeout == SKUA_NOWAIT) return -ETIMEDOUT;
    } while (!skua__word_try_spin_lock(&self->word, state));
    assert(state & WRITER);
    skua__waiter waiter;
    skua__wait_queue_push(&self->readers, &waiter, skua__wait_open(&wait));
    skua__word_spin_unlock(&self->word, state);
    const int result = skua__wait_park(&wait, self);
    if (skua__wait_was_interrupted(result)) {
        state = skua__word_spin_lock(&self->word);
        skua__wait_queue_remove(&self->readers, &waiter);
        skua__word_spin_unlock(&self->word, state);
    }
    return result;
}

SKUA__INLINE int read_lock(rwlock *self, skua__wait_kind kind, skua_duration timeout, const char *call) {
    const int status = skua__wait_admit(kind, timeout);
    if (status < 0 || SKUA__LIKELY(!try_read_lock(self, skua__load(&self->word, relaxed)))) return status;
    return read_lock_slowly(self, skua__wait_make(kind, timeout, call));
}

void skua_rwlock_read_lock(skua_rwlock *lock) { read_lock((rwlock *)lock, SKUA__WAIT_FINISH, SKUA_FOREVER, __func__); }

int skua_rwlock_read_lock_for(skua_rwlock *lock, skua_duration timeout) {
    return lock ? read_lock((rwlock *)lock, SKUA__WAIT_TAKE, timeout, __func__) : -EINVAL;
}

bool skua_rwlock_read_trylock(skua_rwlock *lock) { return skua_rwlock_read_lock_for(lock, SKUA_NOWAIT) == 0; }

static SKUA__NOINLINE void read_unlock_slowly(rwlock *self, const char *call) {
    repair_after_fork(self);
    for (;;) {
        uint64_t state = skua__word_read(&self->word);
        if (SKUA__UNLIKELY(state < ONE_READER)) skua__fatal(call, "the lock has no reader");
        if (state == ONE_READER + WRITER) {
            if (skua__word_try_spin_lock(&self->word, state)) break;
        } else if (skua__cas(&self->word, &state, state - ONE_READER, release, relaxed)) {
            return; /* pairs with W2, or with the last reader's spin lock, which passes it on to the writer */
        }
    }
    skua__task *const writer = self->writer;
    const bool is_waiting = skua__claim_try(&writer->claim);
    skua__word_spin_unlock(&self->word, WRITER);
    if (is_waiting) skua__wake(writer, 0, SKUA__WAKE_NEXT);
}

void skua_rwlock_read_unlock(skua_rwlock *lock) {
    rwlock *const self = (rwlock *)lock;
    uint64_t state = skua__load(&self->word, relaxed);
    if (SKUA__UNLIKELY(state < ONE_READER || state & (WRITER | SPINLOCK) ||
                       !skua__cas(&self->word, &state, state - ONE_READER, release, relaxed))) /* pairs with W2 */
        read_unlock_slowly(self, __func__);
}

/* W3 and W4, with the spinlock taken. `state` counts the readers that hold the lock already. */
SKUA__INLINE void admit_readers(rwlock *self, uint64_t state, const char *call) {
    skua__list admitted = {0};
    for (skua__waiter *reader; (reader = skua__wait_queue_claim_first(&self->readers)); state += ONE_READER)
        skua__list_append(&admitted, &reader->node);
    skua__mutex_unlock(&self->writers, call); /* before W4, after which a reader may free the lock */
    skua__word_spin_unlock(&self->word, state);
    if (!skua__list_is_empty(&admitted)) skua__waiters_wake(admitted, 0);
}

/* W2, and W5. */
static SKUA__NOINLINE int await_readers(rwlock *self, skua__wait *wait) {
    uint64_t state = skua__word_spin_lock(&self->word);
    assert(!(state & WRITER) && skua__wait_queue_is_empty(&self->readers));
    int result = -ETIMEDOUT;
    if (state >= ONE_READER && wait->timeout != SKUA_NOWAIT) {
        self->writer = skua__wait_open(wait);
        skua__word_spin_unlock(&self->word, state | WRITER);
        result = skua__wait_park(wait, self);
        if (!skua__wait_was_interrupted(result)) return 0;
        state = skua__word_spin_lock(&self->word) - WRITER;
    }
    if (state >= ONE_READER) {
        admit_readers(self, state, wait->call);
        return result;
    }
    skua__word_spin_unlock(&self->word, WRITER);
    return 0;
}

SKUA__INLINE int write_lock(rwlock *self, skua__wait_kind kind, skua_duration timeout, const char *call) {
    skua__wait wait;
    int status = skua__wait_begin(&wait, kind, timeout, call);
    if (status < 0) return status;
    repair_after_fork(self);
    if (SKUA__UNLIKELY(!skua__mutex_lock_fast(&self->writers.word)))
        status = skua__mutex_lock_within(&self->writers, &wait);
    uint64_t expected = 0;
    if (status < 0 ||
        SKUA__LIKELY(skua__cas(&self->word, &expected, WRITER, acquire, relaxed))) /* pairs with R2 and W4 */
        return status;
    return await_readers(self, &wait);
}

void skua_rwlock_write_lock(skua_rwlock *lock) {
    write_lock((rwlock *)lock, SKUA__WAIT_FINISH, SKUA_FOREVER, __func__);
}

int skua_rwlock_write_lock_for(skua_rwlock *lock, skua_duration timeout) {
    return lock ? write_lock((rwlock *)lock, SKUA__WAIT_TAKE, timeout, __func__) : -EINVAL;
}

bool skua_rwlock_write_trylock(skua_rwlock *lock) { return skua_rwlock_write_lock_for(lock, SKUA_NOWAIT) == 0; }

void skua_rwlock_write_unlock(skua_rwlock *lock) {
    rwlock *const self = (rwlock *)lock;
    repair_after_fork(self);
    if (SKUA__UNLIKELY(!skua__word_try_spin_lock(&self->word, WRITER)) && skua__word_spin_lock(&self->word) != WRITER)
        skua__fatal(__func__, "the lock has no writer");
    admit_readers(self, 0, __func__);
}
