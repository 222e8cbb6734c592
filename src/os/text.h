/* Users' text, on its way to a dump or a trace. */
#ifndef SKUA_OS_TEXT_H
#define SKUA_OS_TEXT_H

#include <stdbool.h>
#include <stdio.h>

/* Writes `text` as the inside of a JSON string, which is also safe for a terminal: control characters are escaped, and
 * each byte that is not part of valid UTF-8 becomes U+FFFD. */
void skua__text_escape(FILE *out, const char *text);

/* The length of `text`, or of as many whole characters as fit in `room` bytes. */
size_t skua__text_fit(const char *text, size_t room);

/* Copies strings that their owners may free at any moment. The kernel does the reading, through a pipe, so memory that
 * has gone is an error rather than a crash. */
typedef struct skua__text_reader {
    int pipe[2]; /* -1 if there were no descriptors to spare: every copy then fails */
} skua__text_reader;

void skua__text_reader_open(skua__text_reader *reader);
void skua__text_reader_close(const skua__text_reader *reader);

/* Copies as much of `text` as fits in `size` bytes, a few hundred at most. False if it cannot be read. */
bool skua__text_copy(const skua__text_reader *reader, const char *text, char *out, size_t size);

#endif
