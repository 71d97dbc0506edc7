/* table.h - finds things by an int, which is their first member. Zero is empty. */
#ifndef RQ_FFRT_TABLE_H
#define RQ_FFRT_TABLE_H

#include <stdbool.h>
#include <stdint.h>

/* For one thread at a time. */
struct rq_ffrt_table {
    void *root;      /* tsearch()'s */
    uint64_t issued; /* keys */
};

/* Return: NULL if there is none. */
void *rq_ffrt_table_find(const struct rq_ffrt_table *table, int key);

/* Both return false when out of memory. The second first gives @thing a key: those count up from 0,
 * wrap round, and pass over the ones in use. */
bool rq_ffrt_table_add(struct rq_ffrt_table *table, void *thing);
bool rq_ffrt_table_issue(struct rq_ffrt_table *table, void *thing);

void rq_ffrt_table_remove(struct rq_ffrt_table *table, const void *thing);
void rq_ffrt_table_destroy(struct rq_ffrt_table *table, void (*free_thing)(void *thing));

#endif
