/* Sleeping in the kernel, and the other calls by which threads affect each other. None of them changes errno. */
#ifndef SKUA_OS_FUTEX_H
#define SKUA_OS_FUTEX_H

#include <skua/internal/atomic.h>
#include <stdint.h>

/* Sleeps while `*word` is `expected`, at most until `deadline` (os/clock.h). May return early; orders nothing. */
void skua__futex_wait(SKUA__ATOMIC(uint32_t) *word, uint32_t expected, int64_t deadline);

/* Wakes one sleeper. Only the address is used, so the word may already have been freed. */
void skua__futex_wake(SKUA__ATOMIC(uint32_t) *word);

/* Enables skua__heavy_fence() for the process. Returns 0 or a negative errno. */
int skua__heavy_fence_enable(void);

/* Makes every thread of the process pass a full fence (membarrier): the costly partner of skua__light_fence(). */
void skua__heavy_fence(void);

#endif
