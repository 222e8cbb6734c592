/* Usage: wc [--speed-up] [--] DIR
 *
 * Counts the lines, words and bytes of the regular files under DIR. A word is a run of bytes between ASCII white
 * space. --speed-up then times the same walk on one worker and on all.
 *
 * Exits with 1 if something could not be read, and with 2 if there was nothing to count. */
#include "../program.h"
#include "walk.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { EXIT_UNREADABLE = 1, MAX_ROUNDS = 5 };

static void keep_best_time(skua_duration *best, skua_pool *pool, const char *path) {
    const int64_t began = skua_now();
    require(walk_tree(&(walk){.quiet = true}, pool, path), "cannot start");
    const skua_duration took = skua_now() - began;
    if (took < *best) *best = took;
}

/* The first walk has filled the page cache, so neither side pays for the disk alone. */
static void print_speed_up(skua_pool *pool, uint64_t workers, const char *path) {
    skua_pool *single = NULL;
    require(skua_pool_create(&single, &(skua_pool_options){.workers = 1, .max_workers = 1}), "cannot make a pool");
    skua_duration on_one = SKUA_FOREVER;
    skua_duration on_all = SKUA_FOREVER;
    const int64_t enough = skua_now() + SKUA_SEC(2);
    for (int round = 0; round < MAX_ROUNDS && skua_now() < enough; round++) {
        keep_best_time(&on_one, single, path);
        keep_best_time(&on_all, pool, path);
    }
    skua_pool_destroy(single);
    printf("speed-up %.2fx (%.1f ms on one worker, %.1f ms on %" PRIu64 ")\n", (double)on_one / (double)on_all,
           (double)on_one / 1e6, (double)on_all / 1e6, workers);
}

int main(int argc, char *argv[]) {
    int next = 1;
    const bool speed_up = next < argc && strcmp(argv[next], "--speed-up") == 0;
    if (speed_up) next++;
    if (next < argc && strcmp(argv[next], "--") == 0) next++;
    if (next != argc - 1) {
        fputs("usage: wc [--speed-up] [--] DIR\n", stderr);
        return EXIT_TROUBLE;
    }
    const char *path = argv[next];
    struct stat status;
    require(stat(path, &status) == 0 ? 0 : -errno, path);
    require(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode) ? 0 : -ENOTDIR, path);

    skua_pool *pool = NULL;
    require(skua_pool_create(&pool, &(skua_pool_options){.name = "wc"}), "cannot make a pool");
    skua_pool_stats fresh;
    skua_pool_get_stats(pool, &fresh);

    walk result = {0};
    require(walk_tree(&result, pool, path), "cannot start");
    printf("files %" PRIu64 "\nlines %" PRIu64 "\nwords %" PRIu64 "\nbytes %" PRIu64 "\n", result.sum.files,
           result.sum.lines, result.sum.words, result.sum.bytes);
    if (speed_up) print_speed_up(pool, fresh.threads, path);
    skua_pool_destroy(pool);

    require(fflush(stdout) == 0 ? 0 : -errno, "cannot write");
    return result.unreadable ? EXIT_UNREADABLE : EXIT_SUCCESS;
}
