#include "worker/events.h"

#include "base/text.h"
#include "os/keep_errno.h"

#include <skua/task.h>
#include <stdlib.h>
#include <string.h>

static skua__track *track_of(const skua__worker *worker) { return worker ? worker->track : NULL; }

static skua__event event_of(skua__event_kind kind, const skua__fiber *fiber) {
    return (skua__event){.kind = kind, .fn = (uintptr_t)skua__load(&fiber->fn, relaxed)};
}

void skua__trace_run(const skua__worker *worker, const skua__fiber *fiber) {
    skua__event event = event_of(SKUA__EVENT_RUN, fiber);
    if (skua__load(&fiber->waits_in, relaxed)) event.wake = fiber->traced_wake;
    skua__track_begin_slice(worker->track, event);
    skua__track_name_slice(worker->track, fiber->traced_name);
}

/* Copied now, so that tracing a program never makes it read a name that it has freed. */
void skua__trace_name(skua__fiber *fiber, const char *name) {
    SKUA__KEEP_ERRNO();
    free(fiber->traced_name);
    fiber->traced_name = name ? strndup(name, skua__text_fit(name, SKUA__EVENT_NAME_SIZE - 1)) : NULL;
    skua__track *const track = track_of(skua__worker_here());
    if (track) skua__track_name_slice(track, fiber->traced_name);
}

void skua__trace_park(const skua__worker *worker, const skua__fiber *fiber) {
    const char *const call = skua__load(&fiber->waits_in, relaxed);
    skua__track_end_slice(worker->track, call ? call : "yield");
}

void skua__trace_finish(const skua__worker *worker) { skua__track_end_slice(worker->track, "return"); }

void skua__trace_steal(const skua__worker *worker, const skua__worker *victim, int64_t count) {
    skua__track_add(worker->track, (skua__event){.kind = SKUA__EVENT_STEAL, .victim = victim->index, .count = count});
}

static void trace_wake(const skua__worker *worker, skua__fiber *fiber) {
    static SKUA__ATOMIC(uint32_t) last_wake;
    skua__event event = event_of(SKUA__EVENT_WAKE, fiber);
    event.wake = skua__fetch_add(&last_wake, 1, relaxed) + 1;
    fiber->traced_wake = skua__track_add(track_of(worker), event) ? event.wake : 0;
}

void skua__sample_wake(skua__worker *worker, skua__fiber *fiber) {
    skua__sampler *const sampler = worker ? &worker->meter.wakes : skua__thread_sampler();
    fiber->has_stamp = sampler->left < 0;
    if (fiber->has_stamp) fiber->woken = skua__sampler_stamp(sampler);
    if (!skua__is_traced(worker)) return;
    *sampler = (skua__sampler){0};
    trace_wake(worker, fiber);
}

void skua__trace_handoff(const skua__worker *worker) {
    skua__track_add(track_of(worker), (skua__event){.kind = SKUA__EVENT_HANDOFF});
}

void skua_task_set_name(const char *name) {
    skua__task *const task = skua__task_here();
    skua__task_mark_dirty(task);
    skua__store(&task->name, name, release); /* pairs with a dump, which reads the text */
    skua__event_name(task, name);
}
