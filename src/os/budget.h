/* budget.h - how many CPUs the process can keep busy. */
#ifndef RQ_OS_BUDGET_H
#define RQ_OS_BUDGET_H

struct rq_budget {
    int cpus;     /* the lesser of the next two, rounded up */
    int affinity; /* the CPUs that the main thread may run on */
    double quota; /* in CPUs; 0 if there is none */
};

struct rq_budget rq_budget_measure(void);

#endif
