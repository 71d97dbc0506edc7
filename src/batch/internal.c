/* internal.c - the less usual steps of a batch's units, and who hears of them. */
#include "batch/internal.h"

#include "queue/eviction.h"

#include <ringq/clock.h>
#include <ringq/queue.h>
#include <sys/eventfd.h>

static void file_outcome(rq_batch *batch, struct rq_unit_record *record)
{
    rq_add_once(&batch->dropped, record->dropped);
    rq_add_once(&batch->failed, record->status && !record->dropped);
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
    if (status == -ESHUTDOWN) {
        rq_note_cut_off(RQ_CUT_OFF_UNITS, count);
        batch->cut_off += count;
    }
    while (batch->waiting.count) {
        struct rq_unit_record *record = rq_batch_start_unit(batch);
        rq_add_once(&batch->running, -1);
        rq_unit_record_skip(record, status);
        record->dropped = status == -ECANCELED;
        file_outcome(batch, record);
    }
    return count;
}

void rq_batch_stop_if_asked(rq_batch *batch)
{
    if (batch->opts.stop_on_error) {
        batch->closed = true;
        rq_batch_skip_waiting(batch, -ECANCELED);
    }
}

void rq_batch_finish_failed_or_ordered(rq_batch *batch, struct rq_unit_record *record)
{
    file_outcome(batch, record);
    if (record->status)
        rq_batch_stop_if_asked(batch);
}

/* Without the lock: make the descriptor readable if a waiter has work, and unreadable if not. */
static void update_fd(rq_batch *batch)
{
    pthread_mutex_lock(&batch->fd_mutex);
    rq_lock(&batch->lock);
    int fd = batch->fd;
    bool has_work = rq_batch_has_work_for_waiter(batch);
    bool changes = fd >= 0 && has_work != batch->signalled;
    if (changes)
        batch->signalled = has_work;
    rq_unlock(&batch->lock);
    if (changes)
        (void)(has_work ? eventfd_write(fd, 1) : eventfd_read(fd, &(eventfd_t){0}));
    pthread_mutex_unlock(&batch->fd_mutex);
}

/* It releases the lock for its system calls. A destroy waits for .notifiers meanwhile. */
static void notify(rq_batch *batch)
{
    size_t cut_off = batch->cut_off;
    batch->cut_off = 0;
    batch->notifiers++;
    rq_unlock(&batch->lock);
    update_fd(batch);
    if (cut_off)
        rq_log("shutdown: batch \"%s\" failed units that had not started: %zu",
               rq_queue_name(batch->queue), cut_off);
    rq_lock(&batch->lock);
    batch->notifiers--;
}

void rq_batch_unlock_and_wake(rq_batch *batch)
{
    if (batch->cut_off ||
        (batch->fd >= 0 &&
         (batch->notifiers || batch->signalled != rq_batch_has_work_for_waiter(batch))))
        notify(batch);
    struct rq_wakes wakes = {0};
    if (batch->is_scope_work && !batch->waiting.count && !batch->running) {
        batch->is_scope_work = false;
        rq_scope_end_work(batch->opts.scope, &wakes);
    }
    rq_waiters_claim(&batch->prompt_waiters, SIZE_MAX, &wakes);
    rq_waiters_claim(&batch->batching_waiters, SIZE_MAX, &wakes);
    rq_unlock(&batch->lock);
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
        .current_workers = batch->engaged,
        .worker_processes = batch->processes,
    };
}
