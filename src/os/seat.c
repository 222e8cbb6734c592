#include "os/seat.h"

#include "os/clock.h"

enum {
    SEATS = 1024,
    LONGEST_COLLISION = 20000, /* in a longer one the holder was slow or preempted, which is another matter */
};

static skua__seat seats[SEATS];

skua__seat *skua__seat_take(void) {
    for (skua__seat *seat = seats; seat < seats + SEATS; seat++)
        /* Unchecked acquire: the models bring their own seats. Pairs with skua__seat_vacate(). */
        if (!skua__load(&seat->is_taken, relaxed) && !skua__exchange(&seat->is_taken, true, acquire)) return seat;
    return NULL;
}

void skua__seat_vacate(skua__seat *seat) {
    /* Unchecked release: the models bring their own seats. Passes on what was done under the bias. */
    if (seat) skua__store(&seat->is_taken, false, release);
}

void skua__seat_lose_time(skua__seat *seat, int64_t since) {
    if (seat) seat->losses.time += skua__clock_earlier(skua__clock_now() - since, LONGEST_COLLISION);
}

skua__losses skua__seat_collect_losses(skua__seat *seat) {
    skua__losses losses = {0};
    if (!seat) return losses;
    losses = seat->losses;
    seat->losses = (skua__losses){0};
    return losses;
}

/* A thread that has vanished may have been looking at a free mutex, and would hold up its revoker for ever. */
void skua__seats_reset(void) {
    for (skua__seat *seat = seats; seat < seats + SEATS; seat++)
        if (skua__load(&seat->inside, relaxed)) skua__store(&seat->inside, NULL, relaxed);
}
