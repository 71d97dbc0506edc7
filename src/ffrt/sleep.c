/* sleep.c - FFRT's names for sleep and yield. */
#include <ffrt/sleep.h>
#include <ringq/ringq.h>

int ffrt_usleep(uint64_t duration_us)
{
    rq_sleep(RQ_US(duration_us));
    return ffrt_success;
}

void ffrt_yield(void)
{
    rq_yield();
}
