/* hooks.h - the calls that go up the table of layers. src/runtime/hooks.c fills them in.
 *
 * Three more are handed to src/base as the supervisor starts: rq_alloc_set_sweep_hook(),
 * rq_lock_set_sleep_hook() and rq_log_avoid_sink(). Runnables, alarms and task contexts carry their
 * own functions. */
#ifndef RQ_SCHED_CORE_HOOKS_H
#define RQ_SCHED_CORE_HOOKS_H

#include "base/compiler.h"

#include <ringq/watchdog.h>

struct rq_report;
struct rq_strand;
struct rq_watch;

struct rq_hooks {
    /* Start the runtime unless it runs, and count one more user. Return: as rq_runtime_join(). */
    int (*start_runtime)(void);
    /* A task that was reported as overdue has ended, or has reset its limit. */
    void (*end_overrun)(struct rq_watch *watch, rq_doing how, bool was_logged);
    /* A fiber that listens to a scope is going back to its pool. */
    void (*stop_listening)(struct rq_strand *fiber);
    /* The supervisor: send the ready spawned tasks that a class up to @best waits for to that. */
    void (*raise_ready_spawns)(rq_qos best);
    /* On the reporter's thread: put a report into words and pass it on; and, before that thread
     * ends, free what that needed. */
    void (*deliver_report)(struct rq_report *report);
    void (*end_reports)(void);
};

extern RQ_HIDDEN const struct rq_hooks rq_hooks;

#endif
