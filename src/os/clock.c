#include "os/clock.h"

int64_t skua__clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return skua__clock_nanoseconds(now);
}
