/* fibers.h over the FFRT C face. */
#include "fibers/fibers.h"
#include "workloads/workloads.h"

static ffrt_mutex_t mutex;
static ffrt_cond_t changed;
static ffrt_rwlock_t lock;

void fibers_start(size_t count, void (*fn)(void *number))
{
    ffrt_mutex_init(&mutex, NULL);
    ffrt_rwlock_init(&lock, NULL);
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

void fiber_count(size_t times, size_t *counter)
{
    while (times--) {
        ffrt_mutex_lock(&mutex);
        ++*counter;
        ffrt_mutex_unlock(&mutex);
    }
}

size_t fiber_read_mostly(size_t times, size_t pair[2])
{
    size_t torn = 0;
    for (size_t i = 0; i < times; i++) {
        if (i % WRITE_ONE_IN == 0) {
            ffrt_rwlock_wrlock(&lock);
            pair[0]++, pair[1]++;
            ffrt_rwlock_unlock(&lock);
        } else {
            ffrt_rwlock_rdlock(&lock);
            torn += pair[0] != pair[1];
            ffrt_rwlock_unlock(&lock);
        }
    }
    return torn;
}

void fiber_sleep(uint64_t duration_us)
{
    ffrt_usleep(duration_us);
}
