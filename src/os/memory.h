/* Memory for Skua's own records: from jemalloc if the program links it, else from libc. Failure returns NULL, and no
 * call changes errno. A free repeats the size of its allocation, and ignores NULL. */
#ifndef SKUA_OS_MEMORY_H
#define SKUA_OS_MEMORY_H

#include <stddef.h>

void *skua__alloc(size_t size);
void skua__free(void *memory, size_t size);

/* At a multiple of `size`, which is a power of two. */
void *skua__alloc_aligned(size_t size);
void skua__free_aligned(void *memory, size_t size);

/* Zeroed, and alone on its cache lines. Large blocks are mapped directly, and cost only what is touched. */
void *skua__alloc_lines(size_t size);
void skua__free_lines(void *memory, size_t size);

#endif
