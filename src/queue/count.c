/* count.c - counts and lists a queue's waiting tasks exactly, under its locks. */
#include "queue/schedule.h"

/* Show @visit the waiting records, unless it is NULL. Return: how many tasks wait, or an error. */
static int64_t inspect(rq_queue *queue, record_visitor visit, void *context)
{
    int err = rq_queue_check(queue);
    if (err)
        return err;
    rq_queue_lock(queue);
    catch_up(queue);
    if (visit) {
        rq_each_ready(queue, visit, context);
        rq_each_delayed(queue, visit, context);
    }
    size_t count = waiting_count(queue);
    rq_queue_unlock(queue);
    return (int64_t)count;
}

int64_t rq_queue_count(rq_queue *queue)
{
    return inspect(queue, NULL, NULL);
}

struct matches {
    const char *name;
    int64_t count;
};

static void count_if_named(struct rq_task *task, void *context)
{
    struct matches *matches = context;
    matches->count += is_named(task, matches->name);
}

int64_t rq_queue_count_named(rq_queue *queue, const char *name)
{
    struct matches matches = {.name = name};
    int64_t result =
        name ? inspect(queue, count_if_named, &matches) : rq_fail(EINVAL, "the name is NULL");
    return result < 0 ? result : matches.count;
}

struct name_list {
    char *names;
    size_t size, needed;
};

static void list_name(struct rq_task *task, void *context)
{
    struct name_list *list = context;
    size_t size = task->has_name ? strlen(name_of(task)) + 1 : 0;
    if (size && list->needed + size <= list->size)
        memcpy(list->names + list->needed, name_of(task), size);
    list->needed += size;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): list_name() writes the names */
int64_t rq_queue_list_names(rq_queue *queue, char *names, size_t size)
{
    struct name_list list = {.names = names, .size = size};
    int64_t result =
        names || !size ? inspect(queue, list_name, &list) : rq_fail(EINVAL, "names is NULL");
    return result < 0 ? result : (int64_t)list.needed;
}
