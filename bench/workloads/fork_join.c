/* The fork/join workloads. `tree` and `skynet` halve the range of children with SKUA_INVOKE, as Rayon's side does with
 * its join. Their `_split` twins do the same with skua_invoke, and their `_fork` twins fork every child. */
#include "workloads/workloads.h"

/* Replaces *arg with its Fibonacci number. */
static inline void fib_in_place(void *arg) {
    long *value = arg;
    if (*value < 2) return;
    long a = *value - 1;
    long b = *value - 2;
    skua_invoke(fib_in_place, &a, fib_in_place, &b);
    *value = a + b;
}

static long fib(long n) {
    fib_in_place(&n);
    return n;
}

void run_fib(long n) { measure_fib("fib", n, fib); }

static long fib_fork(long n);
static void fib_job(void *arg) { *(long *)arg = fib_fork(*(long *)arg); }

static long fib_fork(long n) {
    if (n < 2) return n;
    skua_job job;
    long a = n - 1;
    skua_fork(&job, fib_job, &a);
    const long b = fib_fork(n - 2);
    skua_join(&job);
    return a + b;
}

void run_fib_fork(long n) { measure_fib("fib_fork", n, fib_fork); }

static inline long fib_typed(long n);
SKUA_FORKABLE(long, fib_typed, long)

static inline long fib_typed(long n) {
    if (n < 2) return n;
    long a;
    long b;
    SKUA_INVOKE(a, fib_typed, (n - 1), b, fib_typed, (n - 2));
    return a + b;
}

void run_fib_typed(long n) { measure_fib("fib_typed", n, fib_typed); }

typedef struct placement {
    skua_job job;
    board placed;
    long count;
} placement;

static long queens(board placed);

static void queens_job(void *arg) {
    placement *next = arg;
    next->count = queens(next->placed);
}

static long queens(board placed) {
    if (placed.rows == placed.size) return 1;
    placement forks[MAX_QUEENS];
    int forked = 0;
    for (int column = 0; column < placed.size; column++) {
        if (!is_safe(&placed, column)) continue;
        placement *next = &forks[forked++];
        next->placed = with_queen(placed, column);
        skua_fork(&next->job, queens_job, next);
    }
    long count = 0;
    while (forked-- > 0) {
        skua_join(&forks[forked].job);
        count += forks[forked].count;
    }
    return count;
}

void run_nqueens(long n) { measure_nqueens(n, queens); }

static inline long count_range(uint64_t parent, long first, long count);
SKUA_FORKABLE(long, count_range, uint64_t, long, long)

static long tree(uint64_t id, long count) { return count == 0 ? 1 : 1 + count_range(id, 0, count); }

static inline long count_range(uint64_t parent, long first, long count) {
    if (count == 1) {
        const uint64_t id = child_id(parent, first);
        return tree(id, child_count(id));
    }
    const long half = count / 2;
    long left;
    long right;
    SKUA_INVOKE(right, count_range, (parent, first + half, count - half), left, count_range, (parent, first, half));
    return left + right;
}

void run_tree(long n) { measure_tree("tree", n, tree); }

typedef struct tree_node {
    skua_job job;
    uint64_t id;
    long children;
    long nodes;
} tree_node;

static void tree_job(void *arg);

static inline long fork_children(uint64_t id, tree_node *children, long count) {
    for (long k = 0; k < count; k++) {
        children[k].id = child_id(id, k);
        children[k].children = child_count(children[k].id);
        skua_fork(&children[k].job, tree_job, &children[k]);
    }
    long nodes = 1;
    while (count-- > 0) {
        skua_join(&children[count].job);
        nodes += children[count].nodes;
    }
    return nodes;
}

/* Out of line, so that a leaf does not set up this frame. */
static __attribute__((noinline)) void count_subtree(tree_node *node) {
    tree_node children[TREE_CHILDREN];
    node->nodes = fork_children(node->id, children, TREE_CHILDREN);
}

static void tree_job(void *arg) {
    tree_node *node = arg;
    if (node->children == 0)
        node->nodes = 1;
    else
        count_subtree(node);
}

static long tree_fork(uint64_t id, long count) {
    tree_node *children = new_array(count, sizeof *children);
    const long nodes = fork_children(id, children, count);
    free(children);
    return nodes;
}

void run_tree_fork(long n) { measure_tree("tree_fork", n, tree_fork); }

typedef struct siblings {
    uint64_t parent;
    long first, count;
    long nodes;
} siblings;

static long tree_split(uint64_t id, long count);

