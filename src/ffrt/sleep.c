/* sleep.c - FFRT's names for sleep and yield. */
#include "retry.h"

#include <ffrt/sleep.h>

static void sleep_for(void *duration_ns)
{
    rq_sleep(*(uint64_t *)duration_ns);
}

void rq_ffrt_sleep(uint64_t duration_ns)
{
    rq_ffrt_unstoppably(sleep_for, &duration_ns);
}

int ffrt_usleep(uint64_t duration_us)
{
    rq_ffrt_sleep(RQ_US(duration_us));
    return ffrt_success;
}

void ffrt_yield(void)
{
    rq_yield();
}
