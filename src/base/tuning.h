/* The tuning constants, but for those that a checker overrides or a public header needs, and a few in src/sched. A
 * name's suffix is its unit, and a name without one is a count. A time for which a thread spins must also be set to 0
 * in sim/test/include/base/tuning.h. */
#ifndef SKUA_BASE_TUNING_H
#define SKUA_BASE_TUNING_H

#include "os/compiler.h"

/* ---- Ticks and fairness ---- */
enum {
    /* A tick reads the clock (29 ns), so at this period it costs about 0.2%. */
    SKUA__TICK_NS = 25000,
    /* The part of a tick that polls for sockets (0.9 us): under 1%. */
    SKUA__POLL_NS = 100000,
    /* Budget units between ticks at most: 42 starts, 85 switches or 341 calls. */
    SKUA__MAX_BUDGET = 1024,
    SKUA__COST_SWITCH = 12,
    SKUA__COST_START = 24,
    /* Forks that SKUA_INVOKE() joins before it skips any. They cost a stolen job under a microsecond. */
    SKUA__FORKS_BEFORE_CALLS = 64,
    /* How long a task whose calls never wait runs before others get a turn: a quarter of the latency aim. */
    SKUA__SLICE_NS = 250000,
    /* How long a worker that never runs out of work holds back a postponed task, such as a stream's send. Each busy
     * stream costs a send (5 us) in that time: with half of it, an RPC server with 16 of them uses 13% more CPU. */
    SKUA__POSTPONE_NS = 500000,
    /* A deque that has not been empty for this long has a backlog. */
    SKUA__BACKLOG_NS = 1000000,
    /* The oldest unstarted task starts at least this often. Each may open a branch of a recursion, which holds stacks.
     */
    SKUA__PROMOTION_NS = 5000000,
    /* How many entries a promotion looks through for one that is not a job, and how rarely it takes a job anyway. */
    SKUA__PROMOTION_REACH = 256,
    SKUA__JOB_PROMOTION_RATIO = 16,
    /* Places from the front of a run queue at which a fiber is prefetched. */
    SKUA__PREFETCH_LEAD = 4,
};

/* ---- Idling and stealing ---- */
enum {
    /* About what sleeping costs instead: a wake call takes 2 to 4 us, and the sleeper runs 7 to 24 us later. */
    SKUA__SPIN_NS = 30000,
    SKUA__WAKE_LATENCY_NS = 15000,
    /* After a job or a join. A loop on 64 workers that all sleep takes about 100 us to wake them (modelled). */
    SKUA__FORK_SPIN_NS = 120000,
    /* A worker watches its shard once that has given it work this many times in a row, in short gaps. */
    SKUA__LOCAL_ROUNDS = 8,
    /* It stops if it has more than this left of a batch that has run for SKUA__GRACE_NS. In the model, calls between
     * two pools of 48 gain 35% by watching. */
    SKUA__WATCHED_BACKLOG = 8,
    /* How long a free worker waits for work to stay with its data: for its own shard, a join, or a joiner's worker. */
    SKUA__GRACE_NS = 5000,
    /* Between takes from a stream of submissions. Each look costs the producer several cache misses. */
    SKUA__STREAM_BATCH_NS = 4000,
    /* The most idle gaps that a worker sleeps through before it tries spinning again. A mask: 2^n - 1. */
    SKUA__MAX_SPIN_BACKOFF = 31,
    /* Entries moved at once: by a steal, from an injector, and from a poller. */
    SKUA__MIN_STEAL_BATCH = 8,
    SKUA__STEAL_BATCH = 256,
    SKUA__TAKE_BATCH = 64,
    SKUA__POLL_BATCH = 128,
    /* A deque with more jobs than this is a flat loop of forks, not a recursion. */
    SKUA__RECURSION_DEPTH = 32,
    /* A steal paid if it kept the thief busy for a fixed cost, and a cost for each entry that it moved. */
    SKUA__STEAL_COST_NS = 2000,
    SKUA__STOLEN_ENTRY_COST_NS = 100,
    /* After this many steals in a row that did not pay, the victim stops announcing its work for a time that doubles.
     * At the longest, the wake call of each retry costs the victim under 1%. */
    SKUA__FUTILE_STEALS = 3,
    SKUA__MIN_MUTE_NS = 4000,
    SKUA__MAX_MUTE_DOUBLINGS = 7,
    /* How long a thief leaves a victim to run its `next` task itself, once a steal from it has not paid. */
    SKUA__NEXT_GRACE_NS = 3000,
    /* Pauses before a plain thread sleeps in a wait: about the cost of the two system calls that a quick answer saves.
     */
    SKUA__THREAD_SPINS = 64,
    /* Each membarrier that ends a deque's private mode bars that mode this much longer, in the whole process: so there
     * are at most 500 a second on average. Deques that are already private may still cause a burst. */
    SKUA__PRIVATE_MODE_BAN_NS = 2000000,
};

