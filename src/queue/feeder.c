/* feeder.c - a feeder is no task, so it takes no place in its queue, and no drain waits for it. */
#include "queue/feeder.h"

#include "queue/registry.h"
#include "queue/schedule.h"
#include "sched/task/context.h"

static struct rq_feeder *feeder_of(struct rq_link *link)
{
    return rq_container_of(link, struct rq_feeder, link);
}

int rq_feeder_join(rq_queue *queue, struct rq_feeder *feeder)
{
    rq_queue_lock(queue);
    int err =
        queue->closed ? rq_fail(ESHUTDOWN, "the queue is closed") : rq_runtime_check_serving();
    if (!err && !rq_queue_extend(queue))
        err = rq_fail(ENOMEM, "no memory to extend the queue");
    if (!err) {
        rq_queue_retain(queue);
        queue->extension->users++;
        rq_list_append(&queue->extension->feeders, &feeder->link);
        feeder->is_listed = true;
    }
    rq_queue_unlock(queue);
    return err;
}

static void unlist(rq_queue *queue, struct rq_feeder *feeder)
{
    rq_list_remove(&queue->extension->feeders, &feeder->link);
    queue->extension->users--;
    feeder->is_listed = false;
}

bool rq_feeder_leave(rq_queue *queue, struct rq_feeder *feeder)
{
    rq_queue_lock(queue);
    bool was_listed = feeder->is_listed;
    if (was_listed)
        unlist(queue, feeder);
    rq_queue_unlock(queue);
    rq_queue_release(queue);
    return was_listed;
}

void rq_feeders_end(rq_queue *queue, const char *name)
{
    if (!queue->extension)
        return;
    struct rq_list ending = {0};
    rq_list_each (link, &queue->extension->feeders) {
        if (name && (!*name || strcmp(feeder_of(link)->name, name) != 0))
            continue;
        unlist(queue, feeder_of(link));
        rq_list_append(&ending, link);
    }
    if (!ending.first)
        return;

    atomic_fetch_add(&queue->pins, 1); /* an .end may destroy the queue; pairs with rq_is_quiet() */
    rq_queue_unlock(queue);
    struct rq_context context;
    rq_context_enter_callback(&context, queue);
    rq_list_each (link, &ending)
        feeder_of(link)->end(feeder_of(link));
    rq_context_leave(&context);
    rq_queue_lock(queue);
    atomic_fetch_sub(&queue->pins, 1);
}
