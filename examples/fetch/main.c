/* Fetches the URLs on standard input, one a line, with one task each and a limiter over them all.
 *
 * Prints "STATUS BYTES URL" for each as it ends. Exits with 1 if any could not be fetched or had a status of 400 or
 * more, and with 2 if it cannot start. */
#include "../program.h"
#include "download.h"

#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_FAILURES = 1 };

static const char usage[] =
    "Usage: fetch [OPTION]... < URLS\n"
    "  --limit N      transfers at once (8); SIGUSR1 adds one, SIGUSR2 takes one away, 0 pauses\n"
    "  --timeout MS   for each transfer (30000)\n"
    "  --output DIR   keep each body, as DIR/LINE_NUMBER\n";

static long first_limit = 8, timeout = 30000;
static const char *directory;
static skua_limiter *transfers;
static atomic_uint_least64_t done, failed, bytes;

typedef struct entry {
    size_t line;
    char *url;
} entry;

/* With --output, a body that is cut short leaves no file. */
static bool download_to_file(download *transfer, size_t line) {
    char *path = NULL;
    require(asprintf(&path, "%s/%zu", directory, line) < 0 ? -ENOMEM : 0, "cannot go on");
    transfer->copy = fopen(path, "wbe");
    bool is_whole = transfer->copy && download_run(transfer);
    if (!transfer->copy || fclose(transfer->copy) != 0) {
        snprintf(transfer->error, sizeof transfer->error, "%s: %s", path, strerror(errno));
        is_whole = false;
    }
    if (transfer->copy && !is_whole) unlink(path);
    free(path);
    return is_whole;
}

static void fetch_one(void *arg) {
    entry *const wanted = arg;
    download transfer = {.url = wanted->url};
    const int64_t outer = skua_deadline_push(SKUA_MS(timeout));
    const bool is_whole = directory ? download_to_file(&transfer, wanted->line) : download_run(&transfer);
    skua_deadline_pop(outer);

    flockfile(stderr); /* keeps the progress line out; nothing here parks, so the thread stays the same */
    fputs(erase, stderr);
    if (is_whole) printf("%ld %" PRIu64 " %s\n", transfer.status, transfer.bytes, wanted->url);
    if (!is_whole) fprintf(stderr, "fetch: %s: %s\n", wanted->url, transfer.error);
    funlockfile(stderr);
    bytes += transfer.bytes;
    failed += !is_whole || transfer.status >= 400;
    done++;
    free(wanted->url);
    free(wanted);
}

static void show_progress(void *unused) {
    (void)unused;
    fprintf(stderr, "%s%" PRIu64 " done, %" PRIu64 " failed, %zu running, limit %zu, %.1f MB", erase, (uint64_t)done,
            (uint64_t)failed, skua_limiter_count(transfers), skua_limiter_max(transfers), (double)bytes / 1e6);
}

static void follow_signals(void *signals) {
    for (struct signalfd_siginfo signal; skua_read(signals, &signal, sizeof signal, SKUA_FOREVER) > 0;) {
        const size_t limit = skua_limiter_max(transfers);
        skua_limiter_set_max(transfers, signal.ssi_signo == SIGUSR1 ? limit + 1 : limit - (limit > 0));
        fprintf(stderr, "%sfetch: the limit is %zu\n", erase, skua_limiter_max(transfers));
    }
    skua_fd_close(signals);
}

/* Call it before there are workers, since they inherit the mask. */
static skua_fd *catch_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    skua_fd *signals = NULL;
    require(skua_fd_adopt(&signals, signalfd(-1, &set, SFD_CLOEXEC)), "cannot catch signals");
    return signals;
}

static void read_options(int argc, char *argv[]) {
    static const struct option options[] = {{"limit", required_argument, NULL, 'l'},
                                            {"timeout", required_argument, NULL, 't'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1 || optind < argc;) {
        switch (letter) {
        case 'l': first_limit = number("limit", 0, INT32_MAX); break;
        case 't': timeout = number("timeout", 1, INT32_MAX); break;
        case 'o': directory = optarg; break;
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        default: fputs(usage, stderr); exit(EXIT_TROUBLE);
        }
    }
}

/* A line is read only when the one before has its permit, so the list may be of any length. */
static void start_transfers(skua_pool *pool) {
    char *text = NULL;
    size_t capacity = 0;
    for (size_t line = 1; getline(&text, &capacity, stdin) >= 0; line++) {
        text[strcspn(text, "\r\n")] = '\0';
        if (!text[0]) continue;
        entry *const wanted = malloc(sizeof *wanted);
        if (wanted) *wanted = (entry){line, strdup(text)};
        require(wanted && wanted->url ? skua_limiter_spawn(transfers, pool, fetch_one, wanted, SKUA_FOREVER) : -ENOMEM,
                "cannot start a transfer");
    }
    require(ferror(stdin) ? -errno : 0, "cannot read the list");
    free(text);
}

int main(int argc, char *argv[]) {
    read_options(argc, argv);
    if (directory && mkdir(directory, 0777) < 0 && errno != EEXIST) require(-errno, directory);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (isatty(STDERR_FILENO)) erase = "\r\033[K";
    skua_fd *const signals = catch_signals();
    require(curl_global_init(CURL_GLOBAL_DEFAULT) ? -EIO : 0, "cannot start libcurl");

    skua_pool *pool = NULL;
    skua_timer *progress = NULL;
    require(skua_pool_create(&pool, &(skua_pool_options){.name = "fetch"}), "cannot make a pool");
    require(skua_limiter_create(&transfers, (size_t)first_limit), "cannot make a limiter");
    require(skua_spawn(pool, follow_signals, signals), "cannot start");
    if (*erase)
        require(skua_schedule_fixed_rate(&progress, pool, 0, SKUA_MS(100), show_progress, NULL), "cannot start");

    start_transfers(pool);
    skua_limiter_wait_zero(transfers, SKUA_FOREVER);

    skua_timer_destroy(progress);
    skua_pool_destroy(pool); /* cancels follow_signals() */
    if (*erase) {
        show_progress(NULL);
        fputc('\n', stderr);
    }
    skua_limiter_destroy(transfers);
    curl_global_cleanup();
    require(ferror(stdout) ? -EIO : 0, "cannot write the results");
    return failed ? EXIT_FAILURES : EXIT_SUCCESS;
}
