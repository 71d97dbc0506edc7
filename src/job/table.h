/* table.h - a hash set of pointers to job ids. Its owner's lock guards it. Zero is empty. */
#ifndef RQ_JOB_TABLE_H
#define RQ_JOB_TABLE_H

#include "base/lock.h"

#include <ringq/job.h>

struct rq_job_table {
    struct rq_job_entry *entries;
    size_t size; /* a power of two, and at least twice .count */
    size_t count;
    uint64_t seed; /* constant; see rq_job_table_hash() */
};

static inline bool rq_job_table_is_full(const struct rq_job_table *table)
{
    return table->count == table->size / 2;
}

/* A caller's ids may be serial numbers, or come from strangers, so all their bits are mixed with a
 * seed. This needs no lock. */
uint64_t rq_job_table_hash(const struct rq_job_table *table, const rq_job_id *id);

/* Grow a full table, or shrink a nearly empty one. Call it without @lock, which it takes only
 * between allocating and freeing. Return: false without memory. */
bool rq_job_table_fit(struct rq_job_table *table, struct rq_lock *lock);

/* The table must not be full. */
void rq_job_table_add(struct rq_job_table *table, rq_job_id *id);
void rq_job_table_remove(struct rq_job_table *table, const rq_job_id *id);

/* Return: the pointer that was added for an equal id, or NULL. */
rq_job_id *rq_job_table_find(const struct rq_job_table *table, const rq_job_id *id);

/* Return: the next id from *@cursor on, which starts at 0; or NULL. Keep the lock throughout. */
rq_job_id *rq_job_table_next(const struct rq_job_table *table, size_t *cursor);

/* @id will soon be added or removed. Hashes are random, so each use of the table misses the cache,
 * and the lock is held meanwhile. This lets those misses overlap. */
void rq_job_table_prefetch(const struct rq_job_table *table, const rq_job_id *id);

#endif
