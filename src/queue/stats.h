/* stats.h - the queues' figures, for src/observe. No call takes a lock. */
#ifndef RQ_QUEUE_STATS_H
#define RQ_QUEUE_STATS_H

#include <ringq/stats.h>

/* Fill in the .tasks of each of @classes. Unless @visit is NULL, show it each queue too; a name
 * lasts only until it returns. Return: 0, or the first other result of @visit. */
int rq_queue_stats_collect(rq_class_stats classes[RQ_QOS_END],
                           int (*visit)(const rq_queue_stats *stats, void *context), void *context);

/* In a forked child. */
void rq_queue_stats_forget(void);

#endif
