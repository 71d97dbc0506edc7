/* lookup.c - the calls that name a job by its id, and the list of unfinished ones. */
#include "base/options.h"
#include "job/finish.h"
#include "queue/service.h"

/* With .admission.lock held. Return: the job of the table's entry @id, locked; or NULL if there is
 * none, or it is still being submitted. */
static rq_job *lock_if_known(rq_job_id *id)
{
    if (!id)
        return NULL;
    rq_job *job = rq_container_of(id, rq_job, id);
    rq_lock(&job->lock);
    if (rq_likely(job->state != RQ_JOB_UNKNOWN))
        return job;
    rq_unlock(&job->lock);
    return NULL;
}

static int unknown_id(void)
{
    return rq_fail(ENOENT, "no job has that id, or it has been forgotten");
}

/* Return: 0, with the lock of *@job held. */
static int find_and_lock(rq_dispatcher *dispatcher, const rq_job_id *id, rq_job **job)
{
    int err = rq_dispatcher_check(dispatcher);
    if (err)
        return err;
    rq_lock(&dispatcher->admission.lock);
    *job = lock_if_known(rq_job_table_find(&dispatcher->admission.table, id));
    rq_unlock(&dispatcher->admission.lock);
    return *job ? 0 : unknown_id();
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
    int err = find_and_lock(dispatcher, &id, &job);
    write_status(job, &id, status, status_size);
    if (job) {
        job->outcome_seen |= job->state >= RQ_JOB_COMPLETED;
        rq_unlock(&job->lock);
    }
    return err;
}

/* With the job's lock held, which it releases meanwhile. The dispatcher may be gone on return. */
static int await_finish(rq_job *job, uint64_t deadline)
{
    if (!job->finished) {
        if (rq_holds_up_jobs(job->dispatcher, job))
            return rq_fail(EDEADLK, "the job may be unable to finish before the caller does");
        int err =
            rq_dispatcher_wait(job->dispatcher, &job->waiters, &job->lock, "a job", 0, deadline);
        if (!job->finished)
            return err;
    }
    job->outcome_seen = true;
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
    if (job) {
        rq_unlock(&job->lock);
        rq_job_release(job);
    }
    return err;
}

int rq_job_cancel(rq_dispatcher *dispatcher, rq_job_id id)
{
    rq_job *job = NULL;
    int err = find_and_lock(dispatcher, &id, &job);
    if (!job)
        return err;
    rq_job_state state = job->state;
    if (state >= RQ_JOB_COMPLETED) {
        rq_unlock(&job->lock);
        return rq_fail(EALREADY, "the job has its outcome");
    }
    rq_store_relaxed(&job->cancel_wanted, true);
    rq_scope *asked = rq_stop_source_begin_ask(&job->stop);
    if (state == RQ_JOB_RUNNING) {
        rq_unlock(&job->lock);
        rq_stop_source_finish_ask(asked);
        return rq_fail(EBUSY, "the job is in a step, which has been asked to stop");
    }
    rq_task *task = job->task;
    job->state = RQ_JOB_CANCELLED;
    job->references++; /* its task is now a tombstone */
    atomic_fetch_add_explicit(&dispatcher->admission.tombstones, 1, memory_order_relaxed);
    rq_unlock(&job->lock);

    rq_queue *queue = dispatcher->queue;
    rq_queue_pin(queue);              /* a callback may destroy the dispatcher */
    rq_stop_source_finish_ask(asked); /* for the children that earlier steps have left */
    rq_job_finish_waiting(job);
    if (task) {
        (void)rq_task_cancel(task); /* if this loses, a worker is about to discard the tombstone */
        rq_task_release(task);
    }
    rq_queue_unpin(queue);
    return 0;
}

int64_t rq_job_result_get(rq_dispatcher *dispatcher, rq_job_id id, void *buffer, size_t size)
{
    if (size && !buffer)
        return rq_fail(EINVAL, "the buffer for the result is NULL, but has a size");
    rq_job *job = NULL;
    int err = find_and_lock(dispatcher, &id, &job);
    if (!job)
        return err;
    struct rq_job_result *result = rq_job_result_retain(job->result);
    rq_unlock(&job->lock);
    size_t whole = result ? result->size : 0;
    if (whole && size)
        memcpy(buffer, result->bytes, rq_min(whole, size));
    rq_job_result_release(result);
    return (int64_t)whole;
}

/* The job stays in the history, which frees it in its turn. */
int rq_job_forget(rq_dispatcher *dispatcher, rq_job_id id)
{
    int err = rq_dispatcher_check(dispatcher);
    if (err)
        return err;
    struct rq_job_admission *admission = &dispatcher->admission;
    rq_lock(&admission->lock);
    rq_job *job = lock_if_known(rq_job_table_find(&admission->table, &id));
    bool has_outcome = job && job->state >= RQ_JOB_COMPLETED;
    if (has_outcome) {
        rq_job_table_remove(&admission->table, &job->id);
        job->is_in_table = false;
        job->outcome_seen = true;
    }
    if (job)
        rq_unlock(&job->lock);
    rq_unlock(&admission->lock);
    if (!job)
        return unknown_id();
    return has_outcome ? 0 : rq_fail(EBUSY, "the job is unfinished; cancel it or wait for it");
}

int64_t rq_dispatcher_list_unfinished(rq_dispatcher *dispatcher, rq_job_id *ids, size_t count)
{
    int err = rq_dispatcher_check(dispatcher);
    if (err || (count && !ids))
        return err ? err : rq_fail(EINVAL, "the array for the ids is NULL, but has a count");
    struct rq_job_admission *admission = &dispatcher->admission;
    size_t found = 0, cursor = 0;
    rq_lock(&admission->lock);
    for (rq_job_id *id; (id = rq_job_table_next(&admission->table, &cursor));) {
        rq_job *job = lock_if_known(id);
        if (!job)
            continue;
        if (job->state < RQ_JOB_COMPLETED && found++ < count)
            ids[found - 1] = *id;
        rq_unlock(&job->lock);
    }
    rq_unlock(&admission->lock);
    return (int64_t)found;
}
