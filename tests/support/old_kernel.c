#include "support/old_kernel.h"

#include "support/check.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ADVICE_GUARD_INSTALL = 102, ANY_ARGUMENT = -1 };

/* Has system call `number` end at once with `error`, if its third argument is `third`. */
static void answer(uint32_t number, int third, uint32_t error) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)third, 0, third != ANY_ARGUMENT),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {LENGTH(steps), steps};
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL));
    const long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter);
    if (result < 0 && errno == ENOSYS) cr_skip_test("there is no seccomp here");
    OK(result);
}

void old_kernel_without(unsigned features) {
    if (features & KERNEL_GUARD_REGIONS) {
        answer(SYS_madvise, ADVICE_GUARD_INSTALL, EINVAL);
        answer(SYS_process_madvise, ANY_ARGUMENT, EBADF); /* such a kernel has no name for the caller's own pidfd */
    }
    if (features & KERNEL_PROCESS_MADVISE) answer(SYS_process_madvise, ANY_ARGUMENT, ENOSYS);
    if (features & KERNEL_EPOLL_PWAIT2) answer(SYS_epoll_pwait2, ANY_ARGUMENT, ENOSYS);
}

void old_kernel_ignoring_guard_regions(void) {
    answer(SYS_madvise, ADVICE_GUARD_INSTALL, 0);
    old_kernel_without(KERNEL_PROCESS_MADVISE);
}
