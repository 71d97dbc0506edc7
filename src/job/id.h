/* id.h - a supply of random UUIDs. Zero is empty.
 * A forked child must not draw from its parent's, or both would issue the same ids. */
#ifndef RQ_JOB_ID_H
#define RQ_JOB_ID_H

#include "base/lock.h"

#include <ringq/job.h>

struct rq_id_supply {
    unsigned left;
    rq_job_id ids[128]; /* enough to make the system call a small part of each one's cost */
};

/* Call it without @lock, which guards @supply. Return: 0, or getrandom()'s error. */
int rq_id_supply_refill(struct rq_id_supply *supply, struct rq_lock *lock);

#endif
