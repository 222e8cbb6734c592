/* The one-line files of /proc and /sys. */
#ifndef SKUA_OS_FILE_H
#define SKUA_OS_FILE_H

#include <stdbool.h>
#include <stddef.h>

/* Reads the start of a file into `text` as a string, without allocating. Returns false if there is nothing to read. */
bool skua__file_read(const char *path, char *text, size_t size);

#endif
