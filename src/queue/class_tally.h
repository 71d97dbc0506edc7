/* class_tally.h - what a class counts beside its live queues. No call takes a lock. */
#ifndef RQ_QUEUE_CLASS_TALLY_H
#define RQ_QUEUE_CLASS_TALLY_H

#include "queue/tally.h"

/* Before a queue is made: have a forked child count from zero. */
void rq_class_tallies_prepare(void);

/* Stands in for the tally of a queue that found no memory for one. */
struct rq_tally *rq_class_tally(rq_qos qos);

/* The queue has left the registry: keep its counts for its class. */
void rq_class_tally_retire(rq_queue *queue);

/* Add the counts of a class's retired queues to @sum. Read them before walking the registry. */
void rq_class_tally_read(rq_qos qos, rq_task_stats *sum);

/* A sum misses a queue that retires while it is being made. Raise its counts to the highest that
 * the class has shown, so that none ever falls. */
void rq_class_tally_keep_rising(rq_qos qos, rq_task_stats *sum);

#endif