/* ---- Queues ---- */
enum {
    /* The size of a new deque's ring, a power of two. It is small because a spare's three deques outlive its thread.
     * But a worker must be able to take a batch from an injector when there is no memory. */
    SKUA__FIRST_RING_SLOTS = SKUA__TAKE_BATCH,
    /* A large deque's pages are faulted in this many slots at a time, which costs less than singly. A power of two. */
    SKUA__DEQUE_PREFAULT_SLOTS = 4096,
    /* How many slots a producer prefetches at once, and how far ahead. A reused segment is in its last consumer's
     * cache. */
    SKUA__INJECTOR_PREFETCH_SLOTS = 16,
};

/* ---- Locks ---- */
enum {
    /* skua__backoff() spins for 2^n hints in round n of the short rounds, and for about 2 us in each long one. In all
     * that is about what a sleep would cost. */
    SKUA__BACKOFF_SHORT_ROUNDS = 6,
    SKUA__BACKOFF_LONG_ROUNDS = 16,
    /* Then it sleeps, for a time that doubles: hundreds of threads that woke every 50 us would keep the holder from a
     * CPU. */
    SKUA__BACKOFF_SLEEP_NS = 50000,
    SKUA__BACKOFF_SLEEP_DOUBLINGS = 7,
    /* How long after such a sleep a thread may still be waiting for a CPU. */
    SKUA__BACKOFF_LATE_WAKE_NS = 100000,
    /* Collisions that come sooner than this lengthen a thread's pause: at a short lock, which includes one long round
     * of skua__backoff(); and at a mutex or a counter, where a collision costs less. Between cores 200 ns apart, the
     * first takes `service` from 195 to 70 ms; at 3 us it gains nothing. */
    SKUA__LOCK_COLLISION_NS = 5000,
    SKUA__WORD_COLLISION_NS = 2000,
    /* A collision that comes later than this has no pause. */
    SKUA__RARE_COLLISION_NS = 500000,
    /* The pause's range. With half the longest, `service` and `limiter` are 15% to 25% slower. */
    SKUA__FIRST_COLLISION_PAUSE_NS = 1500,
    SKUA__MAX_COLLISION_PAUSE_NS = 48000,
    /* Rounds of skua__backoff() before a mutex's locker parks: enough to outlast a short critical section. */
    SKUA__MUTEX_SPIN_ROUNDS = 4,
    /* A waiter that has waited this long, and loses again, is handed the mutex. Each hand-off costs a switch.
     * skua/mutex.h states this time. */
    SKUA__STARVATION_NS = 1000000,
};

/* ---- Parallel loops ---- */
enum {
    /* With no grain: the steps in each worker's part of a loop. At the usual number a worker ends at most 3% of an even
     * loop after the others. At the most, a hundredth of a loop still has 40 for each worker. */
    SKUA__LOOP_STEPS = 32,
    SKUA__MOST_LOOP_STEPS = 4096,
    /* Cheap iterations get fewer steps, of up to this many each: about 100 ns of vector code, against 10 for a fork. */
    SKUA__FEWEST_LOOP_STEPS = 8,
    SKUA__CHEAP_STEP_ITERATIONS = 1024,
    /* The time that a step aims at: several times the cost of a steal among 64 busy workers (modelled). */
    SKUA__LOOP_STEP_NS = 16000,
    /* A step grows to what its share has done, divided by this. It then ends at most an eighth of that time late. */
    SKUA__LOOP_STEP_DIVISOR = 16,
    /* Steps begin at a multiple of this where they can: a cache line of floats. */
    SKUA__LOOP_ALIGNMENT = 16,
    /* A partial result of up to this size is kept on the stack. */
    SKUA__SMALL_PARTIAL_BYTES = 2 * SKUA__CACHE_LINE,
    /* How long a plain thread waits for a worker to become idle, to run a loop in its place: more than SKUA__GRACE_NS,
     * and less than the sleep that it saves. */
    SKUA__BORROW_NS = 10000,
    /* How long it then keeps that place from timers and other tasks. Handing the rest over costs about 2% of this. */
    SKUA__VISIT_NS = 1000000,
};

