/* dump.c - the classes, queues and live tasks, for a person to read. */
#include "observe/format.h"
#include "observe/render.h"
#include "sched/monitor/task_list.h"

#include <ringq/memory.h>

static void write_tasks(FILE *out)
{
    struct rq_task_list list = rq_task_list_get();
    struct rq_unwinder *unwinder = list.tasks.count ? rq_unwinder_new() : NULL;
    for (struct rq_item *item; (item = rq_chain_pop(&list.tasks));) {
        struct rq_listed_task *task = rq_container_of(item, struct rq_listed_task, item);
        struct rq_report_text text;
        rq_format_snapshot(&task->snapshot, &text, unwinder);
        rq_write_dump_entry(out,
                            &(struct rq_dump_entry){.task = &task->snapshot.overrun, .count = 1});
        rq_free(task);
    }
    rq_unwinder_free(unwinder);
    if (list.left_out)
        fprintf(out, "  and %zu more\n", list.left_out);
}

static void write_dump(FILE *out, const rq_snapshot *snapshot)
{
    rq_write_dump_head(out, snapshot);
    write_tasks(out);
}

int rq_dump_text(char **text)
{
    return rq_render(text, write_dump);
}
