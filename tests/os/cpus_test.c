#include "os/cpus.h"

#include "support/check.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char root[] = "/tmp/skua-cgroup-XXXXXX";

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind, UNUSED struct FTW *walk) {
    return remove(path);
}

static void set_up(void) { CHECK(mkdtemp(root)); }
static void tear_down(void) { OK(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS)); }

TestSuite(cgroup, .init = set_up, .fini = tear_down);

static void put(const char *name, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    CHECK(file);
    fputs(text, file);
    OK(fclose(file));
}

static void join_version_2(void) {
    put("proc/self/cgroup", "0::/parent/leaf\n");
    put("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                               "30 22 0:26 / /cg rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw\n");
}

static unsigned cpus_with(const char *name, const char *text) {
    put(name, text);
    return skua__cgroup_cpus(root);
}

Test(cgroup, version_2_takes_the_tightest_ancestor_rounded_up) {
    join_version_2();
    EQ(cpus_with("cg/parent/leaf/cpu.max", "max 100000\n"), UINT_MAX);
    EQ(cpus_with("cg/parent/leaf/cpu.max", "250000 100000\n"), 3);
    EQ(cpus_with("cg/parent/cpu.max", "200000 100000\n"), 2);
    EQ(cpus_with("cg/parent/leaf/cpu.max", "max 100000\n"), 2);
    EQ(cpus_with("cg/cpu.max", "50000 100000\n"), 1);
}

Test(cgroup, its_mount_is_found_at_any_offset_in_a_long_list) {
    static char mounts[20000];
    join_version_2();
    put("cg/cpu.max", "300000 100000\n");
    for (int width = 4000; width < 19000; width += width < 4100 ? 1 : 4001) {
        snprintf(mounts, sizeof mounts, "22 1 8:1 / /%0*d rw - ext4 a rw\n30 22 0:26 / /cg rw - cgroup2 a rw", width,
                 0);
        EQ(cpus_with("proc/self/mountinfo", mounts), 3);
    }
}

Test(cgroup, version_1_reads_only_the_cpu_controller) {
    put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/parent/leaf\n0::/\n");
    put("proc/self/mountinfo", "31 22 0:27 / /set rw - cgroup cgroup rw,cpuset\n"
                               "32 22 0:28 / /cg rw - cgroup cgroup rw,cpuacct,cpu\n");
    put("set/cpu.cfs_period_us", "100000\n");
    put("set/cpu.cfs_quota_us", "100000\n");
    put("cg/parent/cpu.cfs_period_us", "100000\n");
    put("cg/parent/leaf/cpu.cfs_period_us", "100000\n");
    EQ(cpus_with("cg/parent/leaf/cpu.cfs_quota_us", "-1\n"), UINT_MAX);
    EQ(cpus_with("cg/parent/cpu.cfs_quota_us", "250000\n"), 3);
    EQ(cpus_with("cg/parent/cpu.cfs_quota_us", "200000\n"), 2);
    EQ(cpus_with("cg/parent/leaf/cpu.cfs_quota_us", "50000\n"), 1);
}

Test(cgroup, a_mount_may_show_a_subtree_and_have_any_name) {
    put("proc/self/mountinfo", "30 22 0:26 /pod\\0401 /c\\040g rw - cgroup2 cgroup2 rw\n");
    put("c g/a:b/cpu.max", "400000 100000\n");
    put("c g/cpu.max", "500000 100000\n");
    put("cpu.max", "100000 100000\n");
    EQ(cpus_with("proc/self/cgroup", "0::/pod 1/a:b\n"), 4);
    EQ(cpus_with("proc/self/cgroup", "0::/pod 1\n"), 5);
    EQ(cpus_with("proc/self/cgroup", "0::/pod 12\n"), UINT_MAX);
}

Test(cgroup, missing_or_garbled_files_set_no_limit) {
    errno = EDOM;
    EQ(skua__cgroup_cpus(root), UINT_MAX);
    EQ(errno, EDOM);
    const char *const files[] = {"cg/parent/cpu.max", "proc/self/cgroup", "proc/self/mountinfo"};
    const char *const texts[] = {"",
                                 "\n",
                                 "x",
                                 "100",
                                 "100 0",
                                 "0 100",
                                 "-5 1",
                                 "1x 1",
                                 "0:",
                                 "::",
                                 " - ",
                                 " - cgroup2",
                                 ":",
                                 "1 1x",
                                 "\\0",
                                 "1 - cgroup2 x",
                                 "99999999999999999999999 1"};
    for (size_t file = 0; file < LENGTH(files); file++) {
        join_version_2();
        put(files[0], "100 100\n");
        for (size_t text = 0; text < LENGTH(texts); text++) EQ(cpus_with(files[file], texts[text]), UINT_MAX);
    }
}

Test(default_workers, follow_the_environment_if_valid_else_affinity) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    OK(sched_setaffinity(0, sizeof one, &one));
    skua__thread_attributes own;
    skua__thread_attributes_capture(&own, SKUA__CALLING_THREAD);
    OK(setenv("SKUA_WORKERS", "37", 1));
    EQ(skua__default_workers(&own), 37);
    const char *const invalid[] = {"0", "-1", "x", "", "3x", "4294967299"};
    for (size_t i = 0; i < LENGTH(invalid); i++) {
        OK(setenv("SKUA_WORKERS", invalid[i], 1));
        EQ(skua__default_workers(&own), 1);
    }
}
