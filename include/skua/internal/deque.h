/* Not part of the API: the owner's end of the work-stealing deque, which fork and join inline into programs. Its layout
 * is therefore part of the ABI. src/struct/deque.h has the protocol and the other operations. */
#ifndef SKUA_INTERNAL_DEQUE_H
#define SKUA_INTERNAL_DEQUE_H

#include <skua/base.h>
#include <skua/internal/atomic.h>

#define SKUA__ALWAYS_INLINE static inline __attribute__((always_inline))

SKUA_BEGIN_DECLS

/* Atomic because a thief may read a slot that is being reused; it then loses its claim and drops what it read. */
typedef struct skua__slot {
    SKUA__ATOMIC(skua_task_fn *) fn;
    SKUA__ATOMIC(void *) arg;
    SKUA__ATOMIC(uintptr_t) owner;
} skua__slot;

/* The low bits of `mode`. It only counts upwards, so the bits above them tell one private spell from the next. */
enum { SKUA__DEQUE_PRIVATE = 0, SKUA__DEQUE_ASKED = 1, SKUA__DEQUE_SHARED = 2, SKUA__DEQUE_MODES = 4 };

typedef struct skua__deque {
    SKUA__ATOMIC(int64_t) bottom; /* one past the newest entry; written by the owner */
    SKUA__ATOMIC(int64_t) top;    /* the oldest entry; only raised, by compare-and-swap */
    SKUA__ATOMIC(uint64_t) mode;
    SKUA__ATOMIC(struct skua__ring *) ring; /* written by the owner */
    /* The owner's alone. */
    skua__slot *slots;
    int64_t mask;
    int64_t limit; /* slots below this index are known to be free */
    uint32_t calm_top, calm_pops;
} skua__deque;

SKUA_API bool skua__deque_pop_fenced(skua__deque *deque, int64_t newest);

SKUA__ALWAYS_INLINE skua__slot *skua__deque_slot(const skua__deque *deque, int64_t index) {
    return &deque->slots[index & deque->mask];
}

/* Owner: publishes the slot at `index`, which is `bottom`, once it is filled. */
SKUA__ALWAYS_INLINE void skua__deque_publish(skua__deque *deque, int64_t index) {
    skua__store(&deque->bottom, index + 1, release); /* pairs with a thief's load of `bottom` */
}

/* Owner: lowers `bottom` to `index`. True if that alone puts the entry there out of the thieves' reach. */
SKUA__ALWAYS_INLINE bool skua__deque_claim_unfenced(skua__deque *deque, int64_t index) {
    skua__store(&deque->bottom, index, release); /* a thief that reads this value still needs the older slots */
    skua__light_fence();                         /* pairs with the heavy fence of a thief that ends a private spell */
    return skua__load(&deque->mode, relaxed) % SKUA__DEQUE_MODES == SKUA__DEQUE_PRIVATE &&
           skua__load(&deque->top, relaxed) < index;
}

/* Owner: claims the entry at `newest`, which is `bottom` - 1. False if a thief has it, or there is none. */
SKUA__ALWAYS_INLINE bool skua__deque_pop_newest(skua__deque *deque, int64_t newest) {
    return __builtin_expect(skua__deque_claim_unfenced(deque, newest), 1) || skua__deque_pop_fenced(deque, newest);
}

SKUA_END_DECLS

#endif
