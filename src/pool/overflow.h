/* What lets a SIGSEGV handler run when a task has overflowed its stack, and the handler for programs that have none.
 * No call changes errno. */
#ifndef SKUA_POOL_OVERFLOW_H
#define SKUA_POOL_OVERFLOW_H

#include <stdbool.h>

/* If SIGSEGV has its default action, installs a handler that reports an overflow and then takes that action. */
void skua__overflow_handler_install(void);

/* Gives the calling thread an alternate signal stack. Returns NULL if it has one already, or there is no memory. */
char *skua__signal_stack_create(void);

/* The same for a thread of the program, which keeps it until it exits. False if there is no memory. */
bool skua__signal_stack_ensure(void);

/* On the same thread. Ignores NULL. */
void skua__signal_stack_destroy(char *memory);

#endif
