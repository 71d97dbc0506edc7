/* entry.h - turns a task that was read from a target into an entry of a dump. */
#ifndef RQ_TOOL_INSPECT_ENTRY_H
#define RQ_TOOL_INSPECT_ENTRY_H

#include "observe/wording.h"
#include "sched/core/pool.h"
#include "tool/inspect/tasks.h"

/* It points into itself. */
struct entry {
    struct rq_dump_entry shown;
    rq_overrun task;
    char thread_name[RQ_THREAD_NAME_SIZE], function[RQ_NAME_MAX + 1];
    char message[RQ_MESSAGE_SIZE], obstacle[RQ_MESSAGE_SIZE];
    char backtrace[RQ_FRAMES_MAX * 576];
};

void entry_fill(struct entry *entry, struct target *target, const struct survey *survey,
                const struct task *task, size_t count);

/* One word for the state of a task that has started. */
const char *doing_name(rq_doing doing);

#endif
