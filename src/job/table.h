/* table.h - finds jobs by id, for one thread at a time. Zero is empty. */
#ifndef RQ_JOB_TABLE_H
#define RQ_JOB_TABLE_H

#include <ringq/job.h>
#include <string.h>

struct rq_job_table {
    struct rq_job_entry {
        uint64_t hash;
        rq_job *job; /* NULL in a free entry */
    } * entries;
    size_t size; /* a power of two, and at least twice .count */
    size_t count;
};

/* Ids are random and no caller chooses them, so they are their own hash. */
static inline uint64_t rq_job_hash(const rq_job_id *id)
{
    uint64_t hash;
    memcpy(&hash, id->bytes, sizeof hash);
    return hash;
}

/* @id is soon to be added or removed. The table must have had an entry. */
static inline void rq_job_table_prefetch(const struct rq_job_table *table, const rq_job_id *id)
{
    __builtin_prefetch(&table->entries[rq_job_hash(id) & (table->size - 1)]);
}

/* Return: false without memory. */
bool rq_job_table_add(struct rq_job_table *table, rq_job *job);

void rq_job_table_remove(struct rq_job_table *table, const rq_job *job);
rq_job *rq_job_table_find(const struct rq_job_table *table, const rq_job_id *id);

#endif
