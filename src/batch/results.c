/* results.c - the calls that ask a batch how its units fare. */
#include "base/options.h"
#include "batch/waiter.h"
#include "batch/workers.h"
#include "os/descriptor.h"

#include <sys/eventfd.h>

/* On return *@failures is how many had been collected when the wait ended. */
static int await(rq_batch *batch, struct rq_batch_wait *wait, size_t *failures)
{
    int err = rq_batch_check(batch);
    if (err)
        return err;
    rq_lock(&batch->lock);
    if (!(err = rq_batch_check_waiter(batch)))
        err = rq_batch_await(batch, wait);
    *failures = batch->errors.count;
    if (!err && wait->goal == RQ_AWAIT_ALL)
        batch->unreported = 0;
    rq_unlock(&batch->lock);
    rq_batch_end_wait(batch, wait);
    return err;
}

int rq_batch_wait(rq_batch *batch, uint64_t deadline_ns)
{
    size_t failures;
    struct rq_batch_wait wait = {.goal = RQ_AWAIT_ALL, .deadline = deadline_ns};
    int err = await(batch, &wait, &failures);
    if (!err && !failures && rq_read_once(&batch->scope_has_dropped))
        return rq_fail(ECANCELED, "the batch's scope has stopped, and has dropped some units");
    return err || !failures ? err : rq_describe_failures(failures, "first", &batch->errors.first);
}

int rq_batch_next_sized(rq_batch *batch, rq_unit_outcome *out, size_t outcome_size,
                        uint64_t deadline_ns)
{
    if (!out)
        return rq_fail(EINVAL, "the pointer for the outcome is NULL");
    rq_unit_outcome outcome = {0};
    struct rq_batch_wait wait = {
        .goal = RQ_AWAIT_ONE, .deadline = deadline_ns, .outcome = &outcome};
    int err = await(batch, &wait, &(size_t){0});
    rq_results_write(out, outcome_size, &outcome, sizeof outcome);
    return err || wait.collected ? err : rq_fail(ENODATA, "every outcome has been collected");
}

bool rq_batch_next_error_sized(rq_batch *batch, rq_unit_outcome *error, size_t error_size)
{
    if (rq_batch_check(batch) || !error)
        return false;
    const struct rq_item *previous = error->cursor;
    rq_lock(&batch->lock);
    struct rq_item *item = previous ? previous->next : batch->errors.entries.first;
    if (!item)
        batch->unreported = 0;
    rq_unlock(&batch->lock);
    if (!item)
        return false;
    rq_unit_outcome outcome;
    rq_unit_record_describe(rq_unit_record_of(item), &outcome);
    outcome.cursor = item;
    rq_results_write(error, error_size, &outcome, sizeof outcome);
    return true;
}

int rq_batch_fd(rq_batch *batch)
{
    int err = rq_batch_check(batch);
    if (err)
        return err;
    if (rq_current_batch() != batch)
        rq_unit_leave_permit();
    pthread_mutex_lock(&batch->fd_mutex);
    int fd =
        batch->fd >= 0 ? batch->fd : rq_descriptor_keep(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    int code = errno;
    rq_lock(&batch->lock);
    batch->fd = fd;
    rq_unlock(&batch->lock);
    pthread_mutex_unlock(&batch->fd_mutex);
    rq_lock(&batch->lock);
    rq_batch_unlock_and_wake(batch); /* it may have to be readable already */
    return fd >= 0 ? fd : rq_failf(code, "cannot create an eventfd: %s", rq_errno_text(code));
}

int rq_batch_progress_get_sized(rq_batch *batch, rq_batch_progress *out, size_t progress_size)
{
    int err = rq_batch_check(batch);
    if (err || !out)
        return err ? err : rq_fail(EINVAL, "the pointer for the progress is NULL");
    rq_batch_progress progress;
    rq_lock(&batch->lock);
    rq_batch_count(batch, &progress);
    rq_unlock(&batch->lock);
    rq_results_write(out, progress_size, &progress, sizeof progress);
    return 0;
}
