/* job_fixture.h - shorthand for the tests of jobs, each of which has one dispatcher. */
#ifndef TESTS_JOB_FIXTURE_H
#define TESTS_JOB_FIXTURE_H

#include "support/native.h"

extern rq_dispatcher *dispatcher;

#define DISPATCHER(...) \
    assert_ok(rq_dispatcher_create(&dispatcher, &(rq_dispatcher_opts){__VA_ARGS__}))

/* Among a job's options: its steps, or its only step's function. */
#define STEPS(...) \
    .steps = (rq_job_step[]){__VA_ARGS__}, .step_count = COUNT(((rq_job_step[]){__VA_ARGS__}))
#define STEP(body) STEPS({.fn = (body)})

#define JOB(...) submit_job(&(rq_job_opts){__VA_ARGS__})
#define TRY_JOB(...) rq_job_submit(dispatcher, &(rq_job_opts){__VA_ARGS__}, NULL)
rq_job_id submit_job(const rq_job_opts *opts);

/* The status now, and once the job has finished. */
rq_job_status status_of(rq_job_id id);
rq_job_status end_of(rq_job_id id);

rq_dispatcher_stats counts_now(void);

/* Submit a job, and return once its step is blocked in @p hold. */
rq_job_id occupy_dispatcher(struct hold *hold);

/* Submit a job whose step fails, and return once it backs off for an hour. */
rq_job_id back_off_for_long(const char *label);

void destroy_dispatcher(void);

/* Steps. */
int succeed(rq_job *job, void *unused);
int fail_with_eio(rq_job *job, void *unused);
int note_step(rq_job *job, void *label);
int hold_step(rq_job *job, void *hold);

#endif
