/* drop.h - gives tasks that will not run their outcome. */
#ifndef RQ_QUEUE_DROP_H
#define RQ_QUEUE_DROP_H

#include "queue/internal.h"

/* Both need both locks, which they release around each `on_drop`. */

/* Drop @records, which are TAKEN and are counted in .dropping. */
void rq_drop(rq_queue *queue, struct rq_list records, rq_task_state outcome);

/* Cancel the waiting tasks that are named @name, or with NULL all; with @only_delayed, only those
 * that are not due. Feeders end likewise. Return: how many tasks. */
size_t rq_cancel_waiting(rq_queue *queue, const char *name, bool only_delayed);

/* With both locks held: make a new record work of its scope, whose cancel will drop it.
 * Return: when the scope stops, which may be in the past. */
uint64_t rq_enter_scope(struct rq_task *task);

/* With no lock held: call the `on_drop` of a TAKEN record. */
void rq_call_on_drop(void *record);

/* The outcome of a record that has not started in time, or whose scope has stopped. */
rq_task_state rq_outcome_of_unstarted(const struct rq_task *task);

#endif
