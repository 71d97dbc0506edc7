/* record.h - makes and frees the record of a task that has options or a handle. */
#ifndef RQ_QUEUE_RECORD_H
#define RQ_QUEUE_RECORD_H

#include "queue/state.h"

uint64_t rq_new_task_id(void);

/* One of those for the calling thread. Unlike a pthread_t, it is never given to a later one. */
uint64_t rq_thread_id(void);

/* @opts have been checked. Return: a record with the queue's reference and perhaps a handle's, or
 * NULL when out of memory. */
struct rq_task *rq_record_new(rq_queue *queue, struct rq_post post, const rq_task_opts *opts,
                              size_t name_length, bool has_handle);

void rq_record_free(struct rq_task *task);

#endif
