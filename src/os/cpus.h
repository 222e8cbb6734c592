/* How many workers a pool gets by default. */
#ifndef SKUA_OS_CPUS_H
#define SKUA_OS_CPUS_H

/* SKUA_WORKERS if it is a positive number, else the CPUs allowed by affinity and by the cgroup quota. At least 1. */
unsigned skua__default_workers(void);

#endif
