/* table.c - a tree of libc's. */
#include "table.h"

#include <limits.h>
#include <search.h>
#include <stddef.h>

static int compare_keys(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

void *rq_ffrt_table_find(const struct rq_ffrt_table *table, int key)
{
    void **found = tfind(&key, &table->root, compare_keys);
    return found ? *found : NULL;
}

bool rq_ffrt_table_add(struct rq_ffrt_table *table, void *thing)
{
    return tsearch(thing, &table->root, compare_keys);
}

bool rq_ffrt_table_issue(struct rq_ffrt_table *table, void *thing)
{
    int *key = thing;
    do {
        *key = (int)(table->issued++ & INT_MAX);
    } while (rq_ffrt_table_find(table, *key));
    return rq_ffrt_table_add(table, thing);
}

void rq_ffrt_table_remove(struct rq_ffrt_table *table, const void *thing)
{
    tdelete(thing, &table->root, compare_keys);
}

void rq_ffrt_table_destroy(struct rq_ffrt_table *table, void (*free_thing)(void *thing))
{
    tdestroy(table->root, free_thing);
}
