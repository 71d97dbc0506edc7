/* waiter.c - collects a batch's outcomes, passes on their output, and reports progress.
 *
 * Any number of callers may wait. One at a time is the collector, and only while it has something
 * to do; it calls back without the lock. */
#include "batch/waiter.h"

#include "base/clock.h"
#include "batch/output.h"
#include "batch/unit_park.h"
#include "batch/workers.h"

#define PROGRESS_INTERVAL_NS RQ_MS(100)
/* Waking the waiter costs a worker about 10 us, so busy workers do not do it for each unit. */
#define GATHER_NS RQ_MS(4)

bool rq_batch_is_caller_within(const rq_batch *batch)
{
    return (batch->collector && batch->collector == rq_current_strand()) ||
           rq_current_batch() == batch;
}

int rq_batch_check_waiter(const rq_batch *batch)
{
    if (rq_batch_is_caller_within(batch))
        return rq_fail(EDEADLK, "the caller is a unit or a callback of this batch");
    return batch->detached ? rq_fail(EINVAL, "the batch is detached; attach it first") : 0;
}

static bool is_destroy(const struct rq_batch_wait *wait)
{
    return wait->goal >= RQ_AWAIT_DRAINED;
}

/* Return: whether the unit has an `on_done`. */
static bool call_on_done(rq_batch *batch, struct rq_unit_record *record, struct rq_batch_wait *wait)
{
    rq_unit_done_fn own = record->has_extension ? rq_unit_extension(record)->on_done : NULL;
    rq_unit_done_fn on_done = own ? own : batch->opts.on_done;
    if (!on_done)
        return false;
    rq_unit_outcome outcome;
    rq_unit_record_describe(record, &outcome);
    if (!on_done(batch, &outcome, batch->opts.context) && !is_destroy(wait))
        wait->ended = true;
    return true;
}

/* Collect from @taken until it is empty or a callback ends the wait. */
static void deliver(rq_batch *batch, struct rq_chain *taken, struct rq_batch_wait *wait)
{
    for (struct rq_unit_record *record;
         !wait->ended && (record = rq_unit_record_of(rq_chain_pop(taken)));) {
        if (rq_unit_has_output(record))
            rq_batch_pass_output_on(batch, record);
        bool is_seen = call_on_done(batch, record, wait) || wait->outcome;
        bool is_logged = false;
        if (record->status && !record->dropped) {
            rq_lock(&batch->lock);
            is_logged = rq_error_log_add(&batch->errors, record);
            batch->unreported += !is_seen || is_destroy(wait);
            rq_unlock(&batch->lock);
        }
        if (wait->outcome) {
            if (batch->last_returned)
                rq_unit_record_free(batch->last_returned);
            batch->last_returned = is_logged ? NULL : record;
            rq_unit_record_describe(record, wait->outcome);
        } else if (!is_logged) {
            rq_unit_record_free(record);
        }
    }
}

static bool reports_progress(const rq_batch *batch)
{
    return batch->opts.on_progress || batch->opts.progress_bar;
}

/* The collector calls this and the next with the lock, which they release meanwhile. */
static void report_progress(rq_batch *batch, bool is_due, bool is_last)
{
    rq_batch_progress progress;
    rq_batch_count(batch, &progress);
    rq_unlock(&batch->lock);
    if (is_due && batch->opts.on_progress) {
        rq_progress_bar_hide(&batch->bar);
        batch->opts.on_progress(&progress, batch->opts.context);
    }
    if (batch->opts.progress_bar)
        rq_progress_bar_draw(&batch->bar, &progress);
    if (is_last)
        rq_progress_bar_finish(&batch->bar);
    if (is_due)
        batch->progress_due = rq_after(PROGRESS_INTERVAL_NS);
    rq_lock(&batch->lock);
}

static void collect(rq_batch *batch, struct rq_batch_wait *wait)
{
    struct rq_chain taken = batch->ready;
    if (wait->outcome)
        taken = rq_chain_of(rq_chain_pop(&batch->ready));
    else
        batch->ready = (struct rq_chain){0};
    batch->collecting = taken.count;
    rq_batch_unlock_and_wake(batch);

    rq_progress_bar_hide(&batch->bar);
    deliver(batch, &taken, wait);
    wait->collected = true;

    rq_lock(&batch->lock);
    rq_chain_append(&taken, batch->ready);
    batch->ready = taken;
    batch->collecting = 0;
}

static bool is_all_collected(const rq_batch *batch)
{
    return !batch->waiting.count && !batch->running && !batch->ready.count && !batch->collector;
}

static bool has_reached(const rq_batch *batch, const struct rq_batch_wait *wait)
{
    if (wait->goal == RQ_AWAIT_ROOM)
        return batch->closed || rq_batch_room(batch);
    if (wait->goal == RQ_AWAIT_ONE && wait->collected)
        return true;
    return is_all_collected(batch) &&
           (wait->goal != RQ_AWAIT_END || (!batch->engaged && !batch->notifiers));
}

/* The callbacks get a context of their own, so that a stop of the waiter does not reach them. */
static void start_collecting(rq_batch *batch, struct rq_context *callbacks)
{
    batch->collector = rq_current_strand();
    rq_context_enter_callback(callbacks, NULL);
}

