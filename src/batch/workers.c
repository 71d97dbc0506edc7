/* workers.c - engages a batch's workers, and runs units on them.
 *
 * A batch worker is a task of the batch's queue that runs one unit after another.
 * It shows each to the watchdog as a task of its own, and posts itself anew when other work
 * deserves the thread.
 *
 *     idle ---a unit waits--> posted <--> on a thread
 *      ^-----------no unit waits--------------+ */
#include "batch/workers.h"

#include "batch/isolation/isolation.h"
#include "batch/unit_park.h"
#include "queue/owner.h"
#include "queue/service.h"
#include "sched/core/turn.h"
#include "sched/task/context.h"

#include <inttypes.h>
#include <stdio.h>

static void work(void *arg);

static void describe(struct rq_context *context, bool is_overrun, struct rq_description *out)
{
    (void)is_overrun;
    struct batch_worker *worker = rq_container_of(context, struct unit_context, context)->worker;
    (void)snprintf(worker->label, sizeof worker->label, "unit %" PRIu64,
                   worker->unit.record->index);
    const char *name = rq_unit_name(worker->unit.record);
    out->task_name = *name ? name : worker->label;
}

static struct rq_stops stops_of(const struct rq_context *context)
{
    rq_batch *batch = rq_container_of(context, struct unit_context, context)->worker->unit.batch;
    return rq_stops_on(batch->queue, &batch->stop, batch->opts.scope);
}

static const struct rq_context_ops unit_ops = {.describe = describe};

/* Return: 0, or the status of a unit that must not run. */
static int impersonate(rq_unit *unit, const struct rq_credentials *credentials,
                       struct rq_impersonation *saved)
{
    int err = rq_impersonation_begin(credentials, saved);
    if (!err && saved->own && rq_on_fiber()) { /* it could leave the thread at any wait */
        rq_impersonation_end(saved);
        return rq_unit_fail(unit, -EPERM, "a fiber cannot take on the identity of user %u",
                            credentials->user.filesystem);
    }
    return err ? rq_unit_fail_identity(unit, err, credentials) : 0;
}

static RQ_NOINLINE int set_up(rq_unit *unit)
{
    const rq_batch *batch = unit->batch;
    struct rq_impersonation saved;
    int status = batch->opts.set_up ? impersonate(unit, batch->creator, &saved) : 0;
    if (batch->opts.set_up && !status) {
        if ((status = batch->opts.set_up(&unit->state, batch->opts.context)))
            rq_unit_fail(unit, status, "the worker's set-up failed");
        rq_impersonation_end(&saved);
    }
    unit->is_set_up = !status;
    return status;
}

/* It releases @credentials. Return: the unit's status. */
static RQ_NOINLINE int call_as(rq_unit *unit, rq_unit_fn fn, struct rq_credentials *credentials)
{
    if (unit->batch->isolation) /* whose workers never count as set up */
        return rq_isolation_run(unit, fn, credentials);
    struct rq_impersonation saved;
    int status = unit->is_set_up ? 0 : set_up(unit);
    if (!status)
        status = impersonate(unit, credentials, &saved);
    rq_credentials_release(credentials);
    if (status)
        return status;
    status = fn(unit, unit->record->args);
    rq_impersonation_end(&saved);
    return status;
}

static inline void run_unit(void *argument)
{
    rq_unit *unit = argument;
    struct rq_unit_record *record = unit->record;
    rq_unit_fn fn = record->fn;
    struct rq_credentials *credentials = record->credentials;
    record->buffers = NULL;
    int status = rq_likely(credentials == rq_fixed_credentials && unit->is_set_up)
                     ? fn(unit, record->args)
                     : call_as(unit, fn, credentials);
    record->status = rq_unit_conclude(unit, status);
}

/* With the lock held, which it releases to allocate. Return: NULL when out of memory. */
static struct batch_worker *engage(rq_batch *batch)
{
    batch->engaged++;
    struct rq_item *item = rq_chain_pop(&batch->idle);
    if (item)
        return rq_container_of(item, struct batch_worker, item);
    rq_unlock(&batch->lock);
    struct batch_worker *worker = rq_alloc(sizeof *worker);
    if (worker)
        *worker = (struct batch_worker){.unit.batch = batch};
    rq_lock(&batch->lock);
    if (worker)
        batch->assigned++;
    else
        batch->engaged--;
    return worker;
}

/* With the lock held. */
static void make_idle(struct batch_worker *worker)
{
    rq_chain_append(&worker->unit.batch->idle, rq_chain_of(&worker->item));
    worker->unit.batch->engaged--;
}

