#include "os/fatal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

void skua__fatal(const char *call, const char *problem) {
    /* Not stdio, which takes a lock and 8 KiB of what may be a small stack. */
    const struct iovec parts[] = {
        {(char *)call, strlen(call)}, {(char *)": ", 2}, {(char *)problem, strlen(problem)}, {(char *)"\n", 1}};
    (void)!writev(STDERR_FILENO, parts, sizeof parts / sizeof *parts);
    abort();
}
