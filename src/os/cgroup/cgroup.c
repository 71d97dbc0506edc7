/* cgroup.c - finds the program's group and its quota, without libcgroup: version 2.0 cannot name
 * a process's group on v2, and it ignores that a container's mount begins below the root. */
#include "os/cgroup/cgroup.h"

#include "base/text.h"
#include "os/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool lists_cpu(const char *list)
{
    return rq_has_word(list, ",", "cpu");
}

/* "3:cpu,cpuacct:/path" on v1. Where no such line comes, "0::/path" counts. */
static bool match_membership(char *line, void *context)
{
    struct rq_cgroup *own = context;
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line || strlen(line) >= sizeof own->path)
        return false;
    int version = !*controllers ? 2 : lists_cpu(controllers);
    if (version) {
        own->version = version;
        (void)snprintf(own->path, sizeof own->path, "%s", strcmp(line, "/") == 0 ? "" : line);
    }
    return version == 1;
}

/* mountinfo writes a space as \040. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return text;
}

/* "37 36 0:33 /root /mount/point rw - cgroup source rw,cpu" */
static bool match_mount(char *line, void *context)
{
    struct rq_cgroup *own = context;
    const char *type = own->version == 1 ? " - cgroup " : " - cgroup2 ";
    if (!strstr(line, type) || (own->version == 1 && !lists_cpu(strrchr(line, ' ') + 1)))
        return false;
    char *root = NULL;
    for (int field = 0; field < 4; field++)
        root = strsep(&line, " ");
    char *mount = strsep(&line, " ");
    if (!mount)
        return false;

    size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(unescape(root));
    if (strncmp(own->path, root, hidden) != 0 || (own->path[hidden] && own->path[hidden] != '/'))
        return false;
    size_t mount_length = strlen(unescape(mount)), rest = strlen(own->path + hidden) + 1;
    if (mount_length + rest > sizeof own->path)
        return false;
    memmove(own->path + mount_length, own->path + hidden, rest);
    memcpy(own->path, mount, mount_length);
    own->mount_length = mount_length;
    return true;
}

bool rq_cgroup_is_ringqs(const char *name)
{
    if (strncmp(name, RQ_CGROUP_PREFIX, strlen(RQ_CGROUP_PREFIX)) != 0)
        return false;
    name += strlen(RQ_CGROUP_PREFIX);
    size_t digits = strspn(name, "0123456789");
    return digits && (!name[digits] || name[digits] == '/');
}

static void step_out_of_ringqs_groups(struct rq_cgroup *own)
{
    char *start = own->path + own->mount_length, *slash = start + strlen(start);
    for (int level = 0; level < 2 && (slash = memrchr(start, '/', (size_t)(slash - start)));
         level++) {
        if (rq_cgroup_is_ringqs(slash + 1)) {
            *slash = '\0';
            return;
        }
    }
}

bool rq_cgroup_locate(struct rq_cgroup *own)
{
    /* The supervisor comes here, and must not wait for stdio's list of streams. /proc/self says
     * nothing true once the main thread has ended. */
    char text[PATH_MAX + 256];
    own->version = 0;
    rq_file_find_line("/proc/thread-self/cgroup", text, sizeof text, match_membership, own);
    /* A group outside the process's cgroup namespace is "/../name". */
    if (!own->version || strncmp(own->path, "/..", 3) == 0 ||
        !rq_file_find_line("/proc/thread-self/mountinfo", text, sizeof text, match_mount, own))
        return false;
    step_out_of_ringqs_groups(own);
    return true;
}

/* No limit is "max 100000" on v2 and "-1" on v1. Return: -1 if it cannot be read. */
static double quota_in(int dir, int version)
{
    char text[64], *rest;
    int err = rq_file_read(dir, version == 1 ? "cpu.cfs_quota_us" : "cpu.max", text, sizeof text);
    if (err)
        return err == -ENOENT ? 0 : -1;
    long long quota = strtoll(text, &rest, 10);
    if (quota <= 0)
        return 0;
    if (version == 1)
        (void)rq_file_read(dir, "cpu.cfs_period_us", rest = text, sizeof text);
    long long period = strtoll(rest, NULL, 10);
    return period > 0 ? (double)quota / (double)period : -1;
}

double rq_cgroup_quota(const struct rq_cgroup *own)
{
    struct rq_cgroup group = *own;
    double tightest = 0;
    for (;;) {
        int dir = open(group.path, O_PATH | O_CLOEXEC);
        double quota = dir < 0 ? -1 : quota_in(dir, group.version);
        if (tightest == 0 || (quota > 0 && (tightest < 0 || quota < tightest)))
            tightest = quota;
        if (dir >= 0)
            close(dir);
        char *slash = strrchr(group.path + group.mount_length, '/');
        if (!slash)
            return tightest;
        *slash = '\0';
    }
}
