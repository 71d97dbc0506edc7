/* fibers.h over ringq's own API. */
#include "fibers/fibers.h"
#include "workloads/workloads.h"

void fibers_start(size_t count, void (*fn)(void *number))
{
    rq_queue *queue;
    require_ok(
        rq_queue_create(&queue, &(rq_queue_opts){.concurrency = (int)count, .fibers = true}));
    for (size_t i = 0; i < count; i++)
        require_ok(rq_post(queue, fn, as_arg(i)));
}

void fiber_take_turns(size_t side, size_t turns, size_t *taken)
{
    static rq_mutex mutex;
    static rq_cond changed;
    while (turns--) {
        rq_mutex_lock(&mutex);
        while (*taken % 2 != side)
            rq_cond_wait(&changed, &mutex);
        ++*taken;
        rq_cond_signal(&changed);
        rq_mutex_unlock(&mutex);
    }
}

void fiber_count(size_t times, size_t *counter)
{
    static rq_mutex mutex;
    while (times--) {
        rq_mutex_lock(&mutex);
        ++*counter;
        rq_mutex_unlock(&mutex);
    }
}

size_t fiber_read_mostly(size_t times, size_t pair[2])
{
    static rq_rwlock lock;
    size_t torn = 0;
    for (size_t i = 0; i < times; i++) {
        if (i % WRITE_ONE_IN == 0) {
            rq_rwlock_write(&lock);
            pair[0]++, pair[1]++;
            rq_rwlock_unlock(&lock);
        } else {
            rq_rwlock_read(&lock);
            torn += pair[0] != pair[1];
            rq_rwlock_unlock(&lock);
        }
    }
    return torn;
}

void fiber_sleep(uint64_t duration_us)
{
    rq_sleep(duration_us * US);
}
