/* The constants that differ in skua-test. Its clock stands still while anything can run. */
#ifndef SKUA_TEST_TUNING_H
#define SKUA_TEST_TUNING_H

#pragma GCC system_header /* for #include_next */
#include_next "base/tuning.h"

/* Every call that can wait reaches skua__checkpoint(), even one that is inline in the program. */
#define SKUA__MAX_BUDGET 0

/* No worker spins until a time, or keeps its work to itself for a time. */
#define SKUA__SPIN_NS 0
#define SKUA__FORK_SPIN_NS 0
#define SKUA__GRACE_NS 0
#define SKUA__BORROW_NS 0
#define SKUA__NEXT_GRACE_NS 0
#define SKUA__MIN_MUTE_NS 0
#define SKUA__LOCAL_ROUNDS (1 << 30)

/* Every timer is exact. */
#define SKUA__TIMER_GRID_NS 1

#endif
