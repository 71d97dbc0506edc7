/* lookup.h - finds a job by its id. */
#ifndef RQ_JOB_LOOKUP_H
#define RQ_JOB_LOOKUP_H

#include "job/state.h"

/* Return: 0, with the lock of *@job held. */
int rq_job_find_and_lock(rq_dispatcher *dispatcher, const rq_job_id *id, rq_job **job);

#endif
