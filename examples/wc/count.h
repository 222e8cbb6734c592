/* Counts the lines, words and bytes of one file, in parallel if it is big. */
#ifndef WC_COUNT_H
#define WC_COUNT_H

#include <stdatomic.h>
#include <stdint.h>

/* Any task may add to these. */
typedef struct totals {
    _Atomic uint64_t lines, words, bytes, files;
} totals;

/* Adds the file open on `fd` to `sum`. Returns 0, or a negative errno and adds nothing. */
int count_file(int fd, totals *sum);

#endif
