/* timer_ids.c - each number in use is one word in one of a series of ever larger tables. A word is
 * all that there is to publish, so its accesses pair only with each other. */
#include "timer_ids.h"

#include <limits.h>
#include <ringq/memory.h>
#include <stdatomic.h>
#include <string.h>

enum {
    TABLES = 12,
    PLACES = 8 /* where a number can be in one table */
};

static _Atomic(_Atomic uint64_t *) tables[TABLES];
static _Atomic uint64_t issued;

static size_t size_of(int table)
{
    return (size_t)256 << 2 * table;
}

static _Atomic uint64_t *places_of(int id, int table, bool creates)
{
    _Atomic uint64_t *words = atomic_load(&tables[table]);
    void *fresh = !words && creates ? rq_alloc(size_of(table) * sizeof *words) : NULL;
    if (fresh) {
        memset(fresh, 0, size_of(table) * sizeof *words);
        if (atomic_compare_exchange_strong(&tables[table], &words, fresh))
            words = fresh;
        else
            rq_free(fresh);
    }
    return words ? &words[(size_t)id * PLACES % size_of(table)] : NULL;
}

static uint64_t word_for(int id, rq_qos qos)
{
    return (uint64_t)qos << 32 | (uint32_t)id;
}

/* Return: the word of @id, with its value in *@word; or NULL. */
static _Atomic uint64_t *find(int id, uint64_t *word)
{
    _Atomic uint64_t *places;
    for (int table = 0; table < TABLES && (places = places_of(id, table, false)); table++)
        for (int i = 0; i < PLACES; i++)
            if ((*word = atomic_load(&places[i])) && (uint32_t)*word == (uint32_t)id)
                return &places[i];
    return NULL;
}

int rq_ffrt_timer_id_issue(rq_qos qos)
{
    int id;
    do
        id = (int)(atomic_fetch_add(&issued, 1) & INT_MAX);
    while (rq_ffrt_timer_id_class(id));
    _Atomic uint64_t *places;
    for (int table = 0; table < TABLES && (places = places_of(id, table, true)); table++)
        for (int i = 0; i < PLACES; i++)
            if (!atomic_load(&places[i]) &&
                atomic_compare_exchange_strong(&places[i], &(uint64_t){0}, word_for(id, qos)))
                return id;
    return -1;
}

void rq_ffrt_timer_id_retire(int id)
{
    _Atomic uint64_t *place = find(id, &(uint64_t){0});
    if (place)
        atomic_store(place, 0);
}

rq_qos rq_ffrt_timer_id_class(int id)
{
    uint64_t word;
    return find(id, &word) ? (rq_qos)(word >> 32) : RQ_QOS_UNSET;
}

bool rq_ffrt_timer_id_was_issued(int id)
{
    return (uint64_t)id < atomic_load(&issued);
}

void rq_ffrt_timer_ids_forget(void)
{
    for (int table = 0; table < TABLES && atomic_load(&tables[table]); table++)
        memset((void *)atomic_load(&tables[table]), 0, size_of(table) * sizeof(uint64_t));
}
