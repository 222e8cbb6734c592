/* Named counters in SQLite. */
#ifndef HTTP_SERVER_COUNTERS_H
#define HTTP_SERVER_COUNTERS_H

#include <stdint.h>

typedef struct counters counters;

/* Says why, and returns NULL, if it cannot. */
counters *counters_open(const char *path);
void counters_close(counters *self);

/* Returns the new value, or -1. */
int64_t counters_add_one(counters *self, const char *name);

#endif
