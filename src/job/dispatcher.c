/* dispatcher.c - creates, counts, drains and destroys dispatchers. */
#include "job/dispatcher.h"

#include "base/log.h"
#include "base/options.h"
#include "job/finish.h"
#include "job/run.h"
#include "queue/owner.h"
#include "queue/service.h"
#include "sched/task/context.h"

#include <ringq/runtime.h>

_Static_assert(sizeof(rq_dispatcher) <= 4096, "only then does rq_alloc() align it to a line");

static void pass_on_overrun(const rq_overrun *overrun, void *context)
{
    rq_dispatcher *dispatcher = context;
    dispatcher->opts.on_overrun(overrun, dispatcher->opts.context);
}

/* The queue is gone, so every job has retired. */
static void finalize(void *context)
{
    rq_dispatcher *dispatcher = context;
    if (dispatcher->opts.on_destroyed)
        dispatcher->opts.on_destroyed(dispatcher->opts.context);
    rq_jobs_forget(dispatcher, dispatcher->history.old_failures);
    rq_jobs_forget(dispatcher, dispatcher->history.recent);
    rq_dispatcher_release(dispatcher);
}

/* For statistics, with no lock. */
static void release(void *dispatcher)
{
    rq_dispatcher_release(dispatcher);
}

static int create_queue(rq_dispatcher *dispatcher, const rq_dispatcher_opts *opts)
{
    rq_queue_opts queue = {
        .name = opts->name,
        .concurrency = dispatcher->opts.concurrency,
        .qos = opts->qos,
        .keeps_qos = true,
        .on_drop = rq_job_drop,
        .watchdog_ns = opts->watchdog_ns,
        .on_overrun = opts->on_overrun ? pass_on_overrun : NULL,
        .context = dispatcher,
        .on_destroyed = finalize,
        .fibers = opts->fibers,
        .stack_size = opts->stack_size,
    };
    static const struct rq_owner_ops ops = {RQ_KIND_DISPATCHER, rq_dispatcher_count_jobs, release};
    return rq_queue_create_owned(&dispatcher->queue, &queue, (struct rq_owner){&ops, dispatcher});
}

int rq_dispatcher_create_sized(rq_dispatcher **out, const rq_dispatcher_opts *opts,
                               size_t opts_size)
{
    if (!out)
        return rq_fail(EINVAL, "the pointer for the new dispatcher is NULL");
    *out = NULL;
    rq_dispatcher_opts copy;
    int err = rq_options_read(&opts, opts_size, &copy);
    if (err || (err = rq_check_range("concurrency", opts->concurrency, RQ_CONCURRENCY_MAX)))
        return err;
    rq_dispatcher *dispatcher = rq_alloc(sizeof *dispatcher);
    if (!dispatcher)
        return rq_fail(ENOMEM, "no memory for the dispatcher");

    *dispatcher = (rq_dispatcher){
        .opts = *opts, .generation = rq_runtime.generation, .admission.references = 2};
    dispatcher->admission.table.seed = rq_now() ^ (uintptr_t)dispatcher << 20;
    dispatcher->opts.name = NULL;
    dispatcher->opts.concurrency = opts->concurrency ? opts->concurrency : rq_cpu_budget();
    dispatcher->opts.qos = opts->qos ? opts->qos : RQ_QOS_DEFAULT;
    dispatcher->opts.capacity = opts->capacity ? opts->capacity : SIZE_MAX;
    dispatcher->opts.keep = opts->keep ? opts->keep : RQ_JOB_KEEP_DEFAULT;
    if ((err = create_queue(dispatcher, opts)))
        rq_free(dispatcher);
    else
        *out = dispatcher;
    return err;
}

int rq_dispatcher_destroy(rq_dispatcher *dispatcher)
{
    int err = dispatcher ? rq_dispatcher_check(dispatcher) : 0;
    if (!dispatcher || err)
        return err;
    struct rq_wakes wakes = {0};
    rq_lock(&dispatcher->admission.lock);
    bool was_closed = rq_load_relaxed(&dispatcher->admission.closed);
    rq_store_relaxed(&dispatcher->admission.closed, true); /* pairs with enqueue() */
    rq_waiters_claim(&dispatcher->admission.room_waiters, SIZE_MAX, &wakes);
    rq_unlock(&dispatcher->admission.lock);
    rq_wake(&wakes);
    if (was_closed)
        return rq_fail(EINVAL, "the dispatcher is already being destroyed");

    /* The queue stays open for the retries of started jobs, until the last job has finished. */
    rq_queue *queue = dispatcher->queue;
    rq_queue_cancel_delayed(queue, RQ_DELAYED_JOB);
    if (!rq_queue_depends_on_caller(queue))
        err = rq_dispatcher_drain(dispatcher, RQ_FOREVER);
    rq_lock(&dispatcher->history.lock);
    bool is_idle = !rq_jobs_unfinished(dispatcher);
    dispatcher->history.destroy_when_idle = !is_idle;
    rq_unlock(&dispatcher->history.lock);
    return is_idle ? rq_queue_destroy(queue) : err;
}

