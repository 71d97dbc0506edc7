/* results.c - the calls that ask a batch how its units fare. */
#include "base/options.h"
#include "batch/waiter.h"
#include "batch/workers.h"
#include "os/descriptor.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/eventfd.h>

/* On return *@errors is the error log as it was when the wait ended. */
static int await(rq_batch *batch, struct rq_batch_wait *wait, struct rq_chain *errors)
{
    int err = rq_batch_check(batch);
    if (err)
        return err;
    rq_batch_lock(batch);
    if (!(err = rq_batch_check_waiter(batch)))
        err = rq_batch_await(batch, wait);
    *errors = batch->errors;
    rq_unlock(&batch->lock);
    rq_batch_end_wait(wait);
    return err;
}

int rq_batch_wait(rq_batch *batch, uint64_t deadline_ns)
{
    struct rq_chain errors;
    struct rq_batch_wait wait = {.goal = RQ_AWAIT_ALL, .deadline = deadline_ns};
    int err = await(batch, &wait, &errors);
    if (err || !errors.count)
        return err;
    rq_unit_outcome first;
    rq_unit_record_describe(rq_unit_record_of(errors.first), &first);
    rq_set_errorf("%zu failed, first unit %" PRIu64 " \"%.60s\" with status %d: %s", errors.count,
                  first.index, first.name, first.status, first.message);
    return (int)rq_min(errors.count, INT_MAX);
}

int rq_batch_next_sized(rq_batch *batch, rq_unit_outcome *out, size_t outcome_size,
                        uint64_t deadline_ns)
{
    if (!out)
        return rq_fail(EINVAL, "the pointer for the outcome is NULL");
    rq_unit_outcome outcome = {0};
    struct rq_batch_wait wait = {
        .goal = RQ_AWAIT_ONE, .deadline = deadline_ns, .outcome = &outcome};
    int err = await(batch, &wait, &(struct rq_chain){0});
    rq_results_write(out, outcome_size, &outcome, sizeof outcome);
    return err || wait.collected ? err : rq_fail(ENODATA, "every outcome has been collected");
}

bool rq_batch_next_error_sized(rq_batch *batch, rq_unit_outcome *error, size_t error_size)
{
    if (rq_batch_check(batch) || !error)
        return false;
    const struct rq_item *previous = error->cursor;
    rq_batch_lock(batch);
    struct rq_item *item = previous ? previous->next : batch->errors.first;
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
    if (rq_hands_current_batch() != batch)
        rq_hands_leave_permit();
    rq_batch_lock(batch);
    if (batch->fd < 0)
        batch->fd = rq_descriptor_keep(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    int fd = batch->fd, code = errno;
    rq_batch_signal(batch);
    rq_unlock(&batch->lock);
    return fd >= 0 ? fd : rq_failf(code, "cannot create an eventfd: %s", rq_errno_text(code));
}

int rq_batch_progress_get_sized(rq_batch *batch, rq_batch_progress *out, size_t progress_size)
{
    int err = rq_batch_check(batch);
    if (err || !out)
        return err ? err : rq_fail(EINVAL, "the pointer for the progress is NULL");
    rq_batch_progress progress;
    rq_batch_lock(batch);
    rq_batch_count(batch, &progress);
    rq_unlock(&batch->lock);
    rq_results_write(out, progress_size, &progress, sizeof progress);
    return 0;
}
