/* crawler: fetches a site of N pages from page 0, with a task for each page and at most 64 at a time. A fetch hashes 30
 * to 120 times. Page p links to pages 2p + 1 and 2p + 2, where those exist, and to two at random. Its task marks each
 * link in a shared set, an atomic flag for each page, and starts a task for each that is new. */
#include <stdatomic.h>

#include "programs/programs.h"

enum { LIMIT = 64, LINKS = 4 };

typedef struct site {
    long pages;
    atomic_bool *visited;
    uint64_t *digests;
    skua_group *group;
} site;

typedef struct visit {
    const site *site;
    long page;
} visit;

static uint64_t fetch(long page) { return churn((uint64_t)page, 30 + random_below(page, 91)); }

static long link_of(long page, long k, long pages) {
    return k < 2 ? 2 * page + 1 + k : random_below(page * LINKS + k, pages);
}

static int crawl(void *arg);

static void follow(const site *web, long page) {
    if (page >= web->pages || atomic_exchange(&web->visited[page], true)) return;
    MUST(skua_group_spawn_copy(web->group, crawl, &(visit){web, page}, sizeof(visit)));
}

static int crawl(void *arg) {
    const visit *at = arg;
    at->site->digests[at->page] += fetch(at->page);
    for (long k = 0; k < LINKS; k++) follow(at->site, link_of(at->page, k, at->site->pages));
    return 0;
}

void run_crawler(long n) {
    const stopwatch start = stopwatch_start();
    site web = {n, calloc((size_t)n, sizeof *web.visited), calloc((size_t)n, sizeof *web.digests), NULL};
    check(web.visited && web.digests, "out of memory");
    skua_limiter *limiter = NULL;
    MUST(skua_limiter_create(&limiter, LIMIT));
    MUST(skua_group_create(&web.group, &(skua_group_options){.limiter = limiter}));
    follow(&web, 0);
    MUST(skua_group_wait(web.group, NULL, SKUA_FOREVER));
    report_ms("crawler", start);

    for (long page = 0; page < n; page++) check(web.digests[page] == fetch(page), "crawler");
    skua_group_destroy(web.group);
    skua_limiter_destroy(limiter);
    free(web.visited);
    free(web.digests);
}
