/* cgroup.h - finds the program's own group under the cpu controller, and its quota. */
#ifndef RQ_OS_CGROUP_CGROUP_H
#define RQ_OS_CGROUP_CGROUP_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* With a process id, the name of the group that ringq makes for that process. */
#define RQ_CGROUP_PREFIX "ringq-pid-"

struct rq_cgroup {
    int version;         /* 1 or 2 */
    size_t mount_length; /* this much of .path is the mount point */
    char path[PATH_MAX];
};

/* The group that the program was started in, also if ringq has since moved it or its parent.
 * Return: false if no mount shows it. */
bool rq_cgroup_locate(struct rq_cgroup *own);

/* Whether ringq gave a group this name. It may go on with a slash. */
bool rq_cgroup_is_ringqs(const char *name);

/* The tightest quota of @own and its visible ancestors, in CPUs; 0 if there is none, or -1
 * if none was found but some could not be read. */
double rq_cgroup_quota(const struct rq_cgroup *own);

#endif
