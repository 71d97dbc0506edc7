/* How soon a runtime replaces workers that block in the kernel. */
#include "workloads/workloads.h"

#include <unistd.h>

#define NAP_US 100000

static void nap(void *arg)
{
    usleep(NAP_US);
    signal_finished(arg);
}

static void run_blocked(size_t count)
{
    struct queue *queue = started_queue((int)count, URGENCY_DEFAULT);
    uint64_t start = now();
    for (size_t i = 0; i < count; i++)
        queue_post(queue, nap, NULL);
    for (size_t i = 0; i < count; i++)
        event_wait(&finished);
    report_figure((double)(now() - start) / MS);
}

WORKLOADS = {
    {"blocked", "ms", run_blocked, 16},
};
