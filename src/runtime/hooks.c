/* hooks.c - hands the lower layers their few ways up. */
#include "sched/core/hooks.h"

#include "graph/owed.h"
#include "observe/report.h"
#include "runtime/runtime.h"
#include "sched/monitor/watchdog.h"
#include "sched/task/stop.h"

const struct rq_hooks rq_hooks = {
    .start_runtime = rq_runtime_start_and_join,
    .end_overrun = rq_watchdog_end_overrun,
    .stop_listening = rq_strand_unlisten,
    .raise_ready_spawns = rq_raise_ready_nodes,
    .deliver_report = rq_report_deliver,
    .end_reports = rq_reports_end,
};
