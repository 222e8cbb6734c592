/* The files of /proc and /sys. These calls avoid stdio: exit() cleans up every open stream, even one that another of
 * Skua's threads is reading. */
#ifndef SKUA_OS_FILE_H
#define SKUA_OS_FILE_H

#include <stdbool.h>
#include <stddef.h>

/* Reads the start of a file into `text` as a string, without allocating. Returns false if there is nothing to read. */
bool skua__file_read(const char *path, char *text, size_t size);

/* The whole file as a string, which the caller passes to free(). NULL on any failure. */
char *skua__file_read_all(const char *path);

#endif
