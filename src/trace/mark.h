/* One event of a trace. */
#ifndef SKUA_TRACE_MARK_H
#define SKUA_TRACE_MARK_H

#include <stdint.h>

typedef enum skua__mark_kind {
    SKUA__MARK_RUN, /* a slice begins */
    SKUA__MARK_NAME,
    SKUA__MARK_STOP, /* it ends */
    SKUA__MARK_WAKE,
    SKUA__MARK_STEAL,
    SKUA__MARK_HANDOFF,
} skua__mark_kind;

enum { SKUA__MARK_NAME_SIZE = 48 };

typedef struct skua__mark {
    int64_t time;
    skua__mark_kind kind;
    union {
        struct {
            uintptr_t fn;
            uint32_t wake;    /* WAKE, and the RUN that it leads to: a number of its own. Else 0. */
            const char *call; /* STOP: how the slice ended. Static. */
        };
        struct {
            unsigned victim;
            int64_t count;
        };
        char name[SKUA__MARK_NAME_SIZE];
    };
} skua__mark;

#endif
