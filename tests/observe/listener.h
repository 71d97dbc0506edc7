/* listener.h - keeps the reports that a callback gets. */
#ifndef TESTS_LISTENER_H
#define TESTS_LISTENER_H

#include "support/native.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/** Stays a frame of its own in a backtrace, under its own name. */
#define GUILTY __attribute__((noinline, used))

/** The context of hear(). It keeps the first few reports, and counts all. */
struct listener {
    struct gate heard;
    struct kept {
        rq_overrun overrun;
        char message[1024], waits_on[64], function_name[64], task_name[64], backtrace[8192];
    } reports[8];
};

#define KEEP(field)                                                   \
    (snprintf(kept->field, sizeof kept->field, "%s", overrun->field), \
     kept->overrun.field = kept->field)

static inline void hear(const rq_overrun *overrun, void *context)
{
    struct listener *listener = context;
    if (gate_count(&listener->heard) < COUNT(listener->reports)) {
        struct kept *kept = &listener->reports[gate_count(&listener->heard)];
        kept->overrun = *overrun;
        KEEP(message), KEEP(waits_on), KEEP(function_name), KEEP(task_name), KEEP(backtrace);
    }
    gate_open(&listener->heard);
}

/** Wait for the report with this number, counted from 0. */
static inline const rq_overrun *report(struct listener *listener, unsigned number)
{
    gate_wait_count(&listener->heard, number + 1);
    return &listener->reports[number].overrun;
}

/** Whether the text that @p make gives has @p part in it. */
static inline bool has(int (*make)(char **), const char *part)
{
    char *text;
    assert_ok(make(&text));
    bool found = strstr(text, part);
    free(text);
    return found;
}

static inline rq_task_stats tasks_of(rq_queue *queue)
{
    rq_queue_stats stats;
    assert_ok(rq_queue_stats_get(queue, &stats));
    return stats.tasks;
}

#endif
