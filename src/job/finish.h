/* finish.h - what follows a job's outcome: its callbacks, its time in the history, and its end.
 * Unless a comment says otherwise, the caller holds no lock. */
#ifndef RQ_JOB_FINISH_H
#define RQ_JOB_FINISH_H

#include "job/internal.h"

/* Wake one submit that waits for room. */
void rq_offer_room_for_job(rq_dispatcher *dispatcher);

/* A job has stopped waiting. */
static inline void rq_job_dequeued(rq_dispatcher *dispatcher)
{
    /* Write the count, then read the flag; pairs with await_room(), which does the reverse. */
    atomic_fetch_add(&dispatcher->history.dequeued, 1);
    if (rq_unlikely(atomic_load(&dispatcher->history.room_is_wanted)))
        rq_offer_room_for_job(dispatcher);
}

/* For the next three, the caller has given the job its outcome. It is a task or an on_drop of the
 * dispatcher's queue, or has pinned it. */
void rq_job_call_back(rq_job *job);

/* Count the outcome, wake the waiters, and forget old jobs. The job may be gone on return. */
void rq_job_retire(rq_job *job);

/* All of the above, for a job that was waiting. */
void rq_job_finish_waiting(rq_job *job);

/* With .history.lock held: if no job is unfinished, claim the drainers' waits.
 * Return: whether the caller must call rq_queue_destroy_later() once it has unlocked. */
bool rq_dispatcher_note_if_idle(rq_dispatcher *dispatcher, struct rq_wakes *wakes);

/* Take finished @jobs out of the table and release them. */
void rq_jobs_forget(rq_dispatcher *dispatcher, struct rq_chain jobs);

/* Release a reference. The last one frees the job, which logs a failure that nobody has seen. */
void rq_job_release(rq_job *job);
void rq_job_free(rq_job *job);

/* Log the outcome of @job, after @what. */
void rq_job_log(const rq_job *job, const char *what);

/* Whether the caller is a callback of a job of @dispatcher, or else the step of @job (locked, or
 * NULL for none), or else holds the only slot: such a caller must not wait for the job or room. */
bool rq_holds_up_jobs(const rq_dispatcher *dispatcher, const rq_job *job);

#endif
