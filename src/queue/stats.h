/* stats.h - the queues' figures, for src/observe. No call takes a lock. */
#ifndef RQ_QUEUE_STATS_H
#define RQ_QUEUE_STATS_H

#include "queue/totals.h"

/* Fill in the .tasks and .oldest_wait_ns of each of @classes. Unless @totals is NULL, fill in those
 * of its RQ_TOTALS_END zeroed entries that are in use, and show @visit each queue, whose name lasts
 * only until it returns. Return: 0, or the first other result of @visit. */
int rq_queue_stats_collect(rq_class_stats classes[RQ_QOS_END], rq_queue_stats *totals,
                           int (*visit)(const rq_queue_stats *stats, void *context), void *context);

/* In a forked child. */
void rq_queue_stats_forget(void);

#endif
