#include "counters.h"

#include <skua/skua.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUSY_MILLISECONDS = 5000 }; /* to wait for another process that has the file */

struct counters {
    skua_mutex turn; /* those who wait for it are parked, so the database costs one thread at most */
    sqlite3 *database;
    sqlite3_stmt *add_one;
};

counters *counters_open(const char *path) {
    static const char schema[] = "CREATE TABLE IF NOT EXISTS counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL)";
    static const char add_one[] =
        "INSERT INTO counters VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET value = value + 1 RETURNING value";
    counters *const self = calloc(1, sizeof *self);
    if (self && sqlite3_open(path, &self->database) == SQLITE_OK &&
        sqlite3_busy_timeout(self->database, BUSY_MILLISECONDS) == SQLITE_OK &&
        sqlite3_exec(self->database, schema, NULL, NULL, NULL) == SQLITE_OK &&
        sqlite3_prepare_v2(self->database, add_one, -1, &self->add_one, NULL) == SQLITE_OK)
        return self;
    fprintf(stderr, "http_server: %s: %s\n", path, sqlite3_errmsg(self ? self->database : NULL));
    if (self) counters_close(self);
    return NULL;
}

void counters_close(counters *self) {
    sqlite3_finalize(self->add_one);
    sqlite3_close(self->database);
    free(self);
}

int64_t counters_add_one(counters *self, const char *name) {
    skua_mutex_lock(&self->turn);
    skua_blocking_begin(); /* SQLite may wait for the disk, or for a lock */
    sqlite3_bind_text(self->add_one, 1, name, -1, SQLITE_STATIC);
    int64_t value = sqlite3_step(self->add_one) == SQLITE_ROW ? sqlite3_column_int64(self->add_one, 0) : -1;
    if (sqlite3_reset(self->add_one) != SQLITE_OK) value = -1; /* this commits */
    sqlite3_clear_bindings(self->add_one);
    skua_blocking_end();
    skua_mutex_unlock(&self->turn);
    return value;
}
