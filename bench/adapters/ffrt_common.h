/* adapter.h over the FFRT C face, given the includer's submit() and submit_with_handle(). */

static inline struct queue *queue_create(int concurrency, enum urgency urgency)
{
    static const ffrt_qos_t levels[] = {
        [URGENCY_LOWEST] = ffrt_qos_background,
        [URGENCY_DEFAULT] = ffrt_qos_default,
        [URGENCY_HIGHEST] = ffrt_qos_user_interactive,
    };
    ffrt_queue_attr_t attr;
    ffrt_queue_attr_init(&attr);
    ffrt_queue_attr_set_qos(&attr, levels[urgency]);
    if (concurrency != SERIAL)
        ffrt_queue_attr_set_max_concurrency(&attr, concurrency);
    ffrt_queue_type_t type = concurrency == SERIAL ? ffrt_queue_serial : ffrt_queue_concurrent;
    ffrt_queue_t queue = ffrt_queue_create(type, QUEUE_NAME, &attr);
    ffrt_queue_attr_destroy(&attr);
    require(queue, "ffrt_queue_create failed");
    return queue;
}

static inline void queue_post(struct queue *queue, task_fn fn, void *arg)
{
    submit(queue, fn, arg, NULL);
}

static inline void queue_post_after(struct queue *queue, uint64_t delay_us, task_fn fn, void *arg)
{
    ffrt_task_attr_t attr;
    ffrt_task_attr_init(&attr);
    ffrt_task_attr_set_delay(&attr, delay_us);
    submit(queue, fn, arg, &attr);
    ffrt_task_attr_destroy(&attr);
}

static inline void queue_post_ranked(struct queue *queue, unsigned rank, task_fn fn, void *arg)
{
    ffrt_task_attr_t attr;
    ffrt_task_attr_init(&attr);
    ffrt_task_attr_set_queue_priority(&attr, (ffrt_queue_priority_t)rank);
    submit(queue, fn, arg, &attr);
    ffrt_task_attr_destroy(&attr);
}

#define HAS_NAMES
static inline void queue_post_named(struct queue *queue, const char *name, task_fn fn, void *arg)
{
    ffrt_task_attr_t attr;
    ffrt_task_attr_init(&attr);
    ffrt_task_attr_set_name(&attr, name);
    submit(queue, fn, arg, &attr);
    ffrt_task_attr_destroy(&attr);
}

static inline struct handle *handle_submit(struct queue *queue, task_fn fn, void *arg)
{
    return submit_with_handle(queue, fn, arg, NULL);
}

static inline void handle_wait(struct handle *handle)
{
    ffrt_queue_wait(handle);
    ffrt_task_handle_destroy(handle);
}

static inline void queue_post_and_wait(struct queue *queue, task_fn fn, void *arg)
{
    handle_wait(handle_submit(queue, fn, arg));
}

static inline struct timeout *timeout_arm(struct queue *queue, uint64_t delay_us, task_fn fn,
                                          void *arg)
{
    ffrt_task_attr_t attr;
    ffrt_task_attr_init(&attr);
    ffrt_task_attr_set_delay(&attr, delay_us);
    ffrt_task_handle_t task = submit_with_handle(queue, fn, arg, &attr);
    ffrt_task_attr_destroy(&attr);
    return task;
}

static inline void timeout_cancel(struct timeout *timeout)
{
    require(ffrt_queue_cancel(timeout) == 0, "ffrt_queue_cancel failed");
    ffrt_task_handle_destroy(timeout);
}
