/* Deadlines and shields. A task keeps only its innermost deadline, and how many shields have begun since; a push hands
 * the rest to the caller. A deadline that no shield hides is returned as it is. A hidden one is returned as a negative
 * number that packs the count of its shields with its time, rounded up to a microsecond. */
#include "os/fatal.h"
#include "sched/task.h"

#include <skua/task.h>

enum { TIME_SHIFT = 10, COUNT_BITS = 12, MAX_SHIELDS = (1 << COUNT_BITS) - 1 };
#define SHIELDS_IN_FORCE (SKUA__SHIELD_OVER_DEADLINE - 1)
#define LATEST_DEADLINE (INT64_C(1) << 60) /* 36 years after boot: any later one is as good as none */

int64_t skua_deadline_push(skua_duration timeout) {
    skua__task *const task = skua__task_here();
    skua__limits *const limits = &task->head.limits;
    const int64_t hiding = (int64_t)(limits->shields / SKUA__SHIELD_OVER_DEADLINE);
    const int64_t previous =
        hiding ? ~(((limits->deadline >> TIME_SHIFT) + 1) << COUNT_BITS | hiding) : limits->deadline;
    const int64_t asked = timeout > 0 ? skua__clock_add(skua__clock_now(), timeout) : 1;
    const int64_t deadline = skua__clock_earlier(asked, skua__task_deadline(task));
    if (deadline < LATEST_DEADLINE) {
        skua__task_soil(task);
        limits->deadline = deadline;
        limits->shields &= SHIELDS_IN_FORCE;
    }
    return previous;
}

void skua_deadline_pop(int64_t previous) {
    skua__limits *const limits = &skua__task_here()->head.limits;
    limits->shields &= SHIELDS_IN_FORCE;
    limits->deadline = previous;
    if (previous >= 0) return;
    limits->deadline = (~previous >> COUNT_BITS << TIME_SHIFT) - 1;
    limits->shields += (uint64_t)(~previous & MAX_SHIELDS) * SKUA__SHIELD_OVER_DEADLINE;
}

void skua_shield_begin(void) {
    skua__task *const task = skua__task_here();
    skua__limits *const limits = &task->head.limits;
    if (limits->shields / SKUA__SHIELD_OVER_DEADLINE == MAX_SHIELDS)
        skua__fatal(__func__, "too many shields over one deadline");
    skua__task_soil(task);
    limits->shields += limits->deadline ? SKUA__SHIELD_OVER_DEADLINE + 1 : 1;
}

void skua_shield_end(void) {
    skua__limits *const limits = &skua__task_here()->head.limits;
    if (!limits->shields) skua__fatal(__func__, "no shield is in force");
    limits->shields -= limits->shields >= SKUA__SHIELD_OVER_DEADLINE ? SKUA__SHIELD_OVER_DEADLINE + 1 : 1;
}
