/* id.h - a supply of random UUIDs, for one thread at a time. Zero is empty.
 * A forked child must not draw from its parent's, or both would issue the same ids. */
#ifndef RQ_JOB_ID_H
#define RQ_JOB_ID_H

#include <ringq/job.h>

struct rq_id_supply {
    unsigned left;
    rq_job_id ids[128]; /* enough to make the system call a small part of each one's cost */
};

/* Return: 0, or getrandom()'s error. */
int rq_id_supply_refill(struct rq_id_supply *supply);

#endif