static void stop_collecting(rq_batch *batch, struct rq_context *callbacks)
{
    rq_context_leave(callbacks);
    batch->collector = NULL;
    if (batch->prompt_waiters.first || batch->batching_waiters.first || batch->fd >= 0 ||
        batch->cut_off) {
        rq_batch_unlock_and_wake(batch);
        rq_lock(&batch->lock);
    }
}

/* When to report progress, for a caller that could be the collector. */
static uint64_t progress_due(const rq_batch *batch, const struct rq_batch_wait *wait)
{
    bool reports = reports_progress(batch) && !batch->collector && !is_destroy(wait);
    return reports ? batch->progress_due : RQ_FOREVER;
}

/* Return: whether there was something to do. */
static bool do_round(rq_batch *batch, struct rq_batch_wait *wait)
{
    bool is_due = rq_has_passed(progress_due(batch, wait));
    if (batch->collector || !(is_due || rq_batch_has_work_for_waiter(batch)))
        return false;
    bool had_bar = batch->bar.shown;
    struct rq_context callbacks;
    start_collecting(batch, &callbacks);
    if (!batch->ready.count && rq_batch_has_work_for_waiter(batch))
        rq_batch_run_inline(batch);
    if (batch->ready.count)
        collect(batch, wait);
    if (is_due || had_bar)
        report_progress(batch, is_due, false);
    stop_collecting(batch, &callbacks);
    return true;
}

/* A unit must not keep a permit that the units it waits for may need, even if it only polls. */
static void leave_permit(rq_batch *batch, struct rq_batch_wait *wait)
{
    rq_unlock(&batch->lock);
    rq_unit_leave_permit();
    wait->left_permit = true;
    rq_lock(&batch->lock);
}

/* Return: 0, or -EAGAIN. */
static int sleep_once(rq_batch *batch, const struct rq_batch_wait *wait, bool gathers)
{
    uint64_t until = rq_min(wait->deadline, progress_due(batch, wait));
    if (gathers)
        until = rq_min(until, rq_after(GATHER_NS));
    unsigned flags = wait->goal == RQ_AWAIT_ROOM ? RQ_WAIT_STOPPABLE : 0;
    int err = rq_unit_park(gathers ? &batch->batching_waiters : &batch->prompt_waiters,
                           &batch->lock, flags, until, batch->opts.qos);
    if (err != -EAGAIN)
        return 0;
    if (!is_destroy(wait))
        return err;
    /* No thread can be had for the waiting units, and a destroy cannot be tried again. */
    rq_batch_skip_waiting(batch, err);
    return 0;
}

/* Whether workers will tell a batching waiter before they run out of units. */
static bool may_gather(const rq_batch *batch, const struct rq_batch_wait *wait)
{
    if (batch->opts.run_inline || !rq_batch_can_start(batch))
        return false;
    return wait->goal == RQ_AWAIT_ALL || wait->goal == RQ_AWAIT_DRAINED ||
           (wait->goal == RQ_AWAIT_ROOM && batch->waiting.count >= batch->capacity);
}

static int reach(rq_batch *batch, struct rq_batch_wait *wait)
{
    for (bool first = true, has_slept = false; !has_reached(batch, wait); first = false) {
        bool was_busy = do_round(batch, wait);
        if (wait->ended && wait->goal != RQ_AWAIT_ONE)
            return rq_fail(ECANCELED, "a completion callback ended the wait");
        if (has_reached(batch, wait))
            break;
        if (rq_unit_has_permit()) {
            leave_permit(batch, wait);
            continue;
        }
        int err = wait->goal == RQ_AWAIT_ROOM ? rq_check_stop() : 0;
        if (err)
            return err;
        if (rq_has_passed(wait->deadline)) {
            wait->is_poll = wait->left_permit && !has_slept && rq_batch_can_start(batch) &&
                            batch->slots == rq_current_batch()->slots;
            return rq_fail(ETIMEDOUT, "the deadline passed");
        }
        bool gathers = (was_busy || first) && may_gather(batch, wait);
        if (!gathers && !batch->collector && rq_batch_has_work_for_waiter(batch))
            continue;
        if ((err = sleep_once(batch, wait, gathers)))
            return err;
        has_slept = true;
    }
    return 0;
}

int rq_batch_await(rq_batch *batch, struct rq_batch_wait *wait)
{
    int err = reach(batch, wait);
    while (!err && wait->goal == RQ_AWAIT_ALL && reports_progress(batch)) {
        uint64_t added = batch->added;
        struct rq_context callbacks;
        start_collecting(batch, &callbacks);
        report_progress(batch, true, true);
        stop_collecting(batch, &callbacks);
        if (added == batch->added)
            break;
        err = reach(batch, wait); /* the callback has added units */
    }
    return err;
}

void rq_batch_end_wait(const rq_batch *batch, const struct rq_batch_wait *wait)
{
    if (wait->is_poll) /* it can be over before any worker has come for the permit */
        rq_unit_put_off_regaining(batch);
    else if (wait->left_permit || wait->goal != RQ_AWAIT_ROOM)
        rq_unit_regain_permit(batch, wait->left_permit, wait->deadline);
}
