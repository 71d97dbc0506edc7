/* format.c - fills in the strings of a report. */
#include "observe/format.h"

#include "observe/wording.h"
#include "os/system_call.h"

void rq_format_snapshot(struct rq_task_snapshot *snapshot, struct rq_report_text *text,
                        struct rq_unwinder *unwinder)
{
    rq_overrun *overrun = &snapshot->overrun;
    if (overrun->doing == RQ_DOING_BLOCKED) {
        rq_system_call_of(overrun->thread_id, text->system_call, sizeof text->system_call);
        if (rq_task_snapshot_is_current(snapshot))
            overrun->waits_on = text->system_call;
    }
    text->function[0] = '\0';
    if (overrun->function)
        rq_unwinder_name(unwinder, (uintptr_t)overrun->function, text->function,
                         sizeof text->function);
    overrun->function_name = text->function;
    overrun->queue_name = snapshot->queue_name;
    overrun->task_name = snapshot->task_name;
    overrun->thread_name = snapshot->thread_name;
    overrun->waits_on = overrun->waits_on ? overrun->waits_on : "";
    overrun->backtrace = "";
    rq_describe_overrun(overrun, snapshot->worker, text->message, sizeof text->message);
    overrun->message = text->message;
}
