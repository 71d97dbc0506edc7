/* dispatcher.c - creates, counts, drains and destroys dispatchers. */
#include "base/options.h"
#include "job/records.h"
#include "job/room.h"
#include "job/run.h"
#include "queue/scope.h"

#include <ringq/runtime.h>

_Static_assert(sizeof(rq_dispatcher) <= 4096, "only then does rq_alloc() align it to a line");

static void pass_on_overrun(const rq_overrun *overrun, void *context)
{
    rq_dispatcher *dispatcher = context;
    dispatcher->on_overrun(overrun, dispatcher->context);
}

/* The queue is gone, so every job has retired. */
static void finalize(void *context)
{
    rq_dispatcher *dispatcher = context;
    if (dispatcher->on_destroyed)
        dispatcher->on_destroyed(dispatcher->context);
    rq_jobs_forget(dispatcher, dispatcher->ledger.stale);
    rq_jobs_forget(dispatcher, dispatcher->ledger.kept);
    rq_free(dispatcher->front.table.entries);
    rq_dispatcher_let_go(dispatcher);
}

static int create_queue(rq_dispatcher *dispatcher, const rq_dispatcher_opts *opts)
{
    rq_queue_opts queue = {
        .name = opts->name,
        .concurrency = opts->concurrency ? opts->concurrency : rq_cpu_budget(),
        .qos = opts->qos,
        .on_drop = rq_job_drop,
        .watchdog_ns = opts->watchdog_ns,
        .on_overrun = opts->on_overrun ? pass_on_overrun : NULL,
        .context = dispatcher,
        .on_destroyed = finalize,
        .fibers = opts->fibers,
        .stack_size = opts->stack_size,
    };
    return rq_queue_create(&dispatcher->queue, &queue);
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
        .capacity = opts->capacity ? opts->capacity : SIZE_MAX,
        .keep = opts->keep ? opts->keep : RQ_JOB_KEEP_DEFAULT,
        .on_overrun = opts->on_overrun,
        .on_destroyed = opts->on_destroyed,
        .context = opts->context,
        .generation = rq_runtime.generation,
        .front = {.references = 1},
    };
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
    struct rq_job_front *front = &dispatcher->front;
    struct rq_wakes wakes = {0};
    rq_lock(&front->lock);
    bool was_closed = front->closed;
    front->closed = true;
    if (!was_closed)
        rq_queue_close(dispatcher->queue); /* retries stop at the same moment as submits */
    rq_pick_all(&front->room_wanted, &wakes);
    rq_unlock(&front->lock);
    rq_wake(&wakes);
    if (was_closed)
        return rq_fail(EINVAL, "the dispatcher is already being destroyed");
    return rq_queue_destroy(dispatcher->queue);
}

int rq_dispatcher_drain(rq_dispatcher *dispatcher, uint64_t deadline_ns)
{
    int err = rq_dispatcher_check(dispatcher);
    if (err)
        return err;
    if (rq_is_within(dispatcher->queue))
        return rq_fail(EDEADLK, "a dispatcher cannot be drained from its own step or callback");
    struct rq_job_ledger *ledger = &dispatcher->ledger;
    rq_lock(&ledger->lock);
    if (!rq_jobs_unfinished(dispatcher)) {
        rq_unlock(&ledger->lock);
        return 0;
    }
    rq_dispatcher_hold(dispatcher);
    rq_label_wait("a dispatcher to drain");
    err = rq_park(&(struct rq_waiter){0}, &ledger->drainers, &ledger->lock, deadline_ns,
                  dispatcher->queue->usual_qos);
    rq_dispatcher_let_go(dispatcher);
    return err;
}

int rq_dispatcher_stats_get_sized(rq_dispatcher *dispatcher, rq_dispatcher_stats *out, size_t size)
{
    int err = rq_dispatcher_check(dispatcher);
    if (err || !out)
        return err ? err : rq_fail(EINVAL, "the pointer for the statistics is NULL");
    const uint64_t *outcomes = dispatcher->ledger.outcomes;
    rq_lock(&dispatcher->front.lock);
    rq_lock(&dispatcher->ledger.lock);
    /* A job that starts and backs off between the two reads of the first is counted twice. */
    uint64_t waiting = rq_jobs_waiting(dispatcher), unfinished = rq_jobs_unfinished(dispatcher);
    rq_dispatcher_stats counts = {
        .waiting = rq_min(waiting, unfinished),
        .running = unfinished - rq_min(waiting, unfinished),
        .completed = outcomes[0],
        .failed = outcomes[RQ_JOB_FAILED - RQ_JOB_COMPLETED],
        .expired = outcomes[RQ_JOB_EXPIRED - RQ_JOB_COMPLETED],
        .cancelled = outcomes[RQ_JOB_CANCELLED - RQ_JOB_COMPLETED],
    };
    rq_unlock(&dispatcher->ledger.lock);
    rq_unlock(&dispatcher->front.lock);
    rq_results_write(out, size, &counts, sizeof counts);
    return 0;
}
