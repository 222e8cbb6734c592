/* Deferred reclamation, for memory that thieves may still be reading. Any thread may read without registering. */
#ifndef SKUA_OS_RCU_H
#define SKUA_OS_RCU_H

/* A read section stays on its thread and never waits. */
void skua__rcu_read_begin(void);
void skua__rcu_read_end(void);

/* Returns once every read section that had begun has ended. */
void skua__rcu_synchronize(void);

#endif
