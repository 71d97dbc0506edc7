/* drop.h - gives tasks that will not run their outcome. */
#ifndef RQ_QUEUE_DROP_H
#define RQ_QUEUE_DROP_H

#include "queue/internal.h"

/* Both need both locks, which they release around each `on_drop`. */

/* Drop @records, which are TAKEN and are counted in .dropping. */
void rq_drop(rq_queue *queue, struct rq_list records, rq_task_state outcome);

/* Cancel the waiting tasks that are named @name, or with NULL all; with @only_delayed, only those
 * that are not due. Return: how many. */
size_t rq_cancel_waiting(rq_queue *queue, const char *name, bool only_delayed);

#endif
