/* Replaces what sim/virtual/os.c leaves of src/os/thread.c. */
#include "machine/machine.h"
#include "os/thread.h"

#include <errno.h>
#include <string.h>

void skua__thread_attributes_capture(skua__thread_attributes *out, skua__which_thread source) {
    (void)source;
    *out = (skua__thread_attributes){0};
    CPU_SET(0, out->cpus);
    CPU_SET(1, out->cpus);
}

void *skua__thread_storage(void) { return self->host.storage; }

static const char *held_name;
static const sim_event *held_until;

void sim_hold_thread(const char *name, const sim_event *release) {
    held_name = name;
    held_until = release;
}

int32_t skua__thread_prepare(const char *name) {
    strncpy(self->name, name, sizeof self->name - 1);
    if (held_name && strcmp(name, held_name) == 0) sim_event_await(held_until);
    return self->id;
}

int32_t skua__thread_id(void) { return self->id; }
int skua__thread_disable_cancel(void) { return 0; }
void skua__thread_restore_cancel(int state) { (void)state; }

int skua__thread_at_exit(void (*fn)(void *storage)) {
    if (!self->host.at_exit && should_fail()) return -ENOMEM;
    self->host.at_exit = fn;
    return 0;
}
