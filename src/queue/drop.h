/* drop.h - gives tasks that will not run their outcome. */
#ifndef RQ_QUEUE_DROP_H
#define RQ_QUEUE_DROP_H

#include "queue/settle.h"

/* Both are called with both locks held, and release them as rq_settle() does. The caller keeps the
 * queue's memory alive. */

/* Drop @records, which are TAKEN and counted in .dropping. */
void rq_drop_records(rq_queue *queue, struct rq_list records, rq_task_state outcome,
                     struct rq_effects *effects);

void rq_drop_delayed(rq_queue *queue, struct rq_effects *effects);

#endif
