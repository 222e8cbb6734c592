/* /proc/self/cgroup names the process's group in each hierarchy, and /proc/self/mountinfo says where a hierarchy, or
 * a part of it, can be seen. Whatever is missing or malformed sets no limit. */
#include "os/cpus.h"

#include "os/file.h"
#include "os/keep_errno.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum cgroup_version { CGROUP_V1, CGROUP_V2 } cgroup_version;

typedef struct cgroup_mount {
    const char *group; /* the group that appears at `point` */
    const char *point;
} cgroup_mount;

static unsigned min_cpus(unsigned a, unsigned b) { return a < b ? a : b; }

/* The positive number that is all of `text`, or else 0. */
static long long parse_positive(const char *text) {
    if (!text) return 0;
    char *end = NULL;
    const long long number = strtoll(text, &end, 10);
    return number > 0 && (*end == '\0' || *end == '\n') ? number : 0;
}

static bool list_has_cpu(char *list) {
    for (const char *item; (item = strsep(&list, ","));) {
        if (strcmp(item, "cpu") == 0) return true;
    }
    return false;
}

/* mountinfo writes white space and backslashes as three octal digits after a backslash. */
static const char *unescape(char *text) {
    char *out = text;
    for (const char *in = text; *in; out++) {
        if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 4;
        } else {
            *out = *in++;
        }
    }
    *out = '\0';
    return text;
}

static bool read_setting(const char *directory, const char *name, char *text, size_t size) {
    char *path = NULL;
    if (asprintf(&path, "%s/%s", directory, name) < 0) return false;
    const bool found = skua__file_read(path, text, size);
    free(path);
    return found;
}

static char *read_process_file(const char *root, const char *name) {
    char *path = NULL;
    if (asprintf(&path, "%s/proc/self/%s", root, name) < 0) return NULL;
    char *const text = skua__file_read_all(path);
    free(path);
    return text;
}

static unsigned directory_cpus(const char *directory, cgroup_version version) {
    char text[64];
    long long quota = 0;
    long long period = 0;
    if (version == CGROUP_V1) {
        if (read_setting(directory, "cpu.cfs_quota_us", text, sizeof text)) quota = parse_positive(text);
        if (read_setting(directory, "cpu.cfs_period_us", text, sizeof text)) period = parse_positive(text);
    } else if (read_setting(directory, "cpu.max", text, sizeof text)) {
        char *rest = text;
        quota = parse_positive(strsep(&rest, " "));
        period = parse_positive(rest);
    }
    if (!quota || !period) return UINT_MAX;
    const long long cpus = (quota - 1) / period + 1;
    return cpus < UINT_MAX ? (unsigned)cpus : UINT_MAX;
}

/* Walks from `group` up to the mount point, if the mount shows that group at all. */
static unsigned mount_cpus(const char *root, cgroup_mount mount, const char *group, cgroup_version version) {
    const size_t hidden = strcmp(mount.group, "/") == 0 ? 0 : strlen(mount.group);
    if (strncmp(group, mount.group, hidden) != 0 || (group[hidden] != '/' && group[hidden] != '\0')) return UINT_MAX;
    char *directory = NULL;
    if (asprintf(&directory, "%s%s%s", root, mount.point, group + hidden) < 0) return UINT_MAX;
    char *const below_point = directory + strlen(root) + strlen(mount.point);
    unsigned cpus = directory_cpus(directory, version);
    for (char *slash; (slash = strrchr(below_point, '/'));) {
        *slash = '\0';
        cpus = min_cpus(cpus, directory_cpus(directory, version));
    }
    free(directory);
    return cpus;
}

/* A line is "id parent device group point options [tags...] - type source type-options". */
static bool parse_mount(char *line, cgroup_version version, cgroup_mount *out) {
    char *tail = strstr(line, " - ");
    if (!tail) return false;
    *tail = '\0';
    tail += strlen(" - ");
    if (strcmp(strsep(&tail, " "), version == CGROUP_V1 ? "cgroup" : "cgroup2") != 0) return false;
    strsep(&tail, " ");
    if (version == CGROUP_V1 && !list_has_cpu(tail)) return false;
    for (int skipped = 0; skipped < 3; skipped++) strsep(&line, " ");
    char *group = strsep(&line, " ");
    char *point = strsep(&line, " ");
    if (!group || !point) return false;
    *out = (cgroup_mount){unescape(group), unescape(point)};
    return true;
}

static unsigned group_cpus(const char *root, const char *group, cgroup_version version) {
    char *const mounts = read_process_file(root, "mountinfo");
    unsigned cpus = UINT_MAX;
    for (char *lines = mounts, *line; (line = strsep(&lines, "\n"));) {
        cgroup_mount mount;
        if (parse_mount(line, version, &mount)) cpus = min_cpus(cpus, mount_cpus(root, mount, group, version));
    }
    free(mounts);
    return cpus;
}

unsigned skua__cgroup_cpus(const char *root) {
    SKUA__KEEP_ERRNO();
    char *const groups = read_process_file(root, "cgroup");
    unsigned cpus = UINT_MAX;
    for (char *lines = groups, *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":"); /* "id:controllers:group", with no controllers in version 2 */
        char *controllers = strsep(&line, ":");
        const char *group = line;
        if (!controllers || !group) continue;
        const cgroup_version version = *controllers ? CGROUP_V1 : CGROUP_V2;
        if (version == CGROUP_V2 || list_has_cpu(controllers)) cpus = min_cpus(cpus, group_cpus(root, group, version));
    }
    free(groups);
    return cpus;
}

unsigned skua__default_workers(const skua__thread_attributes *attributes) {
    SKUA__KEEP_ERRNO();
    const long long asked = parse_positive(secure_getenv("SKUA_WORKERS"));
    if (asked && asked <= INT_MAX) return (unsigned)asked;
    const int allowed = CPU_COUNT_S(sizeof attributes->cpus, attributes->cpus);
    return min_cpus(allowed ? (unsigned)allowed : 1, skua__cgroup_cpus(""));
}
