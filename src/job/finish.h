/* finish.h - what follows a job's outcome: its callbacks, and then its retirement.
 * The caller is a task or an on_drop of the dispatcher's queue, or has pinned it. */
#ifndef RQ_JOB_FINISH_H
#define RQ_JOB_FINISH_H

#include "job/state.h"
#include "queue/scope.h"

static inline bool rq_job_has_callbacks(const rq_job *job)
{
    return job->on_done || job->free_arg;
}

/* With no lock held. */
void rq_job_call_back(rq_job *job);

/* Count the outcome, wake the waiters, and forget old jobs. Called with the job's lock held, and
 * releases it; the job may be gone on return. */
void rq_job_retire(rq_job *job);

/* Give a waiting job its outcome, and do both of those. Likewise releases the job's lock. */
void rq_job_end_waiting(rq_job *job, rq_job_state outcome);

/* Whether the caller is a callback of a job of @dispatcher, or else the step of @job (locked, or
 * NULL for none), or else holds the only place: such a caller must not wait for the job or room. */
bool rq_holds_up_jobs(const rq_dispatcher *dispatcher, const rq_job *job);

#endif
