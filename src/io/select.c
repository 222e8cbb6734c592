/* Select, over channels, descriptors, futures and limiters. It is in this layer because it must see all four.
 *
 * 1. Look at the cases, and choose one that is ready.
 * 2. Perform it. If another task has taken the element or the permit meanwhile, go back to step 1.
 * 3. If none is ready, wait as in wait/any.h. A channel or a limiter that ends the wait has performed its case. A
 *    descriptor or a future has only news, so go back to step 1.
 *
 * skua_select() over channels alone takes a shorter way: see sync/select.h. */
#include "sync/select.h"

#include "flow/future.h"
#include "io/reactors.h"
#include "io/watch.h"
#include "sync/limiter.h"

#include <limits.h>

/* The state of a case that is not a channel's. */
typedef struct member {
    union {
        skua__watch watch;
        skua__waiter waiter;
        skua__permit_request request;
    };
    int status; /* of a descriptor or a future, at step 1 */
} member;

typedef struct selection {
    skua_case *cases;
    member *members; /* by index, as the cases are */
    size_t count;
    bool takes_first;
    skua__chan_set channels;
    skua_case *granted; /* the case whose limiter ended the wait, or NULL */
} selection;

static bool is_valid(const skua_case *source) {
    return !!source->chan + !!source->fd + !!source->future + !!source->limiter <= 1 &&
           (!source->chan || skua__chan_accepts(source->chan, source->element));
}

/* ---- Steps 1 and 2 ---- */

/* Each look is ordered after what made an earlier one true. The channel's lock is taken for that. */
static bool is_ready(const selection *self, size_t index) {
    const skua_case *const source = &self->cases[index];
    member *const state = &self->members[index];
    if (source->fd) return (state->status = skua__watch_check(&state->watch, false)) != 0;
    if (source->limiter) return skua__limiter_has_permit(source->limiter);
    if (source->future) {
        const bool is_settled = skua__future_is_settled(source->future);
        state->status = is_settled ? 0 : -ESHUTDOWN;
        return is_settled || skua__future_is_inherited(source->future);
    }
    if (!source->chan) return false;
    skua__chan_lock(source->chan);
    skua__chan_drop_ended(source->chan);
    const bool result = skua__chan_looks_ready(source->chan, source->send);
    skua__chan_unlock(source->chan);
    return result;
}

/* A case that the scan has passed may become ready before the one that it finds, so it scans back too. */
static int choose_first(const selection *self) {
    size_t lowest = 0;
    while (lowest < self->count && !is_ready(self, lowest)) lowest++;
    if (lowest == self->count) return -1;
    for (size_t i = lowest; i-- > 0;)
        if (is_ready(self, i)) lowest = i;
    return (int)lowest;
}

static int choose_any(const selection *self) {
    skua__pick pick = skua__pick_begin();
    for (size_t i = 0; i < self->count; i++) skua__pick_offer(&pick, i + 1, is_ready(self, i));
    return skua__pick_index(pick);
}

static bool perform(const selection *self, int index) {
    skua_case *const source = &self->cases[index];
    if (source->chan) return skua__chan_case_try(source);
    if (source->limiter && skua_limiter_acquire(source->limiter, SKUA_NOWAIT) < 0) return false;
    source->status = source->limiter ? 0 : self->members[index].status;
    return true;
}

/* ---- Step 3. The set has a member for each case, and last one for all the channels. ---- */

static int enlist(void *set, size_t index, skua__task *task) {
    selection *const self = set;
    if (index == self->count) return skua__chan_set_enlist(&self->channels, task);
    const skua_case *const source = &self->cases[index];
    member *const state = &self->members[index];
    if (source->fd) return skua__watch_enlist(&state->watch, task);
    if (source->future && !skua__future_enlist(source->future, &state->waiter, task)) return SKUA__LOOK_AGAIN;
    if (source->limiter && !skua__limiter_enlist(source->limiter, &state->request, task)) return SKUA__LOOK_AGAIN;
    return 0;
}

static void withdraw(void *set, size_t index, bool is_waker) {
    (void)is_waker;
    selection *const self = set;
    if (index == self->count) {
        skua__chan_set_withdraw(&self->channels);
        return;
    }
    skua_case *const source = &self->cases[index];
    member *const state = &self->members[index];
    if (source->fd) skua__watch_withdraw(&state->watch);
    if (source->future) skua__future_withdraw(source->future, &state->waiter);
    if (source->limiter && skua__limiter_withdraw(source->limiter, &state->request)) self->granted = source;
}

