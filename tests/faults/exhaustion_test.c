/* A real shortage also meets the libraries under Skua, whose calls inject.c cannot fail. */
#include "support/support.h"

#include <stdatomic.h>
#include <sys/resource.h>

enum { WORKERS = 2 };

static atomic_int arrived;

TASK(meet) {
    arrived++;
    SPIN_UNTIL(arrived == WORKERS);
}

/* The job can only be stolen. */
TASK(meet_with_no_address_space) {
    struct rlimit limit;
    OK(getrlimit(RLIMIT_AS, &limit));
    OK(setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max}));
    skua_invoke(meet, NULL, meet, NULL);
    OK(setrlimit(RLIMIT_AS, &limit));
}

/* Not under a sanitizer or an emulator, which need address space themselves. */
Test(exhaustion, does_not_abort_the_first_steal, .disabled = SCALE_DIVISOR > 1) {
    skua_pool *const pool = POOL(.workers = WORKERS, .max_workers = WORKERS);
    AWAIT_EQ(stats_of(pool).idle, WORKERS);
    run_in_task(pool, meet_with_no_address_space, NULL);
    finish_pool(pool);
    EQ(arrived, WORKERS);
}
