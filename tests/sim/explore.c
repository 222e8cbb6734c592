/* Runs random programs under random schedules. docs/verification.md says how to use it. */
#include "programs/world.h"
#include "waits.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS_TO_COVER_ALL = 20000 };

static int usage(const char *program) {
    fprintf(stderr, "usage: %s [--seed FIRST] [--runs COUNT] [--scene NAME] [--trace]\nscenes:", program);
    for (unsigned i = 0; scene_name(i); i++) fprintf(stderr, " %s", scene_name(i));
    fputc('\n', stderr);
    return 2;
}

static bool parse(const char *text, uint64_t *out) {
    char *end = NULL;
    *out = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end;
}

static bool is_scene(const char *name) {
    unsigned index = 0;
    while (scene_name(index) && strcmp(scene_name(index), name) != 0) index++;
    return scene_name(index) != NULL;
}

/* True if the runs have had every number of workers, and every waiting call has waited. */
static bool summarise(const coverage *covered, uint64_t first, uint64_t runs) {
    unsigned counts = 0;
    for (unsigned workers = 1; workers <= MAX_WORKERS; workers++) counts += covered->by_workers[workers] > 0;
    printf("%" PRIu64 " schedules from seed %" PRIu64 " passed: %u of %d worker counts, %" PRIu64 " with faults\n",
           runs, first, counts, MAX_WORKERS, covered->with_faults);
    for (unsigned i = 0; scene_name(i); i++)
        printf("%s%s %" PRIu64, i ? ", " : "  ", scene_name(i), covered->by_scene[i]);
    putchar('\n');
    return waits_report() && counts == MAX_WORKERS;
}

int main(int argc, char **argv) {
    const struct option options[] = {{"seed", required_argument, NULL, 's'},
                                     {"runs", required_argument, NULL, 'r'},
                                     {"scene", required_argument, NULL, 'c'},
                                     {"trace", no_argument, NULL, 't'},
                                     {0}};
    coverage covered = {0};
    uint64_t first = 1;
    uint64_t runs = 1;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 't') sim_traces = true;
        if (option == 'c') covered.only = optarg;
        if (option == '?' || (option == 'c' && !is_scene(optarg)) || (option == 's' && !parse(optarg, &first)) ||
            (option == 'r' && !parse(optarg, &runs)))
            return usage(argv[0]);
    }
    if (optind < argc) return usage(argv[0]);
    sim_replay_scene = covered.only;
    waits_init();
    for (covered.seed = first; covered.seed - first < runs; covered.seed++) sim_run(covered.seed, world_main, &covered);
    if (summarise(&covered, first, runs) || covered.only || runs < RUNS_TO_COVER_ALL) return 0;
    fputs("FAILED: the programs have missed a number of workers, or a waiting call\n", stderr);
    return 1;
}
