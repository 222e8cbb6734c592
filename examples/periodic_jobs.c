/* Runs periodic jobs until SIGTERM or SIGINT. Then no new run starts, runs in progress get half a second to finish, and
 * those that need longer are cancelled and clean up. */
#include <signal.h>
#include <skua/skua.h>
#include <stdio.h>
#include <string.h>

static void heartbeat(void *arg) {
    (void)arg;
    puts("heartbeat");
}

static void back_up(void *arg) {
    (void)arg;
    puts("backup: started");
    if (skua_sleep(SKUA_SEC(60)) == 0) { /* stands for the work */
        puts("backup: done");
        return;
    }
    skua_shield_begin(); /* the clean-up has to wait too, which a cancelled task otherwise cannot */
    if (skua_sleep(SKUA_MS(10)) == 0) puts("backup: rolled back");
    skua_shield_end();
}

int main(void) {
    setlinebuf(stdout);
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop, NULL); /* before the pool, whose workers get this mask */

    skua_pool *pool = NULL;
    skua_timer *timers[2] = {NULL, NULL};
    int status = skua_pool_create(&pool, NULL);
    if (status == 0) status = skua_schedule_fixed_rate(&timers[0], pool, 0, SKUA_MS(100), heartbeat, NULL);
    if (status == 0) status = skua_schedule_fixed_delay(&timers[1], pool, 0, SKUA_SEC(3600), back_up, NULL);
    if (status == 0) {
        int received;
        sigwait(&stop, &received);
        if (skua_pool_close(pool, SKUA_MS(500)) == -ETIMEDOUT) puts("cancelling what is left");
    } else {
        fprintf(stderr, "periodic_jobs: %s\n", strerror(-status));
    }
    skua_pool_destroy(pool);
    for (int i = 0; i < 2; i++) skua_timer_destroy(timers[i]);
    puts("stopped");
    return status == 0 ? 0 : 1;
}
