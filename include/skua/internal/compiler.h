/* Not part of the API: what the inline calls ask of the compiler. */
#ifndef SKUA_INTERNAL_COMPILER_H
#define SKUA_INTERNAL_COMPILER_H

#include <stdint.h>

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

/* Copies one of the library's thread-local pointers. In assembly, because a compiler would reuse the address of a
 * thread-local after the task has moved to another thread. */
#if defined(__x86_64__)
#define SKUA__READ_THREAD_LOCAL(copy, name)                                                                            \
    do {                                                                                                               \
        uintptr_t skua__offset; /* the same on every thread, so a loop may keep it in a register */                    \
        __asm__("{movq " #name "@gottpoff(%%rip), %0|mov %0, [rip + " #name "@gottpoff]}" : "=r"(skua__offset));       \
        __asm__ volatile("{movq %%fs:(%1), %0|mov %0, fs:[%1]}" : "=r"(copy) : "r"(skua__offset));                     \
    } while (0)
#elif defined(__aarch64__)
#define SKUA__READ_THREAD_LOCAL(copy, name)                                                                            \
    do {                                                                                                               \
        uintptr_t skua__offset;                                                                                        \
        __asm__ volatile("adrp %1, :gottprel:" #name "\n\tldr %1, [%1, #:gottprel_lo12:" #name "]\n\t"                 \
                         "mrs %0, tpidr_el0\n\tldr %0, [%0, %1]"                                                       \
                         : "=r"(copy), "=r"(skua__offset));                                                            \
    } while (0)
#else
#error "Skua runs on x86-64 and aarch64"
#endif

#endif
