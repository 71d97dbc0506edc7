/* loop.c - FFRT's loops: an epoll set over the program's descriptors and two driven queues. */
#include "loop_state.h"
#include "queue_state.h"

#include <fcntl.h>
#include <ffrt/loop.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    EVENTS_PER_ROUND = 64,
    TASKS_PER_ROUND = 64, /* then descriptors get their turn */
};

struct watch {
    int fd;
    uint64_t tag; /* a serial number above the descriptor, which tells a stale event */
    ffrt_poller_cb callback;
    void *data;
};

/* A driver's queue goes back to the workers, so nothing may be left in it. */
static void free_loop(struct loop *loop)
{
    for (enum source source = TASKS; source < STOP; source++) {
        if (loop->drivers[source]) {
            rq_queue_close(loop->queues[source]);
            rq_queue_cancel_all(loop->queues[source]);
        }
        rq_driver_destroy(loop->drivers[source]);
    }
    rq_queue_destroy(loop->queues[TIMERS]);
    rq_ffrt_table_destroy(&loop->timers, rq_free);
    rq_ffrt_table_destroy(&loop->watches, rq_free);
    if (loop->epoll_fd >= 0)
        close(loop->epoll_fd);
    if (loop->stop_fd >= 0)
        close(loop->stop_fd);
    rq_free(loop);
}

static int listen_to(struct loop *loop, enum source source)
{
    int fd = source == STOP ? loop->stop_fd : rq_driver_fd(loop->drivers[source]);
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = source};
    return epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

