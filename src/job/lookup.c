/* lookup.c - finds a job by its id, and tells or waits for its state. */
#include "job/lookup.h"

#include "base/options.h"
#include "job/finish.h"

int rq_job_find_and_lock(rq_dispatcher *dispatcher, const rq_job_id *id, rq_job **job)
{
    int err = rq_dispatcher_check(dispatcher);
    if (err)
        return err;
    rq_lock(&dispatcher->front.lock);
    if ((*job = rq_job_table_find(&dispatcher->front.table, id)))
        rq_lock(&(*job)->lock);
    rq_unlock(&dispatcher->front.lock);
    return *job ? 0 : rq_fail(ENOENT, "no job has that id, or it has been forgotten");
}

/* @job is locked, or NULL if @id is unknown. */
static void write_status(const rq_job *job, const rq_job_id *id, rq_job_status *out, size_t size)
{
    if (rq_likely(job && size == sizeof *out)) {
        rq_job_read_status(job, out);
        return;
    }
    rq_job_status status = {.id = *id};
    if (job)
        rq_job_read_status(job, &status);
    rq_results_write(out, size, &status, sizeof status);
}

int rq_job_status_get_sized(rq_dispatcher *dispatcher, rq_job_id id, rq_job_status *status,
                            size_t status_size)
{
    if (!status)
        return rq_fail(EINVAL, "the pointer for the status is NULL");
    rq_job *job = NULL;
    int err = rq_job_find_and_lock(dispatcher, &id, &job);
    write_status(job, &id, status, status_size);
    if (job)
        rq_unlock(&job->lock);
    return err;
}

/* With the job's lock held, which it releases meanwhile. The dispatcher may be gone on return. */
static int await_finish(rq_job *job, uint64_t deadline)
{
    if (!job->finished) {
        if (rq_holds_up_jobs(job->dispatcher, job))
            return rq_fail(EDEADLK, "the job may be unable to finish before the caller does");
        rq_label_wait("a job");
        int err = rq_park(&(struct rq_waiter){0}, &job->waiters, &job->lock, deadline,
                          job->dispatcher->queue->usual_qos);
        rq_lock(&job->lock);
        if (!job->finished)
            return err;
    }
    if (job->state == RQ_JOB_FAILED)
        return rq_failf(ECANCELED, "the job failed at step %u with error %d", (unsigned)job->step,
                        job->error);
    if (job->state == RQ_JOB_EXPIRED)
        return rq_fail(ECANCELED, "the job expired before it could start");
    return job->state == RQ_JOB_CANCELLED ? rq_fail(ECANCELED, "the job was cancelled") : 0;
}

int rq_job_wait_sized(rq_dispatcher *dispatcher, rq_job_id id, rq_job_status *status,
                      size_t status_size, uint64_t deadline_ns)
{
    rq_job *job = NULL;
    int err = rq_job_find_and_lock(dispatcher, &id, &job);
    if (job) {
        job->references++;
        err = await_finish(job, deadline_ns);
    }
    if (status)
        write_status(job, &id, status, status_size);
    if (job)
        rq_job_unlock_and_let_go(job);
    return err;
}

const char *rq_job_state_name(rq_job_state state)
{
    static const char *const names[] = {"unknown", "waiting", "running",  "completed",
                                        "failed",  "expired", "cancelled"};
    return names[(unsigned)state < RQ_COUNT(names) ? state : RQ_JOB_UNKNOWN];
}
