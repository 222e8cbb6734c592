/* Misuse that cannot be reported as an error. */
#ifndef SKUA_OS_FATAL_H
#define SKUA_OS_FATAL_H

/* Prints "call: problem" to standard error, and aborts. */
__attribute__((noreturn, cold)) void skua__fatal(const char *call, const char *problem);

#endif
