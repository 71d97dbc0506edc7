/* spin.h - decides whether a thread that must wait spins first: only while that has lately paid. */
#ifndef RQ_SCHED_SPIN_H
#define RQ_SCHED_SPIN_H

#include "base/compiler.h"

/* One thread's history. Zero is a thread that has not waited yet. */
struct rq_spin_habit {
    bool discouraged; /* its last wait was long */
    uint8_t failures; /* spins in a row that ended in sleep */
    uint8_t skips;    /* waits to sit out before it tries again */
};

struct rq_spin {
    struct rq_spin_habit *habit;
    const atomic_int *partner_cpu; /* where the awaited thread last ran, or NULL */
    uint64_t start, now, end;
    bool tried;
};

struct rq_spin rq_spin_begin(struct rq_spin_habit *habit, const atomic_int *partner_cpu);

/* Pass a moment and update .now. Return: false once it is time to sleep. */
bool rq_spin_on(struct rq_spin *spin);

/* The wait is over; learn from it. */
void rq_spin_end(const struct rq_spin *spin, bool slept);

#endif
