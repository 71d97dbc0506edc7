/* affinity.h - sets of CPUs. */
#ifndef RQ_OS_AFFINITY_H
#define RQ_OS_AFFINITY_H

#include <ringq/runtime.h>
#include <sched.h>

/* The kernel refuses a mask smaller than its own. */
struct rq_affinity {
    cpu_set_t sets[RQ_CPUS_MAX / CPU_SETSIZE];
};

/* Read a list such as "0-3,8". Return: how many CPUs it names; 0 if it is no such list. */
int rq_affinity_parse(struct rq_affinity *mask, const char *list);

static inline bool rq_affinity_equal(const struct rq_affinity *a, const struct rq_affinity *b)
{
    return CPU_EQUAL_S(sizeof *a, a->sets, b->sets);
}

#endif
