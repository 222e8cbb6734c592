/* The real header, except that a model's threads have no thread-locals: waiters.c keeps their seats. */
#include_next <skua/internal/seat.h>

skua__seat_head *model_seat(void);

#define skua__seat_head_here() model_seat()
