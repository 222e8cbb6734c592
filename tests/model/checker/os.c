/* src/os/ for the models. Each call orders no more than its header promises. */
#include "base/lock.h"
#include "checker/checker.h"
#include "os/clock.h"
#include "os/fatal.h"
#include "os/futex.h"
#include "os/pages.h"
#include "os/rcu.h"

enum { CLOCK_STEP = 1000, CLOCK_LEAP = 2000000 };

/* A fence in two unequal halves. Of any light half and any heavy half, the one that comes first happens before the
 * other; two light halves order nothing. Relacy's systemwide_fence is too strong for this: it orders every thread with
 * every other, whether or not they have a light fence. */
typedef struct split_fence {
    relacy_clock light, heavy;
} split_fence;

static struct os_state {
    int64_t now;
    const void *sleeping_on[MODEL_THREADS];
    split_fence membarrier, grace_period;
    unsigned read_sections[MODEL_THREADS]; /* odd inside one */
} os;

void os_begin_run(void) { os = (struct os_state){.now = CLOCK_STEP}; }

static void release_to(relacy_clock *into) {
    const relacy_clock mine = relacy_tick();
    for (int i = 0; i < MODEL_THREADS; i++)
        if (mine.of[i] > into->of[i]) into->of[i] = mine.of[i];
}

void model_light_fence(model_site *site) {
    if (!site->reached) site_reach(site);
    if (site->order == MODEL_relaxed) return;
    relacy_step();
    history_add(site, "", NULL, 0, 0);
    release_to(&os.membarrier.light);
    relacy_acquire(&os.membarrier.heavy);
}

void model_heavy_fence(model_site *site) {
    if (!site->reached) site_reach(site);
    if (site->order == MODEL_relaxed) return;
    relacy_step();
    history_add(site, "", NULL, 0, 0);
    relacy_acquire(&os.membarrier.heavy);
    release_to(&os.membarrier.heavy);
    relacy_acquire(&os.membarrier.light);
}

void skua__rcu_read_begin(void) {
    relacy_step();
    history_add(NULL, "begin read section", NULL, 0, 0);
    if (os.read_sections[relacy_thread()]++ % 2) model_fail("nested read section");
    relacy_acquire(&os.grace_period.heavy);
}

void skua__rcu_read_end(void) {
    history_add(NULL, "end read section", NULL, 0, 0);
    os.read_sections[relacy_thread()]++;
    release_to(&os.grace_period.light);
}

void skua__rcu_synchronize(void) {
    relacy_step();
    history_add(NULL, "synchronize", NULL, 0, 0);
    release_to(&os.grace_period.heavy);
    const struct os_state start = os;
    for (int i = 0; i < MODEL_THREADS; i++)
        while (start.read_sections[i] % 2 && os.read_sections[i] == start.read_sections[i]) relacy_yield();
    relacy_acquire(&os.grace_period.light);
}

void skua__futex_wait(SKUA__ATOMIC(uint32_t) *word, uint32_t expected, int64_t deadline) {
    relacy_yield();
    memory_access(word, sizeof *word, ATOMIC_READ, __builtin_return_address(0));
    if (*word != expected) return; /* the kernel sees the latest value, but the caller learns nothing from that */
    history_add(NULL, "futex sleep", word, expected, expected);
    os.sleeping_on[relacy_thread()] = word;
    if (relacy_park(deadline != SKUA__NEVER) && deadline > os.now) os.now = deadline;
    os.sleeping_on[relacy_thread()] = NULL;
    history_add(NULL, "futex return", word, 0, 0);
}

void skua__futex_wake(SKUA__ATOMIC(uint32_t) *word) {
    relacy_step();
    history_add(NULL, "futex wake", word, 0, 0);
    const unsigned first = relacy_random(MODEL_THREADS);
    for (unsigned i = 0; i < MODEL_THREADS; i++) {
        const unsigned thread = (first + i) % MODEL_THREADS;
        if (os.sleeping_on[thread] != word) continue;
        os.sleeping_on[thread] = NULL;
        relacy_unpark(thread);
        return;
    }
}

void skua__backoff(unsigned *round) {
    ++*round;
    relacy_yield();
}

void skua__backoff_after_collision(int64_t gap) { (void)gap; }

unsigned skua__process_generation; /* hidden, so this library needs its own */

void skua__lock_contended(skua__lock *lock) {
    do relacy_yield();
    while (!skua__lock_try(lock));
}

void skua__pages_prefault(void *start, size_t size) { (void)start, (void)size; }

int64_t skua__clock_now(void) { return os.now += relacy_random(8) ? CLOCK_STEP : CLOCK_LEAP; }

void skua__fatal(const char *call, const char *problem) { model_fail("%s: %s", call, problem); }