/* A program may run with 0 to 2 closed. Return: @fd moved above them, or -1 with errno set. */
static int above_stdio(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

/* Return: NULL, or why it failed. */
static const char *open_loop(struct loop *loop)
{
    if ((loop->epoll_fd = above_stdio(epoll_create1(EPOLL_CLOEXEC))) < 0 ||
        (loop->stop_fd = above_stdio(eventfd(0, EFD_CLOEXEC))) < 0)
        return strerrordesc_np(errno);
    rq_queue_opts opts = {.name = "ffrt loop timers", .context = &rq_ffrt_callback_queue_mark};
    if (rq_driver_create(&loop->drivers[TASKS], loop->queues[TASKS]) ||
        rq_queue_create(&loop->queues[TIMERS], &opts) ||
        rq_driver_create(&loop->drivers[TIMERS], loop->queues[TIMERS]))
        return rq_last_error();
    if (listen_to(loop, TASKS) || listen_to(loop, TIMERS) || listen_to(loop, STOP))
        return strerrordesc_np(errno);
    return NULL;
}

ffrt_loop_t ffrt_loop_create(ffrt_queue_t queue)
{
    const struct rq_ffrt_queue *state = rq_queue_context(queue);
    struct loop *loop = state && state->concurrent ? rq_alloc(sizeof *loop) : NULL;
    if (!loop) {
        rq_log("ffrt_loop_create: %s",
               state && state->concurrent ? "out of memory" : "it needs a concurrent queue");
        return NULL;
    }
    *loop = (struct loop){.queues[TASKS] = queue, .epoll_fd = -1, .stop_fd = -1};
    const char *failure = open_loop(loop);
    if (!failure)
        return loop;
    rq_log("ffrt_loop_create: %s", failure);
    rq_driver_destroy(loop->drivers[TASKS]); /* the queue stays open */
    loop->drivers[TASKS] = NULL;
    free_loop(loop);
    return NULL;
}

/* With the lock held, which keeps the runner from freeing the loop before the write. */
static void stop(struct loop *loop)
{
    if (!atomic_exchange(&loop->stopped, true))
        (void)eventfd_write(loop->stop_fd, 1);
}

void ffrt_loop_stop(ffrt_loop_t handle)
{
    struct loop *loop = handle;
    if (!loop)
        return;
    rq_mutex_lock(&loop->lock);
    stop(loop);
    rq_mutex_unlock(&loop->lock);
}

int ffrt_loop_destroy(ffrt_loop_t handle)
{
    struct loop *loop = handle;
    if (!loop)
        return ffrt_error;
    rq_mutex_lock(&loop->lock);
    stop(loop);
    loop->destroyed = true;
    bool running = loop->running;
    rq_mutex_unlock(&loop->lock);
    if (!running)
        free_loop(loop);
    return ffrt_success;
}

static void run_due_tasks(struct loop *loop, rq_driver *driver)
{
    int result = 1;
    for (int i = 0; result == 1 && i < TASKS_PER_ROUND && !atomic_load(&loop->stopped); i++)
        result = rq_driver_run_next(driver);
    if (result < 0) { /* its descriptor would stay readable */
        rq_log("ffrt_loop_run stopped: %s", rq_last_error());
        ffrt_loop_stop(loop);
    }
}

static void dispatch(struct loop *loop, struct epoll_event event)
{
    if (event.data.u64 < STOP) {
        run_due_tasks(loop, loop->drivers[event.data.u64]);
        return;
    }
    rq_mutex_lock(&loop->lock);
    const struct watch *found = rq_ffrt_table_find(&loop->watches, (int)(event.data.u64 & INT_MAX));
    struct watch watch = found && found->tag == event.data.u64 ? *found : (struct watch){0};
    rq_mutex_unlock(&loop->lock);
    if (watch.callback)
        watch.callback(watch.data, event.events);
}

static int run_until_stopped(struct loop *loop)
{
    while (!atomic_load(&loop->stopped)) {
        struct epoll_event events[EVENTS_PER_ROUND];
        int count = epoll_wait(loop->epoll_fd, events, EVENTS_PER_ROUND, -1);
        if (count < 0 && errno != EINTR) {
            rq_log("ffrt_loop_run stopped: %s", strerrordesc_np(errno));
            return ffrt_error;
        }
        for (int i = 0; i < count && !atomic_load(&loop->stopped); i++)
            dispatch(loop, events[i]);
    }
    return ffrt_success;
}

int ffrt_loop_run(ffrt_loop_t handle)
{
    struct loop *loop = handle;
    if (!loop)
        return ffrt_error;
    rq_mutex_lock(&loop->lock);
    bool was_running = loop->running;
    loop->running = true;
    rq_mutex_unlock(&loop->lock);
    if (was_running)
        return ffrt_error;

    int result = run_until_stopped(loop);
    rq_mutex_lock(&loop->lock);
    loop->running = false;
    bool destroyed = loop->destroyed;
    rq_mutex_unlock(&loop->lock);
    if (destroyed)
        free_loop(loop);
    return result;
}

static void forget_watch(struct loop *loop, struct watch *watch)
{
    rq_ffrt_table_remove(&loop->watches, watch);
    rq_free(watch);
}

static struct watch *new_watch(struct loop *loop, int fd)
{
    struct watch *watch = rq_alloc(sizeof *watch);
    if (!watch)
        return NULL;
    watch->fd = fd;
    if (rq_ffrt_table_add(&loop->watches, watch))
        return watch;
    rq_free(watch);
    return NULL;
}

/* With the lock held. A descriptor that was closed has left the kernel's set, but not the table, so
 * only the kernel can tell that one is there already. Return: 0 or an errno. */
static int change_watch(struct loop *loop, int op, struct watch wanted, uint32_t events)
{
    struct watch *known = rq_ffrt_table_find(&loop->watches, wanted.fd);
    if (!known && op != EPOLL_CTL_ADD)
        return ENOENT;
    if (op == EPOLL_CTL_DEL) {
        (void)epoll_ctl(loop->epoll_fd, op, wanted.fd, NULL);
        forget_watch(loop, known);
        return 0;
    }
    struct watch *watch = known ? known : new_watch(loop, wanted.fd);
    if (!watch)
        return ENOMEM;
    wanted.tag = (uint64_t)(loop->watches_made++ % INT_MAX + 1) << 32 | (uint32_t)wanted.fd;
    struct epoll_event event = {.events = events, .data.u64 = wanted.tag};
    int err = epoll_ctl(loop->epoll_fd, op, wanted.fd, &event) ? errno : 0;
    if (!err)
        *watch = wanted;
    else if (!known)
        forget_watch(loop, watch);
    return err;
}

int ffrt_loop_epoll_ctl(ffrt_loop_t handle, int op, int fd, uint32_t events, void *data,
                        ffrt_poller_cb callback)
{
    struct loop *loop = handle;
    int err = EINVAL;
    if (loop) {
        rq_mutex_lock(&loop->lock);
        err = change_watch(loop, op, (struct watch){fd, 0, callback, data}, events);
        rq_mutex_unlock(&loop->lock);
    }
    if (err)
        errno = err;
    return err ? ffrt_error : ffrt_success;
}
