/* budget.h - how many CPUs the process can keep busy. */
#ifndef RQ_OS_BUDGET_H
#define RQ_OS_BUDGET_H

struct rq_budget {
    int affinity; /* how many CPUs it may run on */
    double quota; /* in CPUs; 0 if there is none */
};

/* With the main thread's affinity. */
struct rq_budget rq_budget_measure(void);

/* Return: the quota, or @known if it cannot be read, as in a chroot or with no descriptor free. */
double rq_budget_quota(double known);

/* The lesser of the two, rounded up. */
int rq_budget_cpus(struct rq_budget budget);

#endif
