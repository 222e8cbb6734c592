/* Channels of longs, on which any failure ends the process. */
#ifndef BENCH_CHANNELS_H
#define BENCH_CHANNELS_H

#include "common/tasks.h"

static inline skua_chan *new_chan(size_t capacity) {
    skua_chan *chan = NULL;
    MUST(skua_chan_create(&chan, sizeof(long), capacity));
    return chan;
}

static inline void send_long(skua_chan *chan, long value) { MUST(skua_chan_send(chan, &value, SKUA_FOREVER)); }

static inline long recv_long(skua_chan *chan, skua_duration timeout) {
    long value;
    MUST(skua_chan_recv(chan, &value, timeout));
    return value;
}

#endif
