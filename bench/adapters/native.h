/* adapter.h over ringq's own API. */
#include <ringq/ringq.h>

static inline void require_ok(int result)
{
    require(result == 0, "%s (%d)", rq_last_error(), result);
}

static inline struct queue *queue_create(int concurrency, enum urgency urgency)
{
    static const rq_qos classes[] = {
        [URGENCY_LOWEST] = RQ_QOS_BACKGROUND,
        [URGENCY_DEFAULT] = RQ_QOS_DEFAULT,
        [URGENCY_HIGHEST] = RQ_QOS_USER_INTERACTIVE,
    };
    rq_queue_opts opts = {.name = QUEUE_NAME, .concurrency = concurrency, .qos = classes[urgency]};
    rq_queue *queue;
    require_ok(rq_queue_create(&queue, &opts));
    return (struct queue *)queue;
}

static inline void queue_post(struct queue *queue, task_fn fn, void *arg)
{
    require_ok(rq_post((rq_queue *)queue, fn, arg));
}

static inline void queue_post_after(struct queue *queue, uint64_t delay_us, task_fn fn, void *arg)
{
    rq_task_opts opts = {.delay_ns = RQ_US(delay_us)};
    require_ok(rq_submit((rq_queue *)queue, fn, arg, &opts, NULL));
}

static inline void queue_post_ranked(struct queue *queue, unsigned rank, task_fn fn, void *arg)
{
    rq_task_opts opts = {.priority = RQ_PRIORITY_IMMEDIATE - (int)rank};
    require_ok(rq_submit((rq_queue *)queue, fn, arg, &opts, NULL));
}

#define HAS_NAMES
static inline void queue_post_named(struct queue *queue, const char *name, task_fn fn, void *arg)
{
    require_ok(rq_submit((rq_queue *)queue, fn, arg, &(rq_task_opts){.name = name}, NULL));
}

#define HAS_CAPACITY
static inline struct queue *bounded_create(size_t capacity)
{
    rq_queue *queue;
    require_ok(rq_queue_create(&queue, &(rq_queue_opts){.capacity = capacity}));
    return (struct queue *)queue;
}

static inline void bounded_post(struct queue *queue, task_fn fn, void *arg)
{
    require_ok(rq_submit_wait((rq_queue *)queue, fn, arg, NULL, NULL, RQ_FOREVER));
}

static inline struct handle *handle_submit(struct queue *queue, task_fn fn, void *arg)
{
    rq_task *task;
    require_ok(rq_submit((rq_queue *)queue, fn, arg, NULL, &task));
    return (struct handle *)task;
}

static inline void handle_wait(struct handle *handle)
{
    require_ok(rq_task_wait((rq_task *)handle, RQ_FOREVER));
    rq_task_release((rq_task *)handle);
}

static inline void queue_post_and_wait(struct queue *queue, task_fn fn, void *arg)
{
    handle_wait(handle_submit(queue, fn, arg));
}

static inline struct timeout *timeout_arm(struct queue *queue, uint64_t delay_us, task_fn fn,
                                          void *arg)
{
    rq_task_opts opts = {.delay_ns = RQ_US(delay_us)};
    rq_task *task;
    require_ok(rq_submit((rq_queue *)queue, fn, arg, &opts, &task));
    return (struct timeout *)task;
}

static inline void timeout_cancel(struct timeout *timeout)
{
    require_ok(rq_task_cancel((rq_task *)timeout));
    rq_task_release((rq_task *)timeout);
}
