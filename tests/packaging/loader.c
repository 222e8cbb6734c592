/* Usage: loader LIBRARY
 * A host that loads Skua, unloads it while a task is asleep, and lets a thread that used it exit afterwards. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <skua/skua.h>
#include <stdio.h>
#include <stdlib.h>

static __typeof__(skua_spawn) *spawn;
static __typeof__(skua_sleep) *sleep_for;
static sem_t unloaded, woke;

static void sleep_through_dlclose(void *arg) {
    (void)arg;
    while (sem_trywait(&unloaded) != 0) sleep_for(SKUA_MS(1));
    sem_post(&woke);
}

static void *load_use_and_unload(void *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    *(void **)&spawn = dlsym(library, "skua_spawn");
    *(void **)&sleep_for = dlsym(library, "skua_sleep");
    if (spawn(NULL, sleep_through_dlclose, NULL) != 0 || sleep_for(SKUA_MS(1)) != 0 || dlclose(library) != 0) abort();
    sem_post(&unloaded);
    return NULL;
}

int main(int argc, char *argv[]) {
    pthread_t thread;
    if (argc != 2 || sem_init(&unloaded, 0, 0) != 0 || sem_init(&woke, 0, 0) != 0) return EXIT_FAILURE;
    if (pthread_create(&thread, NULL, load_use_and_unload, argv[1]) != 0) return EXIT_FAILURE;
    return pthread_join(thread, NULL) == 0 && sem_wait(&woke) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
