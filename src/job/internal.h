/* internal.h - a dispatcher and its jobs.
 *
 * A waiting job is one task of the dispatcher's queue, which runs its steps until one fails or none
 * is left. A retry is a new, delayed task. The queue is destroyed only when no job is unfinished.
 *
 * A dispatcher has two halves, each with its own lock and cache line. Submits and look-ups use
 * .admission, and workers use .history, so the two seldom meet.
 *
 * Locks, outermost first: .admission's, a job's, .history's.
 * Fields: [C] constant   [D] under .admission.lock   [J] under the job's   [H] under .history.lock
 *         [S] the running step's   [A] atomic */
#ifndef RQ_JOB_INTERNAL_H
#define RQ_JOB_INTERNAL_H

#include "base/inbox.h"
#include "job/id.h"
#include "job/result.h"
#include "job/table.h"
#include "queue/service.h"
#include "sched/core/lifecycle.h"
#include "sched/task/context.h"
#include "sched/task/scope.h"
#include "sched/task/wait.h"

#include <ringq/memory.h>
#include <ringq/stats.h>
#include <stdio.h>
#include <string.h>

/* The name of the task of a job with a delay. It tells that task from a retry, which has none. */
#define RQ_DELAYED_JOB "delayed job"

/*  UNKNOWN --> WAITING <--a retry, or its task starts--> RUNNING --> COMPLETED, FAILED, CANCELLED
 *                 +--> EXPIRED or CANCELLED
 * A job is UNKNOWN, and hidden from look-ups, from entering the table until its task is queued.
 * Whoever gives a job its outcome finishes it (finish.h). A cancel may leave the job's task in the
 * queue as a tombstone, which holds a reference and does nothing but release it. */
struct rq_job {
    rq_job_id id; /* [C] */
    struct rq_lock lock;
    unsigned references;       /* [J] the table's, a tombstone's, and one for each caller */
    uint8_t state;             /* [J] */
    bool finished;             /* [J] its callbacks have returned */
    bool outcome_seen;         /* [J] `on_done`, a look-up or a wait tells the program of it */
    atomic_bool cancel_wanted; /* [J] it is also read once the job has its outcome */
    bool retry_pending;   /* [J] it is RUNNING only until the task of its retry is in the queue */
    bool is_in_table;     /* [D] */
    bool pins_queue;      /* [S] from its first retry until it has finished */
    uint16_t step;        /* [J] */
    uint16_t step_count;  /* [C] */
    unsigned failures;    /* [J] */
    int error;            /* [J] */
    rq_priority priority; /* [C] */
    char *message;        /* [J] or NULL */
    struct rq_job_result *result; /* [J] or NULL; only the job's runner changes it */
    struct rq_list waiters;       /* [J] */
    union {
        rq_task *task;             /* [J] while WAITING: its task's handle, or NULL */
        struct rq_context *runner; /* [J] while RUNNING */
        struct rq_item item;       /* [H] once finished */
    };

    struct rq_stop_source stop; /* [A] asked under the job's lock, and only before its outcome */
    rq_dispatcher *dispatcher;  /* [C] as are the rest */
    void *arg;
    void (*on_done)(const rq_job_status *status, void *arg);
    int (*on_step_done)(rq_job *job, unsigned step, void *arg);
    rq_fn free_arg;
    rq_scope *scope;     /* or NULL; the job is its work, and so keeps it, until it retires */
    uint64_t expires_at; /* no later than its task does; or RQ_FOREVER */
    uint64_t max_backoff_ns;
    rq_job_step steps[]; /* the name comes last */
};

struct rq_dispatcher {
    rq_queue *queue;
    rq_dispatcher_opts opts; /* [C] with the defaults filled in, and no name */
    uint16_t generation;     /* [C] the runtime's, when it was made */

    RQ_OWN_LINE struct rq_job_admission {
        struct rq_lock lock;
        atomic_bool closed;          /* [D] a submit also reads it without the lock */
        _Atomic uint64_t accepted;   /* [D] the holder of .history.lock may read it */
        _Atomic uint64_t retried;    /* [A] times that a job went back to waiting */
        _Atomic uint64_t refused;    /* [A] submits, for statistics */
        uint64_t dequeued_seen;      /* [D] the last value read from .history.dequeued */
        struct rq_job_table table;   /* [D] */
        struct rq_list room_waiters; /* [D] */
        atomic_size_t tombstones;    /* [A] */
        atomic_size_t references;    /* [A] keep the memory: the queue's two, and blocked calls */
        struct rq_id_supply supply;  /* [D] */
    } admission;

    RQ_OWN_LINE struct rq_job_history {
        struct rq_lock lock;
        bool destroy_when_idle;       /* [H] the last job to finish destroys the queue */
        atomic_bool room_is_wanted;   /* [A] written under .admission.lock */
        _Atomic uint64_t dequeued;    /* [A] times that a job stopped waiting */
        struct rq_chain recent;       /* [H] finished jobs, oldest first */
        struct rq_chain old_failures; /* [H] failed and expired jobs that have left .recent */
        struct rq_list drainers;      /* [H] */
        uint64_t outcomes[RQ_JOB_CANCELLED - RQ_JOB_COMPLETED + 1]; /* [H] */
    } history;
};

