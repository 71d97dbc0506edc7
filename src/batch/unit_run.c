/* unit_run.c - sets a worker up, and calls a unit under the identity that it was added with. */
#include "batch/unit_run.h"

#include "batch/state.h"
#include "sched/fiber.h"

/* Return: 0, or the status of a unit that must not run. */
static int borrow(rq_unit *unit, const struct rq_credentials *credentials, struct rq_loan *loan)
{
    int err = rq_credentials_borrow(credentials, loan);
    if (!err && loan->own && rq_this_fiber()) { /* it could leave the thread at any wait */
        rq_credentials_return(loan);
        return rq_unit_fail(unit, -EPERM, "a fiber cannot take on the identity of user %u",
                            credentials->user.filesystem);
    }
    return err ? rq_unit_fail(unit, err, "cannot take on the identity of user %u: %s",
                              credentials->user.filesystem, rq_errno_text(-err))
               : 0;
}

static RQ_NOINLINE int set_up(rq_unit *unit)
{
    const rq_batch *batch = unit->batch;
    struct rq_loan loan;
    int status = batch->opts.set_up ? borrow(unit, batch->creator, &loan) : 0;
    if (batch->opts.set_up && !status) {
        if ((status = batch->opts.set_up(&unit->state, batch->opts.context)))
            rq_unit_fail(unit, status, "the worker's set-up failed");
        rq_credentials_return(&loan);
    }
    unit->is_set_up = !status;
    return status;
}

int rq_unit_call_as(rq_unit *unit, rq_unit_fn fn, struct rq_credentials *credentials)
{
    struct rq_loan loan;
    int status = unit->is_set_up ? 0 : set_up(unit);
    if (!status)
        status = borrow(unit, credentials, &loan);
    rq_credentials_release(credentials);
    if (status)
        return status;
    status = fn(unit, unit->record->args);
    rq_credentials_return(&loan);
    return status;
}
