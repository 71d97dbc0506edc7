/* adapter.h over hand-made pools: a locked list and threads for each queue, and one system call in
 * each thread. BENCH_POOLS names that call. There are no delays, ranks or handles. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define POOL_ROOM 1024
#define POOL_SLICE (300 * US)

struct pool {
    pthread_mutex_t mutex;
    pthread_cond_t has_task;
    enum urgency urgency;
    size_t posted, taken;
    struct pool_task {
        task_fn fn;
        void *arg;
    } tasks[POOL_ROOM];
};

static inline bool pools_are(const char *kind)
{
    const char *chosen = getenv("BENCH_POOLS");
    return chosen && strcmp(chosen, kind) == 0;
}

/* The lowest runs at nice 19, or with "idle" under SCHED_IDLE. The highest runs at nice 0, with
 * "raised" at -15, and with "slice" has a short slice. */
static inline void take_priority(enum urgency urgency)
{
    if (urgency == URGENCY_LOWEST && pools_are("idle"))
        require(!sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}), "no SCHED_IDLE");
    else if (urgency == URGENCY_LOWEST)
        require(!setpriority(PRIO_PROCESS, 0, 19), "no nice 19");
    /* Without the right, these are plain pools at nice 0 and 19. */
    if (urgency == URGENCY_HIGHEST && pools_are("raised"))
        (void)setpriority(PRIO_PROCESS, 0, -15);
    uint64_t attributes[6] = {sizeof attributes, 0, 0, POOL_SLICE}; /* a struct sched_attr */
    if (urgency == URGENCY_HIGHEST && pools_are("slice"))
        require(!syscall(SYS_sched_setattr, 0, attributes, 0), "no sched_setattr()");
}

static inline void *serve_pool(void *arg)
{
    struct pool *pool = arg;
    take_priority(pool->urgency);
    for (;;) {
        pthread_mutex_lock(&pool->mutex);
        while (pool->taken == pool->posted)
            pthread_cond_wait(&pool->has_task, &pool->mutex);
        struct pool_task task = pool->tasks[pool->taken++ % POOL_ROOM];
        pthread_mutex_unlock(&pool->mutex);
        task.fn(task.arg);
    }
    return NULL;
}

static inline struct queue *queue_create(int concurrency, enum urgency urgency)
{
    struct pool *pool = allocate(1, sizeof *pool);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->has_task, NULL);
    pool->urgency = urgency;
    for (int i = 0; !i || (i < concurrency && i < usable_cpus()); i++)
        require(!pthread_create(&(pthread_t){0}, NULL, serve_pool, pool), "no thread");
    return (struct queue *)pool;
}

static inline void queue_post(struct queue *queue, task_fn fn, void *arg)
{
    struct pool *pool = (struct pool *)queue;
    pthread_mutex_lock(&pool->mutex);
    require(pool->posted - pool->taken < POOL_ROOM, "the pool is full");
    pool->tasks[pool->posted++ % POOL_ROOM] = (struct pool_task){fn, arg};
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_signal(&pool->has_task);
}

struct awaited_task {
    struct pool_task task;
    struct event done;
};

static inline void run_awaited(void *arg)
{
    struct awaited_task *awaited = arg;
    awaited->task.fn(awaited->task.arg);
    event_signal(&awaited->done);
}

static inline void queue_post_and_wait(struct queue *queue, task_fn fn, void *arg)
{
    struct awaited_task awaited = {.task = {fn, arg}};
    event_init(&awaited.done);
    queue_post(queue, run_awaited, &awaited);
    event_wait(&awaited.done);
}

static inline struct timeout *timeout_arm(struct queue *queue, uint64_t delay_us, task_fn fn,
                                          void *arg)
{
    (void)queue, (void)delay_us, (void)fn, (void)arg;
    skip_row("hand-made pools have no timers");
}

static inline void queue_post_after(struct queue *queue, uint64_t delay_us, task_fn fn, void *arg)
{
    timeout_arm(queue, delay_us, fn, arg);
}

static inline void timeout_cancel(struct timeout *timeout)
{
    (void)timeout;
}
