/* A program with the trouble of your choice, for trying out the tools of docs/debugging.md. */
#include <skua/skua.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* So that the compiler leaves these small functions to be found. */
#define KEPT __attribute__((noinline)) static

typedef struct account {
    const char *name;
    skua_mutex lock;
} account;

static account savings = {.name = "from savings"}, current = {.name = "from current"};
static skua_waitgroup both_locked;

KEPT void move_money(account *from, account *to) {
    skua_mutex_lock(&from->lock);
    skua_waitgroup_done(&both_locked);
    skua_waitgroup_wait(&both_locked, SKUA_FOREVER); /* makes bad luck certain */
    skua_mutex_lock(&to->lock);
    printf("moved %s\n", from->name);
    skua_mutex_unlock(&to->lock);
    skua_mutex_unlock(&from->lock);
}

static void transfer(void *arg) {
    account *const from = arg;
    skua_task_set_name(from->name);
    move_money(from, from == &savings ? &current : &savings);
    puts("transferred");
}

static void deadlock(void) {
    skua_waitgroup_add(&both_locked, 2);
    skua_spawn(NULL, transfer, &savings);
    skua_spawn(NULL, transfer, &current);
    while (skua_pool_wait(NULL, SKUA_SEC(1)) == -ETIMEDOUT) skua_pool_dump(NULL, STDERR_FILENO);
}

static _Atomic uint64_t checksum;

KEPT uint64_t scramble(uint64_t seed, long rounds) {
    volatile uint64_t value = seed; /* a function that needs no stack gets no frame pointer */
    for (long i = 0; i < rounds; i++) value = (value ^ value >> 31) * 0x9e3779b97f4a7c15 + 1;
    return value;
}

static void serve_request(void *arg) {
    (void)arg;
    for (int step = 0; step < 20 && skua_sleep(SKUA_MS(10)) == 0; step++) checksum += scramble(checksum, 10000);
}

static void build_report(void *arg) {
    (void)arg;
    skua_task_set_name("monthly report");
    for (int page = 0; page < 20 && skua_sleep(SKUA_MS(1)) == 0; page++) checksum += scramble(checksum, 5000000);
}

static void hot_task(void) {
    for (int i = 0; i < 50; i++) skua_spawn(NULL, serve_request, NULL);
    skua_spawn(NULL, build_report, NULL);
}

static void hot_for_ever(void) {
    do hot_task();
    while (skua_pool_wait(NULL, SKUA_FOREVER) == 0);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
KEPT int descend(int depth) {
    volatile int locals[256] = {depth};
    return depth == 0 ? 0 : descend(depth - 1) + locals[0];
}

static void parse(void *arg) {
    (void)arg;
    printf("%d\n", descend(1000000));
}

static void overflow(void) { skua_spawn(NULL, parse, NULL); }

static void look_up(void *missing) { printf("%d\n", *(int *)missing); }

static void null_pointer(void) { skua_spawn(NULL, look_up, NULL); }

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*start)(void);
    } troubles[] = {{"deadlock", deadlock},
                    {"hot", hot_task},
                    {"busy", hot_for_ever},
                    {"overflow", overflow},
                    {"null", null_pointer}};
    for (size_t i = 0; argc == 2 && i < sizeof troubles / sizeof *troubles; i++) {
        if (strcmp(argv[1], troubles[i].name) != 0) continue;
        troubles[i].start();
        return skua_pool_wait(NULL, SKUA_FOREVER) == 0 ? 0 : 1;
    }
    fputs("usage: troubles deadlock|hot|busy|overflow|null\n", stderr);
    return 2;
}
