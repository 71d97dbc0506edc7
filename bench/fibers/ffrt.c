/* fibers.h over the FFRT C face. */
#include "fibers/fibers.h"
#include "workloads/workloads.h"

static ffrt_mutex_t mutex;
static ffrt_cond_t changed;

void fibers_start(size_t count, void (*fn)(void *number))
{
    ffrt_mutex_init(&mutex, NULL);
    ffrt_cond_init(&changed, NULL);
    struct queue *queue = queue_create((int)count, URGENCY_DEFAULT);
    for (size_t i = 0; i < count; i++)
        queue_post(queue, fn, as_arg(i));
}

void fiber_take_turns(size_t side, size_t turns, size_t *taken)
{
    while (turns--) {
        ffrt_mutex_lock(&mutex);
        while (*taken % 2 != side)
            ffrt_cond_wait(&changed, &mutex);
        ++*taken;
        ffrt_cond_signal(&changed);
        ffrt_mutex_unlock(&mutex);
    }
}

void fiber_sleep(uint64_t duration_us)
{
    ffrt_usleep(duration_us);
}
