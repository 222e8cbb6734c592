/* The wait group, for calls that are built on it. */
#ifndef SKUA_SYNC_WAITGROUP_H
#define SKUA_SYNC_WAITGROUP_H

#include <skua/waitgroup.h>

/* skua_waitgroup_wait(), which dumps show as `call`. */
int skua__waitgroup_wait(skua_waitgroup *group, skua_duration timeout, const char *call);

#endif
