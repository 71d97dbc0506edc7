/* A driver runs a queue's tasks on a thread of the program's, such as its event loop's, instead
 * of on workers: poll its descriptor, and run what is due. Order, delays, capacity, pausing,
 * handles and cancelling work as in any queue.
 *
 * The tasks run one at a time, on the caller's stack and at its priority, whatever the queue's
 * options say. They are not traced, nor timed by the watchdog. Outside a worker, locks take them
 * for that thread. What one of them spawns is its own child, not the thread's.
 */
#ifndef RINGQ_DRIVER_H
#define RINGQ_DRIVER_H

#include <ringq/types.h>

typedef struct rq_driver rq_driver;

/**
 * Take @p queue away from the workers. On failure *driver is NULL.
 * Return: 0
 *         -EBUSY      it has a driver, or has had a task
 *         -ESHUTDOWN  it is closed
 *         -EINVAL, -ESTALE, -ENOMEM, -EMFILE
 */
RQ_API int rq_driver_create(rq_driver **driver, rq_queue *queue);

/**
 * Free a driver that no call is using, and hand its queue back to the workers. Destroying the
 * queue hands it back too, so cancel first whatever must not run on a worker. NULL is ignored.
 */
RQ_API void rq_driver_destroy(rq_driver *driver);

/**
 * The driver's descriptor, or -EINVAL. It becomes readable when a task is due, and stays so until
 * rq_driver_run_next() finds none. Only poll it: do not read, write or close it.
 */
RQ_API int rq_driver_fd(const rq_driver *driver);

/**
 * Run the next task here, if one is due.
 * Blocking: for as long as that task runs.
 * Return: 1           one ran
 *         0           none is due, or the queue is paused
 *         -EBUSY      one of the queue's tasks is running; it may be the caller
 *         -ESHUTDOWN  the queue has been destroyed
 *         -EPERM      the caller is a batch's unit that runs as another user; see batch.h
 *         -EINVAL, -ESTALE
 */
RQ_API int rq_driver_run_next(rq_driver *driver);

/** Whether @p queue has a driver; false for NULL. */
RQ_API bool rq_queue_is_driven(rq_queue *queue);

#endif
