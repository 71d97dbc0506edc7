/* table.c - open addressing with linear probing. Entries hold their hash, so that neither a
 * probe nor a resize touches other jobs, whose lines are in the workers' caches. */
#include "job/table.h"

#include "job/state.h"

enum {
    SMALLEST_SIZE = RQ_TUNED(64, 8)
};

static void place(struct rq_job_table *table, struct rq_job_entry entry)
{
    size_t mask = table->size - 1, at = entry.hash & mask;
    while (table->entries[at].job)
        at = (at + 1) & mask;
    table->entries[at] = entry;
}

static RQ_NOINLINE bool resize(struct rq_job_table *table, size_t size)
{
    struct rq_job_table resized = {rq_alloc(size * sizeof *table->entries), size, table->count};
    if (!resized.entries)
        return false;
    memset(resized.entries, 0, size * sizeof *table->entries);
    for (size_t i = 0; i < table->size; i++)
        if (table->entries[i].job)
            place(&resized, table->entries[i]);
    rq_free(table->entries);
    *table = resized;
    return true;
}

bool rq_job_table_add(struct rq_job_table *table, rq_job *job)
{
    if (table->count == table->size / 2 && !resize(table, rq_max(2 * table->size, SMALLEST_SIZE)))
        return false;
    place(table, (struct rq_job_entry){rq_job_hash(&job->id), job});
    table->count++;
    return true;
}

void rq_job_table_remove(struct rq_job_table *table, const rq_job *job)
{
    struct rq_job_entry *entries = table->entries;
    size_t mask = table->size - 1, hole = rq_job_hash(&job->id) & mask;
    while (entries[hole].job != job)
        hole = (hole + 1) & mask;
    /* Move up each later entry whose probe passes through the hole. */
    for (size_t at = (hole + 1) & mask; entries[at].job; at = (at + 1) & mask) {
        if (((at - entries[at].hash) & mask) >= ((at - hole) & mask)) {
            entries[hole] = entries[at];
            hole = at;
        }
    }
    entries[hole].job = NULL;
    if (--table->count < table->size / 16 && table->size > SMALLEST_SIZE)
        resize(table, table->size / 2); /* without memory it stays as large as it is */
}

rq_job *rq_job_table_find(const struct rq_job_table *table, const rq_job_id *id)
{
    if (!table->count)
        return NULL;
    uint64_t hash = rq_job_hash(id);
    size_t mask = table->size - 1;
    for (size_t at = hash & mask; table->entries[at].job; at = (at + 1) & mask) {
        rq_job *job = table->entries[at].job;
        if (table->entries[at].hash != hash)
            continue;
        rq_prefetch_for_write(job); /* the caller will lock it: fetch its line once, not twice */
        if (memcmp(&job->id, id, sizeof *id) == 0)
            return job;
    }
    return NULL;
}
