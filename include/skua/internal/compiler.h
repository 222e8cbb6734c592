/* Not part of the API: what the inline calls ask of the compiler. */
#ifndef SKUA_INTERNAL_COMPILER_H
#define SKUA_INTERNAL_COMPILER_H

#define SKUA__LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SKUA__UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SKUA__INLINE static inline __attribute__((always_inline))

/* Asks for a cache line to write to. On x86 the builtin fetches it only to read, unless the build names a CPU. */
SKUA__INLINE void skua__prefetch_for_write(const void *address) {
#if defined(__x86_64__)
    __asm__("prefetchw {(%0)|[%0]}" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

#endif