/* Each step is a task of its own, within the queue's task. */
struct run {
    struct rq_context context;
    rq_job *job;
    struct attempt { /* what this run of the step has left */
        int error;
        bool forgoes_retries;
        char *message;
        struct rq_job_result *result;
    } attempt;
    const rq_job_step *step;           /* NULL during the callbacks */
    char description[RQ_NAME_MAX + 1]; /* the supervisor's */
};

/* As rq_wait_in(). The dispatcher is read only before the wait. */
static inline int rq_dispatcher_wait(const rq_dispatcher *dispatcher, struct rq_list *queue,
                                     struct rq_lock *lock, const char *what, unsigned flags,
                                     uint64_t deadline)
{
    struct rq_wait wait = {
        .what = what, .flags = RQ_WAIT_MAY_FAIL | flags, .waker = dispatcher->opts.qos};
    return rq_wait_in(queue, lock, wait, deadline);
}

static inline int rq_dispatcher_check(const rq_dispatcher *dispatcher)
{
    return rq_check_object(dispatcher, generation, "dispatcher");
}

static inline void rq_dispatcher_retain(rq_dispatcher *dispatcher)
{
    atomic_fetch_add_explicit(&dispatcher->admission.references, 1, memory_order_relaxed);
}

static inline void rq_dispatcher_release(rq_dispatcher *dispatcher)
{
    if (atomic_fetch_sub(&dispatcher->admission.references, 1) > 1) /* pairs with itself */
        return;
    rq_free(dispatcher->admission.table.entries);
    rq_free(dispatcher);
}

/* With .admission.lock held. The jobs that left are read first, so the result is never too low.
 * The queue's own count would not do, because it includes tombstones. */
static inline uint64_t rq_jobs_waiting(rq_dispatcher *dispatcher)
{
    struct rq_job_admission *admission = &dispatcher->admission;
    admission->dequeued_seen = atomic_load(&dispatcher->history.dequeued); /* rq_job_dequeued() */
    return rq_load_relaxed(&admission->accepted) + atomic_load(&admission->retried) -
           admission->dequeued_seen;
}

/* With .history.lock held. */
static inline uint64_t rq_jobs_unfinished(rq_dispatcher *dispatcher)
{
    uint64_t count = rq_load_relaxed(&dispatcher->admission.accepted);
    for (size_t i = 0; i < RQ_COUNT(dispatcher->history.outcomes); i++)
        count -= dispatcher->history.outcomes[i];
    return count;
}

/* Until the job retires: what can stop its steps, and as rq_scope_cause() for its scope alone. */
static inline struct rq_stops rq_job_stops(const rq_job *job)
{
    return rq_stops_on(job->dispatcher->queue, (struct rq_stop_source *)&job->stop, job->scope);
}

static inline int rq_job_scope_cause(const rq_job *job)
{
    return rq_unlikely(job->scope) ? rq_scope_cause(job->scope) : 0;
}

static inline char *rq_job_name(const rq_job *job)
{
    return (char *)&job->steps[job->step_count];
}

static inline bool rq_job_is_failure(const rq_job *job)
{
    return job->state == RQ_JOB_FAILED || job->state == RQ_JOB_EXPIRED;
}

/* With the job's lock held, once its task is in the queue. The submitter and the task both call
 * this, and whichever comes first makes the change. */
static inline void rq_job_reveal(rq_job *job)
{
    if (job->state == RQ_JOB_UNKNOWN)
        job->state = RQ_JOB_WAITING;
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

/* Its rq_owner_ops.count. It follows no pointer, so it works on a copy too. */
static inline void rq_dispatcher_count_jobs(const void *owner, rq_queue_stats *stats)
{
    const rq_dispatcher *dispatcher = owner;
    const uint64_t *outcomes = dispatcher->history.outcomes;
    stats->completed = rq_read_once(&outcomes[0]);
    stats->failed = rq_read_once(&outcomes[RQ_JOB_FAILED - RQ_JOB_COMPLETED]);
    stats->expired = rq_read_once(&outcomes[RQ_JOB_EXPIRED - RQ_JOB_COMPLETED]);
    stats->cancelled = rq_read_once(&outcomes[RQ_JOB_CANCELLED - RQ_JOB_COMPLETED]);
    stats->tasks.refused += atomic_load(&dispatcher->admission.refused);
    uint64_t dequeued = atomic_load(&dispatcher->history.dequeued);
    stats->retries = atomic_load(&dispatcher->admission.retried);
    uint64_t accepted = stats->tasks.submitted = atomic_load(&dispatcher->admission.accepted);
    uint64_t ended = stats->completed + stats->failed + stats->expired + stats->cancelled;
    uint64_t unfinished = rq_max(accepted, ended) - ended;
    stats->tasks.depth = rq_min(accepted + stats->retries - dequeued, unfinished);
    stats->tasks.running = unfinished - stats->tasks.depth;
}

/* What reports call a job's step, or with a @step of -1 its callbacks. @step_name may be NULL. */
static inline void rq_job_label(char out[RQ_NAME_MAX + 1], rq_job_id id, const char *name,
                                ptrdiff_t step, const char *step_name)
{
    char id_text[RQ_JOB_ID_TEXT_SIZE], part[128] = "callbacks";
    if (step >= 0)
        (void)snprintf(part, sizeof part, "step %td%s%.100s", step, step_name ? " " : "",
                       step_name ? step_name : "");
    (void)snprintf(out, RQ_NAME_MAX + 1, "%s%s%.100s: %.111s", rq_job_id_format(id, id_text),
                   *name ? " " : "", name, part);
}

#endif
