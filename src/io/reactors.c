#include "io/reactors.h"

#include "os/thread.h"

static_assert(offsetof(skua__reactor, poller) == 0, "a pool's poller, or NULL, is cast to its reactor");

static int create_service(skua__service **out, skua_pool *pool) {
    skua__reactor *reactor = NULL;
    const int status = skua__reactor_create(&reactor, pool);
    if (status < 0) return status;
    *out = &reactor->service;
    skua__pool_set_poller(pool, &reactor->poller);
    return 0;
}

static void destroy_service(skua__service *service) {
    skua__reactor_destroy(SKUA__CONTAINER(service, skua__reactor, service));
}

SKUA__ATOMIC(skua__reactor *) skua__shared_reactor; /* written under the lock */
static skua__lock shared_lock;

static void reset_in_child(void) {
    skua__store(&skua__shared_reactor, NULL, relaxed);
    skua__lock_release(&shared_lock);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, reset_in_child); }

__attribute__((noreturn)) static void *run_shared(void *arg) {
    skua__poller *const poller = arg;
    skua__thread_prepare("skua-io");
    for (;;)
        if (poller->main.wait(&poller->main, SKUA__NEVER)) poller->dispatch(poller);
}

/* Under the lock. */
static int start_shared(void) {
    skua__reactor *reactor = NULL;
    int status = skua__reactor_create(&reactor, NULL);
    if (status < 0) return status;
    skua__thread thread;
    status = skua__thread_start(&thread, NULL, run_shared, &reactor->poller);
    if (status < 0)
        skua__reactor_destroy(reactor);
    else
        skua__store(&skua__shared_reactor, reactor, release); /* pairs with skua__reactor_here() */
    return status;
}

int skua__reactor_get(skua__reactor **out) {
    static const skua__service_type type = {.create = create_service, .destroy = destroy_service};
    if (SKUA__LIKELY(*out = skua__reactor_here())) return 0;
    skua_pool *const pool = skua__watching_pool();
    int status = 0;
    if (pool) {
        skua__service *service = NULL;
        status = skua__pool_service(pool, &type, &service);
    } else {
        skua__lock_take(&shared_lock);
        if (!skua__reactor_here()) status = start_shared();
        skua__lock_release(&shared_lock);
    }
    *out = skua__reactor_here();
    return status;
}
