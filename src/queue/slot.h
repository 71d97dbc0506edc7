/* slot.h - a task's way into and out of one of its queue's slots, for workers and drivers alike.
 * Every call needs the queue's lock. */
#ifndef RQ_QUEUE_SLOT_H
#define RQ_QUEUE_SLOT_H

#include "queue/order.h"
#include "queue/outcome.h"

/* A task that holds a slot. */
struct rq_occupant {
    struct rq_post post;
    struct rq_task *record; /* or NULL */
    uint64_t number;        /* of a plain post */
};

/* Give a free slot to the next task: @record, or a plain post if that is NULL. */
static RQ_ALWAYS_INLINE struct rq_occupant rq_occupy_slot(rq_queue *queue, struct rq_task *record)
{
    uint64_t number = queue->fifo.popped;
    if (record)
        rq_take(queue, record);
    rq_add_once(&queue->started, 1);
    return (struct rq_occupant){
        record ? record->post : rq_fifo_pop(&queue->fifo, &queue->tail.fifo), record, number};
}

/* The task has run. */
static RQ_ALWAYS_INLINE void rq_vacate_slot(rq_queue *queue, struct rq_occupant task,
                                            struct rq_effects *effects)
{
    rq_add_once(&queue->started, -1);
    rq_add_once(&queue->finished, 1);
    if (task.record)
        rq_conclude(queue, task.record, RQ_TASK_DONE, effects);
    else if (rq_unlikely(queue->drainers.first))
        rq_tell_drainers(queue, RQ_TICKET(RQ_BY_FIFO, task.number), 1, effects);
}

#endif
