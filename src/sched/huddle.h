/* Tasks that fight over one lock from several workers are faster on one, where its cache line need not travel. No thief
 * can see that, since each is kept busy. So workers that lose much of their time in collisions gather their tasks: the
 * first to notice offers to be the host, and each of the others sets its running task aside and lets the host take all
 * that it has. Thieves then leave the host alone for a spell, which doubles if the fight resumes when it ends, and
 * which lapses as soon as the host's tasks slow down.
 *
 * All of this is advice. Tasks move only by theft, and a guest that is not relieved goes on with its own. */
#ifndef SKUA_SCHED_HUDDLE_H
#define SKUA_SCHED_HUDDLE_H

#include "sched/pool.h"

/* For a busy worker, which has `spent` that much budget in the time `elapsed` since the last call. True if it should
 * leave its loop and call skua__huddle_join(). */
bool skua__huddle_review(skua__worker *worker, int64_t elapsed, int64_t spent);

/* Whether a host should leave alarms, sockets and outside work to an idle worker. What it took up itself would wait
 * behind all the fighters, where no thief could get at it. */
bool skua__huddle_may_delegate(const skua__worker *worker);

/* On the thread's own stack: waits briefly for the host to take the worker's tasks. */
void skua__huddle_join(skua__worker *worker);

#endif
