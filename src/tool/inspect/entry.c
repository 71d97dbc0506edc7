/* entry.c - names a task's function, frames and obstacle. */
#include "tool/inspect/entry.h"

#include "base/text.h"

#include <inttypes.h>

static void describe_unstarted(struct target *target, const struct survey *survey,
                               const rq_task *address, char *out, size_t size)
{
    struct rq_task handle;
    char name[RQ_NAME_MAX + 1] = "";
    struct rq_quoted task_name, queue_name;
    target_read(target, address, &handle, sizeof handle);
    read_handle_name(target, address, name);
    const struct surveyed_queue *queue = survey_queue_at(survey, handle.queue);
    (void)snprintf(out, size, "it waits for task \"%s\" of queue \"%s\", which is not running",
                   rq_quote(&task_name, name), rq_quote(&queue_name, queue ? queue->name : ""));
}

static void describe_obstacle(struct target *target, const struct survey *survey,
                              const struct task *task, char *out, size_t size)
{
    const struct task *holder = task->holder;
    const void *object = task->awaited.object;
    const struct surveyed_queue *queue = holder ? holder->queue : survey_queue_at(survey, object);
    struct rq_quoted task_name, queue_name;
    char who[sizeof task_name + sizeof queue_name + RQ_NAME_MAX + 64] = "",
                                                                  function[RQ_NAME_MAX + 1];
    rq_quote(&queue_name, queue ? queue->name : "");
    if (holder) {
        rq_unwinder_name(target->unwinder, (uintptr_t)holder->function, function, sizeof function);
        (void)snprintf(who, sizeof who, "task \"%s\" (id %" PRIu64 ") of queue \"%s\"; function %s",
                       rq_quote(&task_name, holder->name ? holder->name : ""), holder->id,
                       queue_name.text, function);
    }
    *out = '\0';
    if (task->signal)
        (void)snprintf(out, size, "its thread took the signal that made this core: %s",
                       strsignal(task->signal));
    else if (task->awaited.kind == RQ_AWAITS_LOCK)
        (void)snprintf(out, size, "the lock at %p is held by %s", object,
                       holder                                ? who
                       : !task->holder_id                    ? "readers, or is changing hands"
                       : task->holder_place & RQ_PLACE_CLASS ? "a task that has ended"
                                                             : "one of the program's own threads");
    else if (task->awaited.kind == RQ_AWAITS_TASK && holder)
        (void)snprintf(out, size, "it waits for %s", who);
    else if (task->awaited.kind == RQ_AWAITS_TASK)
        describe_unstarted(target, survey, object, out, size);
    else if (task->awaited.kind == RQ_AWAITS_QUEUE && queue)
        (void)snprintf(out, size, "it waits for queue \"%s\" (id %" PRIu64 ")", queue_name.text,
                       queue->stats.id);
}

void entry_fill(struct entry *entry, struct target *target, const struct survey *survey,
                const struct task *task, size_t count)
{
    const struct surveyed_worker *worker = task->worker;
    const rq_queue_stats *queue = task->queue ? &task->queue->stats : &(rq_queue_stats){.name = ""};
    *entry->thread_name = *entry->function = *entry->backtrace = '\0';
    if (worker)
        rq_worker_name(&(struct rq_worker){.qos = worker->qos, .index = worker->index},
                       entry->thread_name);
    if (task->function)
        rq_unwinder_name(target->unwinder, (uintptr_t)task->function, entry->function,
                         sizeof entry->function);
    if (task->frames)
        rq_unwinder_write(target->unwinder, task->frames, entry->backtrace,
                          sizeof entry->backtrace);
    describe_obstacle(target, survey, task, entry->obstacle, sizeof entry->obstacle);
    entry->task = (rq_overrun){.message = entry->message,
                               .queue_name = queue->name,
                               .task_name = task->name ? task->name : "",
                               .thread_name = entry->thread_name,
                               .queue_id = queue->id,
                               .task_id = task->id,
                               .elapsed_ns = task->elapsed_ns,
                               .thread_id = worker ? worker->thread.tid : 0,
                               .qos = task->qos,
                               .doing = task->doing,
                               .waits_on = task->waits_on,
                               .function_name = entry->function,
                               .backtrace = entry->backtrace,
                               .cpu_ns = task->cpu_ns,
                               .tasks_waiting = queue->tasks.depth};
    rq_describe_overrun(&entry->task, worker, entry->message, sizeof entry->message);
    entry->shown = (struct rq_dump_entry){&entry->task, count, entry->obstacle, task->is_overdue,
                                          task->is_deadlocked};
}

const char *doing_name(rq_doing doing)
{
    static const char *const names[] = {[RQ_DOING_COMPUTING] = "computing",
                                        [RQ_DOING_BLOCKED] = "blocked",
                                        [RQ_DOING_SUSPENDED] = "suspended",
                                        [RQ_DOING_STARVED] = "runnable"};
    return names[doing];
}
