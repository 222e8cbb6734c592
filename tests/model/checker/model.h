/* What a model is written against. Every access to the heap or a stack is checked for races. Static variables are
 * not, and only one thread runs at a time, so a model keeps its accounts there without adding any ordering. */
#ifndef SKUA_MODEL_H
#define SKUA_MODEL_H

#include <skua/internal/atomic.h>

enum { MODEL_THREADS = 4 };

/* `before` and `after` are ordered with everything. Unused threads are NULL. */
typedef struct model_scenario {
    const char *name;
    void (*before)(void);
    void (*threads[MODEL_THREADS])(void);
    void (*after)(void);
} model_scenario;

/* Each model defines these. */
extern const model_scenario model_scenarios[];
extern const size_t model_scenario_count;
#define MODEL_SCENARIOS(...)                                                                                           \
    const model_scenario model_scenarios[] = {__VA_ARGS__};                                                            \
    const size_t model_scenario_count = sizeof model_scenarios / sizeof model_scenarios[0]

/* Prints the run's history and exits with status 1. */
__attribute__((noreturn, format(printf, 1, 2))) void model_fail(const char *format, ...);
#define MODEL_CHECK(condition) ((condition) ? (void)0 : model_fail("%s:%d: %s", __FILE__, __LINE__, #condition))

unsigned model_thread(void);

/* A number below `limit`, fixed by the run's seed. */
unsigned model_random(unsigned limit);

/* For the rest of this run, one allocation in `odds` fails. 0 turns that off. */
void model_fail_allocations(unsigned odds);

#endif
