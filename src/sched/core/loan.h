/* loan.h - how a strand or a dependence comes to the supervisor's notice, so that it lends its
 * class to whatever holds it up. sched/monitor/inheritance.c works out the loans. */
#ifndef RQ_SCHED_CORE_LOAN_H
#define RQ_SCHED_CORE_LOAN_H

#include "sched/core/strand.h"

#include <ringq/runtime.h>

/* The class that the strand belongs in, wherever a loan has taken it; 0 for a program's thread. */
static inline rq_qos rq_own_class(const struct rq_strand *strand)
{
    return rq_load_relaxed(&strand->loan.own_qos);
}

/* The class that it stands for: its own, or one that it has been lent. */
static inline rq_qos rq_effective_class(const struct rq_strand *strand)
{
    rq_qos own = rq_own_class(strand), lent = rq_load_relaxed(&strand->loan.lent);
    return rq_max(own, lent);
}

/* A lower class may hold up a worker's @strand, which has published its wait. With @is_known, one
 * does now. The caller is the strand, or keeps it from leaving its wait. */
void rq_loan_offer(struct rq_strand *strand, bool is_known);

/* The same for work that has no strand yet. Its addresses are only compared. */
struct rq_standing_loan {
    struct rq_item item;
    const void *object;  /* a task's handle, or a key's gate */
    const void *queue;   /* or NULL: its running tasks are ahead of that task */
    _Atomic uint8_t qos; /* 0 once it has ended; the supervisor then frees it */
};

/* Return: NULL when out of memory; the work then waits without a loan. It makes no system call, so
 * follow it with rq_supervisor_alert(). */
struct rq_standing_loan *rq_standing_loan_begin(const void *object, const void *queue, rq_qos qos);

static inline void rq_standing_loan_end(struct rq_standing_loan *loan)
{
    if (loan)
        rq_store_release(&loan->qos, 0); /* pairs with rq_standing_loans() */
}

/* The calling fiber has found itself in another class than its own, or in its own again. */
void rq_loan_note_place(struct rq_strand *fiber);

/* For base/lock.h: the caller sleeps for a lock that the thread with tag @holder has; or, with 0,
 * it has got that lock. */
void rq_loan_for_lock(unsigned holder);

/* What a worker's thread writes into the locks that it takes. */
unsigned rq_worker_tag(const struct rq_worker *worker);

/* Return: the class of the worker with @tag, or 0 for any other thread. */
static inline rq_qos rq_class_of_tag(unsigned tag)
{
    return tag / RQ_THREADS_MAX;
}

/* The rest are the supervisor's. Return: the worker whose lock @worker sleeps for, or NULL. */
struct rq_worker *rq_worker_blocking(const struct rq_worker *worker);

/* Whether anything has been offered since the last call. */
bool rq_loans_have_news(void);

/* Return: the strands that lend or borrow, by their .loan.link. The first adds the new offers. */
struct rq_list *rq_loan_strands(void);
struct rq_list *rq_loan_tracked(void);
void rq_loan_track(struct rq_strand *strand);
void rq_loan_untrack(struct rq_strand *strand);

/* Return: the first of those that have not ended, by their .item. */
struct rq_item *rq_standing_loans(void);

/* In a forked child. */
void rq_loans_forget(void);

#endif
