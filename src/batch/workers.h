/* workers.h - a batch's workers. */
#ifndef RQ_BATCH_WORKERS_H
#define RQ_BATCH_WORKERS_H

#include "batch/internal.h"

/* With the lock held: whether there are more units to start than workers on their way to one. */
static inline bool rq_batch_needs_worker(const rq_batch *batch)
{
    return batch->engaged < batch->opts.concurrency && !batch->paused &&
           batch->waiting.count > (size_t)(batch->engaged - batch->running);
}

/* Engage the workers that are due. Called with the lock held, and releases it. */
void rq_batch_start_workers(rq_batch *batch);

/* Run the next unit of an inline batch. Called with the lock held, and returns with it. */
void rq_batch_run_inline(rq_batch *batch);

/* The `on_drop` of a batch's queue. */
void rq_batch_drop_worker(void *arg);

/* For a batch that is closed and has no waiting units: dismiss the workers that have no thread. */
void rq_batch_cancel_workers(rq_batch *batch);

/* Tear down and free the workers, of which none may be engaged. */
void rq_batch_free_workers(rq_batch *batch);

/* The batch of the unit that this thread is a worker for, or NULL. */
rq_batch *rq_current_batch(void);

/* Whether the caller is a unit that has a slot of a category's; let another have it if so; get one
 * back as a wait ends, or leave that to a later wait. */
bool rq_unit_has_permit(void);
void rq_unit_leave_permit(void);
void rq_unit_regain_permit(const rq_batch *awaited, bool has_left_it, uint64_t deadline);
void rq_unit_put_off_regaining(const rq_batch *polled);

#endif