/* ---- Channels, waits and lookups ---- */
enum {
    /* A channel's buffer of up to this size shares the channel's allocation, which saves making another. */
    SKUA__CHAN_INLINE_BYTES = 1024,
    /* A wait for any of this many futures, or descriptors, keeps its waiters on the stack and allocates nothing. */
    SKUA__FUTURE_STACK_WAITERS = 16,
    SKUA__POLL_STACK_WAITERS = 4,
    /* Of the table of name lookups in progress: two for each of the resolver's threads, to keep chains short. */
    SKUA__RESOLVER_BUCKETS = 64,
};

/* ---- Timers and memory ---- */
enum {
    /* Between a spinning worker's checks of whether the pool has drained, while someone waits for that. */
    SKUA__DRAIN_CHECK_NS = 100000,
    /* A wheel that has fired next fires at a multiple of this, so that a dense series of timers shares its wake-ups.
     * Such timers are half of this late on average. Halving it costs their wake-ups about 35% more CPU. */
    SKUA__TIMER_GRID_NS = 100000,
    /* Queues that a burst has grown shrink once they have been small for this long. */
    SKUA__QUEUE_TRIM_NS = 100000000,
    /* Between attempts to get memory for a stack. */
    SKUA__STACK_RETRY_NS = 1000000,
    /* A due timer that finds no memory for its task tries again after the first of these. A crowd of them is spaced out
     * by the second, or its retries would leave the worker no time for the tasks that make room. */
    SKUA__TIMER_RETRY_NS = 1000000,
    SKUA__TIMER_RETRY_SPACING_NS = 10000,
    /* How much of one slot a wheel reads for its second deadline. That is only an estimate, and is made under a lock.
     */
    SKUA__WHEEL_SCAN_ENTRIES = 8,
    /* Free records that a worker keeps, to spare calls of the allocator: 48 KiB at most. */
    SKUA__CACHED_RECORDS = 256,
};

/* ---- The monitor ---- */
enum {
    /* Its period while some work depends on it, which bounds that work's delay; and while none does. */
    SKUA__MONITOR_FAST_NS = 1000000,
    SKUA__MONITOR_SLOW_NS = 8000000,
    /* Before a second look at a worker that seems asleep, or that seems to compute, while work waits. */
    SKUA__ASLEEP_RECHECK_NS = 20000,
    SKUA__COMPUTING_RECHECK_NS = 200000,
    /* The CPU time in one turn, since the monitor first saw it, that makes it a computation: just under a period. */
    SKUA__COMPUTING_NS = 900000,
    /* A worker that takes fewer turns than one in this time may be blocking in each. */
    SKUA__SLOW_TURN_NS = 200000,
    /* How long the kernel's answer about a stalled worker holds. Asking costs about 10 us. */
    SKUA__DIAGNOSIS_NS = 10000000,
    /* A turn that lasts this long gets a spare even for unstarted tasks. */
    SKUA__OVERRUN_NS = 100000000,
    /* A worker stays reserved for short work for this long after the last long turn. */
    SKUA__RESERVE_NS = 100000000,
    /* The kernel's time slices for the monitor and for a long turn. On waking, the shorter pre-empts the longer: beside
     * one computation a core, that takes the 99th percentile of its lateness from 2.4 ms to 0.03 ms. */
    SKUA__SHORT_OS_SLICE_NS = 100000,
    SKUA__LONG_OS_SLICE_NS = 20000000,
    /* With more long turns than this for each worker, slices do not suffice (342 ms beside 32 a core), and their
     * threads' nice value rises by this much (13 ms). */
    SKUA__LONG_TURNS_PER_WORKER = 2,
    SKUA__LONG_TURN_NICENESS = 10,
    /* The monitor fires a timer itself once it is this late: no spare is coming. */
    SKUA__OVERDUE_TIMER_NS = 30000000,
    /* When work has waited at the ceiling for this long and no blocked thread has returned, a soft ceiling doubles, and
     * a hard one is reported. */
    SKUA__SOFT_CEILING_NS = 100000000,
    SKUA__HARD_CEILING_NS = 1000000000,
    /* Between readings of the CPUs that the default pool may use, which take about 100 us. */
    SKUA__CPU_CHECK_NS = 1000000000,
};

