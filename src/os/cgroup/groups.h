/* groups.h - the cgroups that ringq makes for one process, below the program's own:
 *
 *   own group           on v2 it stays a plain domain, so that systemd can use own/.control
 *     ringq-pid-N       the "top"; locked with flock() for as long as it is in use
 *       leaf, leaf...   hold the threads; threaded on v2
 *
 * Calls that return an int give 0 or a negative errno. */
#ifndef RQ_OS_CGROUP_GROUPS_H
#define RQ_OS_CGROUP_GROUPS_H

#include "os/cgroup/group_settings.h"

#include <stdint.h>

/* Make the groups whose names and weights are filled in, and move the process into the first.
 * A failure is undone and its cause recorded. ENOENT: no cpu controller. EBUSY: a shared group. */
int rq_groups_create(struct rq_groups *groups);

/* Move the calling thread. It takes no lock of libc's, and no descriptor. */
int rq_groups_enter(const struct rq_groups *groups, int leaf);

/* The same for the one thread of a process that the companion has forked. */
int rq_groups_admit(const struct rq_groups *groups, int leaf, int pid);

/* Move the process back and remove every group that holds no other process. Threads may still be
 * running; those that are ending get @patience_ns. It takes no lock of libc's. */
void rq_groups_remove(const struct rq_groups *groups, uint64_t patience_ns);

void rq_groups_close(struct rq_groups *groups);

/* In a forked child: leave the forking thread's group, and close. */
void rq_groups_forget(struct rq_groups *groups);

#endif
