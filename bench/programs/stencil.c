/* stencil: N steps of heat along a rod of 65,536 cells with fixed ends. Each step is one parallel loop, of some tens
 * of microseconds, with a grain of 2,048 cells. */
#include <string.h>

#include "programs/programs.h"

enum { CELLS = 65536, GRAIN = 2048 };

typedef struct rods {
    uint32_t *from, *to;
} rods;

static uint32_t *new_rod(void) {
    uint32_t *rod = new_array(CELLS + 2, sizeof *rod);
    for (long i = 0; i < CELLS + 2; i++) rod[i] = (uint32_t)random_below(i, 1L << 30);
    return rod;
}

static void diffuse(size_t begin, size_t end, void *arg) {
    const rods *step = arg;
    const uint32_t *restrict from = step->from;
    uint32_t *restrict to = step->to;
    for (size_t i = begin; i < end; i++) to[i + 1] = (from[i] + 2 * from[i + 1] + from[i + 2]) / 4;
}

static rods swapped(rods pair) { return (rods){pair.to, pair.from}; }

void run_stencil(long n) {
    rods parallel = {new_rod(), new_rod()};
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < n; i++, parallel = swapped(parallel))
        MUST(skua_parallel_for(NULL, 0, CELLS, GRAIN, diffuse, &parallel));
    report_ms("stencil", start);

    rods serial = {new_rod(), new_rod()};
    for (long i = 0; i < n; i++, serial = swapped(serial)) diffuse(0, CELLS, &serial);
    check(memcmp(parallel.from, serial.from, (CELLS + 2) * sizeof *serial.from) == 0, "stencil");
    free(parallel.from);
    free(parallel.to);
    free(serial.from);
    free(serial.to);
}
