/* adapter.h over the bare prototypes of ../floors. All queues are one, and there are no ranks or
 * handles. */
#include "floors/floors.h"

static inline struct queue *queue_create(int concurrency, enum urgency urgency)
{
    (void)concurrency, (void)urgency;
    ring_start();
    return NULL;
}

static inline void queue_post(struct queue *queue, task_fn fn, void *arg)
{
    (void)queue;
    ring_post(fn, arg);
}

static inline void queue_post_after(struct queue *queue, uint64_t delay_us, task_fn fn, void *arg)
{
    wheel_arm(delay_us, fn, arg);
    (void)queue;
    wheel_run_out();
}

static inline void queue_post_and_wait(struct queue *queue, task_fn fn, void *arg)
{
    queue_post(queue, fn, arg);
    ring_drain();
}

static inline struct timeout *timeout_arm(struct queue *queue, uint64_t delay_us, task_fn fn,
                                          void *arg)
{
    (void)queue;
    return wheel_arm(delay_us, fn, arg);
}

static inline void timeout_cancel(struct timeout *timeout)
{
    wheel_cancel(timeout);
}
