/* A random program is a world of pools in which a few scenes play at once. A scene makes its objects, has actors use
 * them, and checks what must hold. An actor is a plain thread or any kind of task, and may be cancelled at any time.
 *
 * Actors persist: a call that times out or is cancelled is checked for having had cause, and is then made again, in the
 * end without a time limit. So counts must come out exact, and a lost wake-up is a deadlock. */
#ifndef SIM_WORLD_H
#define SIM_WORLD_H

#include "machine/sim.h"

#include <skua/skua.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) ((condition) ? (void)0 : sim_fail("%s:%d: %s", __FILE__, __LINE__, #condition))
#define EQ(left, right) check_equal((long long)(left), (long long)(right), __FILE__, __LINE__, #left " == " #right)
#define OK(call) EQ(call, 0)

static inline void check_equal(long long left, long long right, const char *file, int line, const char *text) {
    if (left != right) sim_fail("%s:%d: %s: %lld against %lld", file, line, text, left, right);
}

/* ---- world.c ---- */

enum { MAX_WORKERS = 64, MAX_SCENES = 48, SPARE_KEYS = 6, ROOMY_DEQUE = 256 };

typedef struct world_pool {
    skua_pool *pool;
    bool is_elastic;
} world_pool;

extern struct world {
    world_pool pools[2];
    unsigned pool_count;
    unsigned extra_tasks; /* how many more tasks a scene should have, to keep a large pool busy */
    bool has_default_pool, has_faults;
    skua_key *key;
} world;

/* What many runs have covered. `only` limits them to the scene of that name. */
typedef struct coverage {
    const char *only;
    uint64_t seed; /* of the run in progress */
    uint64_t by_scene[MAX_SCENES], by_workers[MAX_WORKERS + 1], with_faults;
} coverage;

void world_main(void *covered);
const char *scene_name(unsigned index); /* NULL past the last */

const world_pool *any_world_pool(void);
static inline skua_pool *any_pool(void) { return any_world_pool()->pool; }
skua_pool *make_pool(skua_pool_options options);

/* Whether `status` is an injected shortage, after which the caller should try again. */
bool was_shortage(int status);

#define RETRY(call)                                                                                                    \
    __extension__({                                                                                                    \
        int retried_;                                                                                                  \
        while (was_shortage(retried_ = (call))) continue;                                                              \
        retried_;                                                                                                      \
    })

/* ---- actor.c ---- */

typedef struct actor {
    void *scene;
    unsigned index;
    bool is_thread;
    bool may_be_cancelled;
    int64_t deadline; /* the earliest that its deadline can be; 0 if it has none */
} actor;

typedef void actor_fn(const actor *self);

/* Stands for any task or thread that nothing interrupts. */
extern const actor undisturbed;

/* Has `count` actors call `fn`, and waits for them. Nothing may interrupt the caller. */
void run_actors(unsigned count, actor_fn *fn, void *scene);

/* Passes a random time in a random way, and often none. */
void random_delay(void);
skua_duration any_duration(void);

typedef struct attempt {
    const actor *actor;
    const char *call;
    bool is_interruptible;
    unsigned failures;
    skua_duration timeout;
    int64_t began;
} attempt;

skua_duration attempt_begin(attempt *self);
bool attempt_failed(attempt *self, int status);

#define PERSIST_AS(who, interruptible, call)                                                                           \
    __extension__({                                                                                                    \
        attempt attempt_ = {who, #call, interruptible, 0, 0, 0};                                                       \
        int status_;                                                                                                   \
        do {                                                                                                           \
            const skua_duration timeout = attempt_begin(&attempt_);                                                    \
            status_ = (int)(call);                                                                                     \
        } while (attempt_failed(&attempt_, status_));                                                                  \
        status_;                                                                                                       \
    })

/* Makes `call`, which uses `timeout`, until it neither times out nor is cancelled, and yields its status. */
#define PERSIST(who, call) PERSIST_AS(who, true, call)
/* The same for a wait that cancellation and deadlines must not end. */
#define FINISH(call) PERSIST_AS(&undisturbed, false, call)

/* ---- gates.c: every way to wait for one event ---- */

typedef struct gate {
    void *(*create)(void); /* shut */
    int (*wait)(void *gate, skua_duration timeout);
    void (*open)(void *gate);
    void (*destroy)(void *gate); /* with no waiter left, opened or not */
    bool is_interruptible;
} gate;

const gate *any_gate(void);
const gate *any_interruptible_gate(void);

/* ---- waking.c ---- */

/* Parks the calling task until a timer, a pipe or a plain thread wakes it. */
void await_any_event(void);

/* ---- Scenes ---- */

void scene_spawn(void);
void scene_fork(void);
void scene_loops(void);
void scene_guests(void);
void scene_stranded(void);
void scene_unmonitored(void);
void scene_clusters(void);
void scene_resize(void);
void scene_ceiling(void);
void scene_altered(void);
void scene_reserve(void);
void scene_hooks(void);
void scene_close(void);
void scene_handover(void);
void scene_cancel(void);
void scene_limiter(void);
void scene_locks(void);
void scene_condition(void);
void scene_channels(void);
void scene_batches(void);
void scene_once(void);
void scene_rate(void);
void scene_copies(void);
void scene_promise(void);
void scene_futures(void);
void scene_group(void);
void scene_timer(void);
void scene_stream(void);
void scene_buffered_stream(void);
void scene_accept(void);
void scene_hangup(void);
void scene_blocking_readers(void);
void scene_lookups(void);
void scene_messages(void);
void scene_when_ready(void);
void scene_select_anything(void);
void scene_select_order(void);
void scene_backlog(void);
void scene_process(void);
void scene_bursts(void);
void scene_teardown(void);
void scene_orphan_group(void);
void scene_keys(void);
void scene_scavenge(void);

#endif
