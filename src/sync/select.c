#include "sync/select.h"

#include "os/memory.h"

typedef skua__chan_entry entry;

/* Plain threads share a splitmix64. */
uint64_t skua__shared_random_bits(void) {
    static SKUA__ATOMIC(uint64_t) sequence;
    uint64_t bits = skua__fetch_add(&sequence, UINT64_C(0x9e3779b97f4a7c15), relaxed);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    return (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
}

/* Fills `entries`, and returns how many there are. */
static size_t fill_entries(entry *entries, skua_case *cases, size_t count) {
    size_t live = 0;
    for (size_t i = 0; i < count; i++) {
        if (!cases[i].chan) continue;
        entries[live].source = &cases[i];
        entries[live++].chan = cases[i].chan;
    }
    return live;
}

/* Shell sort, which for a few entries is plain insertion. qsort() takes longer than all the rest of a select. */
SKUA__INLINE void sort_by_channel(entry *entries, size_t count) {
    for (size_t gap = count; gap > 1;) {
        gap = gap <= SKUA__STACK_CASES ? 1 : (gap / 3) | 1;
        for (size_t i = gap; i < count; i++) {
            skua_case *const source = entries[i].source;
            size_t place = i;
            for (; place >= gap && (uintptr_t)entries[place - gap].chan > (uintptr_t)source->chan; place -= gap) {
                entries[place].source = entries[place - gap].source;
                entries[place].chan = entries[place - gap].chan;
            }
            entries[place].source = source;
            entries[place].chan = source->chan;
        }
    }
}

static bool is_last_on_its_channel(const entry *entries, size_t count, size_t i) {
    return i + 1 == count || entries[i + 1].chan != entries[i].chan;
}

/* Returns whether a case is ready. It drops waiters whose waits have ended, since each would make a case look so. */
SKUA__INLINE bool lock_all(const entry *entries, size_t count) {
    bool is_ready = false;
    for (const entry *each = entries; each < entries + count; each++) {
        if (each == entries || each->chan != each[-1].chan) {
            if (each != entries) skua__lock_await_release(&each->chan->lock);
            skua__chan_lock(each->chan);
            skua__chan_drop_ended(each->chan);
        }
        is_ready |= skua__chan_looks_ready(each->chan, each->source->send);
    }
    return is_ready;
}

SKUA__INLINE void unlock_all(const entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (is_last_on_its_channel(entries, count, i)) skua__chan_unlock(entries[i].chan);
}

static void shuffle_sources(entry *entries, size_t count) {
    for (; count > 1; count--) {
        entry *const picked = &entries[(skua__random_bits() >> 32) * count >> 32];
        skua_case *const source = picked->source;
        picked->source = entries[count - 1].source;
        entries[count - 1].source = source;
    }
}

SKUA__INLINE void enqueue_all(entry *entries, size_t count, skua__task *task) {
    for (size_t first = 0, last = 0; last < count; last++) {
        if (!is_last_on_its_channel(entries, count, last)) continue;
        shuffle_sources(&entries[first], last + 1 - first);
        for (size_t i = first; i <= last; i++) {
            skua__chan_waiter *const waiter = &entries[i].waiter;
            waiter->element = entries[i].source->element;
            waiter->is_send = entries[i].source->send;
            waiter->chosen = false;
            waiter->sibling = &entries[i == last ? first : i + 1].waiter;
            skua__chan_enqueue(entries[i].chan, waiter, task, waiter->is_send);
        }
        first = last + 1;
    }
}

SKUA__INLINE skua__chan_set make_set(entry *entries, skua_case *cases, size_t count) {
    const skua__chan_set set = {entries, fill_entries(entries, cases, count), NULL};
    sort_by_channel(entries, set.count);
    return set;
}

SKUA__INLINE int enlist(void *sets, size_t index, skua__task *task) {
    const skua__chan_set *const set = (skua__chan_set *)sets + index;
    entry *const entries = set->entries;
    const size_t count = set->count;
    const bool is_ready = lock_all(entries, count);
    if (!is_ready && task) enqueue_all(entries, count, task);
    unlock_all(entries, count);
    return is_ready ? SKUA__LOOK_AGAIN : 0;
}

SKUA__INLINE void withdraw(void *sets, size_t index, bool is_waker) {
    (void)is_waker; /* one channel at most has dequeued its waiters */
    skua__chan_set *const set = (skua__chan_set *)sets + index;
    entry *const entries = set->entries;
    const size_t count = set->count;
    const entry *chosen = NULL;
    for (size_t i = 0; i < count && !chosen; i++)
        if (entries[i].waiter.chosen) chosen = &entries[i];
    for (size_t i = 0; i < count; i++) {
        skua_chan *const chan = entries[i].chan;
        if (chosen && chan == chosen->chan) continue;
        skua__chan_withdraw(chan, &entries[i].waiter, entries[i].waiter.is_send);
    }
    if (chosen) set->chosen = chosen->source;
}

skua__chan_set skua__chan_set_make(entry *entries, skua_case *cases, size_t count) {
    return make_set(entries, cases, count);
}
int skua__chan_set_enlist(skua__chan_set *set, skua__task *task) { return enlist(set, 0, task); }
void skua__chan_set_withdraw(skua__chan_set *set) { withdraw(set, 0, false); }

/* Step 1 of sync/select.h. Returns the index of the case that it has performed, or -1. */
static SKUA__NOINLINE int try_any(skua_case *cases, size_t count) {
    skua__pick pick = skua__pick_begin();
    for (size_t i = 0; i < count; i++)
        skua__pick_offer(&pick, i + 1, cases[i].chan && skua__chan_looks_ready(cases[i].chan, cases[i].send));
    const int index = skua__pick_index(pick);
    return index >= 0 && skua__chan_case_try(&cases[index]) ? index : -1;
}

static int wait_or_perform(entry *entries, skua_case *cases, size_t count, skua__wait *wait) {
    skua__chan_set set = make_set(entries, cases, count);
    for (;;) {
        const int result = wait->timeout == SKUA_NOWAIT ? enlist(&set, 0, NULL)
                                                        : skua__wait_for_any(wait, &set, 1, enlist, withdraw, cases);
        if (set.chosen) {
            set.chosen->status = result;
            return (int)(set.chosen - cases);
        }
        if (result != SKUA__LOOK_AGAIN) return result < 0 ? result : -ETIMEDOUT;
        const int index = try_any(cases, count);
        if (index >= 0) return index;
    }
}

int skua__select_channels(skua_case *cases, size_t count, skua_duration timeout) {
    skua__wait wait = skua__wait_make(SKUA__WAIT_TAKE, timeout, "skua_select");
    entry few[SKUA__STACK_CASES];
    entry *const entries = count <= SKUA__STACK_CASES ? few : skua__alloc(count * sizeof *entries);
    if (!entries) return -ENOMEM;
    const int result = wait_or_perform(entries, cases, count, &wait);
    if (entries != few) skua__free(entries, count * sizeof *entries);
    return result;
}
