#include "os/pages.h"

#include "os/file.h"
#include "os/keep_errno.h"
#include "os/valgrind.h"

#include <linux/futex.h>
#include <skua/internal/atomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than the headers of the distributions that Skua builds on. */
enum {
    ADVICE_POPULATE_WRITE = 23, /* Linux 5.14 */
    ADVICE_GUARD_INSTALL = 102, /* 6.13 */
    PIDFD_OF_CALLER = -10000,   /* 6.15 */
};

typedef enum support { UNTRIED, SUPPORTED, UNSUPPORTED } support;

/* Written by whichever threads find out; they all find the same. */
static SKUA__ATOMIC(support) guard_regions;
static SKUA__ATOMIC(support) batched_advice;

size_t skua__page_size(void) { return (size_t)getpagesize(); }

size_t skua__pages_room(void) {
    SKUA__KEEP_ERRNO();
    struct rlimit limit;
    char pages_mapped[32];
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return SIZE_MAX;
    if (!skua__file_read("/proc/self/statm", pages_mapped, sizeof pages_mapped)) return SIZE_MAX;
    const size_t mapped = strtoul(pages_mapped, NULL, 10) * skua__page_size();
    return limit.rlim_cur > mapped ? limit.rlim_cur - mapped : 0;
}

char *skua__pages_map(size_t size) {
    SKUA__KEEP_ERRNO();
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) return NULL;
    madvise(memory, size, MADV_NOHUGEPAGE);
    /* The parts of a split mapping merge again only if they share an anon_vma, which the first write creates. */
    ((volatile char *)memory)[size - 1] = 0;
    return memory;
}

void skua__pages_unmap(char *memory, size_t size) {
    SKUA__KEEP_ERRNO();
    munmap(memory, size);
}

/* All in one system call, or false. */
static bool advise_together(const struct iovec *ranges, size_t count, int advice) {
    if (count < 2 || skua__load(&batched_advice, relaxed) == UNSUPPORTED) return false;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += ranges[i].iov_len;
    const long advised = syscall(SYS_process_madvise, PIDFD_OF_CALLER, ranges, count, advice, 0);
    if (advised < 0 && (errno == ENOSYS || errno == EBADF || errno == EPERM)) {
        skua__store(&batched_advice, UNSUPPORTED, relaxed);
    }
    return advised == (long)total;
}

static bool advise(const struct iovec *ranges, size_t count, int advice) {
    if (advise_together(ranges, count, advice)) return true;
    bool all = true;
    for (size_t i = 0; i < count; i++) all &= madvise(ranges[i].iov_base, ranges[i].iov_len, advice) == 0;
    return all;
}

void skua__pages_prefault(void *start, size_t size) {
    SKUA__KEEP_ERRNO();
    const size_t lead = (uintptr_t)start % skua__page_size();
    madvise((char *)start - lead, lead + size, ADVICE_POPULATE_WRITE);
}

void skua__pages_discard(const struct iovec *ranges, size_t count) {
    SKUA__KEEP_ERRNO();
    advise(ranges, count, MADV_DONTNEED);
}

/* Emulators accept advice that they ignore, so the first guard is tried out: have the kernel compare a word of it. */
static support try_out(const void *guard) {
    return syscall(SYS_futex, guard, FUTEX_WAIT_PRIVATE, 1, NULL) != 0 && errno == EFAULT ? SUPPORTED : UNSUPPORTED;
}

bool skua__pages_install_guards(const struct iovec *ranges, size_t count) {
    SKUA__KEEP_ERRNO();
    if (RUNNING_ON_VALGRIND) return false; /* it cannot see them, and would read them itself */
    support known = skua__load(&guard_regions, relaxed);
    if (known == UNSUPPORTED || !advise(ranges, count, ADVICE_GUARD_INSTALL)) return false;
    if (known == UNTRIED) {
        known = try_out(ranges[0].iov_base);
        skua__store(&guard_regions, known, relaxed);
    }
    return known == SUPPORTED;
}

static bool protect(struct iovec range, int protection) {
    SKUA__KEEP_ERRNO();
    return mprotect(range.iov_base, range.iov_len, protection) == 0;
}

bool skua__pages_forbid(struct iovec range) { return protect(range, PROT_NONE); }
bool skua__pages_allow(struct iovec range) { return protect(range, PROT_READ | PROT_WRITE); }
