/* state.h - a dispatcher and its jobs.
 *
 * A waiting job is one task of the dispatcher's queue, which runs its steps until one fails or none
 * is left. A retry is a new, delayed task. Submits and look-ups use the front's lock; workers use
 * the ledger's, and come to the front only to offer room, or to forget jobs when submits do not.
 *
 * Locks, outermost first: the front's, a job's, then the ledger's or the queue's.
 * Fields: [C] constant   [F] under the front's lock   [J] under the job's   [L] under the ledger's
 *         [S] the running step's   [A] atomic */
#ifndef RQ_JOB_STATE_H
#define RQ_JOB_STATE_H

#include "base/inbox.h"
#include "job/id.h"
#include "job/table.h"
#include "queue/state.h"
#include "sched/park.h"
#include "sched/runtime.h"

#include <ringq/memory.h>

/*  WAITING <--a retry, or its task starts--> RUNNING --> COMPLETED, FAILED or CANCELLED
 *     +--> EXPIRED or CANCELLED
 * Whoever gives a job its outcome finishes it (job_finish.h). A cancel may leave the job's task in
 * the queue as a husk, which holds a reference and does nothing but give it up. */
struct rq_job {
    rq_job_id id; /* [C] */
    struct rq_lock lock;
    unsigned references;       /* [J] the table's, a husk's, and one for each waiter */
    uint8_t state;             /* [J] */
    bool finished;             /* [J] its callbacks have returned */
    atomic_bool cancel_wanted; /* [J] its step may peek */
    bool forgoes_retries;      /* [S] */
    uint16_t step;             /* [J] */
    uint16_t step_count;       /* [C] */
    unsigned failures;         /* [J] */
    int error;                 /* [J] */
    char *message;             /* [J] or NULL */
    struct rq_list waiters;    /* [J] */
    union {
        rq_task *task;                 /* [J] while WAITING: its task's handle, or NULL */
        const struct rq_scope *runner; /* [J] while RUNNING */
        struct rq_item item;           /* [L] once finished */
    };

    char *next_message;        /* [S] from rq_job_fail() */
    rq_dispatcher *dispatcher; /* [C] as are the rest */
    void *arg;
    void (*on_done)(const rq_job_status *status, void *arg);
    rq_fn free_arg;
    uint64_t expires_at; /* no later than its task does; or RQ_FOREVER */
    uint64_t max_backoff_ns;
    const rq_job *likely_next; /* for its worker to fetch ahead */
    rq_priority priority;
    uint32_t size;
    rq_job_step steps[]; /* the name comes last */
};

struct rq_dispatcher {
    rq_queue *queue; /* [C] as is all of this line */
    size_t capacity; /* or SIZE_MAX */
    size_t keep;
    rq_overrun_fn on_overrun;
    rq_fn on_destroyed;
    void *context;
    uint16_t generation; /* the runtime's, when it was made */

    RQ_OWN_LINE struct rq_job_front {
        struct rq_lock lock;
        bool closed;                /* [F] */
        _Atomic uint64_t accepted;  /* [F] the ledger's holder may read it */
        _Atomic uint64_t returned;  /* [A] times that a job went back to waiting */
        uint64_t departed_seen;     /* [F] at most .ledger.departed */
        struct rq_job_table table;  /* [F] */
        struct rq_chain stale;      /* [F] see job_records.h */
        struct rq_list room_wanted; /* [F] */
        atomic_size_t husks;        /* [A] */
        atomic_size_t references;   /* [A] keep the memory: the queue's, and blocked calls */
        struct rq_id_supply supply; /* [F] */
    } front;

    RQ_OWN_LINE struct rq_job_ledger {
        struct rq_lock lock;
        atomic_bool room_is_wanted; /* [A] written under the front's lock */
        _Atomic uint64_t departed;  /* [A] times that a job stopped waiting */
        struct rq_chain kept;       /* [L] finished jobs, oldest first */
        struct rq_chain stale;      /* [L] */
        struct rq_list drainers;    /* [L] */
        uint64_t outcomes[RQ_JOB_CANCELLED - RQ_JOB_COMPLETED + 1]; /* [L] */
    } ledger;
};

static inline int rq_dispatcher_check(const rq_dispatcher *dispatcher)
{
    return rq_check_object(dispatcher, generation, "dispatcher");
}

static inline void rq_dispatcher_hold(rq_dispatcher *dispatcher)
{
    atomic_fetch_add_explicit(&dispatcher->front.references, 1, memory_order_relaxed);
}

static inline void rq_dispatcher_let_go(rq_dispatcher *dispatcher)
{
    if (atomic_fetch_sub(&dispatcher->front.references, 1) == 1) /* pairs with itself */
        rq_free(dispatcher);
}

/* With the ledger's lock held. */
static inline uint64_t rq_jobs_unfinished(rq_dispatcher *dispatcher)
{
    uint64_t count = rq_load_relaxed(&dispatcher->front.accepted);
    for (size_t i = 0; i < RQ_COUNT(dispatcher->ledger.outcomes); i++)
        count -= dispatcher->ledger.outcomes[i];
    return count;
}

static inline char *rq_job_name(const rq_job *job)
{
    return (char *)&job->steps[job->step_count];
}

/* Give up a reference and the job's lock. */
static inline void rq_job_unlock_and_let_go(rq_job *job)
{
    bool last = --job->references == 0;
    rq_unlock(&job->lock);
    if (last) {
        if (job->message)
            rq_free(job->message);
        rq_free(job);
    }
}

/* With the job's lock held, by its task. Return: false for a husk; then the lock is released. */
static inline bool rq_job_claim(rq_job *job)
{
    if (rq_unlikely(job->state != RQ_JOB_WAITING)) {
        atomic_fetch_sub_explicit(&job->dispatcher->front.husks, 1, memory_order_relaxed);
        rq_job_unlock_and_let_go(job);
        return false;
    }
    if (job->task)
        rq_task_release(job->task);
    return true;
}

/* With the job's lock held, or by whoever gave it its outcome. */
static inline void rq_job_read_status(const rq_job *job, rq_job_status *status)
{
    status->id = job->id;
    status->state = job->state;
    status->step = job->step;
    status->failures = job->failures;
    status->error = job->error;
    if (job->message)
        memcpy(status->message, job->message, sizeof status->message);
    else
        status->message[0] = '\0';
}

#endif
