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

struct name_list {
    char *names;
    size_t size, needed;
};

static void list_name(struct rq_task *task, void *context)
{
    struct name_list *list = context;
    size_t size = task->has_name ? strlen(rq_task_name(task)) + 1 : 0;
    if (size && list->needed + size <= list->size)
        memcpy(list->names + list->needed, rq_task_name(task), size);
    list->needed += size;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): list_name() writes the names */
int64_t rq_queue_list_names(rq_queue *queue, char *names, size_t size)
{
    int err = names || !size ? rq_queue_check(queue) : rq_fail(EINVAL, "names is NULL");
    if (err)
        return err;
    struct name_list list = {.names = names, .size = size};
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    rq_catch_up(queue);
    rq_each_ready(queue, list_name, &list);
    rq_each_delayed(queue, list_name, &list);
    rq_settle(queue, &effects);
    return (int64_t)list.needed;
}

int64_t rq_queue_count(rq_queue *queue)
{
    return count_waiting(queue, NULL);
}

int64_t rq_queue_count_named(rq_queue *queue, const char *name)
{
    return name ? count_waiting(queue, name) : rq_fail(EINVAL, "the name is NULL");
}
