#include "os/futex.h"

#include "os/clock.h"
#include "os/keep_errno.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void skua__futex_wait(SKUA__ATOMIC(uint32_t) *word, uint32_t expected, int64_t deadline) {
    SKUA__KEEP_ERRNO();
    const struct timespec until = skua__clock_timespec(deadline);
    /* Only the bitset form takes an absolute time. */
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline == SKUA__NEVER ? NULL : &until, NULL,
            FUTEX_BITSET_MATCH_ANY);
}

void skua__futex_wake(SKUA__ATOMIC(uint32_t) *word) {
    SKUA__KEEP_ERRNO();
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