/* ---- Watching a pool ---- */
enum {
    /* A thread samples the delay of a task about this often, but of no fewer than one task in this many. */
    SKUA__DELAY_SAMPLE_NS = 10000000,
    SKUA__MAX_DELAY_STRIDE = 1024,
};

/* ---- Streams ---- */
enum {
    /* When a timer sends what a stalled worker has postponed. With the timers' grid that is under a millisecond. */
    SKUA__SEND_TIMEOUT_NS = 800000,
    /* A buffer's usual size, which is TLS's largest record; and the default for `write_limit`. */
    SKUA__STREAM_BUFFER_BYTES = 16 << 10,
    SKUA__WRITE_LIMIT_BYTES = 64 << 10,
    /* The most that a new input buffer holds, after large reads. With 16 KiB, a TLS proxy of 1 MiB replies uses 35%
     * more CPU, and a store of 64 KiB values 9% more. */
    SKUA__READ_AHEAD_BYTES = 128 << 10,
    /* A read or write of at least this size uses the caller's memory: a copy would cost more than a system call. That
     * saves a store of 64 KiB values 9% of its CPU. */
    SKUA__DIRECT_TRANSFER_BYTES = 32 << 10,
    /* The size of the first output buffer, if the message fits. With the usual size, replies that wait to be sent
     * overflow the allocator's cache of large blocks, which costs a TLS proxy 5% of its CPU. */
    SKUA__FIRST_OUTPUT_BYTES = 1 << 10,
    /* The most that one write gathers, so that they share a system call. Their `iovec`s are on the stack. */
    SKUA__SEND_BATCH_BUFFERS = 16,
    /* Between tries, in the rare case that TLS must read in order to write, or the reverse. */
    SKUA__TRANSPORT_RETRY_NS = 10000000,
    /* The longest that closing waits for input which would otherwise reset the connection: a few round trips. */
    SKUA__LINGER_NS = 1000000000,
};

/* ---- Copied arguments and rates ---- */
enum {
    /* One block of a thread's arena: 169 arguments of 32 bytes. At worst each queued task keeps a block to itself. */
    SKUA__ARENA_BLOCK_BYTES = 8192,
    /* How much of a waiter's late wake-up a rate makes up for: a few of the kernel's time slices. */
    SKUA__RATE_CATCH_UP_NS = 10000000,
    /* Elements that a batched send or receive moves for each taking of the channel's lock. */
    SKUA__CHAN_BATCH = 64,
};

/* ---- Stacks ---- */
enum {
    /* The scavenger discards a stack's unused pages once it has been off the CPU for this long. */
    SKUA__SCAVENGE_AGE_NS = 1000000000,
    /* Between its passes. A stack is marked within four, which leaves 0.6 s of the promised two seconds to discard. */
    SKUA__SCAVENGE_PERIOD_NS = 350000000,
    /* How long it keeps a worker at a time, and how many fibers it visits for each taking of its lock. */
    SKUA__SCAVENGE_SLICE_NS = 300000,
    SKUA__SCAVENGE_VISITS = 128,
    /* A free fiber that the pool has not needed for this long is destroyed, in batches of this many. */
    SKUA__FIBER_TRIM_NS = 200000000,
    SKUA__FIBER_TRIM_BATCH = 256,
    /* Between two such slices or batches, for tasks to run. */
    SKUA__STACK_UPKEEP_PAUSE_NS = 100000,
    /* Free fibers that a worker keeps, so that most parks take no lock. Half move to or from the pool at a time. */
    SKUA__CACHED_FIBERS = 32,
    /* Stack tops are staggered over this many cache lines, or every header would compete for one set of the cache. */
    SKUA__STACK_STAGGER_LINES = 24,
    /* An arena's mappings double from the first size to the usual one. They are small, since a stack that outlives a
     * burst keeps its whole mapping's page tables. */
    SKUA__FIRST_MAPPING_STACKS = 8,
    SKUA__USUAL_MAPPING_STACKS = 32,
    /* In a huge arena a mapping holds one in this many of the stacks, up to about this size. The kernel merges adjacent
     * mappings, but each hole that is unmapped between them counts against vm.max_map_count. */
    SKUA__MAPPING_DIVISOR = 8192,
    SKUA__MAX_MAPPING_BYTES = 128 << 20,
    /* At most one in this many of an arena's stacks is carved at once, so that a small pool pays for what it uses. */
    SKUA__CARVE_DIVISOR = 16,
};

#endif