static void count_siblings(void *arg) {
    siblings *all = arg;
    if (all->count == 1) {
        const uint64_t id = child_id(all->parent, all->first);
        all->nodes = tree_split(id, child_count(id));
        return;
    }
    const long half = all->count / 2;
    siblings left = {all->parent, all->first, half, 0};
    siblings right = {all->parent, all->first + half, all->count - half, 0};
    skua_invoke(count_siblings, &right, count_siblings, &left);
    all->nodes = left.nodes + right.nodes;
}

static long tree_split(uint64_t id, long count) {
    if (count == 0) return 1;
    siblings all = {id, 0, count, 0};
    count_siblings(&all);
    return 1 + all.nodes;
}

void run_tree_split(long n) { measure_tree("tree_split", n, tree_split); }

enum { SKYNET_CHILDREN = 10 };

static inline long sum_range(long first, long leaves, long count);
SKUA_FORKABLE(long, sum_range, long, long, long)

static long skynet(long first, long leaves) {
    return leaves <= 1 ? first : sum_range(first, leaves / SKYNET_CHILDREN, SKYNET_CHILDREN);
}

/* Adds up `count` subtrees of `leaves` leaves each. */
static inline long sum_range(long first, long leaves, long count) {
    if (count == 1) return skynet(first, leaves);
    const long half = count / 2;
    long left;
    long right;
    SKUA_INVOKE(right, sum_range, (first + half * leaves, leaves, count - half), left, sum_range,
                (first, leaves, half));
    return left + right;
}

void run_skynet(long n) { measure_skynet("skynet", n, skynet); }

typedef struct skynet_node {
    skua_job job;
    long first, leaves;
    long sum;
} skynet_node;

static long skynet_fork(long first, long leaves);

static void skynet_job(void *arg) {
    skynet_node *node = arg;
    node->sum = node->leaves <= 1 ? node->first : skynet_fork(node->first, node->leaves);
}

static long skynet_fork(long first, long leaves) {
    if (leaves <= 1) return first;
    skynet_node children[SKYNET_CHILDREN];
    const long step = leaves / SKYNET_CHILDREN;
    for (long k = 0; k < SKYNET_CHILDREN; k++) {
        children[k].first = first + k * step;
        children[k].leaves = step;
        skua_fork(&children[k].job, skynet_job, &children[k]);
    }
    long sum = 0;
    for (long k = SKYNET_CHILDREN - 1; k >= 0; k--) {
        skua_join(&children[k].job);
        sum += children[k].sum;
    }
    return sum;
}

void run_skynet_fork(long n) { measure_skynet("skynet_fork", n, skynet_fork); }

/* `count` subtrees of `leaves` leaves each. */
typedef struct subtrees {
    long first, leaves, count;
    long sum;
} subtrees;

static long skynet_split(long first, long leaves);

static void sum_subtrees(void *arg) {
    subtrees *all = arg;
    if (all->count == 1) {
        all->sum = skynet_split(all->first, all->leaves);
        return;
    }
    const long half = all->count / 2;
    subtrees left = {all->first, all->leaves, half, 0};
    subtrees right = {all->first + half * all->leaves, all->leaves, all->count - half, 0};
    skua_invoke(sum_subtrees, &right, sum_subtrees, &left);
    all->sum = left.sum + right.sum;
}

static long skynet_split(long first, long leaves) {
    if (leaves <= 1) return first;
    subtrees all = {first, leaves / SKYNET_CHILDREN, SKYNET_CHILDREN, 0};
    sum_subtrees(&all);
    return all.sum;
}

void run_skynet_split(long n) { measure_skynet("skynet_split", n, skynet_split); }

enum { JOIN_WIDTH = 100 };

static void add_one(void *arg) { ++*(long *)arg; }

static inline void fork_rows(const char *name, long n, bool in_fork_order) {
    struct {
        skua_job job;
        long runs;
    } row[JOIN_WIDTH] = {0};
    const long rows = n / JOIN_WIDTH;
    const stopwatch start = stopwatch_start();
    for (long i = 0; i < rows; i++) {
        for (int k = 0; k < JOIN_WIDTH; k++) skua_fork(&row[k].job, add_one, &row[k].runs);
        for (int k = 0; k < JOIN_WIDTH; k++) skua_join(&row[in_fork_order ? k : JOIN_WIDTH - 1 - k].job);
    }
    report_each(name, start, rows * JOIN_WIDTH);
    for (int k = 0; k < JOIN_WIDTH; k++) check(row[k].runs == rows, name);
}

void run_join_forward(long n) { fork_rows("join_forward", n, true); }
void run_join_reverse(long n) { fork_rows("join_reverse", n, false); }
