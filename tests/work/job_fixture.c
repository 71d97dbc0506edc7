/* job_fixture.c - see job_fixture.h. */
#include "job_fixture.h"

rq_dispatcher *dispatcher;

rq_job_id submit_job(const rq_job_opts *opts)
{
    rq_job_id id;
    assert_ok(rq_job_submit(dispatcher, opts, &id));
    return id;
}

rq_job_status status_of(rq_job_id id)
{
    rq_job_status status;
    int err = rq_job_status_get(dispatcher, id, &status);
    assert_returns(err, status.state == RQ_JOB_UNKNOWN ? -ENOENT : 0);
    assert_memory_equal(&status.id, &id, sizeof id);
    return status;
}

rq_job_status end_of(rq_job_id id)
{
    rq_job_status status;
    int err = rq_job_wait(dispatcher, id, &status, patiently());
    assert_returns(err, status.state == RQ_JOB_COMPLETED ? 0 : -ECANCELED);
    return status;
}

rq_dispatcher_stats counts_now(void)
{
    rq_dispatcher_stats counts;
    assert_ok(rq_dispatcher_stats_get(dispatcher, &counts));
    return counts;
}

rq_job_id occupy_dispatcher(struct hold *hold)
{
    unsigned before = gate_count(&hold->started);
    rq_job_id id = JOB(STEP(hold_step), .arg = hold);
    gate_wait_count(&hold->started, before + 1);
    return id;
}

rq_job_id back_off_for_long(const char *label)
{
    rq_job_id id = JOB(STEPS({.fn = fail_with_eio, .retries = 1, .backoff_ns = AN_HOUR}),
                       .arg = (void *)label, .free_arg = note_drop);
    WAIT_UNTIL(status_of(id).failures == 1);
    return id;
}

void destroy_dispatcher(void)
{
    assert_ok(rq_dispatcher_destroy(dispatcher));
}

int succeed(rq_job *job, void *unused)
{
    (void)job, (void)unused;
    return 0;
}

int fail_with_eio(rq_job *job, void *unused)
{
    (void)unused;
    return rq_job_fail(job, -EIO, "attempt %u", rq_job_attempt(job));
}

int note_step(rq_job *job, void *label)
{
    (void)job;
    note_run(label);
    return 0;
}

int hold_step(rq_job *job, void *hold)
{
    (void)job;
    hold_blocked(hold);
    return 0;
}
