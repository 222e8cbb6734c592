/* Waiting for one future, for all of several, or for any. */
#include "flow/future.h"

#include <limits.h>

enum { WATCHERS_ON_STACK = 16 };

/* The lowest index of a settled future, or `otherwise`. One that was passed may have settled before the one that is
 * found, so it looks again on the way back. */
static int first_settled(skua_future *const *futures, size_t count, int otherwise) {
    size_t lowest = 0;
    while (lowest < count && !skua__future_is_settled(futures[lowest])) lowest++;
    if (lowest == count) return otherwise;
    for (size_t i = lowest; i-- > 0;)
        if (skua__future_is_settled(futures[i])) lowest = i;
    return (int)lowest;
}

/* Watches every future until one has settled. Returns its index, or the error of the wait. */
SKUA__INLINE int watch(skua_future *const *futures, skua__waiter *watchers, size_t count, skua__wait *wait) {
    for (size_t i = 0; i < count; i++)
        if (SKUA__UNLIKELY(skua__future_is_stranded(futures[i]))) return -ESHUTDOWN;
    if (wait->timeout == SKUA_NOWAIT) return -ETIMEDOUT;
    skua__task *const task = skua__wait_open(wait);
    size_t listed = 0;
    for (; listed < count && skua__future_lock_if_open(futures[listed]); listed++) {
        skua__waiter_enlist(&watchers[listed], task, &futures[listed]->watchers);
        skua__future_unlock(futures[listed]);
    }
    const int result = listed < count && skua__claim_try(&task->claim) ? 0 : skua__wait_park(wait, futures[0]);
    if (count > 1 || result < 0) /* else its only future woke it, or never listed it */
        for (size_t i = 0; i < listed; i++) skua__future_withdraw(futures[i], &watchers[i]);
    return first_settled(futures, count, result);
}

int skua__future_await(skua_future *self, skua__wait *wait) {
    skua__waiter watcher;
    return skua__future_is_settled(self) ? 0 : watch(&self, &watcher, 1, wait);
}

int skua_future_get(skua_future *future, skua_result *out, skua_duration timeout) {
    if (SKUA__UNLIKELY(!future)) return -EINVAL;
    skua__wait wait;
    int status = skua__wait_begin(&wait, SKUA__WAIT_GIVE, timeout, __func__);
    if (status == 0 && !skua__future_is_settled(future)) status = skua__future_await(future, &wait);
    if (status == 0 && out) *out = skua__future_result(future);
    return status;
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
    skua__waiter few[WATCHERS_ON_STACK];
    const bool allocates = count > WATCHERS_ON_STACK && timeout != SKUA_NOWAIT;
    skua__waiter *const watchers = allocates ? skua__alloc(count * sizeof *watchers) : few;
    if (!watchers) return -ENOMEM;
    index = watch(futures, watchers, count, &wait);
    if (allocates) skua__free(watchers, count * sizeof *watchers);
    return index;
}
