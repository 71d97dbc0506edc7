/* finish.c - calls a finished job's callbacks, counts it, and wakes those who wait for it. */
#include "job/finish.h"

#include "job/records.h"
#include "job/room.h"
#include "queue/scope.h"

void rq_job_call_back(rq_job *job)
{
    struct rq_scope scope;
    rq_scope_enter_drop(&scope, job->dispatcher->queue);
    if (job->on_done) {
        rq_job_status status;
        rq_job_read_status(job, &status);
        job->on_done(&status, job->arg);
    }
    if (job->free_arg)
        job->free_arg(job->arg);
    rq_scope_leave_drop(&scope);
}

/* The queue drops jobs in groups, one callback after another, so whether a callback's wait could
 * end would depend on timing. It is refused always. */
bool rq_holds_up_jobs(const rq_dispatcher *dispatcher, const rq_job *job)
{
    const struct rq_scope *runner = job && job->state == RQ_JOB_RUNNING ? job->runner : NULL;
    for (const struct rq_scope *scope = rq_innermost_scope(); scope; scope = scope->outer)
        if (scope->queue == dispatcher->queue &&
            (scope->drops || scope == runner || scope->queue->concurrency == 1))
            return true;
    return false;
}

/* Return: the jobs that are now too old to keep. */
static struct rq_chain enter_in_ledger(rq_dispatcher *dispatcher, rq_job *job,
                                       struct rq_wakes *wakes)
{
    struct rq_job_ledger *ledger = &dispatcher->ledger;
    rq_lock(&ledger->lock);
    ledger->outcomes[job->state - RQ_JOB_COMPLETED]++;
    struct rq_chain old = rq_job_record_keep(dispatcher, job);
    if (ledger->drainers.first && !rq_jobs_unfinished(dispatcher))
        rq_pick_all(&ledger->drainers, wakes);
    rq_unlock(&ledger->lock);
    return old;
}

void rq_job_retire(rq_job *job)
{
    rq_dispatcher *dispatcher = job->dispatcher;
    struct rq_wakes wakes;
    wakes.count = 0;
    struct rq_chain old = enter_in_ledger(dispatcher, job, &wakes);
    job->finished = true;
    rq_pick_all(&job->waiters, &wakes);
    rq_unlock(&job->lock);
    if (wakes.count)
        rq_wake(&wakes);
    if (old.first)
        rq_jobs_forget(dispatcher, old);
}

void rq_job_end_waiting(rq_job *job, rq_job_state outcome)
{
    job->state = outcome;
    rq_unlock(&job->lock);
    rq_job_depart(job->dispatcher);
    rq_job_call_back(job);
    rq_lock(&job->lock);
    rq_job_retire(job);
}
