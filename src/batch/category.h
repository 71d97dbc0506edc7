/* category.h - named categories. One with a total concurrency limits its batches together, by
 * having their queues in one hierarchy. */
#ifndef RQ_BATCH_CATEGORY_H
#define RQ_BATCH_CATEGORY_H

#include <ringq/batch.h>

/* All constant. */
struct rq_category {
    struct rq_category *next;
    rq_category_opts opts;
    struct rq_hierarchy *hierarchy; /* NULL if there is no limit */
    char name[];
};

/* Return: NULL if there is none. */
struct rq_category *rq_category_find(const char *name);

#endif