static int await_any(selection *self, skua__wait *wait) {
    if (wait->timeout == SKUA_NOWAIT)
        return skua__chan_set_enlist(&self->channels, NULL) ? SKUA__LOOK_AGAIN : -ETIMEDOUT;
    const void *object = self->cases;
    for (size_t i = 0; i < self->count; i++) {
        if (!self->cases[i].fd) continue;
        const int status = skua__watch_join(&self->members[i].watch, NULL);
        if (status < 0) return status;
        if (object == self->cases) object = skua__descriptor_object(self->cases[i].fd->raw, self->count > 1);
    }
    return skua__wait_for_any(wait, self, self->count + 1, enlist, withdraw, object);
}

static int perform_or_wait(selection *self, skua__wait *wait) {
    for (;;) {
        const int index = self->takes_first ? choose_first(self) : choose_any(self);
        if (index >= 0 && perform(self, index)) return index;
        if (index >= 0) continue;
        const int result = await_any(self, wait);
        skua_case *const performed = self->granted ? self->granted : self->channels.chosen;
        if (performed) {
            performed->status = result;
            return (int)(performed - self->cases);
        }
        if (result == -ETIMEDOUT && wait->timeout != SKUA_NOWAIT)
            wait->timeout = SKUA_NOWAIT; /* one last try, as in skua__io_await() */
        else if (result < 0 && result != -ESHUTDOWN)
            return result;
    }
}

static int run(selection *self, skua__wait wait) {
    const skua__reactor *const reactor = skua__reactor_here();
    for (size_t i = 0; i < self->count; i++)
        if (self->cases[i].fd)
            skua__watch_begin(&self->members[i].watch, self->cases[i].fd, self->cases[i].events, reactor);
    int result = skua__wait_admit(wait.kind, wait.timeout);
    if (result == 0) result = perform_or_wait(self, &wait);
    for (size_t i = 0; i < self->count; i++)
        if (self->cases[i].fd) skua__watch_end(&self->members[i].watch);
    return result;
}

static SKUA__NOINLINE int select_anything(skua_case *cases, size_t count, skua_duration timeout, bool takes_first) {
    if ((!cases && count > 0) || count > INT_MAX) return -EINVAL;
    for (size_t i = 0; i < count; i++)
        if (!is_valid(&cases[i])) return -EINVAL;
    member few_members[SKUA__STACK_CASES];
    skua__chan_entry few_entries[SKUA__STACK_CASES];
    const bool allocates = count > SKUA__STACK_CASES;
    const size_t size = count * (sizeof(member) + sizeof(skua__chan_entry));
    member *const members = allocates ? skua__alloc(size) : few_members;
    if (!members) return -ENOMEM;
    skua__chan_entry *const entries = allocates ? (skua__chan_entry *)(members + count) : few_entries;
    selection self = {cases, members, count, takes_first, skua__chan_set_make(entries, cases, count), NULL};
    const int result =
        run(&self, skua__wait_make(SKUA__WAIT_TAKE, timeout, takes_first ? "skua_select_first" : "skua_select"));
    if (allocates) skua__free(members, size);
    return result;
}

int skua_select_first(skua_case *cases, size_t count, skua_duration timeout) {
    return select_anything(cases, count, timeout, true);
}

/* One pass checks the cases and picks a channel. */
int skua_select(skua_case *cases, size_t count, skua_duration timeout) {
    if (SKUA__UNLIKELY((!cases && count > 0) || count > INT_MAX)) return -EINVAL;
    skua__pick pick = skua__pick_begin();
    for (size_t place = 1; place <= count; place++) {
        const skua_case *const source = &cases[place - 1];
        if (SKUA__UNLIKELY((uintptr_t)source->fd | (uintptr_t)source->future | (uintptr_t)source->limiter))
            return select_anything(cases, count, timeout, false);
        if (SKUA__UNLIKELY(!source->chan)) continue;
        if (SKUA__UNLIKELY(!source->element) && !skua__chan_accepts(source->chan, NULL)) return -EINVAL;
        skua__pick_offer(&pick, place, skua__chan_looks_ready(source->chan, source->send));
    }
    const int status = skua__wait_admit(SKUA__WAIT_TAKE, timeout);
    if (SKUA__UNLIKELY(status < 0)) return status;
    const int index = skua__pick_index(pick);
    if (SKUA__LIKELY(index >= 0 && skua__chan_case_try(&cases[index]))) return index;
    /* Several channels must be seen not ready at one moment, which takes their locks. */
    if (timeout == SKUA_NOWAIT && count == 1 && cases->chan &&
        skua__chan_poll_failure(cases->chan, cases->send) == -ETIMEDOUT)
        return -ETIMEDOUT;
    return skua__select_channels(cases, count, timeout);
}
