/* systemd.c - pings systemd's watchdog only while no task is overdue */
#include <inttypes.h>
#include <ringq/ringq.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

/* With Type=notify and WatchdogSec= in its unit, systemd restarts a service that stays silent.
 * Return: whether it pinged. */
static bool ping_if_healthy(void)
{
    uint64_t overdue = rq_watchdog_overdue();
    if (overdue)
        sd_notifyf(0, "STATUS=%" PRIu64 " tasks are overdue", overdue);
    else
        sd_notify(0, "WATCHDOG=1");
    puts(overdue ? "a task is overdue: no ping" : "ping");
    return !overdue;
}

static void hang(void *unused)
{
    (void)unused;
    while (!rq_current_is_asked_to_stop())
        rq_sleep(RQ_MS(10));
}

int main(void)
{
    uint64_t period_us;
    if (sd_watchdog_enabled(0, &period_us) <= 0)
        period_us = 200000;
    uint64_t interval_ns = RQ_US(period_us / 2);

    rq_queue *queue;
    rq_task *task;
    rq_queue_opts opts = {.name = "requests", .watchdog_ns = RQ_MS(300)};
    sd_notify(0, "READY=1");
    ping_if_healthy();
    if (rq_queue_create(&queue, &opts) || rq_submit(queue, hang, NULL, NULL, &task)) {
        fprintf(stderr, "systemd: %s\n", rq_last_error());
        return 1;
    }

    /* A server's main loop would go on like this until systemd ends it. */
    while (ping_if_healthy())
        rq_sleep(interval_ns);

    rq_task_cancel(task); /* it is running, so this asks it to stop */
    rq_task_wait(task, RQ_FOREVER);
    rq_task_release(task);
    ping_if_healthy();
    sd_notify(0, "STOPPING=1");
    return rq_queue_destroy(queue) != 0;
}
