/* adapter.h over libdispatch. */
#include <dispatch/dispatch.h>
#include <sched.h>

/* Exported, but declared only in a private header. No public call limits a queue's concurrency. */
void dispatch_queue_set_width(dispatch_queue_t queue, long width);

static inline int usable_cpus(void)
{
    cpu_set_t cpus;
    require(!sched_getaffinity(0, sizeof cpus, &cpus), "sched_getaffinity: %m");
    return CPU_COUNT(&cpus);
}

/* Serial queues target a global queue: by default each busy one would get a thread of its own,
 * which makes many_queues and hops several times slower. A global queue runs a task per CPU, and
 * where that is within the limit it is quicker than a private concurrent queue. */
static inline struct queue *queue_create(int concurrency, enum urgency urgency)
{
    static const long priorities[] = {
        [URGENCY_LOWEST] = DISPATCH_QUEUE_PRIORITY_BACKGROUND,
        [URGENCY_DEFAULT] = DISPATCH_QUEUE_PRIORITY_DEFAULT,
        [URGENCY_HIGHEST] = DISPATCH_QUEUE_PRIORITY_HIGH,
    };
    dispatch_queue_t global = dispatch_get_global_queue(priorities[urgency], 0);
    if (concurrency == SERIAL)
        return (struct queue *)dispatch_queue_create_with_target(QUEUE_NAME, NULL, global);
    if (concurrency >= usable_cpus())
        return (struct queue *)global;
    dispatch_queue_t queue =
        dispatch_queue_create_with_target(QUEUE_NAME, DISPATCH_QUEUE_CONCURRENT, global);
    dispatch_queue_set_width(queue, concurrency);
    return (struct queue *)queue;
}

static inline void queue_post(struct queue *queue, task_fn fn, void *arg)
{
    dispatch_async_f((dispatch_queue_t)queue, arg, fn);
}

static inline dispatch_time_t time_after(uint64_t delay_us)
{
    return dispatch_time(DISPATCH_TIME_NOW, (int64_t)(delay_us * NSEC_PER_USEC));
}

static inline void queue_post_after(struct queue *queue, uint64_t delay_us, task_fn fn, void *arg)
{
    dispatch_after_f(time_after(delay_us), (dispatch_queue_t)queue, arg, fn);
}

struct awaited {
    task_fn fn;
    void *arg;
    dispatch_semaphore_t done;
};

static inline void run_and_signal(void *arg)
{
    struct awaited *task = arg;
    task->fn(task->arg);
    dispatch_semaphore_signal(task->done);
}

/* dispatch_sync_f() does another job: it takes the queue as a lock and runs the function on the
 * caller's thread. */
static inline void queue_post_and_wait(struct queue *queue, task_fn fn, void *arg)
{
    static dispatch_semaphore_t done;
    if (!done)
        done = dispatch_semaphore_create(0);
    struct awaited task = {fn, arg, done};
    queue_post(queue, run_and_signal, &task);
    dispatch_semaphore_wait(done, DISPATCH_TIME_FOREVER);
}

static inline struct timeout *timeout_arm(struct queue *queue, uint64_t delay_us, task_fn fn,
                                          void *arg)
{
    dispatch_source_t timer =
        dispatch_source_create(DISPATCH_SOURCE_TYPE_TIMER, 0, 0, (dispatch_queue_t)queue);
    require(timer, "dispatch_source_create failed");
    dispatch_set_context(timer, arg);
    dispatch_source_set_event_handler_f(timer, fn);
    dispatch_source_set_timer(timer, time_after(delay_us), DISPATCH_TIME_FOREVER, 0);
    dispatch_activate(timer);
    return (struct timeout *)timer;
}

static inline void timeout_cancel(struct timeout *timeout)
{
    dispatch_source_cancel((dispatch_source_t)timeout);
    dispatch_release((dispatch_source_t)timeout);
}
