/** @file
 * Locks and conditions that park a task rather than block its thread.
 *
 * All of these types are ready when zeroed and have nothing to destroy. A lock may be held across waits, and any task
 * or thread may unlock it. Cancellation and deadlines end a wait for a lock only in the calls that have a timeout. The
 * last user may free a lock or condition even though the unlock or signal that let it in has not returned.
 *
 * In the child of a `fork()`, the parent's waiters are gone, and a lock that was held is still held.
 */
#ifndef SKUA_MUTEX_H
#define SKUA_MUTEX_H

#include <skua/internal/worker.h>
#include <skua/time.h>

/* The library defines this to compile the same functions as exported symbols. Inlining is not forced, since gcc -Og
 * would then refuse a call through a pointer. */
#ifndef SKUA_SMALL_API
#define SKUA_SMALL_API static inline
#endif

SKUA_BEGIN_DECLS

/** A lock for one holder at a time. It is not recursive. */
typedef struct skua_mutex {
    uint64_t opaque[5];   /**< Skua's. */
    uint64_t reserved[1]; /**< Leave zero. */
} skua_mutex;
static_assert(sizeof(skua_mutex) == 48, "the size is part of the ABI");

/** @cond */
/* The inline calls only move the first word between 0 and this. src/sync/mutex.c has the other states. */
enum { SKUA__MUTEX_LOCKED = 4 };

SKUA_SMALL_API void skua_mutex_lock(skua_mutex *mutex);
SKUA_SMALL_API void skua_mutex_unlock(skua_mutex *mutex);
SKUA_API void skua__mutex_lock_slowly(skua_mutex *mutex);
SKUA_API void skua__mutex_unlock_slowly(skua_mutex *mutex);

SKUA__INLINE SKUA__ATOMIC(uint64_t) *skua__mutex_word(skua_mutex *mutex) {
    return (SKUA__ATOMIC(uint64_t) *)(void *)mutex;
}

/* These two load first, since a compare-and-swap that fails costs as much as one that succeeds. */
SKUA__INLINE bool skua__mutex_lock_fast(SKUA__ATOMIC(uint64_t) *word) {
    uint64_t expected = 0;
    return SKUA__LIKELY(skua__load(word, relaxed) == expected) &&
           skua__cas(word, &expected, SKUA__MUTEX_LOCKED, acquire, relaxed); /* pairs with every unlock */
}

SKUA__INLINE bool skua__mutex_unlock_fast(SKUA__ATOMIC(uint64_t) *word) {
    uint64_t expected = SKUA__MUTEX_LOCKED;
    return SKUA__LIKELY(skua__load(word, relaxed) == expected) &&
           skua__cas(word, &expected, 0, release, relaxed); /* pairs with every lock */
}
/** @endcond */

/** Waits for the mutex. A newcomer may overtake the waiters, which keeps a busy mutex fast, but none starves: once the
 * first waiter has waited a millisecond and is overtaken again, the next unlock hands the mutex to it. */
SKUA_SMALL_API void skua_mutex_lock(skua_mutex *mutex) {
    skua__worker_head *const worker = skua__worker_head_here();
    const bool may_go_on = !worker || skua__spend(worker, SKUA__COST_CALL);
    if (SKUA__UNLIKELY(!may_go_on || !skua__mutex_lock_fast(skua__mutex_word(mutex)))) skua__mutex_lock_slowly(mutex);
}

/** Like skua_mutex_lock(), but waits for at most `timeout`.
 *
 * Returns 0 with the mutex locked, or:
 * - `-ETIMEDOUT` its turn did not come in time
 * - `-ECANCELED` the task is cancelled, even if the mutex is free (never with SKUA_NOWAIT)
 * - `-EINVAL` `mutex` is NULL
 */
SKUA_API int skua_mutex_lock_for(skua_mutex *mutex, skua_duration timeout);

/** Takes the mutex if it is free, and returns whether it did. Never waits. */
SKUA_API bool skua_mutex_trylock(skua_mutex *mutex);

/** Unlocks the mutex. Never waits. Aborts if it is not locked. */
SKUA_SMALL_API void skua_mutex_unlock(skua_mutex *mutex) {
    if (SKUA__UNLIKELY(!skua__mutex_unlock_fast(skua__mutex_word(mutex)))) skua__mutex_unlock_slowly(mutex);
}

/** A queue of waiters for a change in something that a mutex protects. */
typedef struct skua_cond {
    uint64_t opaque[4];   /**< Skua's. */
    uint64_t reserved[1]; /**< Leave zero. */
} skua_cond;
static_assert(sizeof(skua_cond) == 40, "the size is part of the ABI");

