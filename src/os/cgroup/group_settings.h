/* group_settings.h - what groups.c has libcgroup do, and what the two files share. */
#ifndef RQ_OS_CGROUP_GROUP_SETTINGS_H
#define RQ_OS_CGROUP_GROUP_SETTINGS_H

#include "base/error.h"
#include "os/cgroup/groups.h"

#include <stdio.h>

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

#endif
