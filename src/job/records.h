/* records.h - the memory of jobs, from the submit until they are forgotten.
 *
 *   new --> unfinished --> .ledger.kept --> .ledger.stale --> .front.stale --> reused by a submit
 *                                                 +--too many--> freed by a worker
 *
 * While jobs keep coming, each submit forgets one old job and takes over its record. So the table
 * stays in the submitter's cache, and the next record's lines can be fetched ahead. */
#ifndef RQ_JOB_RECORDS_H
#define RQ_JOB_RECORDS_H

#include "job/state.h"

/* A hint only: @job may be NULL or freed. This covers a job of a few steps. */
static inline void rq_job_prefetch(const rq_job *job)
{
    for (uintptr_t line = 0; job && line < 4; line++)
        rq_prefetch_for_write((const char *)job + 64 * line);
}

/* With the front's lock held. Return: a record of @size bytes with only .size set, or NULL. */
rq_job *rq_job_record_new(rq_dispatcher *dispatcher, size_t size);

/* With the ledger's lock held. Return: the jobs that the caller must pass to rq_jobs_forget(). */
struct rq_chain rq_job_record_keep(rq_dispatcher *dispatcher, rq_job *job);

/* With no lock held: take retired jobs, and .front.stale, out of the table and release them. */
void rq_jobs_forget(rq_dispatcher *dispatcher, struct rq_chain jobs);

#endif
