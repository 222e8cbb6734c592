/* Sleeping in the kernel. No call changes errno. */
#ifndef SKUA_OS_FUTEX_H
#define SKUA_OS_FUTEX_H

#include <skua/internal/atomic.h>
#include <stdint.h>

/* Sleeps while `*word` is `expected`, at most until `deadline` (os/clock.h). May return early; orders nothing. */
void skua__futex_wait(SKUA__ATOMIC(uint32_t) *word, uint32_t expected, int64_t deadline);

/* Wakes one sleeper. Only the address is used, so the word may already have been freed. */
void skua__futex_wake(SKUA__ATOMIC(uint32_t) *word);

#endif
