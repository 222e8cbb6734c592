#include "os/rcu.h"

#include "support/check.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic(int *) published;
static atomic_bool reading;
static atomic_bool may_finish;
static atomic_bool may_exit; /* exiting takes liburcu's lock, which would order the read in TSan's eyes */

static void read_slowly(UNUSED void *arg) {
    skua__rcu_read_begin();
    const int *value = published;
    reading = true;
    NAP_UNTIL(may_finish);
    nap(SHORT);
    if (value) EQ(*value, 1);
    skua__rcu_read_end();
    NAP_UNTIL(may_exit);
}

Test(rcu, a_grace_period_outlasts_an_unregistered_reader) {
    int value = 1;
    published = &value;
    const pthread_t reader = thread_start(read_slowly, NULL);
    NAP_UNTIL(reading);
    may_finish = true;
    published = NULL;
    skua__rcu_synchronize();
    *(volatile int *)&value = 2;
    may_exit = true;
    thread_join(reader);
}

Test(rcu, a_child_does_not_wait_for_its_parents_readers) {
    const pthread_t reader = thread_start(read_slowly, NULL);
    NAP_UNTIL(reading);
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        skua__rcu_read_begin();
        skua__rcu_read_end();
        skua__rcu_synchronize();
        _exit(0);
    }
    int status = -1;
    EQ(waitpid(child, &status, 0), child);
    OK(status);
    may_finish = true;
    may_exit = true;
    thread_join(reader);
}
