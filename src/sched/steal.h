/* Taking work from a source: another worker, or any shard.
 *
 * A cache line's trip between cores costs more than a switch. So tasks that only talk to each other are fastest on one
 * core, and tasks that compute between messages are fastest on several; a thief cannot tell which it has until it has
 * run them. It therefore judges each steal afterwards, by how long that kept it busy. After a few in a row that did not
 * pay, it mutes the victim (sched/announce.h), for longer each time. A victim that has itself started a job is spared:
 * that computation is spread already, and its smallest pieces say nothing of the next job that the victim takes.
 *
 * Woken tasks, timers and sockets are short work. Unstarted and yielded tasks may be long, so a spare takes those only
 * if that leaves the pool's `reserved` number of workers idle. Other workers always may. */
#ifndef SKUA_SCHED_STEAL_H
#define SKUA_SCHED_STEAL_H

#include "worker/worker.h"

/* Whether the worker may take work that is not short. `is_idle`: whoever would take it, be that this worker or one
 * that it would wake, is now counted among the idle workers. */
bool skua__may_take_long_work(const skua__worker *worker, bool is_idle);

/* The next two are for a worker with nothing to run. They return whether they brought work into its own queues, and do
 * not announce it. */

/* Takes from the source that an announcement named. */
bool skua__steal_announced(skua__worker *worker, skua__work_source source, unsigned index);

/* Takes from the nearest listed source that has work, and unlists those that have none. */
bool skua__steal_listed(skua__worker *worker);

/* Whether skua__steal_listed() has anything to do. */
bool skua__has_listed_work(const skua__worker *worker, bool is_idle);

/* For any worker: takes over the short work of one that the monitor found stalled, and a little of the rest. True if
 * there was such a worker. Does not announce what it took. */
bool skua__assist_stalled(skua__worker *worker);

/* Takes all of the victim's woken tasks, and some that have yielded. Does not announce them. */
void skua__steal_started(skua__worker *worker, skua__worker *victim);

/* Judges the worker's last steal, if the work has run out or it has paid already. */
void skua__judge_steal(skua__worker *worker, bool has_run_out);

/* Fires the wheel if it is due by the worker's last reading of the clock. */
void skua__fire_timers(skua__worker *worker, skua__timers *timers);

/* The same for each wheel of a cluster that was due by `time`. */
void skua__fire_cluster_timers(skua__worker *worker, const skua__shard *member, int64_t time);

/* Dispatches the cluster's events, unless it has no poller, or a sleeper that gets them anyway. Returns how many. */
int skua__poll_cluster(skua__worker *worker, skua__cluster *cluster);

/* Step 4 of sched/announce.h, for a worker that is searching. */
void skua__unlist_if_empty(skua__sched *sched, skua__work_source source, unsigned index);

#endif
