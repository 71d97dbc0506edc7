/* file_threads.c - file calls wait in a line, which threads serve. There is a thread for each call,
 * up to a limit. A worker of the class starts it, so it is in the class's cgroup.
 */
#include "io/file_threads.h"

#include "base/clock.h"
#include "io/fd_state.h"
#include "os/thread.h"
#include "sched/core/config.h"
#include "sched/core/priority.h"
#include "sched/core/worker.h"
#include "sched/task/context.h"
#include "sched/task/wait.h"

#include <ringq/io.h>
#include <string.h>
#include <sys/prctl.h>

struct pool {
    struct rq_lock lock; /* for the rest */
    int threads;         /* those that will look at the line again, or that are being started */
    int calls;           /* in line or being made */
    struct rq_list line; /* it is empty unless there are threads */
    struct rq_list idle;
    bool is_stopping;
};

/* It lives on the caller's stack. Fields: [L] hold the pool's lock */
struct call {
    struct pool *pool;
    const struct rq_file *file;
    const struct rq_transfer *transfer;
    int (*make)(const struct rq_transfer *transfer, int fd);
    struct rq_fd_user user;
    struct rq_link link;      /* [L] */
    bool is_in_line, is_done; /* [L] */
    int result;               /* [L] */
    struct rq_list caller;    /* [L] */
};

static struct pool pools[RQ_QOS_END];

/* These two with the lock held. */
static void leave_line(struct call *call)
{
    if (call->is_in_line)
        rq_list_remove(&call->pool->line, &call->link);
    call->is_in_line = false;
}

static void finish(struct call *call, int result, struct rq_wakes *wakes)
{
    leave_line(call);
    call->pool->calls--;
    call->result = result;
    call->is_done = true;
    rq_waiters_claim(&call->caller, 1, wakes);
}

/* Return: the first in line, after waiting for one until @deadline; or NULL, and then the pool has
 * a thread less. */
static struct call *take_next(struct pool *pool, uint64_t deadline)
{
    rq_lock(&pool->lock);
    while (
        !pool->line.first && !pool->is_stopping && deadline &&
        !rq_wait_in(&pool->idle, &pool->lock, (struct rq_wait){.what = "a file call"}, deadline)) {
    }
    struct call *call =
        pool->line.first ? rq_container_of(pool->line.first, struct call, link) : NULL;
    if (call)
        leave_line(call);
    else
        pool->threads--;
    rq_unlock(&pool->lock);
    return call;
}

static void serve(struct pool *pool, uint64_t linger_ns)
{
    for (struct call *call; (call = take_next(pool, linger_ns ? rq_after(linger_ns) : 0));) {
        bool is_there = rq_file_is_at_its_number(call->file);
        int result = is_there ? call->make(call->transfer, call->file->fd) : -EBADF;
        struct rq_wakes wakes = {0};
        rq_lock(&pool->lock);
        finish(call, result, &wakes);
        rq_unlock(&pool->lock);
        rq_wake(&wakes);
    }
}

static void *run(void *argument)
{
    struct pool *pool = argument;
    pthread_detach(pthread_self());
    prctl(PR_SET_NAME, "rq-file");
    rq_priority_enter((rq_qos)(pool - pools));
    serve(pool, RQ_FILE_THREAD_LINGER_NS);
    return NULL;
}

/* The thread that was counted could not be started. If there is no other, the caller serves. */
static void stand_in(struct pool *pool)
{
    rq_lock(&pool->lock);
    bool is_needed = pool->threads == 1;
    pool->threads -= !is_needed;
    rq_unlock(&pool->lock);
    if (is_needed) {
        struct rq_wait wait;
        rq_wait_begin_in_kernel(&wait, "a file", 0);
        serve(pool, 0);
        rq_wait_end_in_kernel(&wait);
    }
}

static bool note_close(struct rq_fd_user *user, struct rq_wakes *wakes)
{
    struct call *call = rq_container_of(user, struct call, user);
    rq_lock(&call->pool->lock);
    if (call->is_in_line && rq_fd_was_closed(user))
        finish(call, -EBADF, wakes);
    rq_unlock(&call->pool->lock);
    return false;
}

/* Return: whether a thread is on its way to the call. */
static bool join_line(struct call *call)
{
    struct pool *pool = call->pool;
    struct rq_wakes wakes = {0};
    rq_lock(&pool->lock);
    rq_list_append(&pool->line, &call->link);
    call->is_in_line = true;
    pool->calls++;
    /* The latest to go idle is woken, so that those that are not needed time out. */
    if (pool->idle.first &&
        !rq_waiter_claim(rq_waiter_of(pool->idle.first->prev), &pool->idle, &wakes))
        rq_waiters_claim(&pool->idle, 1, &wakes);
    bool starts = pool->threads < rq_min(pool->calls, RQ_FILE_THREADS_MAX);
    pool->threads += starts;
    bool has_thread = pool->calls <= pool->threads;
    rq_unlock(&pool->lock);
    rq_wake(&wakes);
    pthread_t thread;
    if (!starts || !rq_thread_start(&thread, 0, run, pool))
        return has_thread;
    stand_in(pool);
    return false;
}

int rq_file_threads_call(const struct rq_file *file, const struct rq_transfer *transfer,
                         int (*make)(const struct rq_transfer *transfer, int fd), uint64_t deadline)
{
    struct pool *pool = &pools[rq_worker_class()];
    struct call call = {
        .pool = pool, .file = file, .transfer = transfer, .make = make, .user.notify = note_close};
    if (!rq_file_join(file, &call.user))
        return -EBADF;
    /* A call that finds a thread is made whatever the time, since a past deadline tries once. */
    if (join_line(&call))
        deadline = RQ_FOREVER;

    struct rq_wait wait = {.what = "a thread for a file call", .flags = RQ_WAIT_STOPPABLE};
    rq_lock(&pool->lock);
    int err = call.is_in_line ? rq_wait_in(&call.caller, &pool->lock, wait, deadline) : 0;
    if (err && call.is_in_line)
        finish(&call, err, &(struct rq_wakes){0}); /* nobody waits for it now */
    else if (!call.is_done)
        rq_wait_in(&call.caller, &pool->lock, (struct rq_wait){.what = "a file"}, RQ_FOREVER);
    rq_unlock(&pool->lock);
    rq_fd_leave(&call.user);
    return call.result;
}

/* Return: whether any thread is still there. */
static bool ask_to_end(struct pool *pool)
{
    struct rq_wakes wakes = {0};
    rq_lock(&pool->lock);
    bool has_threads = pool->is_stopping = pool->threads > 0;
    rq_waiters_claim(&pool->idle, SIZE_MAX, &wakes);
    rq_unlock(&pool->lock);
    rq_wake(&wakes);
    return has_threads;
}

void rq_file_threads_stop(void)
{
    rq_each_class (qos)
        for (unsigned round = 0; ask_to_end(&pools[qos]); rq_back_off(&round)) {
        }
}

void rq_file_threads_forget(void)
{
    memset(pools, 0, sizeof pools);
}
