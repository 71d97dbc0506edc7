/* format.h - adds to a task's snapshot what takes time to find, and puts it into words. */
#ifndef RQ_OBSERVE_FORMAT_H
#define RQ_OBSERVE_FORMAT_H

#include "observe/wording.h"
#include "sched/monitor/snapshot.h"

/* The strings of an rq_overrun that the snapshot does not hold. */
struct rq_report_text {
    char function[RQ_NAME_MAX + 1], system_call[32];
    char message[RQ_MESSAGE_SIZE];
};

/* Any thread but the supervisor. Fill in the strings of .overrun. */
void rq_format_snapshot(struct rq_task_snapshot *snapshot, struct rq_report_text *text,
                        struct rq_unwinder *unwinder);

#endif
