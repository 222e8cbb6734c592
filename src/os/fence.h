/* The costly half of an asymmetric fence. No call changes errno. */
#ifndef SKUA_OS_FENCE_H
#define SKUA_OS_FENCE_H

/* Enables skua__heavy_fence() for the process. Returns 0 or a negative errno. */
int skua__heavy_fence_enable(void);

/* Makes every thread of the process pass a full fence (membarrier): the costly partner of skua__light_fence(). */
void skua__heavy_fence(void);

#endif
