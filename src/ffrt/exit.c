/* exit.c - the exit handler, which waits until no worker is busy. */
#include "exit.h"

#include <ringq/ringq.h>
#include <stdlib.h>
#include <time.h>

#define PATIENCE_NS RQ_SEC(2) /* FFRT's */

atomic_bool rq_ffrt_exit_is_watched;

static int other_busy_workers(void)
{
    rq_queue *queue = rq_current_queue();
    bool is_worker = rq_current_task_id() && !(queue && rq_queue_is_driven(queue));
    int busy = 0;
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        rq_class_stats stats;
        if (rq_class_stats_get(qos, &stats) == 0)
            busy += stats.threads - stats.idle;
    }
    return busy - is_worker;
}

static void wait_for_running_tasks(void)
{
    uint64_t deadline = rq_now() + PATIENCE_NS;
    for (int busy; (busy = other_busy_workers()) > 0;) {
        if (rq_now() >= deadline) {
            rq_log("exit has waited 2 s for running tasks, and cuts off %d", busy);
            return;
        }
        /* Not rq_sleep(), which would move a task that calls exit() to another thread. */
        nanosleep(&(struct timespec){.tv_nsec = RQ_US(500)}, NULL);
    }
}

void rq_ffrt_add_exit_handler(void)
{
    /* The exchange only picks one caller, so it has no partner. After a failure the next tries. */
    if (!atomic_exchange(&rq_ffrt_exit_is_watched, true) && atexit(wait_for_running_tasks))
        atomic_store(&rq_ffrt_exit_is_watched, false);
}