/* With the lock held, after a worker could not be started. If the batch has no other, its waiting
 * units would never run, so they fail. */
static void fail_if_no_worker(rq_batch *batch)
{
    bool shut_down = rq_load_relaxed(&rq_runtime.phase) || rq_queue_is_closed(batch->queue);
    if (!batch->engaged && !batch->paused)
        rq_batch_skip_waiting(batch, shut_down ? -ESHUTDOWN : -ENOMEM);
}

/* Posts are refused while a unit impersonates its adder. This one is safe, because the worker runs
 * each unit under that unit's own identity. */
static RQ_NOINLINE bool post(struct batch_worker *worker)
{
    unsigned impersonations = rq_impersonations;
    rq_impersonations = 0;
    /* In a category, a worker that has been set up goes before those that never got a slot. */
    rq_batch *batch = worker->unit.batch;
    int err = batch->slots && worker->unit.is_set_up
                  ? rq_submit(batch->queue, work, worker, &(rq_task_opts){.at_head = true}, NULL)
                  : rq_post(batch->queue, work, worker);
    rq_impersonations = impersonations;
    return !err;
}

void rq_batch_drop_worker(void *arg)
{
    struct batch_worker *worker = arg;
    rq_batch *batch = worker->unit.batch;
    rq_lock(&batch->lock);
    make_idle(worker);
    fail_if_no_worker(batch);
    rq_batch_unlock_and_wake(batch);
}

void rq_batch_start_workers(rq_batch *batch)
{
    while (!batch->opts.run_inline && rq_batch_needs_worker(batch)) {
        struct batch_worker *worker = engage(batch);
        if (!worker) {
            fail_if_no_worker(batch);
            break;
        }
        bool enough = !rq_batch_needs_worker(batch);
        rq_unlock(&batch->lock);
        if (!post(worker)) {
            rq_batch_drop_worker(worker);
            return;
        }
        if (enough)
            return;
        rq_lock(&batch->lock);
    }
    rq_batch_unlock_and_wake(batch);
}

void rq_batch_run_inline(rq_batch *batch)
{
    struct batch_worker *worker = engage(batch);
    if (!worker) {
        fail_if_no_worker(batch);
        return;
    }
    rq_batch_obey_scope(batch);
    if (rq_batch_can_start(batch)) { /* engage() may have released the lock */
        worker->unit.record = rq_batch_start_unit(batch);
        rq_unlock(&batch->lock);
        /* It acts for the waiter, but stops with the batch. */
        struct unit_context unit = {{.stops_of = stops_of, .is_callback = true}, worker};
        rq_context_enter(&unit.context, rq_current_strand());
        run_unit(&worker->unit);
        rq_context_leave(&unit.context);
        rq_lock(&batch->lock);
        rq_batch_finish_unit(batch, worker->unit.record);
    }
    make_idle(worker);
}

/* Whether the unit that has just started, or the one before it, is what a waiter waits for. */
static inline bool waiter_needs_waking(const rq_batch *batch)
{
    size_t waiting = batch->waiting.count;
    return (batch->prompt_waiters.first &&
            (batch->ready.count || waiting == batch->capacity - 1)) ||
           (batch->batching_waiters.first && waiting == batch->capacity / 2) ||
           (batch->fd >= 0 && batch->ready.count && !batch->signalled);
}

static inline void unlock_and_wake_if_needed(rq_batch *batch)
{
    if (rq_unlikely(waiter_needs_waking(batch)))
        rq_batch_unlock_and_wake(batch);
    else
        rq_unlock(&batch->lock);
}

static inline uint64_t limit_of(const rq_batch *batch, const struct rq_unit_record *record)
{
    uint64_t own = record->has_extension ? rq_unit_extension(record)->watchdog_ns : 0;
    return own ? own : batch->opts.watchdog_ns;
}

/* Called with the lock held, and returns with it. */
static RQ_ALWAYS_INLINE void run_next(rq_batch *batch, struct batch_worker *worker,
                                      struct rq_context *context)
{
    struct rq_unit_record *record = worker->unit.record = rq_batch_start_unit(batch);
    unlock_and_wake_if_needed(batch);
    struct rq_stopwatch stopwatch;
    rq_sample_unit_began(batch->queue, record->index, &stopwatch);
    struct rq_task_info task = {.function = (rq_fn)(void (*)(void))record->fn,
                                .limit_ns = limit_of(batch, record)};
    rq_context_run(context, task, run_unit, &worker->unit);
    if (rq_unlikely(stopwatch.weight))
        rq_sample_unit_ended(batch->queue, &stopwatch);
    rq_lock(&batch->lock);
    rq_context_forget(context);
    rq_batch_finish_unit(batch, record);
}

