/* Runs a model's scenarios, one per seed in rotation. Exits with 0 if all pass, 1 on a finding, 2 on bad usage. */
#include "checker/checker.h"

#include <assert.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static_assert((int)MODEL_THREADS == (int)RELACY_THREADS, "one Relacy thread for each");

enum { HISTORY_SIZE = 1024, DEFAULT_RUNS = 10000, EXIT_USAGE = 2 };

typedef struct history_line {
    unsigned thread;
    const model_site *site;
    const char *event;
    const void *address;
    uint64_t before, after;
} history_line;

static history_line history[HISTORY_SIZE]; /* the latest lines of this run */
static size_t history_count;
static uint64_t seed;
static const model_scenario *scenario;

void history_add(const model_site *site, const char *event, const void *address, uint64_t before, uint64_t after) {
    history[history_count++ % HISTORY_SIZE] = (history_line){relacy_thread(), site, event, address, before, after};
}

static void print_line(const history_line *line) {
    const model_site *site = line->site;
    printf("%*s[%u] ", (int)(4 * line->thread), "", line->thread);
    if (site)
        printf("%s:%d %s(%s) %s ", site->file, site->line, site_operation_name(site), site->object,
               site_order_name(site->order));
    if (line->address) printf("%p: %#" PRIx64 " ", line->address, line->before);
    if (line->after != line->before) printf("-> %#" PRIx64 " ", line->after);
    puts(line->event);
}

void model_fail(const char *format, ...) {
    for (size_t i = history_count > HISTORY_SIZE ? history_count - HISTORY_SIZE : 0; i < history_count; i++)
        print_line(&history[i % HISTORY_SIZE]);
    printf("%s fails with --seed %" PRIu64 " --runs 1: ", scenario->name, seed);
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stdout, format, arguments);
    va_end(arguments);
    puts("");
    (void)fflush(stdout);
    _Exit(EXIT_FAILURE);
}

unsigned model_thread(void) { return relacy_thread(); }
unsigned model_random(unsigned limit) { return relacy_random(limit); }

static void begin_run(uint64_t run_seed) {
    seed = run_seed;
    scenario = &model_scenarios[seed % model_scenario_count];
    history_count = 0;
    memory_begin_run();
    os_begin_run();
    scenario->before();
}

static void run_thread(unsigned index) {
    if (scenario->threads[index]) scenario->threads[index]();
}

static void end_run(void) {
    scenario->after();
    memory_end_run();
}

/* Returns 0 unless `text` is a positive number. */
static uint64_t parse_count(const char *text) {
    char *end = NULL;
    const long long count = strtoll(text, &end, 10);
    return *end || count < 0 ? 0 : (uint64_t)count;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"seed", required_argument, NULL, 's'},
                                            {"runs", required_argument, NULL, 'r'},
                                            {"weaken", required_argument, NULL, 'w'},
                                            {"list-weakenings", no_argument, NULL, 'l'},
                                            {NULL, 0, NULL, 0}};
    uint64_t first_seed = 1;
    uint64_t runs = DEFAULT_RUNS;
    bool understood = true;
    for (int option = 0; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 's': first_seed = parse_count(optarg); break;
        case 'r': runs = parse_count(optarg); break;
        case 'w': sites_weaken(optarg); break;
        case 'l': sites_list_weakenings(); break;
        default: understood = false;
        }
    }
    if (!understood || optind < argc || !first_seed || !runs) {
        (void)fprintf(stderr, "usage: %s [--seed N] [--runs N] [--list-weakenings] [--weaken WEAKENING]\n", argv[0]);
        return EXIT_USAGE;
    }
    static const relacy_program program = {begin_run, run_thread, end_run};
    const char *finding = relacy_run(&program, first_seed, runs);
    if (finding) model_fail("%s", finding);
    return EXIT_SUCCESS;
}
