/* liburcu's "bulletproof" flavour: it alone registers readers by itself, and can repair its registry after a fork. */
#include "os/rcu.h"

#include "os/keep_errno.h"
#include "os/sanitizer.h"

#include <pthread.h>
#include <urcu/urcu-bp.h>

#if SKUA__TSAN /* cannot see inside liburcu, so is told that ended read sections precede the end of a grace period */
#include <sanitizer/tsan_interface.h>
static char grace_period;
static void note_read_end(void) { __tsan_release(&grace_period); }
static void note_grace_period(void) { __tsan_acquire(&grace_period); }
#else
static void note_read_end(void) {}
static void note_grace_period(void) {}
#endif

/* Without these, a child would wait for ever for readers that only its parent has. */
__attribute__((constructor)) static void install_fork_hooks(void) {
    pthread_atfork(urcu_bp_before_fork, urcu_bp_after_fork_parent, urcu_bp_after_fork_child);
}

void skua__rcu_read_begin(void) {
    SKUA__KEEP_ERRNO();
    urcu_bp_read_lock();
}

void skua__rcu_read_end(void) {
    note_read_end();
    urcu_bp_read_unlock();
}

void skua__rcu_synchronize(void) {
    SKUA__KEEP_ERRNO();
    urcu_bp_synchronize_rcu();
    note_grace_period();
}