static void regain_slot(struct batch_worker *worker, uint64_t deadline)
{
    worker->has_lent_slot = false;
    worker->polled = NULL;
    rq_queue_regain_slot(worker->unit.batch->queue, rq_unit_park, deadline);
}

/* Called with the lock held, and releases it. On return, @worker may be another thread's. */
static void run_units(rq_batch *batch, struct batch_worker *worker, struct rq_context *context)
{
    for (unsigned units = 0;;) {
        if (rq_unlikely(rq_load_relaxed(&rq_runtime.phase) == RQ_DROPPING))
            rq_batch_skip_waiting(batch, -ESHUTDOWN);
        rq_batch_obey_scope(batch);
        bool ran = rq_batch_can_start(batch);
        if (rq_likely(ran)) {
            run_next(batch, worker, context);
            units++;
        }
        if (rq_unlikely(worker->has_lent_slot)) { /* the unit has polled */
            rq_batch_unlock_and_wake(batch);
            regain_slot(worker, 0);
            rq_lock(&batch->lock);
        }
        if (!rq_batch_can_start(batch)) {
            make_idle(worker);
            rq_batch_unlock_and_wake(batch);
            return;
        }
        if (rq_unlikely(ran && (rq_turn_is_over(rq_worker_of(context->strand), units) ||
                                (batch->slots && rq_queue_should_give_way(batch->queue))))) {
            unlock_and_wake_if_needed(batch);
            if (post(worker))
                return;
            rq_lock(&batch->lock);
        }
    }
}

static void work(void *arg)
{
    struct batch_worker *worker = arg;
    rq_batch *batch = worker->unit.batch;
    struct unit_context units = {
        {.ops = &unit_ops, .queue = batch->queue, .stops_of = stops_of, .is_watched = true},
        worker};
    rq_context_enter(&units.context, rq_current_strand());
    rq_lock(&batch->lock);
    run_units(batch, worker, &units.context);
    rq_context_leave(&units.context);
}

void rq_batch_cancel_workers(rq_batch *batch)
{
    rq_queue_close(batch->queue);
    rq_queue_cancel_all(batch->queue);
}

void rq_batch_free_workers(rq_batch *batch)
{
    struct rq_context callbacks;
    rq_context_enter_callback(&callbacks, NULL);
    for (struct rq_item *item; (item = rq_chain_pop(&batch->idle));) {
        struct batch_worker *worker = rq_container_of(item, struct batch_worker, item);
        if (batch->isolation)
            rq_isolation_dismiss(&worker->unit);
        else if (worker->unit.is_set_up && batch->opts.tear_down)
            batch->opts.tear_down(worker->unit.state, batch->opts.context);
        rq_free(worker);
    }
    rq_context_leave(&callbacks);
}

static struct batch_worker *current_batch_worker(void)
{
    rq_each_context (context, rq_current_strand())
        if (context->ops == &unit_ops)
            return rq_container_of(context, struct unit_context, context)->worker;
    return NULL;
}

rq_batch *rq_current_batch(void)
{
    struct batch_worker *worker = current_batch_worker();
    return worker ? worker->unit.batch : NULL;
}

bool rq_unit_has_permit(void)
{
    struct batch_worker *worker = current_batch_worker();
    return worker && worker->unit.batch->slots && (!worker->has_lent_slot || worker->polled);
}

void rq_unit_leave_permit(void)
{
    if (!rq_unit_has_permit())
        return;
    struct batch_worker *worker = current_batch_worker();
    if (!worker->has_lent_slot)
        rq_queue_lend_slot(worker->unit.batch->queue);
    worker->has_lent_slot = true;
    worker->polled = NULL;
}

void rq_unit_regain_permit(const rq_batch *awaited, bool has_left_it, uint64_t deadline)
{
    struct batch_worker *worker = current_batch_worker();
    /* A wait within a callback of this one may have been first. */
    if (worker && worker->has_lent_slot && (has_left_it || worker->polled == awaited))
        regain_slot(worker, deadline);
}

void rq_unit_put_off_regaining(const rq_batch *polled)
{
    struct batch_worker *worker = current_batch_worker();
    worker->polled = worker->has_lent_slot ? polled : NULL;
}
