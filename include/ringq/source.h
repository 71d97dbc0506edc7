/* Sources: a call on a queue whenever a descriptor is ready, a signal arrives or a process ends.
 *
 * Each call is a task of its queue, which takes it even if it is full. Two calls of one source
 * never overlap. Between events a source holds no thread or stack, and is no task: it uses none
 * of its queue's capacity or concurrency, and no drain waits for it.
 *
 * A source ends when it or its scope is stopped, when its queue is closed or destroyed, when all
 * the queue's tasks or those of its name are cancelled, and when its descriptor is closed by
 * rq_close(). That of a process ends after its call. The others make no new call once
 * rq_shutdown() has begun. A forked child has none of its parent's sources. */
#ifndef RINGQ_SOURCE_H
#define RINGQ_SOURCE_H

#include <ringq/task.h>
#include <ringq/types.h>

#include <poll.h>
#include <sys/types.h>

typedef struct rq_source rq_source;

/** Set exactly one of `events`, `signal` and `pid`. */
typedef struct rq_source_opts {
    const char *name; /**< of its tasks */
    /**
     * With `events`. It stays the program's, and must stay open until the source ends; close it in
     * `on_end`, or with rq_close().
     */
    int fd;
    /**
     * POLLIN, POLLOUT, POLLPRI or POLLRDHUP, or several. Calls follow each other for as long as
     * poll() reports one of them, an error or a hang-up. So stop the source at the end of the
     * input.
     */
    int events;
    /**
     * A call for each such signal that is sent to the process; standard signals that are pending
     * together count once. No handler is installed, so every thread must block it. ringq's threads
     * do, and rq_source_start() blocks it in its caller for good: call it before starting threads.
     */
    int signal;
    pid_t pid; /**< one call once this process has ended. It need not be a child, and is not reaped.
                */
    rq_priority priority;
    rq_qos qos;
    /**
     * Called once with the source's argument when it ends, after the last call has returned. The
     * queue's `on_drop` is not. It runs on a worker, or on the thread that ends the source. It is
     * one of the queue's callbacks, so rq_queue_destroy() waits for it, and it cannot drain the
     * queue.
     */
    rq_fn on_end;
    /** It is work of this scope until `on_end` has returned, and its calls stop with it. */
    rq_scope *scope;
} rq_source_opts;

RQ_API int rq_source_start_sized(rq_queue *queue, rq_fn fn, void *arg, const rq_source_opts *opts,
                                 size_t opts_size, rq_source **handle);

/**
 * Start a source that calls fn(arg) on @p queue. Unless @p handle is NULL it receives a handle,
 * before the first call, to be given up with rq_source_release(); or NULL on failure.
 * Return: 0. After a failure nothing is called:
 *         -EBADF      `fd` is not open
 *         -EPERM      it is a regular file or a directory, which is always ready
 *         -EBUSY      the signal has a source already
 *         -ESRCH      there is no such process, or it has been reaped
 *         -EMFILE     a signal or a process needs a descriptor, and so does a class's first source
 *         -ESHUTDOWN  or another error of rq_submit(), but not -EAGAIN
 */
static inline int rq_source_start(rq_queue *queue, rq_fn fn, void *arg, const rq_source_opts *opts,
                                  rq_source **handle)
{
    return rq_source_start_sized(queue, fn, arg, opts, sizeof *opts, handle);
}

/**
 * Let no further call begin. Anyone may stop a source, any number of times, also after its queue
 * is gone.
 * Blocking: until a call in progress and `on_end` have returned, or @p deadline_ns. From one of
 *           those it returns 0 at once.
 * Return: 0           it has ended
 *         -ETIMEDOUT  it ends when the call in progress returns
 *         -EAGAIN     it ends then too, but the wait was given up: every task of the caller's class
 *                     is waiting, and no thread or stack can be had
 */
RQ_API int rq_source_stop(rq_source *source, uint64_t deadline_ns);

/** Give up a handle. This does not stop the source. NULL is ignored. */
RQ_API void rq_source_release(rq_source *source);

#endif
