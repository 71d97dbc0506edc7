/* group_settings.h - describes a process's groups (see groups.h), and writes their settings. */
#ifndef RQ_OS_CGROUP_GROUP_SETTINGS_H
#define RQ_OS_CGROUP_GROUP_SETTINGS_H

#include "base/error.h"
#include "os/cgroup/cgroup.h"

#include <stdio.h>

#define RQ_NO_LIBCGROUP "ringq was built without libcgroup"

enum {
    RQ_LEAVES = 8
};

struct rq_leaf {
    const char *name;
    int weight;     /* to begin with, on v2's scale */
    int threads_fd; /* its list of threads, open for writing */
};

struct rq_groups {
    struct rq_leaf leaves[RQ_LEAVES]; /* the first takes the threads that exist */
    int top_weight;
    int companion; /* a process that moves in and out with this one, or 0 */

    struct rq_cgroup own;
    char top_name[32];
    int pid;
    int own_dir, top_dir;
    int child_threads_fd; /* the same for the group that a forked child joins */
    bool entered;         /* the process has left its own group */
    bool keeps_cpu; /* v2: the own group is the root, and gave its children cpu before we came */
};

enum {
    RQ_SHORT_PATH = 96
};

static inline bool rq_groups_are_v2(const struct rq_groups *groups)
{
    return groups->own.version == 2;
}

static inline const char *rq_path_join(char path[RQ_SHORT_PATH], const char *dir, const char *file)
{
    (void)snprintf(path, RQ_SHORT_PATH, "%s/%s", dir, file);
    return path;
}

/* Return: @err, with its cause recorded unless it is 0. */
static inline int rq_groups_explain(const struct rq_groups *groups, int err, const char *step)
{
    if (err)
        rq_set_errorf("cannot %s (%s) in %s", step, rq_errno_text(-err), groups->own.path);
    return err;
}

/* Before the next two. The cause of a failure is recorded. */
int rq_libcgroup_start(const struct rq_groups *groups);

/* Write @file in a leaf, or with "" in the top. With no @file, create the group. */
int rq_libcgroup_write(const struct rq_groups *groups, const char *leaf, const char *file,
                       const char *value);

/* Likewise for the weight, on v2's scale. The cause of a failure is recorded. */
int rq_libcgroup_write_weight(const struct rq_groups *groups, const char *leaf, int weight);

/* Set a leaf's weight. The cause of a failure is recorded. */
int rq_groups_set_weight(const struct rq_groups *groups, int leaf, int weight);

/* What the kernel has; 0 if that cannot be read. */
int rq_groups_weight(const struct rq_groups *groups, int leaf);

/* As rq_groups_set_weight(), but it takes no lock of libc's and records no cause. */
int rq_groups_write_weight(const struct rq_groups *groups, int leaf, int weight);

/* Likewise for `cpu.idle`. An idle group takes no weight; before Linux 5.15 it keeps its own. */
void rq_groups_set_idle(const struct rq_groups *groups, int leaf, bool is_idle);

#endif
