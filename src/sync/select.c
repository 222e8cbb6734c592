/* Select tries its cases in a uniformly random order, under one lock at a time. If none is ready it locks all of its
 * channels, in address order, and tries them in a new random order. Failing that it enlists them in that order, so that
 * cases which share a channel are equally likely then too.
 *
 * Afterwards it withdraws from each channel in turn, except the one that woke it: that one may be freed already, so its
 * waker has withdrawn all of the select's waiters there. */
#include "os/memory.h"
#include "sync/chan.h"

#include <limits.h>

enum { STACK_CASES = 8 };

/* One for each case that has a channel. */
typedef struct entry {
    skua__chan_waiter waiter;
    skua_case *source;
    skua_chan *chan;
    size_t shuffled; /* a permutation: entry i says which entry is i-th to be tried */
} entry;

static size_t random_below(size_t bound) {
    skua__worker *const worker = skua__worker_here();
    if (worker) return skua__worker_random(worker, (uint32_t)bound);
    /* Plain threads share a splitmix64. */
    static SKUA__ATOMIC(uint64_t) sequence;
    uint64_t bits = skua__fetch_add(&sequence, UINT64_C(0x9e3779b97f4a7c15), relaxed);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (bits >> 32) * bound >> 32;
}

/* Fills `entries`, and returns how many there are. */
static size_t gather(entry *entries, skua_case *cases, size_t count) {
    size_t live = 0;
    for (size_t i = 0; i < count; i++) {
        if (!cases[i].chan) continue;
        entries[live].source = &cases[i];
        entries[live++].chan = cases[i].chan;
    }
    return live;
}

/* Shell sort, which for a few entries is plain insertion. qsort() takes longer than all the rest of a select. */
static void sort_by_channel(entry *entries, size_t count) {
    for (size_t gap = count; gap > 1;) {
        gap = gap <= STACK_CASES ? 1 : (gap / 3) | 1;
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

static void lock_all(const entry *entries, size_t count) {
    skua__seat *const seat = skua__seat_here();
    for (size_t i = 0; i < count; i++)
        if (is_last_on_its_channel(entries, count, i)) skua__biased_lock_take_outright(&entries[i].chan->lock, seat);
}

static void unlock_all(const entry *entries, size_t count) {
    skua__seat *const seat = skua__seat_here();
    for (size_t i = 0; i < count; i++)
        if (is_last_on_its_channel(entries, count, i)) skua__biased_lock_release(&entries[i].chan->lock, seat);
}

/* Shuffles only as far as it has to. Returns the entry that it performed, or NULL. */
SKUA__INLINE const entry *try_all(entry *entries, size_t count, bool holds_locks, skua__chan_step *step) {
    for (size_t i = 0; i < count; i++) entries[i].shuffled = i;
    for (size_t i = 0; i < count; i++) {
        entry *const other = &entries[i + 1 < count ? i + random_below(count - i) : i];
        const size_t pick = other->shuffled;
        other->shuffled = entries[i].shuffled;
        entries[i].shuffled = pick;
        const skua_case *const source = entries[pick].source;
        if (!holds_locks) skua__biased_lock_take(&source->chan->lock, skua__seat_here());
        *step = skua__chan_try(source->chan, source->send, source->element);
        if (!holds_locks) skua__biased_lock_release(&source->chan->lock, skua__seat_here());
        if (step->status != -EAGAIN) return &entries[pick];
    }
    return NULL;
}

static void enlist_all(entry *entries, size_t count, skua__task *task) {
    for (size_t i = 0, first = 0; i < count; i++) {
        skua__chan_waiter *const waiter = &entries[i].waiter;
        const bool is_last = is_last_on_its_channel(entries, count, i);
        waiter->element = entries[i].source->element;
        waiter->sends = entries[i].source->send;
        waiter->chosen = false;
        waiter->sibling = &entries[is_last ? first : i + 1].waiter;
        if (is_last) first = i + 1;
    }
    for (size_t i = 0; i < count; i++) {
        entry *const next = &entries[entries[i].shuffled];
        skua__waiter_enlist(&next->waiter.waiter, task, skua__chan_list(next->chan, next->waiter.sends));
    }
}

/* Returns the entry through which the task was woken, or NULL. */
static const entry *withdraw_all(entry *entries, size_t count) {
    const entry *chosen = NULL;
    for (size_t i = 0; i < count && !chosen; i++)
        if (entries[i].waiter.chosen) chosen = &entries[i];
    for (size_t i = 0; i < count; i++) {
        skua_chan *const chan = entries[i].chan;
        if (chosen && chan == chosen->chan) continue;
        skua__chan_withdraw(chan, &entries[i].waiter, entries[i].waiter.sends);
    }
    return chosen;
}

static int perform(entry *entries, skua_case *cases, size_t case_count, skua__wait *wait) {
    const size_t count = gather(entries, cases, case_count);
    skua__chan_step step = {-EAGAIN, NULL};
    const entry *chosen = try_all(entries, count, false, &step);
    bool waits = false;
    if (!chosen) {
        sort_by_channel(entries, count);
        lock_all(entries, count);
        chosen = try_all(entries, count, true, &step);
        waits = !chosen && wait->timeout != SKUA_NOWAIT;
        if (waits) enlist_all(entries, count, skua__wait_open(wait));
        unlock_all(entries, count);
    }
    if (step.partner) skua__wake(step.partner, 0, SKUA__WAKE_NEXT);
    if (waits) {
        step.status = skua__wait_park(wait, cases);
        chosen = withdraw_all(entries, count);
    }
    if (!chosen) return waits ? step.status : -ETIMEDOUT;
    chosen->source->status = step.status;
    return (int)(chosen->source - cases);
}

int skua_select(skua_case *cases, size_t count, skua_duration timeout) {
    if ((!cases && count > 0) || count > INT_MAX) return -EINVAL;
    for (size_t i = 0; i < count; i++)
        if (cases[i].chan && !skua__chan_accepts(cases[i].chan, cases[i].element)) return -EINVAL;
    skua__wait wait;
    const int status = skua__wait_begin(&wait, SKUA__WAIT_TAKE, timeout, __func__);
    if (status < 0) return status;
    entry few[STACK_CASES];
    entry *const entries = count <= STACK_CASES ? few : skua__alloc(count * sizeof *entries);
    if (!entries) return -ENOMEM;
    const int result = perform(entries, cases, count, &wait);
    if (entries != few) skua__free(entries, count * sizeof *entries);
    return result;
}
