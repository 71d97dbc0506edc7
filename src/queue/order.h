/* order.h - the waiting tasks, and which comes next. Every call needs the queue's lock. */
#ifndef RQ_QUEUE_ORDER_H
#define RQ_QUEUE_ORDER_H

#include "queue/state.h"

/* Mostly tells threads apart. */
#define RQ_THIS_POSTER ((uint16_t)((uintptr_t)__builtin_thread_pointer() >> 12))

/* With the tail's lock too: move the arrivals to their lane. */
void rq_admit_arrivals(rq_queue *queue);

/* Whether there are posts that rq_next_record() has seen. */
static inline bool rq_has_posts(const rq_queue *queue)
{
    return queue->fifo.popped != queue->fifo.seen;
}

struct rq_task *rq_find_next_record(rq_queue *queue);

/* Return: the record that comes next; NULL if a plain post does, or nothing. */
static inline struct rq_task *rq_next_record(rq_queue *queue)
{
    return rq_likely(!queue->ready_records && rq_has_posts(queue)) ? NULL
                                                                   : rq_find_next_record(queue);
}

static inline bool rq_has_free_slot(const rq_queue *queue)
{
    return queue->started < queue->concurrency && !queue->paused;
}

rq_qos rq_boosted_class(const rq_queue *queue, rq_qos own);

/* The class in which the next task must run: @task, or a plain post if that is NULL. */
static inline rq_qos rq_class_for(const rq_queue *queue, const struct rq_task *task)
{
    rq_qos own = task ? rq_max(task->qos, task->boost) : queue->qos;
    return rq_likely(!queue->annex) ? own : rq_boosted_class(queue, own);
}

/* Add a new record. @now is 0 or the time. Return: 0 or -ENOMEM. */
int rq_enqueue(rq_queue *queue, struct rq_task *task, uint64_t delay_ns, uint64_t expire_ns,
               uint64_t now);

/* Move a DELAYED or READY record to TAKEN. The caller counts it as started or dropping. */
void rq_take(rq_queue *queue, struct rq_task *task);

/* Call @visit for each READY or each DELAYED record. It may take or move the one it is given. */
typedef void (*rq_record_visitor)(struct rq_task *task, void *context);
void rq_each_ready(rq_queue *queue, rq_record_visitor visit, void *context);
void rq_each_delayed(rq_queue *queue, rq_record_visitor visit, void *context);

/* Whatever a task's own class, it may be behind some of the queue's, or behind guests. */
static inline bool rq_class_is_worth_lending(const rq_queue *queue, rq_qos qos)
{
    return qos && (qos > queue->qos || (queue->annex && queue->annex->guests));
}

/* Have @task, and whatever is ahead of it, run in class @qos or better. */
void rq_boost(rq_queue *queue, struct rq_task *task, rq_qos qos);

void rq_claim_for_free_slots(rq_queue *queue);
void rq_take_claimed(rq_queue *queue, struct rq_task *task);
uint64_t rq_pass_deadlines(rq_queue *queue);

/* An eager queue does not hand a post or an arrival to a slot, which would slow them all. Instead,
 * whoever could tell the difference first does what should have happened. */
static inline void rq_claim(rq_queue *queue)
{
    if (queue->eager && rq_has_free_slot(queue))
        rq_claim_for_free_slots(queue);
}

/* Bring the order up to date. Lanes are in order of due time with no time stamps, because every
 * task that is due gets in line before a new one does. Return: the time if it was read, else 0. */
static inline uint64_t rq_catch_up(rq_queue *queue)
{
    uint64_t now =
        queue->annex && rq_deadline_count(&queue->annex->deadlines) ? rq_pass_deadlines(queue) : 0;
    rq_claim(queue);
    return now;
}

#endif
