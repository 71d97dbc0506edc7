/* worker.h - what a worker publishes to other folders. Its struct is never freed. */
#ifndef RQ_SCHED_CORE_WORKER_H
#define RQ_SCHED_CORE_WORKER_H

#include "sched/core/strand.h"

#include <time.h>

/*  VACANT --a thread starts--> AWAKE <--> IDLE    asleep for want of work
 *    ^                          |  ^
 *    +---it retires, or ENDED---+  +----> PARKED  its task waits, and another takes its place
 * A thread that ends because the runtime stops is ENDED until it has been joined. */
enum rq_activity {
    RQ_VACANT,
    RQ_AWAKE,
    RQ_IDLE,
    RQ_PARKED,
    RQ_ENDED
};

/* What has been done to a worker's thread for a higher class; see raise.c. The supervisor's. */
struct rq_raise {
    uint8_t owed;          /* in this round, or 0 */
    atomic_bool is_raised; /* a hint that the worker reads */
    bool is_starved;
    int held_tid;                 /* its thread, while that is kept off a CPU */
    struct rq_affinity *affinity; /* or NULL: what that had before */
    uint64_t seen_at, cpu_ns;     /* a reading of its CPU clock; .seen_at is 0 without one */
};

/* Only the worker writes these. Unless a comment says more, the atomics order nothing. */
struct rq_worker {
    rq_qos qos; /* constant, as is the next */
    int index;
    unsigned tick;                      /* the supervisor's, when it last looked for other work */
    _Atomic(struct rq_strand *) strand; /* the one that it is on; release */
    _Atomic uint64_t turns;             /* how many runnables it has begun */
    _Atomic uint64_t operations;        /* tasks, and fibers' calls: others can go between those */
    _Atomic uint64_t helper_turn;       /* the latest of those that was a helper */
    _Atomic uint64_t loose_begun, loose_ended; /* see lifecycle.h */
    _Atomic uint64_t spawned_ended;            /* for statistics */
    void *deque;                               /* src/graph's */
    atomic_bool wants_ring;                    /* it was within the CPU budget when it started */
    bool has_forked; /* its end would signal a child that uses PR_SET_PDEATHSIG */

    RQ_OWN_LINE _Atomic(enum rq_activity) activity;
    atomic_int tid;          /* 0 without a thread; publishes the next */
    clockid_t cpu_clock;     /* of its thread */
    atomic_bool must_retire; /* the supervisor sets it, then wakes it; pairs with fall_asleep() */
    atomic_uint node;        /* the NUMA node on which it last found work */
    atomic_uint blocked_by;  /* see rq_loan_for_lock() */
    struct rq_raise raise;
    struct rq_worker_time {
        _Atomic uint64_t ended; /* of the threads that it has had */
        _Atomic uint64_t shown; /* readers raise this */
    } cpu, run_delay;           /* see usage.h */
};

/* A thief looks at these first, since their data is on its own node. */
static inline bool rq_worker_is_near(const struct rq_worker *worker, const struct rq_worker *peer)
{
    return rq_load_relaxed(&peer->node) == rq_load_relaxed(&worker->node);
}

/* Return: worker number @index of a class, vacant or not; NULL past the last. */
struct rq_worker *rq_worker_at(rq_qos qos, int index);
int rq_worker_count(rq_qos qos);

/* The same, but NULL also in the vacant slots that a burst has left at the end. */
struct rq_worker *rq_worker_in_use_at(rq_qos qos, int index);

/* NOLINTBEGIN(bugprone-macro-parentheses): the first arguments are declared, not evaluated */
#define rq_each_class(qos) for (rq_qos qos = RQ_QOS_END - 1; qos != RQ_QOS_UNSET; qos--)

#define rq_each_worker(worker, qos)                               \
    for (struct rq_worker *worker = rq_worker_at(qos, 0); worker; \
         worker = rq_worker_at(qos, worker->index + 1))

#define rq_each_worker_in_use(worker, qos)                               \
    for (struct rq_worker *worker = rq_worker_in_use_at(qos, 0); worker; \
         worker = rq_worker_in_use_at(qos, worker->index + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
