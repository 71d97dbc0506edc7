/* strand.h - a strand is a stack that code runs on: a fiber, or a thread's own. Waiting and being
 * watched work the same on both, so what they need is kept here. */
#ifndef RQ_SCHED_CORE_STRAND_H
#define RQ_SCHED_CORE_STRAND_H

#include "base/list.h"
#include "sched/core/alarm.h"

struct rq_context;
struct rq_report;
struct rq_traced;
struct rq_worker;

/* What a strand publishes about its running task, and what the supervisor has made of that.
 * Tasks are told apart by .progress. Times are on the watch clock; see ticker.h. */
struct rq_watch {
    /* The task writes these, with release. */
    _Atomic uint64_t progress; /* odd while a task runs */
    _Atomic uint64_t limit_ns; /* that task's own limit, or 0 */
    _Atomic(struct rq_context *) context;
    _Atomic(const char *) waits_for;        /* what its latest wait was for, */
    _Atomic(const void *) waits_at;         /* and that object's address, or NULL */
    _Atomic uint64_t waited_in, first_wait; /* the progress and time of a task's first wait */
    _Atomic uint64_t reset_at;              /* its limits count from here, at the earliest */
    _Atomic uint64_t input_at; /* so does the process's limit; RQ_FOREVER in a wait for input */

    _Atomic uint64_t suspect_at; /* or 0; the supervisor takes it; see rq_watch_note_blame() */

    atomic_uint flags;                      /* the supervisor sets them; see sched/task/watch.h */
    _Atomic(struct rq_report *) end_report; /* while overdue; the task sends it */
    _Atomic uint64_t cpu_ns;                /* that the task has been seen to use */
    struct rq_strand *strand;               /* constant */
    struct rq_alarm alarm;                  /* when the supervisor next checks the task */
    uint64_t seen, since; /* the supervisor's, as are the rest: task .seen had begun by .since */
    uint64_t own_reported_at, process_reported_at;
    uint64_t long_wait_at; /* see rq_deadlock_consider() */
};

/* A strand's part in priority inheritance; see loan.h. Unless a comment says more, the atomics
 * order nothing. */
struct rq_loan {
    _Atomic uint8_t own_qos; /* the strand writes it */
    _Atomic uint8_t lent;    /* or 0; the supervisor writes it, and the strand may clear it */
    _Atomic uint8_t goes_to; /* a fiber's .qos, for the supervisor */
    uint8_t ceiling;         /* the strand's, as are the next two: what it has moved up to, or 0 */
    bool is_away;            /* see rq_loan_note_place() */
    atomic_bool is_offered;  /* .offer is in the supervisor's inbox */
    uint16_t ceiling_locks;  /* the strand's: how many it has moved up for */
    _Atomic uintptr_t awaited; /* see sched/task/awaited.h */
    uint64_t deadline;         /* of that wait, which publishes it */
    struct rq_item offer;

    struct rq_link link; /* the supervisor's, as are the rest */
    bool is_tracked;
    uint8_t owed; /* in this round, by .lender; that is NULL for a standing loan */
    unsigned unnamed_from, unnamed_to; /* the latest rounds in which its lock named no holder */
    struct rq_strand *lender;
    uint64_t since, owed_at, progress; /* of its loan: the start, and the latest round */
};

struct rq_strand {
    /* It continues a fiber. Its .item also links strands that are to be woken. */
    struct rq_runnable resume;
    atomic_uint park;     /* see wake.h */
    atomic_bool is_fiber; /* it can be suspended; only it writes this, between waits; see stay.c */
    uint8_t qos;          /* the class that it runs in; 0 for the program's threads */
    uint8_t stack_order;  /* a fiber's stack has 2^this bytes; 0 for a thread */
    _Atomic(struct rq_worker *) worker; /* where it runs or last ran, or NULL */
    struct rq_context *context;         /* the innermost, or NULL */
    struct rq_traced *traced;           /* or NULL */
    struct rq_watch *watch;             /* NULL for the program's threads, as is the next */
    const struct rq_cpu_context *stack;

    /* src/sched/task's; see stop.h and scope.c. */
    rq_scope *listens_to;      /* or NULL */
    struct rq_link scope_link; /* under the lock of that scope */
    rq_scope *scope;           /* its scope while it has no context, or NULL */
    struct rq_scope_visit *scope_visit;

    struct rq_loan loan;
};

/* NULL on one of the program's threads, until it first needs a strand. */
extern RQ_HIDDEN RQ_THREAD_LOCAL struct rq_strand *rq_this_strand;

struct rq_strand *rq_find_strand(void);

/* The caller's strand. A compiler assumes that a thread-local keeps its address throughout a
 * function, which is false on a fiber, so this reads it in a way that cannot be reused. */
static inline struct rq_strand *rq_current_strand(void)
{
    struct rq_strand *strand = NULL;
#ifdef __x86_64__
    __asm__ volatile("movq rq_this_strand@gottpoff(%%rip), %0; movq %%fs:(%0), %0"
                     : "=r"(strand)
                     :
                     : "memory");
#endif
    return rq_likely(strand) ? strand : rq_find_strand();
}

static inline struct rq_worker *rq_worker_of(const struct rq_strand *strand)
{
    return rq_load_relaxed(&strand->worker);
}

/* The caller's worker, or NULL on one of the program's threads. */
static inline struct rq_worker *rq_current_worker(void)
{
    return rq_worker_of(rq_current_strand());
}

static inline bool rq_on_fiber(void)
{
    return rq_current_strand()->is_fiber;
}

/* Whoever has a fiber to itself: send it to class @qos when it next becomes runnable. */
static inline void rq_fiber_set_class(struct rq_strand *fiber, rq_qos qos)
{
    fiber->qos = (uint8_t)qos;
    rq_store_relaxed(&fiber->loan.goes_to, (uint8_t)qos);
}

/* The class of the caller's worker, or RQ_QOS_UNSET. */
static inline rq_qos rq_worker_class(void)
{
    return rq_current_strand()->qos;
}

#endif
