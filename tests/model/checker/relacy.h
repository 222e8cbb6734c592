/* Relacy's threads and memory model, for C. Only relacy_step(), relacy_yield() and relacy_park() switch threads. */
#ifndef SKUA_MODEL_RELACY_H
#define SKUA_MODEL_RELACY_H

#include "checker/atomics.h"

enum { RELACY_THREADS = 4 };

/* For each thread, how much of its past happens before some point. */
typedef struct relacy_clock {
    size_t of[RELACY_THREADS];
} relacy_clock;

typedef struct relacy_atomic relacy_atomic;

typedef struct relacy_program {
    void (*before)(uint64_t seed);
    void (*thread)(unsigned index);
    void (*after)(void);
} relacy_program;

/* Runs the program once per seed. Returns NULL, or what Relacy found, such as a deadlock. */
const char *relacy_run(const relacy_program *program, uint64_t first_seed, uint64_t count);

unsigned relacy_thread(void);
unsigned relacy_random(unsigned limit);
void relacy_step(void);
void relacy_yield(void);

/* Sleeps until relacy_unpark(), or for no reason, or with `timed` until a timeout, and then returns true. */
bool relacy_park(bool timed);
void relacy_unpark(unsigned thread);

/* Counts an event in the calling thread, and returns its clock. */
relacy_clock relacy_tick(void);
/* Makes everything up to `clock` happen before the calling thread's next event. */
void relacy_acquire(const relacy_clock *clock);

/* Lasts until the end of the run. */
relacy_atomic *relacy_atomic_create(uint64_t value);
uint64_t relacy_load(relacy_atomic *atomic, model_order order); /* may be stale */
void relacy_store(relacy_atomic *atomic, uint64_t value, model_order order);
void relacy_update(relacy_atomic *atomic, uint64_t value, model_order order); /* read-modify-write */
/* The failing half of a compare-and-swap: a load, perhaps stale. Has no effect if it returns `expected`, which it does
 * only if that is the latest value. */
uint64_t relacy_compare(relacy_atomic *atomic, uint64_t expected, model_order order);

#endif
