/* count.c - counts a queue's waiting tasks exactly, under its locks. */
#include "queue/order.h"
#include "queue/settle.h"

struct namesakes {
    const char *name;
    size_t count;
};

static void count_if_named(struct rq_task *task, void *context)
{
    struct namesakes *namesakes = context;
    namesakes->count += rq_task_is_named(task, namesakes->name);
}

/* Return: how many are named @name, or how many there are if that is NULL. */
static int64_t count_waiting(rq_queue *queue, const char *name)
{
    int err = rq_queue_check(queue);
    if (err)
        return err;
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    rq_catch_up(queue);
    struct namesakes namesakes = {.name = name};
    if (name) {
        rq_each_ready(queue, count_if_named, &namesakes);
        rq_each_delayed(queue, count_if_named, &namesakes);
    }
    size_t count = name ? namesakes.count : rq_waiting_count(queue);
    rq_settle(queue, &effects);
    return (int64_t)count;
}

int64_t rq_queue_count(rq_queue *queue)
{
    return count_waiting(queue, NULL);
}

int64_t rq_queue_count_named(rq_queue *queue, const char *name)
{
    return name ? count_waiting(queue, name) : rq_fail(EINVAL, "the name is NULL");
}
