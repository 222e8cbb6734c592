/* Waiting for one future, for all of several, or for any. */
#include "base/tuning.h"
#include "flow/future.h"
#include "sched/fairness.h"
#include "wait/any.h"

#include <limits.h>

/* The lowest index of a settled future, or `otherwise`. A future that the scan has passed may settle before the one
 * that it finds, so it scans back too. */
static int first_settled(skua_future *const *futures, size_t count, int otherwise) {
    size_t lowest = 0;
    while (lowest < count && !skua__future_is_settled(futures[lowest])) lowest++;
    if (lowest == count) return otherwise;
    for (size_t i = lowest; i-- > 0;)
        if (skua__future_is_settled(futures[i])) lowest = i;
    return (int)lowest;
}

typedef struct future_set {
    skua_future *const *futures;
    skua__waiter *waiters;
} future_set;

SKUA__INLINE int enlist(void *set, size_t index, skua__task *task) {
    const future_set *const self = set;
    return skua__future_enlist(self->futures[index], &self->waiters[index], task) ? 0 : SKUA__LOOK_AGAIN;
}

SKUA__INLINE void withdraw(void *set, size_t index, bool is_waker) {
    const future_set *const self = set;
    if (!is_waker) skua__future_withdraw(self->futures[index], &self->waiters[index]);
}

/* Whether another task has queued the future, and it has yet to start. */
static bool is_unstarted_dependency(const skua_future *future, const skua__task *waiter) {
    return future->spawner && future->spawner != waiter && !(skua__load(&future->word, relaxed) & SKUA__FUTURE_STARTED);
}

/* Parks until one has settled. Returns its index, or the error of the wait. */
SKUA__INLINE int wait_for_any(skua_future *const *futures, skua__waiter *waiters, size_t count, skua__wait *wait) {
    for (size_t i = 0; i < count; i++)
        if (SKUA__UNLIKELY(skua__future_is_inherited(futures[i]))) return -ESHUTDOWN;
    if (wait->timeout == SKUA_NOWAIT) return -ETIMEDOUT;
    skua__worker *const worker = skua__worker_here();
    if (worker && is_unstarted_dependency(futures[0], skua__worker_task(worker))) skua__fairness_promote_all(worker);
    const int result = skua__wait_for_any(wait, &(future_set){futures, waiters}, count, enlist, withdraw, futures[0]);
    return first_settled(futures, count, result);
}

int skua__future_await(skua_future *self, skua__wait *wait) {
    alignas(sizeof(skua__waiter)) skua__waiter waiter; /* on one cache line, which the settler writes */
    return skua__future_is_settled(self) ? 0 : wait_for_any(&self, &waiter, 1, wait);
}

SKUA__INLINE int read_result(const skua_future *future, skua_result *out) {
    if (out) *out = skua__future_result(future);
    return 0;
}

static SKUA__NOINLINE int get_slowly(skua_future *future, skua_result *out, skua_duration timeout) {
    if (!future) return -EINVAL;
    skua__wait wait;
    int status = skua__wait_begin(&wait, SKUA__WAIT_GIVE, timeout, "skua_future_get");
    if (status == 0) status = skua__future_await(future, &wait);
    return status < 0 ? status : read_result(future, out);
}

int skua_future_get(skua_future *future, skua_result *out, skua_duration timeout) {
    if (SKUA__LIKELY(future && skua__future_is_settled(future)) && skua__wait_admits_at_once(SKUA__WAIT_GIVE, timeout))
        return read_result(future, out);
    return get_slowly(future, out, timeout);
}

static bool are_futures(skua_future *const *futures, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!futures || !futures[i]) return false;
    return true;
}

int skua_future_wait_all(skua_future *const *futures, size_t count, skua_duration timeout) {
    if (!are_futures(futures, count)) return -EINVAL;
    skua__wait wait;
    int status = skua__wait_begin(&wait, SKUA__WAIT_GIVE, timeout, __func__);
    for (size_t i = 0; i < count && status == 0; i++) status = skua__future_await(futures[i], &wait);
    return status;
}

int skua_future_wait_any(skua_future *const *futures, size_t count, skua_duration timeout) {
    if (count == 0 || count > INT_MAX || !are_futures(futures, count)) return -EINVAL;
    skua__wait wait;
    const int status = skua__wait_begin(&wait, SKUA__WAIT_GIVE, timeout, __func__);
    if (status < 0) return status;
    int index = first_settled(futures, count, -1);
    if (index >= 0) return index;
    skua__waiter few[SKUA__FUTURE_STACK_WAITERS];
    const bool allocates = count > SKUA__FUTURE_STACK_WAITERS && timeout != SKUA_NOWAIT;
    skua__waiter *const waiters = allocates ? skua__alloc(count * sizeof *waiters) : few;
    if (!waiters) return -ENOMEM;
    index = wait_for_any(futures, waiters, count, &wait);
    if (allocates) skua__free(waiters, count * sizeof *waiters);
    return index;
}
