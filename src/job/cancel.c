/* cancel.c - ends jobs that wait: one by its id, or those that the queue drops. */
#include "job/finish.h"
#include "job/lookup.h"
#include "job/run.h"
#include "queue/settle.h"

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
    int err = rq_job_find_and_lock(dispatcher, &id, &job);
    if (!job)
        return err;
    rq_job_state state = job->state;
    if (state == RQ_JOB_WAITING) {
        cancel_waiting(dispatcher, job);
        return 0;
    }
    rq_store_relaxed(&job->cancel_wanted, true);
    rq_unlock(&job->lock);
    if (state == RQ_JOB_RUNNING)
        return rq_fail(EBUSY, "the job is in a step, and will stop after it");
    return rq_fail(EALREADY, "the job has its outcome");
}

/* The queue's own count would include husks. It drops on the caller's stack, so each drop can find
 * the call that caused it, in the scope just outside the queue's. */
struct sweep {
    struct rq_scope scope;
    int64_t dropped;
};

static const struct rq_subject_hooks sweep_mark;

int64_t rq_dispatcher_cancel_all(rq_dispatcher *dispatcher)
{
    int err = rq_dispatcher_check(dispatcher);
    if (err)
        return err;
    struct sweep sweep = {0};
    rq_scope_enter_drop(&sweep.scope, NULL);
    sweep.scope.subject.hooks = &sweep_mark;
    int64_t result = rq_queue_cancel_all(dispatcher->queue);
    rq_scope_leave_drop(&sweep.scope);
    return result < 0 ? result : sweep.dropped;
}

void rq_job_drop(void *arg)
{
    rq_job *job = arg;
    rq_lock(&job->lock);
    if (!rq_job_claim(job))
        return;
    struct rq_scope *cause = rq_innermost_scope()->outer;
    if (cause && cause->subject.hooks == &sweep_mark)
        rq_container_of(cause, struct sweep, scope)->dropped++;
    bool has_started = job->failures;
    rq_job_end_waiting(job, !has_started && rq_has_passed(job->expires_at) ? RQ_JOB_EXPIRED
                                                                           : RQ_JOB_CANCELLED);
}
