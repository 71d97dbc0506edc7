/* drop.h - gives tasks that will not run their outcome. The caller keeps the queue's memory alive.
 */
#ifndef RQ_QUEUE_DROP_H
#define RQ_QUEUE_DROP_H

#include "queue/settle.h"

/* Drop @records, which are TAKEN, and @posts unless that is NULL. All are counted in .dropping.
 * Called with both locks held, and releases them as rq_settle() does. */
void rq_drop(rq_queue *queue, struct rq_list records, const struct rq_fifo_reader *posts,
             rq_task_state outcome, struct rq_effects *effects);

/* Take and drop a DELAYED record while rq_delays_are_routine(). Servers cancel a timeout for nearly
 * every request, so this spares them the tail's lock. Called with the head's, and releases it. */
void rq_drop_routine_delay(rq_queue *queue, struct rq_task *task, struct rq_effects *effects);

#endif
