/* state.c - the less usual steps of a batch's units, and who hears of them. */
#include "batch/state.h"

#include <ringq/clock.h>
#include <sys/eventfd.h>

void rq_batch_open_intake(rq_batch *batch)
{
    if (batch->opts.run_inline || batch->engaged < batch->opts.concurrency)
        return;
    batch->intake_is_open = true;
    rq_lock(&batch->intake.lock);
    batch->intake.next_index = batch->added;
    batch->intake.quota = rq_batch_room(batch);
    rq_unlock(&batch->intake.lock);
}

void rq_batch_close_intake(rq_batch *batch)
{
    if (!batch->intake_is_open)
        return;
    batch->intake_is_open = false;
    rq_lock(&batch->intake.lock);
    struct rq_chain units = batch->intake.units;
    batch->intake.units = (struct rq_chain){0};
    batch->intake.quota = 0;
    rq_unlock(&batch->intake.lock);
    batch->added += units.count;
    rq_chain_append(&batch->waiting, units);
}

static void file_outcome(rq_batch *batch, struct rq_unit_record *record)
{
    batch->dropped += record->dropped;
    batch->failed += record->status && !record->dropped;
    if (!batch->opts.ordered) {
        rq_chain_append(&batch->ready, rq_chain_of(&record->item));
        return;
    }
    record->finished = true;
    while (batch->started.count && rq_unit_record_of(batch->started.first)->finished)
        rq_chain_append(&batch->ready, rq_chain_of(rq_chain_pop(&batch->started)));
}

size_t rq_batch_skip_waiting(rq_batch *batch, int status)
{
    size_t count = batch->waiting.count;
    while (batch->waiting.count) {
        struct rq_unit_record *record = rq_batch_start_unit(batch);
        batch->running--;
        rq_unit_record_skip(record, status);
        record->dropped = status == -ECANCELED;
        file_outcome(batch, record);
    }
    return count;
}

void rq_batch_finish_unusually(rq_batch *batch, struct rq_unit_record *record)
{
    file_outcome(batch, record);
    if (record->status && batch->opts.stop_on_error) {
        batch->closed = true;
        rq_batch_close_intake(batch);
        rq_batch_skip_waiting(batch, -ECANCELED);
    }
}

void rq_batch_signal(rq_batch *batch)
{
    if (batch->fd < 0 || batch->signalled == rq_batch_has_work_for_waiter(batch))
        return;
    batch->signalled = !batch->signalled;
    (void)(batch->signalled ? eventfd_write(batch->fd, 1)
                            : eventfd_read(batch->fd, &(eventfd_t){0}));
}

void rq_batch_unlock_and_tell(rq_batch *batch)
{
    struct rq_wakes wakes;
    wakes.count = 0;
    rq_batch_signal(batch);
    rq_pick_all(&batch->eager, &wakes);
    rq_pick_all(&batch->patient, &wakes);
    rq_unlock(&batch->lock);
    if (wakes.count)
        rq_wake(&wakes);
}

void rq_batch_count(const rq_batch *batch, rq_batch_progress *progress)
{
    *progress = (rq_batch_progress){
        .added = batch->added,
        .done = batch->added - batch->waiting.count - batch->running,
        .failed = batch->failed,
        .dropped = batch->dropped,
        .running = batch->running,
        .waiting = batch->waiting.count,
        .elapsed_ns = batch->added ? rq_now() - batch->began : 0,
        .assigned_workers = batch->assigned,
        .active_workers = batch->running,
    };
}
