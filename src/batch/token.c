/* token.c - keeps detached batches by their tokens. These are random, so that a server can
 * give one to a client without letting it guess another's. All classes share the tables, so those
 * have no lock. */
#include "batch/fork.h"
#include "batch/waiter.h"
#include "os/random.h"

#include <ringq/memory.h>
#include <string.h>

enum {
    TABLES = 12,
    PLACES = 4
};

#define BUSY UINT64_MAX

/* Each change of .token pairs with the next, and hands .batch to whoever makes it BUSY. */
struct entry {
    _Atomic uint64_t token; /* or 0 */
    rq_batch *batch;
};

/* A token picks one bucket in each table. A table is added, four times as large as the last, when
 * all of a token's buckets are full. */
struct bucket {
    struct entry entries[PLACES];
};

static _Atomic(struct bucket *) tables[TABLES];

static size_t bytes_of(int table)
{
    return sizeof(struct bucket) << (4 + 2 * table);
}

void rq_batch_tokens_forget(void)
{
    for (int table = 0; table < TABLES && atomic_load(&tables[table]); table++)
        memset(atomic_load(&tables[table]), 0, bytes_of(table));
}

/* Return: an entry in a bucket of @token's that had @expected, and is now BUSY; or NULL. */
static struct entry *seize(uint64_t token, uint64_t expected)
{
    struct bucket *buckets;
    for (int table = 0; table < TABLES && (buckets = atomic_load(&tables[table])); table++) {
        struct entry *entry = buckets[token % (bytes_of(table) / sizeof *buckets)].entries;
        for (struct entry *end = entry + PLACES; entry < end; entry++)
            if (rq_load_relaxed(&entry->token) == expected &&
                atomic_compare_exchange_strong(&entry->token, &(uint64_t){expected}, BUSY))
                return entry;
    }
    return NULL;
}

static bool add_table(void)
{
    int table = 0;
    while (table < TABLES && atomic_load(&tables[table]))
        table++;
    struct bucket *fresh = table < TABLES ? rq_alloc(bytes_of(table)) : NULL;
    if (fresh && !atomic_compare_exchange_strong(&tables[table], &(struct bucket *){NULL},
                                                 memset(fresh, 0, bytes_of(table))))
        rq_free(fresh);
    return fresh;
}

/* Two tokens are no more likely to be equal than one is to be guessed. */
static int issue(rq_batch *batch, uint64_t *out)
{
    uint64_t token;
    do {
        int err = rq_random_fill(&token, sizeof token);
        if (err)
            return err;
    } while (!token || token == BUSY);
    struct entry *entry;
    while (!(entry = seize(token, 0)))
        if (!add_table())
            return rq_fail(ENOMEM, "no memory for the token");
    entry->batch = batch;
    atomic_store(&entry->token, *out = token);
    return 0;
}

static void mark_attached(rq_batch *batch)
{
    rq_lock(&batch->lock);
    batch->detached = false;
    rq_unlock(&batch->lock);
}

int rq_batch_detach(rq_batch *batch, uint64_t *token)
{
    int err = rq_batch_check(batch);
    if (err || !token)
        return err ? err : rq_fail(EINVAL, "the pointer for the token is NULL");
    rq_lock(&batch->lock);
    if (!(err = rq_batch_check_waiter(batch)))
        batch->detached = true;
    rq_unlock(&batch->lock);
    if (err)
        return err;

    *token = 0;
    if ((err = issue(batch, token)))
        mark_attached(batch);
    return err;
}

int rq_batch_attach(uint64_t token, rq_batch **out)
{
    if (!out)
        return rq_fail(EINVAL, "the pointer for the batch is NULL");
    struct entry *entry = token && token != BUSY ? seize(token, token) : NULL;
    *out = entry ? entry->batch : NULL;
    if (!entry)
        return rq_fail(ENOENT, "no detached batch has this token");
    entry->batch = NULL;
    atomic_store(&entry->token, 0);
    mark_attached(*out);
    return 0;
}
