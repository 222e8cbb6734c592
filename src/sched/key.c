/* A task's values are a list that only grows until the task ends, so its jobs can share it without a lock. A key's
 * memory is reused and never freed, and its generation tells a value whether its key still exists. */
#include "sched/key.h"

#include "os/memory.h"
#include "os/thread.h"

#include <skua/task.h>

enum { DESTRUCTOR_ROUNDS = 4 }; /* for destructors that set keys, as in POSIX */

struct skua_key {
    SKUA__ATOMIC(uint64_t) generation; /* raised by destroy */
    skua_task_fn *destructor;
    skua_key *next_free;
};

typedef struct skua__key_value {
    struct skua__key_value *next;
    const skua_key *key;
    SKUA__ATOMIC(uint64_t) generation; /* stored last: the other two belong to it */
    SKUA__ATOMIC(skua_task_fn *) destructor;
    SKUA__ATOMIC(void *) value;
} skua__key_value;

static skua__lock free_keys_lock;
static skua_key *free_keys;

void skua__keys_reset_after_fork(void) {
    if (!skua__lock_try(&free_keys_lock)) free_keys = NULL;
    skua__lock_release(&free_keys_lock);
}

int skua_key_create(skua_key **out, void (*destructor)(void *)) {
    if (!out) return -EINVAL;
    skua__lock_take(&free_keys_lock);
    skua_key *key = free_keys;
    if (key) free_keys = key->next_free;
    skua__lock_release(&free_keys_lock);
    if (!key) {
        key = skua__alloc(sizeof *key);
        if (!key) return -ENOMEM;
        skua__store(&key->generation, 0, relaxed);
    }
    key->destructor = destructor;
    *out = key;
    return 0;
}

void skua_key_destroy(skua_key *key) {
    if (!key) return;
    skua__fetch_add(&key->generation, 1, relaxed);
    skua__lock_take(&free_keys_lock);
    key->next_free = free_keys;
    free_keys = key;
    skua__lock_release(&free_keys_lock);
}

static bool is_current(const skua__key_value *entry) {
    /* The acquire pairs with fill(). */
    return skua__load(&entry->generation, acquire) == skua__load(&entry->key->generation, relaxed);
}

/* Also takes over the entry of a destroyed key whose memory this one has, so that the list does not grow with them. */
static void fill(skua__key_value *entry, void *value) {
    skua__store(&entry->value, value, release);
    skua__store(&entry->destructor, entry->key->destructor, relaxed);
    skua__store(&entry->generation, skua__load(&entry->key->generation, relaxed), release);
}

static skua__key_value *find(skua__key_value *entry, const skua_key *key) {
    while (entry && entry->key != key) entry = entry->next;
    return entry;
}

void *skua_key_get(skua_key *key) {
    /* Each acquire pairs with skua_key_set() in a sibling job. */
    const skua__key_value *const entry = find(skua__load(&skua__task_root(skua__task_here())->keys, acquire), key);
    return entry && is_current(entry) ? skua__load(&entry->value, acquire) : NULL;
}

static void finish_thread(void *task) { skua__keys_finish(task); }

int skua_key_set(skua_key *key, void *value) {
    if (!key) return -EINVAL;
    skua__task *const self = skua__task_here();
    skua__task *const root = skua__task_root(self);
    skua__key_value *first = skua__load(&root->keys, acquire);
    skua__key_value *fresh = NULL;
    do {
        skua__key_value *const entry = find(first, key);
        if (entry) {
            fill(entry, value);
            skua__free(fresh, sizeof *fresh);
            return 0;
        }
        if (!fresh) {
            if (!self->pool && skua__keys_finish_at_thread_exit() < 0) return -ENOMEM;
            fresh = skua__alloc(sizeof *fresh);
            if (!fresh) return -ENOMEM;
            fresh->key = key;
            fill(fresh, value);
        }
        fresh->next = first;
    } while (!skua__cas(&root->keys, &first, fresh, acq_rel, acquire));
    skua__task_soil(root);
    return 0;
}

int skua__keys_finish_at_thread_exit(void) { return skua__thread_at_exit(finish_thread); }

void skua__keys_finish(skua__task *task) {
    /* The list stays in place meanwhile, so that one destructor can read another key. */
    bool destroyed = true;
    for (int round = 0; destroyed && round < DESTRUCTOR_ROUNDS; round++) {
        destroyed = false;
        for (skua__key_value *entry = skua__load(&task->keys, relaxed); entry; entry = entry->next) {
            void *const value = skua__load(&entry->value, relaxed);
            skua_task_fn *const destructor = skua__load(&entry->destructor, relaxed);
            if (!value || !destructor || !is_current(entry)) continue;
            skua__store(&entry->value, NULL, relaxed);
            destructor(value);
            destroyed = true;
        }
    }
    skua__key_value *entry = skua__load(&task->keys, relaxed);
    skua__store(&task->keys, NULL, relaxed);
    while (entry) {
        skua__key_value *const next = entry->next;
        skua__free(entry, sizeof *entry);
        entry = next;
    }
}
