/* feeder.h - tells whatever will give a queue a task, but has none in it now, that it must end. */
#ifndef RQ_QUEUE_FEEDER_H
#define RQ_QUEUE_FEEDER_H

#include "base/list.h"

#include <ringq/queue.h>

/* The owner sets the first two fields. */
struct rq_feeder {
    const char *name; /* of its tasks */
    /* The queue has let go of it. This runs as one of the queue's callbacks, with no lock held. */
    void (*end)(struct rq_feeder *self);
    struct rq_link link; /* under the queue's lock, as is the next */
    bool is_listed;
};

/* The queue's memory is kept until rq_feeder_leave(). Return: 0, -ESHUTDOWN or -ENOMEM. */
int rq_feeder_join(rq_queue *queue, struct rq_feeder *feeder);

/* Return: true; or false if its .end has been called, or is going to be. */
bool rq_feeder_leave(rq_queue *queue, struct rq_feeder *feeder);

/* With both of the queue's locks held, which it releases meanwhile: end the feeders that are named
 * @name, or with NULL all. */
void rq_feeders_end(rq_queue *queue, const char *name);

#endif
