/* wait.h - waits on a queue. */
#ifndef RQ_QUEUE_WAIT_H
#define RQ_QUEUE_WAIT_H

#include "queue/internal.h"

/* It needs both locks, and releases them meanwhile. The caller keeps the queue's memory. Wait in
 * @list, one of the queue's; its tasks run in the caller's class meanwhile, if that is better.
 * With @others_can_end, the wait is no deadlock even if the queue is stuck.
 * Return: as rq_wait_sleep(). After a failure @waiter is still in @list. */
int rq_queue_wait(rq_queue *queue, struct rq_waiter *waiter, struct rq_list *list, const char *what,
                  unsigned flags, bool others_can_end, uint64_t deadline);

#endif
