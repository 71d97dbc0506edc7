/* order.h - the waiting tasks, and which comes next. Every call needs the head's lock. */
#ifndef RQ_QUEUE_ORDER_H
#define RQ_QUEUE_ORDER_H

#include "queue/internal.h"

/* A hash of the calling thread. It is only a hint, so two threads may share one. */
#define THIS_POSTER ((uint16_t)((uintptr_t)__builtin_thread_pointer() >> 12))

/* Give the queue an extension. Return: false when out of memory. */
bool rq_queue_extend(rq_queue *queue);

/* Whether it may run in a class other than its queue's. It then counts in the extension's .users.
 */
static inline bool is_foreign(const struct rq_task *task)
{
    return task->boost || task->qos != task->queue->qos;
}

static inline bool has_barrier(const rq_queue *queue)
{
    return rq_unlikely(queue->extension && queue->extension->has_barrier);
}

static inline bool has_deadlines(const rq_queue *queue)
{
    return queue->extension && queue->extension->deadlines.root;
}

/* Whether there are posts that next_record() has seen. */
static inline bool has_posts(const rq_queue *queue)
{
    return queue->fifo.popped != queue->fifo.seen;
}

/* A busy poster is back before a single try after each pause, and would keep a worker waiting for
 * milliseconds. */
static inline void lock_tail_only(rq_queue *queue)
{
    if (rq_unlikely(!rq_try_lock(&queue->tail.lock)))
        rq_lock_contended(&queue->tail.lock, 8);
}

/* It needs the tail's lock too. The result is for rq_admit(), which does not. */
static inline struct rq_list take_arrivals(rq_queue *queue)
{
    struct rq_list arrivals = queue->arrivals;
    queue->arrivals.first = NULL;
    rq_store_relaxed(&queue->tail.has_arrivals, false);
    return arrivals;
}

/* Put each in its lane, or among the deadlines. */
void rq_admit(rq_queue *queue, struct rq_list arrivals);

struct rq_task *rq_find_next_record(rq_queue *queue);

/* Return: the record that comes next; NULL if a plain post does, or nothing. */
static inline struct rq_task *next_record(rq_queue *queue)
{
    return rq_likely(!queue->ready_records && has_posts(queue)) ? NULL : rq_find_next_record(queue);
}

static inline bool has_free_slot(const rq_queue *queue)
{
    return queue->started < queue->concurrency && !queue->paused;
}

/* Whether a task could start, if there were a slot for it. */
static inline bool has_due_task(rq_queue *queue)
{
    return !queue->paused && (next_record(queue) || has_posts(queue));
}

rq_qos rq_boosted_class(const rq_queue *queue, rq_qos own);

/* The class in which the next task must run: @task, or a plain post if that is NULL. */
static inline rq_qos class_for(const rq_queue *queue, const struct rq_task *task)
{
    rq_qos own = task ? rq_max(task->qos, task->boost) : queue->qos;
    return rq_likely(!queue->extension) ? own : rq_boosted_class(queue, own);
}

/* Add a new record, which expires by @stops_at. @now is 0 or the time. Return: 0 or -ENOMEM. */
int rq_enqueue(rq_queue *queue, struct rq_task *task, uint64_t delay_ns, uint64_t expire_ns,
               uint64_t stops_at, uint64_t now);

/* Move a DELAYED or READY record to TAKEN. The caller counts it as started or dropping. */
void rq_take(rq_queue *queue, struct rq_task *task);

/* Call @visit for each READY or each DELAYED record. It may take the one that it is given. */
typedef void (*record_visitor)(struct rq_task *task, void *context);
void rq_each_ready(rq_queue *queue, record_visitor visit, void *context);
void rq_each_delayed(rq_queue *queue, record_visitor visit, void *context);

/* Whether a waiter of class @qos could be held up by tasks of a lower one, and may raise them. */
static inline bool is_worth_boosting(const rq_queue *queue, rq_qos qos)
{
    return qos && !queue->keeps_qos &&
           (qos > queue->qos || (queue->extension && queue->extension->users));
}

/* No task of the queue runs in a class below this. */
static inline rq_qos lowest_class_in(const rq_queue *queue)
{
    return queue->extension ? queue->extension->lowest_qos : queue->qos;
}

/* Have @task, and whatever is ahead of it, run in class @qos or better. */
void rq_boost(rq_queue *queue, struct rq_task *task, rq_qos qos);

/* End a barrier: the tasks that it has held take their places by due time. */
void rq_lift_barrier(rq_queue *queue);

void rq_fill_slots(rq_queue *queue);
void rq_take_from_slot(rq_queue *queue, struct rq_task *task);

/* An eager queue does not give each post a slot as it comes, which would slow them all. Instead,
 * whoever could tell the difference first does what should have happened. Call catch_up() instead,
 * unless that has been done under these locks: a better task may have fallen due. */
static inline void fill_slots_if_eager(rq_queue *queue)
{
    if (queue->eager && has_free_slot(queue))
        rq_fill_slots(queue);
}

/* Make ready the records that are due, and take those that have expired. Return: the time. */
uint64_t rq_pass_deadlines(rq_queue *queue);

/* Bring the order up to date. Lanes are in order of due time with no time stamps, because every
 * task that is due is queued before a new one is. Return: the time if it was read, else 0. */
static inline uint64_t catch_up(rq_queue *queue)
{
    uint64_t now = has_deadlines(queue) ? rq_pass_deadlines(queue) : 0;
    fill_slots_if_eager(queue);
    return now;
}

#endif
