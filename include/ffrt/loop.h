/* FFRT's loops. A loop runs a queue's tasks, and the callbacks of its descriptors and timers, one
 * at a time on the thread that calls ffrt_loop_run(). Any thread may make the other calls.
 * Every call that returns a number gives -1 for a NULL loop. */
#ifndef RINGQ_FFRT_LOOP_H
#define RINGQ_FFRT_LOOP_H

#include <ffrt/queue.h>

typedef void *ffrt_loop_t;

/** Return: the loop; NULL unless @p queue is concurrent, and has never had a task or a loop. */
FFRT_C_API ffrt_loop_t ffrt_loop_create(ffrt_queue_t queue);

/**
 * Stop the loop, close its queue, cancel the tasks that are left, and free the loop. If it is
 * running, that happens as ffrt_loop_run() returns. The queue must still be destroyed.
 */
FFRT_C_API int ffrt_loop_destroy(ffrt_loop_t loop);

/** Blocking: until the loop is stopped. Return: 0; -1 if it is running already. */
FFRT_C_API int ffrt_loop_run(ffrt_loop_t loop);

/** Start no further task or callback, for good. This does not wait for one that is running. */
FFRT_C_API void ffrt_loop_stop(ffrt_loop_t loop);

/**
 * As epoll_ctl(): have callback(data, ready events) called whenever @p fd is ready. Removing a
 * descriptor does not wait for a call in progress.
 * Return: 0, or -1 with errno set.
 */
FFRT_C_API int ffrt_loop_epoll_ctl(ffrt_loop_t loop, int op, int fd, uint32_t events, void *data,
                                   ffrt_poller_cb callback);

/** As ffrt_timer_start(). Each loop counts its handles from 0. */
FFRT_C_API ffrt_timer_t ffrt_loop_timer_start(ffrt_loop_t loop, uint64_t timeout_ms, void *data,
                                              ffrt_timer_cb callback, bool repeat);

/**
 * Blocking: until a call in progress has returned, unless it is the caller.
 * Return: 0 the first time, also if the timer has expired and is among the loop's latest 65,536;
 *         else -1.
 */
FFRT_C_API int ffrt_loop_timer_stop(ffrt_loop_t loop, ffrt_timer_t handle);

#endif