int rq_dispatcher_drain(rq_dispatcher *dispatcher, uint64_t deadline_ns)
{
    int err = rq_dispatcher_check(dispatcher);
    if (err)
        return err;
    if (rq_is_within(dispatcher->queue))
        return rq_fail(EDEADLK, "a dispatcher cannot be drained from its own step or callback");
    struct rq_job_history *history = &dispatcher->history;
    rq_lock(&history->lock);
    if (!rq_jobs_unfinished(dispatcher)) {
        rq_unlock(&history->lock);
        return 0;
    }
    rq_dispatcher_retain(dispatcher);
    err = rq_dispatcher_wait(dispatcher, &history->drainers, &history->lock,
                             "a dispatcher to drain", 0, deadline_ns);
    rq_unlock(&history->lock);
    rq_dispatcher_release(dispatcher);
    return err;
}

int rq_dispatcher_stats_get_sized(rq_dispatcher *dispatcher, rq_dispatcher_stats *out, size_t size)
{
    int err = rq_dispatcher_check(dispatcher);
    if (err || !out)
        return err ? err : rq_fail(EINVAL, "the pointer for the statistics is NULL");
    const uint64_t *outcomes = dispatcher->history.outcomes;
    rq_lock(&dispatcher->admission.lock);
    rq_lock(&dispatcher->history.lock);
    /* rq_jobs_waiting() counts a job twice if it starts and backs off during that call. */
    uint64_t waiting = rq_jobs_waiting(dispatcher), unfinished = rq_jobs_unfinished(dispatcher);
    rq_dispatcher_stats counts = {
        .waiting = rq_min(waiting, unfinished),
        .running = unfinished - rq_min(waiting, unfinished),
        .completed = outcomes[0],
        .failed = outcomes[RQ_JOB_FAILED - RQ_JOB_COMPLETED],
        .expired = outcomes[RQ_JOB_EXPIRED - RQ_JOB_COMPLETED],
        .cancelled = outcomes[RQ_JOB_CANCELLED - RQ_JOB_COMPLETED],
    };
    rq_unlock(&dispatcher->history.lock);
    rq_unlock(&dispatcher->admission.lock);
    rq_results_write(out, size, &counts, sizeof counts);
    return 0;
}

/* Take a reference to up to @room failures that nobody has seen. Return: how many. */
static size_t take_unseen(struct rq_job_admission *admission, rq_job **jobs, size_t room)
{
    size_t count = 0, cursor = 0;
    rq_lock(&admission->lock);
    for (rq_job_id *id; count < room && (id = rq_job_table_next(&admission->table, &cursor));) {
        rq_job *job = rq_container_of(id, rq_job, id);
        rq_lock(&job->lock);
        if (rq_job_is_failure(job) && !job->outcome_seen) {
            job->outcome_seen = true;
            job->references++;
            jobs[count++] = job;
        }
        rq_unlock(&job->lock);
    }
    rq_unlock(&admission->lock);
    return count;
}

static void log_unseen(void *context)
{
    struct rq_job_admission *admission = &((rq_dispatcher *)context)->admission;
    rq_job *jobs[256];
    /* At exit, jobs may go on failing, so stop after as many as are known now. */
    rq_lock(&admission->lock);
    size_t left = admission->table.count;
    rq_unlock(&admission->lock);
    for (size_t count; (count = take_unseen(admission, jobs, rq_min(left, RQ_COUNT(jobs))));) {
        left -= count;
        for (size_t i = 0; i < count; i++) {
            rq_job_log(jobs[i], "is left behind, and nobody has seen its outcome");
            rq_job_release(jobs[i]);
        }
    }
}

void rq_dispatchers_log_unseen(void)
{
    rq_queues_each_context(finalize, log_unseen);
}

/* By now the program has destroyed its statics, and perhaps what its sink needs. */
__attribute__((destructor)) static void log_unseen_at_exit(void)
{
    rq_log_without_sink(rq_dispatchers_log_unseen);
}
