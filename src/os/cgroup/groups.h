/* groups.h - the cgroups that ringq makes for one process, below the program's own:
 *
 *   own group           on v2 it stays a plain domain, so that systemd can use own/.control
 *     ringq-pid-N       the "top"; locked with flock() for as long as it is in use
 *       leaf, leaf...   hold the threads; threaded on v2
 *
 * Calls that return an int give 0 or a negative errno. */
#ifndef RQ_OS_CGROUP_GROUPS_H
#define RQ_OS_CGROUP_GROUPS_H

#include "os/cgroup/cgroup.h"

#include <stdint.h>

enum {
    RQ_LEAVES = 8
};

struct rq_leaf {
    const char *name;
    int weight; /* to begin with, on v2's scale */
    int door;   /* its list of threads, open for writing */
};

struct rq_groups {
    struct rq_leaf leaves[RQ_LEAVES]; /* the first takes the threads that exist */
    int top_weight;

    struct rq_cgroup own;
    char top_name[32];
    int pid;
    int own_dir, top_dir;
    int childs_door; /* where a forked child goes */
    bool entered;    /* the process has left its own group */
    bool keeps_cpu;  /* v2: the own group is the root, and gave its children cpu before we came */
};

/* Make the groups whose names and weights are filled in, and move the process into the first.
 * A failure is undone and its cause recorded. ENOENT: no cpu controller. EBUSY: a shared group. */
int rq_groups_create(struct rq_groups *groups);

/* Move the calling thread. It takes no lock of libc's, and no descriptor. */
int rq_groups_enter(const struct rq_groups *groups, int leaf);

/* The cause of a failure is recorded. */
int rq_groups_set_weight(const struct rq_groups *groups, int leaf, int weight);

/* What the kernel has; 0 if that cannot be read. */
int rq_groups_weight(const struct rq_groups *groups, int leaf);

/* Move the process back and remove every group that holds no other process. Threads may still be
 * running; those that are ending get @patience_ns. It takes no lock of libc's. */
void rq_groups_remove(const struct rq_groups *groups, uint64_t patience_ns);

void rq_groups_close(struct rq_groups *groups);

/* In a forked child: leave the forking thread's group, and close. */
void rq_groups_forget(struct rq_groups *groups);

#endif
