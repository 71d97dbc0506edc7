/* spin.h - decides whether a thread that must wait spins first. */
#ifndef RQ_SCHED_CORE_SPIN_H
#define RQ_SCHED_CORE_SPIN_H

#include "base/compiler.h"

/* One thread's account. Zero is a thread that has not waited yet. */
struct rq_spin_budget {
    int64_t debt_ns;
};

struct rq_spin {
    struct rq_spin_budget *budget;
    const atomic_int *partner_cpu; /* where the awaited thread last ran, or NULL */
    uint64_t start, now, end;
};

/* It never spins toward a @deadline that is near, since that would not come any sooner. */
struct rq_spin rq_spin_begin(struct rq_spin_budget *budget, const atomic_int *partner_cpu,
                             uint64_t deadline);

/* Pass a moment and update .now. Return: false once it is time to sleep. */
bool rq_spin_on(struct rq_spin *spin);

/* The spin is over. @succeeded says that it has spared the thread a sleep. */
void rq_spin_end(struct rq_spin *spin, bool succeeded);

#endif
