/* The real header, except that a model's threads have no thread-locals: waiters.c keeps their seats. */
#ifndef SKUA_MODEL_SEAT_H
#define SKUA_MODEL_SEAT_H

#include_next <skua/internal/seat.h>

skua__seat_head *model_seat(void);

#define skua__seat_head_here() model_seat()

#endif
