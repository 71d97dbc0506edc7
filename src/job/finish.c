/* finish.c - calls a finished job's callbacks, wakes those who wait for it, and later forgets it.
 *
 *   finished --> .recent --completed or cancelled--------------> forgotten
 *                   +-----failed or expired--> .old_failures -------^
 * Each list holds `keep` jobs, so successes cannot push a failure out, and failures cannot push a
 * new success out before its submitter has asked for it. */
#include "job/finish.h"

#include "queue/eviction.h"
#include "queue/service.h"
#include "sched/task/context.h"

/* Jobs are forgotten in groups of up to this many, because that takes the submitters' lock. */
enum {
    FORGET_GROUP = 256
};

static rq_job *job_of(struct rq_item *item)
{
    return item ? rq_container_of(item, rq_job, item) : NULL;
}

void rq_job_log(const rq_job *job, const char *what)
{
    char id[RQ_JOB_ID_TEXT_SIZE];
    rq_log("job %s \"%s\" %s: %s at step %u, error %d%s%s", rq_job_id_format(job->id, id),
           rq_job_name(job), what, rq_job_state_name(job->state), (unsigned)job->step, job->error,
           job->message ? ": " : "", job->message ? job->message : "");
}

void rq_job_free(rq_job *job)
{
    if (rq_job_is_failure(job) && !job->outcome_seen)
        rq_job_log(job, "is being forgotten, and nobody has seen its outcome");
    if (job->message)
        rq_free(job->message);
    if (job->result)
        rq_job_result_release(job->result);
    rq_free(job);
}

void rq_job_release(rq_job *job)
{
    rq_lock(&job->lock);
    bool is_last = --job->references == 0;
    rq_unlock(&job->lock);
    if (is_last)
        rq_job_free(job);
}

void rq_jobs_forget(rq_dispatcher *dispatcher, struct rq_chain jobs)
{
    struct rq_job_admission *admission = &dispatcher->admission;
    rq_lock(&admission->lock);
    for (struct rq_item *item = jobs.first; item; item = item->next) {
        rq_prefetch_for_write(job_of(item));
        rq_job_table_prefetch(&admission->table, &job_of(item)->id);
    }
    for (struct rq_item *item = jobs.first; item; item = item->next)
        if (job_of(item)->is_in_table)
            rq_job_table_remove(&admission->table, &job_of(item)->id);
    rq_unlock(&admission->lock);
    (void)rq_job_table_fit(&admission->table, &admission->lock); /* or it stays as large as it is */
    for (rq_job *job; (job = job_of(rq_chain_pop(&jobs)));)
        rq_job_release(job);
}

/* With .history.lock held. Return: the jobs that are now too old to keep. */
static struct rq_chain remember(struct rq_job_history *history, rq_job *job, size_t keep)
{
    struct rq_chain excess = {0};
    rq_add_once(&history->outcomes[job->state - RQ_JOB_COMPLETED], 1); /* see count_jobs() */
    rq_chain_append(&history->recent, rq_chain_of(&job->item));
    if (history->recent.count - rq_min(history->recent.count, keep) <=
        rq_min(keep / 4, FORGET_GROUP))
        return excess;
    while (history->recent.count > keep) {
        struct rq_item *oldest = rq_chain_pop(&history->recent);
        rq_chain_append(rq_job_is_failure(job_of(oldest)) ? &history->old_failures : &excess,
                        rq_chain_of(oldest));
    }
    while (history->old_failures.count > keep)
        rq_chain_append(&excess, rq_chain_of(rq_chain_pop(&history->old_failures)));
    return excess;
}

bool rq_dispatcher_note_if_idle(rq_dispatcher *dispatcher, struct rq_wakes *wakes)
{
    struct rq_job_history *history = &dispatcher->history;
    if ((!history->drainers.first && !history->destroy_when_idle) || rq_jobs_unfinished(dispatcher))
        return false;
    rq_waiters_claim(&history->drainers, SIZE_MAX, wakes);
    return history->destroy_when_idle;
}

/* Whether a shutdown, and nothing that the program did, has kept the job from its retry. */
static bool is_cut_off(const rq_job *job)
{
    if (job->state != RQ_JOB_CANCELLED || !job->failures || rq_load_relaxed(&job->cancel_wanted))
        return false;
    return rq_load_relaxed(&rq_runtime.phase) == RQ_DROPPING ||
           rq_stops_cause((struct rq_stops){.shared = rq_job_stops(job).shared});
}

void rq_job_retire(rq_job *job)
{
    rq_dispatcher *dispatcher = job->dispatcher;
    bool pins_queue = job->pins_queue;
    rq_scope *scope = job->scope;
    if (is_cut_off(job)) {
        rq_note_cut_off(RQ_CUT_OFF_JOBS, 1);
        rq_job_log(job, "had started, and the shutdown's deadline cut it off");
    }
    rq_stop_source_end(&job->stop);

    struct rq_wakes wakes = {0};
    rq_lock(&job->lock);
    rq_lock(&dispatcher->history.lock);
    struct rq_chain excess = remember(&dispatcher->history, job, dispatcher->opts.keep);
    bool destroys = rq_dispatcher_note_if_idle(dispatcher, &wakes);
    rq_unlock(&dispatcher->history.lock);
    job->finished = true;
    rq_waiters_claim(&job->waiters, SIZE_MAX, &wakes);
    rq_unlock(&job->lock);

    rq_wake(&wakes);
    rq_scope_end_work_and_wake(scope);
    if (excess.first)
        rq_jobs_forget(dispatcher, excess);
    if (pins_queue)
        rq_queue_unpin(dispatcher->queue);
    if (destroys)
        rq_queue_destroy_later(dispatcher->queue);
}

void rq_job_call_back(rq_job *job)
{
    struct rq_context context;
    rq_context_enter_callback(&context, job->dispatcher->queue);
    context.counts_in = job->scope;
    if (job->on_done) {
        rq_job_status status;
        rq_job_read_status(job, &status);
        job->on_done(&status, job->arg);
    }
    if (job->free_arg)
        job->free_arg(job->arg);
    rq_context_leave(&context);
}

void rq_job_finish_waiting(rq_job *job)
{
    rq_job_dequeued(job->dispatcher);
    rq_job_call_back(job);
    rq_job_retire(job);
}

void rq_offer_room_for_job(rq_dispatcher *dispatcher)
{
    struct rq_list *waiters = &dispatcher->admission.room_waiters;
    struct rq_wakes wakes = {0};
    rq_lock(&dispatcher->admission.lock);
    rq_waiters_claim(waiters, 1, &wakes);
    atomic_store(&dispatcher->history.room_is_wanted, waiters->first != NULL);
    rq_unlock(&dispatcher->admission.lock);
    rq_wake(&wakes);
}

/* The queue drops jobs in groups, one callback after another, so whether a callback's wait could
 * end would depend on timing. It is always refused. */
bool rq_holds_up_jobs(const rq_dispatcher *dispatcher, const rq_job *job)
{
    const struct rq_context *runner = job && job->state == RQ_JOB_RUNNING ? job->runner : NULL;
    rq_each_context (context, rq_current_strand())
        if (context->queue == dispatcher->queue &&
            (context->is_callback || context == runner || dispatcher->opts.concurrency == 1))
            return true;
    return false;
}

const char *rq_job_state_name(rq_job_state state)
{
    static const char *const names[] = {"unknown", "waiting", "running",  "completed",
                                        "failed",  "expired", "cancelled"};
    return names[(unsigned)state < RQ_COUNT(names) ? state : RQ_JOB_UNKNOWN];
}
