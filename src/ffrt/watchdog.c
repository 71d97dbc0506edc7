/* watchdog.c - FFRT's names for the process-wide watchdog. */
#include <ffrt/ffrt_dump.h>
#include <ringq/ringq.h>
#include <stdatomic.h>
#include <string.h>

enum {
    LEAST_THRESHOLD_MS = 1000
};

/* The store pairs with the loads, so a callback sees what was written before it was set. */
static _Atomic(ffrt_task_timeout_cb) process_callback;

static void report(const rq_overrun *overrun, void *unused)
{
    (void)unused;
    ffrt_task_timeout_cb callback = atomic_load(&process_callback);
    callback(overrun->task_id, overrun->message, (uint32_t)strlen(overrun->message));
}

void ffrt_task_timeout_set_cb(ffrt_task_timeout_cb callback)
{
    if (!callback)
        return;
    atomic_store(&process_callback, callback);
    rq_watchdog_set_on_overrun(report, NULL);
}

ffrt_task_timeout_cb ffrt_task_timeout_get_cb(void)
{
    return atomic_load(&process_callback);
}

void ffrt_task_timeout_set_threshold(uint32_t threshold_ms)
{
    if (threshold_ms < LEAST_THRESHOLD_MS)
        threshold_ms = LEAST_THRESHOLD_MS;
    rq_watchdog_set_limit(threshold_ms * RQ_MS(1));
}

uint32_t ffrt_task_timeout_get_threshold(void)
{
    uint64_t threshold_ms = rq_watchdog_limit() / RQ_MS(1);
    return threshold_ms < UINT32_MAX ? (uint32_t)threshold_ms : UINT32_MAX;
}
