/* Makes the kernel answer as an older one would, so that tests reach the fall-backs in the shipped code. */
#ifndef SKUA_TESTS_OLD_KERNEL_H
#define SKUA_TESTS_OLD_KERNEL_H

#ifdef __cplusplus
extern "C" {
#endif

enum kernel_feature {
    KERNEL_GUARD_REGIONS = 1,   /* madvise(MADV_GUARD_INSTALL) gives EINVAL */
    KERNEL_PROCESS_MADVISE = 2, /* ENOSYS */
    KERNEL_EPOLL_PWAIT2 = 4,    /* ENOSYS */
    KERNEL_ALL_FEATURES = 7,
};

/* Takes the features away from every thread of the test's process, for good. Skips the test where there is no seccomp,
 * as under qemu-user, so call it on the test's own thread. */
void old_kernel_without(unsigned features);

/* Has MADV_GUARD_INSTALL report success and do nothing, as an emulator does. */
void old_kernel_ignoring_guard_regions(void);

#ifdef __cplusplus
}
#endif
#endif
