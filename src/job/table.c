/* table.c - open addressing with linear probing. Entries hold their hash, so that neither a
 * probe nor a resize touches other jobs, whose lines are in the workers' caches. */
#include "job/table.h"

#include "base/tuning.h"

#include <ringq/memory.h>
#include <string.h>

enum {
    SMALLEST_SIZE = RQ_TUNED(64, 8)
};

struct rq_job_entry {
    uint64_t hash;
    rq_job_id *id; /* NULL in a free entry */
};

static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
    return bits ^ bits >> 32;
}

uint64_t rq_job_table_hash(const struct rq_job_table *table, const rq_job_id *id)
{
    uint64_t halves[2];
    memcpy(halves, id->bytes, sizeof halves);
    return mix(mix(halves[0] ^ table->seed) ^ halves[1]);
}

static void place(struct rq_job_table *table, struct rq_job_entry entry)
{
    size_t mask = table->size - 1, at = entry.hash & mask;
    while (table->entries[at].id)
        at = (at + 1) & mask;
    table->entries[at] = entry;
    table->count++;
}

static size_t best_size(const struct rq_job_table *table)
{
    if (rq_job_table_is_full(table))
        return rq_max(2 * table->size, SMALLEST_SIZE);
    bool is_sparse = table->count < table->size / 16 && table->size > SMALLEST_SIZE;
    return is_sparse ? table->size / 2 : table->size;
}

bool rq_job_table_fit(struct rq_job_table *table, struct rq_lock *lock)
{
    rq_lock(lock);
    size_t size = best_size(table);
    bool fits = size == table->size;
    rq_unlock(lock);
    if (fits)
        return true;
    struct rq_job_entry *spare = rq_alloc(size * sizeof *spare);
    if (!spare)
        return false;
    memset(spare, 0, size * sizeof *spare);

    rq_lock(lock);
    struct rq_job_table old = *table;
    if (size == best_size(&old)) { /* another thread may have changed it meanwhile */
        table->entries = spare;
        table->size = size;
        table->count = 0;
        for (size_t i = 0; i < old.size; i++)
            if (old.entries[i].id)
                place(table, old.entries[i]);
        spare = old.entries;
    }
    rq_unlock(lock);
    rq_free(spare);
    return true;
}

void rq_job_table_prefetch(const struct rq_job_table *table, const rq_job_id *id)
{
    rq_prefetch_for_write(&table->entries[rq_job_table_hash(table, id) & (table->size - 1)]);
}

void rq_job_table_add(struct rq_job_table *table, rq_job_id *id)
{
    place(table, (struct rq_job_entry){rq_job_table_hash(table, id), id});
}

void rq_job_table_remove(struct rq_job_table *table, const rq_job_id *id)
{
    struct rq_job_entry *entries = table->entries;
    size_t mask = table->size - 1, hole = rq_job_table_hash(table, id) & mask;
    while (entries[hole].id != id)
        hole = (hole + 1) & mask;
    /* Move up each later entry whose probe passes through the hole. */
    for (size_t at = (hole + 1) & mask; entries[at].id; at = (at + 1) & mask) {
        if (((at - entries[at].hash) & mask) >= ((at - hole) & mask)) {
            entries[hole] = entries[at];
            hole = at;
        }
    }
    entries[hole].id = NULL;
    table->count--;
}

rq_job_id *rq_job_table_find(const struct rq_job_table *table, const rq_job_id *id)
{
    if (!table->count)
        return NULL;
    uint64_t hash = rq_job_table_hash(table, id);
    size_t mask = table->size - 1;
    for (size_t at = hash & mask; table->entries[at].id; at = (at + 1) & mask)
        if (table->entries[at].hash == hash && memcmp(table->entries[at].id, id, sizeof *id) == 0)
            return table->entries[at].id;
    return NULL;
}

rq_job_id *rq_job_table_next(const struct rq_job_table *table, size_t *cursor)
{
    rq_job_id *id = NULL;
    while (!id && *cursor < table->size)
        id = table->entries[(*cursor)++].id;
    return id;
}
