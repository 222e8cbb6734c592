/* Arithmetic on sizes and counts. */
#ifndef SKUA_OS_SIZE_H
#define SKUA_OS_SIZE_H

#include <stddef.h>

static inline size_t skua__smaller(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t skua__larger(size_t a, size_t b) { return a > b ? a : b; }
static inline unsigned skua__fewer(unsigned a, unsigned b) { return a < b ? a : b; }
static inline unsigned skua__more(unsigned a, unsigned b) { return a > b ? a : b; }

/* -1, 0 or 1, as qsort() wants. */
#define SKUA__COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