/** Unlocks `mutex`, waits up to `timeout` for a signal, and locks it again. It always returns with the mutex locked,
 * and never wakes spuriously, though someone else may have locked first. With a `timeout` of zero or less it
 * does not unlock. Aborts if the mutex is not locked.
 *
 * Returns 0 if signalled, or:
 * - `-ETIMEDOUT` no signal came in time
 * - `-ECANCELED` the task is cancelled (never with SKUA_NOWAIT)
 * - `-EINVAL` `cond` or `mutex` is NULL
 */
SKUA_API int skua_cond_wait(skua_cond *cond, skua_mutex *mutex, skua_duration timeout);

/** Wakes the longest waiter, if there is one. A signal is never spent on a waiter that times out or is cancelled. The
 * caller need not hold the mutex. */
SKUA_API void skua_cond_signal(skua_cond *cond);

/** Wakes every waiter. */
SKUA_API void skua_cond_broadcast(skua_cond *cond);

/** A lock for many readers or one writer. Neither side starves: new readers queue behind a waiting writer, and all of
 * them enter before the next. So a reader that locks again, while a writer waits, deadlocks. */
typedef struct skua_rwlock {
    uint64_t opaque[11];  /**< Skua's. */
    uint64_t reserved[1]; /**< Leave zero. */
} skua_rwlock;
static_assert(sizeof(skua_rwlock) == 96, "the size is part of the ABI");

/** Joins the readers, after any writer that holds the lock or is next for it. */
SKUA_API void skua_rwlock_read_lock(skua_rwlock *lock);

/** Like skua_rwlock_read_lock(), but waits for at most `timeout`. Returns as skua_mutex_lock_for() does. */
SKUA_API int skua_rwlock_read_lock_for(skua_rwlock *lock, skua_duration timeout);

/** Joins the readers unless a writer holds the lock or is next for it, and returns whether it did. Never waits. */
SKUA_API bool skua_rwlock_read_trylock(skua_rwlock *lock);

/** Ends one read lock. Never waits. Aborts if there is none. */
SKUA_API void skua_rwlock_read_unlock(skua_rwlock *lock);

/** Waits until the caller is the only holder. */
SKUA_API void skua_rwlock_write_lock(skua_rwlock *lock);

/** Like skua_rwlock_write_lock(), but waits for at most `timeout`. If it gives up, the readers that had queued behind
 * it enter. Returns as skua_mutex_lock_for() does. */
SKUA_API int skua_rwlock_write_lock_for(skua_rwlock *lock, skua_duration timeout);

/** Takes the write lock if no one holds the lock or is about to, and returns whether it did. Never waits. */
SKUA_API bool skua_rwlock_write_trylock(skua_rwlock *lock);

/** Ends the write lock. Never waits. Aborts if there is none. */
SKUA_API void skua_rwlock_write_unlock(skua_rwlock *lock);

/** Whether something has been initialised. */
typedef struct skua_once {
    uint64_t opaque[8];   /**< Skua's. */
    uint64_t reserved[1]; /**< Leave zero. */
} skua_once;
static_assert(sizeof(skua_once) == 72, "the size is part of the ABI");

/** An initialiser. It returns 0 for success; any other value is an error. */
typedef int skua_once_fn(void *arg);

/** @cond */
SKUA_SMALL_API int skua_call_once(skua_once *once, skua_once_fn *fn, void *arg, skua_duration timeout);
SKUA_API int skua__call_once_slowly(skua_once *once, skua_once_fn *fn, void *arg, skua_duration timeout);

/* The first word is 0 until a call has succeeded. Pairs with the store in src/sync/once.c. */
SKUA__INLINE bool skua__once_is_done(skua_once *once) {
    /* Unchecked acquire: no model runs a once. */
    return skua__load((SKUA__ATOMIC(uint64_t) *)(void *)once, acquire) != 0;
}
/** @endcond */

/** Calls `fn(arg)`, unless such a call on `once` has succeeded already. `fn` runs in the caller, and may wait. Those
 * who come meanwhile wait up to `timeout` for it. If it fails, the next caller makes its own attempt.
 *
 * Returns 0 once a call has succeeded, whose writes the caller then sees; or the error of its own `fn`; or:
 * - `-ETIMEDOUT` another's call did not end in time
 * - `-ECANCELED` the task would have to wait, and is cancelled
 * - `-EDEADLK` the caller is inside that call
 * - `-EINVAL` `once` or `fn` is NULL
 */
SKUA_SMALL_API int skua_call_once(skua_once *once, skua_once_fn *fn, void *arg, skua_duration timeout) {
    if (SKUA__LIKELY(once && fn && timeout >= 0 && skua__once_is_done(once))) return 0;
    return skua__call_once_slowly(once, fn, arg, timeout);
}

SKUA_END_DECLS

#endif
