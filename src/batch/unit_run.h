/* unit_run.h - runs one unit, and settles its status. */
#ifndef RQ_BATCH_UNIT_RUN_H
#define RQ_BATCH_UNIT_RUN_H

#include "batch/unit.h"

/* It gives @credentials up. Return: the unit's status. */
int rq_unit_call_as(rq_unit *unit, rq_unit_fn fn, struct rq_credentials *credentials);

static RQ_ALWAYS_INLINE void rq_unit_run(rq_unit *unit)
{
    struct rq_unit_record *record = unit->record;
    rq_unit_fn fn = record->fn;
    struct rq_credentials *credentials = record->credentials;
    record->notes = NULL;
    int status = rq_likely(credentials == rq_fixed_credentials && unit->is_set_up)
                     ? fn(unit, record->args)
                     : rq_unit_call_as(unit, fn, credentials);
    if (rq_unlikely(unit->lost) && !status)
        status = rq_unit_fail(unit, unit->lost, "its result or output could not be kept: %s",
                              rq_errno_text(-unit->lost));
    unit->lost = 0;
    record->status = status;
}

#endif
