/* run.h - the task that a waiting job is. */
#ifndef RQ_JOB_RUN_H
#define RQ_JOB_RUN_H

/* Its body, and its on_drop. The argument is the job. */
void rq_job_run(void *arg);
void rq_job_drop(void *arg);

#endif
