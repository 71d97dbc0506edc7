/* file_threads.c - starts a thread for each file call, up to a limit; further calls wait in line.
 *
 * A thread serves the line until that is empty, and then ends. A worker of the class started it, so
 * it has the class's nice value, cgroup and I/O priority, and nothing is left to be stopped. */
#include "io/file_threads.h"

#include "base/clock.h"
#include "os/thread.h"
#include "sched/task/context.h"
#include "sched/task/wait.h"

#include <ringq/io.h>
#include <string.h>
#include <sys/prctl.h>

struct pool {
    struct rq_lock lock; /* for the rest */
    int threads;         /* those that will look at the line again, or that are being started */
    struct rq_list line; /* it is empty unless there are threads */
};

struct start {
    struct pool *pool;
    struct rq_file_call *call;
};

static struct pool pools[RQ_QOS_END];

/* With the lock held. Return: the first in line; or NULL, and then the pool has a thread less. */
static struct rq_file_call *take_next(struct pool *pool)
{
    if (!pool->line.first) {
        pool->threads--;
        return NULL;
    }
    struct rq_file_call *call = rq_container_of(pool->line.first, struct rq_file_call, link);
    rq_list_remove(&pool->line, &call->link);
    call->is_in_line = false;
    return call;
}

/* Return: as take_next(). */
static struct rq_file_call *serve(struct pool *pool, struct rq_file_call *call)
{
    bool is_there = rq_file_is_at_its_number(call->file);
    call->result = is_there ? call->make(call->transfer, call->file->fd) : -EBADF;
    struct rq_wakes wakes = {0};
    rq_lock(&pool->lock);
    call->is_done = true;
    rq_waiters_claim(&call->caller, 1, &wakes);
    call = take_next(pool);
    rq_unlock(&pool->lock);
    rq_wake(&wakes);
    return call;
}

static void *run(void *argument)
{
    struct start start = *(struct start *)argument;
    pthread_detach(pthread_self());
    prctl(PR_SET_NAME, "rq-file");
    while (start.call)
        start.call = serve(start.pool, start.call);
    return NULL;
}

/* The thread that was counted could not be started. Others may have lined up behind it, and with
 * no other thread left the caller must serve them. */
static void stand_in(struct pool *pool)
{
    rq_lock(&pool->lock);
    bool is_last = pool->threads == 1;
    struct rq_file_call *call = is_last ? take_next(pool) : NULL;
    pool->threads -= !is_last;
    rq_unlock(&pool->lock);
    while (call)
        call = serve(pool, call);
}

bool rq_file_threads_call(struct rq_file_call *call, uint64_t deadline)
{
    struct pool *pool = &pools[rq_worker_class()];
    struct start start = {pool, call};
    bool tries_once = rq_has_passed(deadline);
    rq_lock(&pool->lock);
    bool starts = pool->threads < RQ_FILE_THREADS_MAX;
    pool->threads += starts;
    call->is_in_line = !starts;
    if (!starts)
        rq_list_append(&pool->line, &call->link);
    rq_unlock(&pool->lock);

    pthread_t thread;
    if (starts && rq_thread_start(&thread, 0, run, &start)) {
        stand_in(pool);
        return false;
    }

    struct rq_wait wait = {.what = "a thread for a file call", .flags = RQ_WAIT_STOPPABLE};
    rq_lock(&pool->lock);
    int err = call->is_in_line && !tries_once
                  ? rq_wait_in(&call->caller, &pool->lock, wait, deadline)
                  : 0;
    if (err && call->is_in_line) {
        rq_list_remove(&pool->line, &call->link);
        call->result = err;
    } else if (!call->is_done) {
        rq_wait_in(&call->caller, &pool->lock, (struct rq_wait){.what = "a file"}, RQ_FOREVER);
    }
    rq_unlock(&pool->lock);
    return true;
}

void rq_file_threads_forget(void)
{
    memset(pools, 0, sizeof pools);
}
