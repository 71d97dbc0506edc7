/* job_lookup.c - what can be done with a job's id: look it up, wait for it, cancel it. */
#include "base/options.h"
#include "queue/settle.h"
#include "work/job_finish.h"

/* Return: 0, with the lock of *@job held. */
static int find_and_lock(rq_dispatcher *dispatcher, const rq_job_id *id, rq_job **job)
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

int rq_job_lookup_sized(rq_dispatcher *dispatcher, rq_job_id id, rq_job_status *status,
                        size_t status_size)
{
    if (!status)
        return rq_fail(EINVAL, "the pointer for the status is NULL");
    rq_job *job = NULL;
    int err = find_and_lock(dispatcher, &id, &job);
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
    int err = find_and_lock(dispatcher, &id, &job);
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

/* Called with the job's lock held, and releases it. */
static void cancel_waiting(rq_dispatcher *dispatcher, rq_job *job)
{
    /* The pin lets a callback destroy the dispatcher. The job's task is still in the queue, or
     * waits for the job's lock, so settling cannot end the queue here. */
    rq_queue *queue = dispatcher->queue;
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    atomic_fetch_add(&queue->pins, 1);
    rq_settle(queue, &effects);

    rq_task *task = job->task;
    job->references++;
    atomic_fetch_add_explicit(&dispatcher->front.husks, 1, memory_order_relaxed);
    rq_job_end_waiting(job, RQ_JOB_CANCELLED);
    if (task) {
        (void)rq_task_cancel(task); /* if it loses, the husk is on its way out */
        rq_task_release(task);
    }
    rq_unpin(queue);
}

int rq_job_cancel(rq_dispatcher *dispatcher, rq_job_id id)
{
    rq_job *job = NULL;
    int err = find_and_lock(dispatcher, &id, &job);
    if (!job)
        return err;
    rq_job_state state = job->state;
    if (state == RQ_JOB_WAITING) {
        cancel_waiting(dispatcher, job);
        return 0;
    }
    rq_poke(&job->cancel_wanted, true);
    rq_unlock(&job->lock);
    if (state == RQ_JOB_RUNNING)
        return rq_fail(EINPROGRESS, "the job is in a step, and will stop after it");
    return rq_fail(EALREADY, "the job has its outcome");
}

const char *rq_job_state_name(rq_job_state state)
{
    static const char *const names[] = {"unknown", "waiting", "running",  "completed",
                                        "failed",  "expired", "cancelled"};
    return names[(unsigned)state < RQ_COUNT(names) ? state : RQ_JOB_UNKNOWN];
}
