/* getaddrinfo() blocks and cannot be interrupted, so it runs on detached threads that belong to no pool and exit when
 * no query is left. A query lives on its asker's stack. A thread copies the name out, and looks at the query again only
 * if the asker has not left meanwhile; so nobody ever waits for a thread. */
#include "io/resolve.h"

#include "os/keep_errno.h"
#include "os/memory.h"
#include "os/thread.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>

enum { MAX_THREADS = 32 };

/* Under the lock. */
typedef struct query {
    skua__waiter waiter; /* in the queue, until a thread takes it */
    const char *host;
    struct query **holder; /* that thread's pointer to it, which the asker clears as it leaves */
    skua__addresses *answer;
} query;

static skua__lock lock;
static skua__list queue; /* under the lock */
static unsigned threads; /* under the lock */

static void reset_in_child(void) {
    queue = (skua__list){0};
    threads = 0;
    skua__lock_release(&lock);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, reset_in_child); }

static size_t addresses_size(size_t count) { return sizeof(skua__addresses) + count * sizeof(skua__address); }

static skua__addresses *new_addresses(size_t count) {
    skua__addresses *const addresses = skua__alloc(addresses_size(count));
    if (!addresses) return NULL;
    memset(addresses, 0, addresses_size(count));
    addresses->count = count;
    return addresses;
}

void skua__addresses_free(skua__addresses *addresses) {
    if (addresses) skua__free(addresses, addresses_size(addresses->count));
}

static int error_of(int lookup_error) {
    switch (lookup_error) {
    case EAI_NONAME:
    case EAI_NODATA:
    case EAI_ADDRFAMILY: return -ENOENT;
    case EAI_MEMORY: return -ENOMEM;
    case EAI_SYSTEM: return errno && !skua__wait_was_interrupted(-errno) ? -errno : -EAGAIN;
    default: return -EAGAIN;
    }
}

static int look_up(skua__addresses **out, const char *host) {
    struct addrinfo *found = NULL;
    const int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error) return error_of(error);
    size_t count = 0;
    for (const struct addrinfo *entry = found; entry; entry = entry->ai_next) count++;
    *out = new_addresses(count);
    count = 0;
    for (const struct addrinfo *entry = found; entry && *out; entry = entry->ai_next)
        memcpy(&(*out)->each[count++], entry->ai_addr, entry->ai_addrlen);
    freeaddrinfo(found);
    return *out ? 0 : -ENOMEM;
}

/* Called with the lock held; returns with it released. */
static void answer(query *asked) {
    char host[NI_MAXHOST];
    memcpy(host, asked->host, strlen(asked->host) + 1);
    asked->waiter.listed = false;
    asked->holder = &asked;
    skua__lock_release(&lock);

    skua__addresses *addresses = NULL;
    const int status = look_up(&addresses, host);

    skua__lock_take(&lock);
    const bool is_wanted = asked && skua__claim_try(&asked->waiter.task->claim);
    if (asked) asked->holder = NULL;
    if (is_wanted) asked->answer = addresses;
    skua__task *const task = is_wanted ? asked->waiter.task : NULL;
    skua__lock_release(&lock);
    if (task)
        skua__wake(task, status, SKUA__WAKE_LAST);
    else
        skua__addresses_free(addresses);
}

static void *answer_queries(void *unused) {
    pthread_detach(pthread_self());
    skua__thread_prepare("skua-resolve");
    skua__lock_take(&lock);
    for (skua__node *node; (node = skua__list_pop(&queue)); skua__lock_take(&lock))
        answer(SKUA__CONTAINER(node, query, waiter.node));
    threads--;
    skua__lock_release(&lock);
    return unused;
}

static int ask(skua__addresses **out, const char *host, skua__wait *wait) {
    if (host[0] == '\0' || strnlen(host, NI_MAXHOST) == NI_MAXHOST) return -ENOENT;
    if (wait->timeout == SKUA_NOWAIT) return -ETIMEDOUT;
    skua__lock_take(&lock);
    if (threads < MAX_THREADS) {
        skua__thread thread;
        const int status = skua__thread_start(&thread, NULL, answer_queries, NULL);
        if (status == 0) threads++;
        if (threads == 0) {
            skua__lock_release(&lock);
            return status;
        }
    }
    query asked = {.host = host};
    const int result = skua__wait_in(wait, &asked.waiter, &queue, &lock);
    if (skua__wait_was_interrupted(result)) {
        skua__lock_take(&lock);
        if (asked.holder) *asked.holder = NULL;
        skua__lock_release(&lock);
    }
    *out = asked.answer;
    return result;
}

static bool parse(skua__address *out, const char *host) {
    SKUA__KEEP_ERRNO();
    out->any.sa_family = strchr(host, ':') ? AF_INET6 : AF_INET;
    return out->any.sa_family == AF_INET ? inet_pton(AF_INET, host, &out->v4.sin_addr) == 1
                                         : inet_pton(AF_INET6, host, &out->v6.sin6_addr) == 1;
}

int skua__resolve(skua__addresses **out, const char *host, uint16_t port, skua__wait *wait) {
    static_assert(offsetof(struct sockaddr_in, sin_port) == offsetof(struct sockaddr_in6, sin6_port), "one store");
    skua__address numeric = {.v6 = {0}};
    if (parse(&numeric, host)) {
        if (!(*out = new_addresses(1))) return -ENOMEM;
        (*out)->each[0] = numeric;
    } else {
        const int status = ask(out, host, wait);
        if (status < 0) return status;
    }
    for (size_t i = 0; i < (*out)->count; i++) (*out)->each[i].v4.sin_port = htons(port);
    return 0;
}
