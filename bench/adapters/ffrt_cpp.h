/* adapter.h over the FFRT C++ face. */
#include "adapters/ffrt_cpp_calls.h"

static inline struct queue *queue_create(int concurrency, enum urgency urgency)
{
    ffrt_qos_t qos = urgency == URGENCY_LOWEST    ? ffrt_qos_background
                     : urgency == URGENCY_HIGHEST ? ffrt_qos_user_interactive
                                                  : ffrt_qos_default;
    return cpp_queue_create(QUEUE_NAME, concurrency, qos);
}

static inline void queue_post(struct queue *queue, task_fn fn, void *arg)
{
    cpp_submit(queue, fn, arg);
}

static inline void queue_post_after(struct queue *queue, uint64_t delay_us, task_fn fn, void *arg)
{
    cpp_submit_after(queue, delay_us, fn, arg);
}

static inline void queue_post_and_wait(struct queue *queue, task_fn fn, void *arg)
{
    cpp_submit_and_wait(queue, fn, arg);
}

static inline void queue_post_ranked(struct queue *queue, unsigned rank, task_fn fn, void *arg)
{
    cpp_submit_ranked(queue, (ffrt_queue_priority_t)rank, fn, arg);
}

#define HAS_NAMES
static inline void queue_post_named(struct queue *queue, const char *name, task_fn fn, void *arg)
{
    cpp_submit_named(queue, name, fn, arg);
}

static inline struct handle *handle_submit(struct queue *queue, task_fn fn, void *arg)
{
    return cpp_submit_h(queue, fn, arg);
}

static inline void handle_wait(struct handle *handle)
{
    cpp_wait(handle);
}

static inline struct timeout *timeout_arm(struct queue *queue, uint64_t delay_us, task_fn fn,
                                          void *arg)
{
    return cpp_arm(queue, delay_us, fn, arg);
}

static inline void timeout_cancel(struct timeout *timeout)
{
    require(cpp_cancel(timeout) == 0, "cancelling failed");
}
