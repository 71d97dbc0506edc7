/* adapter.h over libdispatch. */
#include <dispatch/dispatch.h>

/* Exported, but declared only in a private header. No public call limits a queue's concurrency. */
void dispatch_queue_set_width(dispatch_queue_t queue, long width);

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

/* A queue has no ranks; each global queue is one. */
static inline void queue_post_ranked(struct queue *queue, unsigned rank, task_fn fn, void *arg)
{
    (void)queue;
    static const long priorities[RANKS] = {
        DISPATCH_QUEUE_PRIORITY_HIGH, DISPATCH_QUEUE_PRIORITY_DEFAULT, DISPATCH_QUEUE_PRIORITY_LOW,
        DISPATCH_QUEUE_PRIORITY_BACKGROUND};
    dispatch_async_f(dispatch_get_global_queue(priorities[rank], 0), arg, fn);
}

/* A semaphore counts the room. A task's function is the same each time, so nothing is allocated. */
#define HAS_CAPACITY
static struct {
    APART dispatch_semaphore_t room;
    task_fn fn;
} bounded __attribute__((unused));

static inline struct queue *bounded_create(size_t capacity)
{
    bounded.room = dispatch_semaphore_create((long)capacity);
    return queue_create(SERIAL, URGENCY_DEFAULT);
}

static inline void make_room_and_run(void *arg)
{
    dispatch_semaphore_signal(bounded.room);
    bounded.fn(arg);
}

static inline void bounded_post(struct queue *queue, task_fn fn, void *arg)
{
    if (bounded.fn != fn)
        bounded.fn = fn;
    dispatch_semaphore_wait(bounded.room, DISPATCH_TIME_FOREVER);
    queue_post(queue, make_room_and_run, arg);
}

static inline struct handle *handle_submit(struct queue *queue, task_fn fn, void *arg)
{
    dispatch_group_t group = dispatch_group_create();
    dispatch_group_async_f(group, (dispatch_queue_t)queue, arg, fn);
    return (struct handle *)group;
}

static inline void handle_wait(struct handle *handle)
{
    dispatch_group_wait((dispatch_group_t)handle, DISPATCH_TIME_FOREVER);
    dispatch_release((dispatch_group_t)handle);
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
