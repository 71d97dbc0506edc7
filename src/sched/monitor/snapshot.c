/* snapshot.c - gathers what a report or a dump says of a task. */
#include "sched/monitor/snapshot.h"

#include "sched/core/wake.h"
#include "sched/monitor/sample.h"

#include <string.h>

void rq_watch_note_seen(struct rq_watch *watch, uint64_t progress)
{
    if (watch->seen == progress)
        return;
    watch->seen = progress;
    /* Either time is read after .progress, so the task had started by then. */
    bool has_waited = rq_load_acquire(&watch->waited_in) == progress;
    watch->since = has_waited ? rq_load_relaxed(&watch->first_wait) : rq_watch_clock();
    rq_store_relaxed(&watch->cpu_ns, 0);
}

void rq_task_snapshot_begin(struct rq_task_snapshot *snapshot)
{
    const struct rq_description *about = &snapshot->about;
    *stpncpy(snapshot->queue_name, about->queue_name, RQ_NAME_MAX) = '\0';
    *stpncpy(snapshot->task_name, about->task_name, RQ_NAME_MAX) = '\0';
    snapshot->thread_name[0] = '\0';
    snapshot->worker = NULL;
    snapshot->taken_at = rq_now();
    snapshot->overrun = (rq_overrun){.queue_id = about->queue_id,
                                     .task_id = about->task_id,
                                     .function = about->function,
                                     .tasks_waiting = about->tasks_waiting};
}

static void describe(struct rq_context *context, bool is_overrun, struct rq_description *out)
{
    *out = (struct rq_description){.queue_name = "",
                                   .task_name = "",
                                   .task_id = rq_context_id(context),
                                   .function = rq_load_relaxed(&context->function)};
    /* A watched context is the outermost, or lies directly within it. */
    if (context->outer)
        context->outer->ops->describe(context->outer, is_overrun, out);
    if (context->ops)
        context->ops->describe(context, is_overrun, out);
}

static bool is_asleep(unsigned park_word)
{
    return (park_word & RQ_PARK_OPEN) && (park_word & RQ_PARK_PARKED);
}

void rq_task_snapshot_take(struct rq_task_snapshot *snapshot, struct rq_watch *watch,
                           bool is_overrun)
{
    struct rq_context *context = rq_load_acquire(&watch->context);
    describe(context, is_overrun, &snapshot->about);
    rq_task_snapshot_begin(snapshot);

    rq_overrun *overrun = &snapshot->overrun;
    struct rq_strand *strand = watch->strand;
    struct rq_worker *worker = rq_load_acquire(&strand->worker);
    rq_worker_name(worker, snapshot->thread_name);
    overrun->thread_id = rq_load_relaxed(&worker->tid);
    overrun->qos = worker->qos;
    overrun->is_asked_to_stop = rq_stop_cause_of(context);
    overrun->elapsed_ns = rq_time_until(rq_watch_clock(), watch->since);
    snapshot->taken_at = rq_now(); /* after that, since the report of its end adds the two spans */
    overrun->cpu_ns = rq_load_relaxed(&watch->cpu_ns);
    snapshot->turns = rq_load_relaxed(&worker->turns);
    snapshot->progress = watch->seen;
    if (rq_load_relaxed(&worker->strand) == strand) {
        snapshot->worker = worker;
        overrun->doing = rq_sample_task(worker, &overrun->cpu_ns);
    } else {
        overrun->doing =
            is_asleep(atomic_load(&strand->park)) ? RQ_DOING_SUSPENDED : RQ_DOING_STARVED;
    }
    if (overrun->doing == RQ_DOING_SUSPENDED)
        overrun->waits_on = rq_load_relaxed(&watch->waits_for);
}

struct rq_stack_copy *rq_copy_suspended_stack(struct rq_strand *strand)
{
    if (!rq_park_detain(strand))
        return NULL;
    struct rq_stack_copy *copy = rq_stack_copy_context(strand->stack);
    rq_park_undetain(strand);
    return copy;
}

/* A fiber may have been unmapped by now, so this reads only the worker, which is never freed. */
bool rq_task_snapshot_is_current(const struct rq_task_snapshot *snapshot)
{
    struct rq_worker *worker = snapshot->worker;
    struct rq_strand *home = rq_worker_home(worker);
    return atomic_load(&worker->turns) == snapshot->turns &&
           atomic_load(&worker->activity) != RQ_IDLE &&
           (atomic_load(&worker->strand) != home ||
            atomic_load(&home->watch->progress) == snapshot->progress);
}
