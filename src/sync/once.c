/* A flag, and a mutex that is held for each attempt to set it. */
#include "sync/mutex.h"

typedef struct SKUA__OVERLAY once_state {
    SKUA__ATOMIC(uint64_t) is_done;    /* first, for skua__once_is_done() */
    SKUA__ATOMIC(skua__task *) caller; /* of the attempt in progress; only that task can find itself here */
    skua__mutex attempt;
} once_state;
static_assert(sizeof(once_state) <= sizeof(((skua_once *)0)->opaque), "it must fit the caller's storage");

static bool is_done(once_state *self) { return skua__once_is_done((skua_once *)self); }

static int attempt(once_state *self, skua_once_fn *fn, void *arg, skua__wait wait) {
    if (skua__load(&self->caller, relaxed) == skua__task_here()) return -EDEADLK;
    int status = skua__mutex_lock_within(&self->attempt, &wait);
    if (status < 0) return is_done(self) ? 0 : status; /* the holder may be a waiter that is only passing through */
    if (!is_done(self)) {
        skua__store(&self->caller, skua__task_here(), relaxed);
        status = fn(arg);
        skua__store(&self->caller, NULL, relaxed);
        skua__store(&self->is_done, status == 0, release); /* pairs with skua__once_is_done() */
    }
    skua__mutex_unlock(&self->attempt, wait.call);
    return status;
}

int skua__call_once_slowly(skua_once *once, skua_once_fn *fn, void *arg, skua_duration timeout) {
    if (!once || !fn) return -EINVAL;
    once_state *const self = (once_state *)once;
    const int status = skua__wait_admit(SKUA__WAIT_GIVE, timeout);
    if (status < 0 || is_done(self)) return status;
    return attempt(self, fn, arg, skua__wait_make(SKUA__WAIT_GIVE, timeout, "skua_call_once"));
}
