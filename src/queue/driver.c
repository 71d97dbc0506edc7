/* driver.c - runs a queue's tasks on the caller's thread.
 *
 * A driven queue has a concurrency of 0, so no worker finds a slot in it, but workers still keep
 * its deadlines. Every post takes the slow path, so that rescheduling can ring the driver's bell.
 */
#include "queue/driver.h"

#include "os/credentials.h"
#include "queue/registry.h"
#include "queue/run.h"
#include "queue/schedule.h"
#include "sched/task/context.h"

#include <ringq/completions.h>
#include <ringq/driver.h>

struct rq_driver {
    rq_queue *queue;      /* [C] retained */
    rq_completions *bell; /* [C] an empty set, whose descriptor can be signalled after unlocking */
    bool was_driven;      /* [H] */
    uint64_t thread;      /* [H] the last to drive it; at first its creator */
};

static struct rq_driver *driver_of(const rq_queue *queue)
{
    return queue->extension ? queue->extension->driver : NULL;
}

/* With both locks held. */
static int take_over(rq_queue *queue, struct rq_driver *driver)
{
    if (queue->closed)
        return rq_fail(ESHUTDOWN, "the queue is closed");
    if (driver_of(queue))
        return rq_fail(EBUSY, "the queue has a driver");
    if (queue->extension && queue->extension->member)
        return rq_fail(EINVAL, "a queue with a parent or children cannot have a driver");
    if (submitted_count(queue))
        return rq_fail(EBUSY, "the queue has had a task");
    if (!rq_queue_extend(queue))
        return rq_fail(ENOMEM, "no memory for the driver");
    queue->extension->driver = driver;
    queue->extension->bell = driver->bell;
    queue->extension->bell_has_rung = false;
    queue->extension->concurrency = queue->concurrency;
    queue->extension->users++;
    rq_write_once(&queue->concurrency, 0);
    rq_queue_retain(queue);
    return 0;
}

int rq_driver_create(rq_driver **out, rq_queue *queue)
{
    if (!out)
        return rq_fail(EINVAL, "the pointer for the new driver is NULL");
    *out = NULL;
    int err = rq_queue_check(queue);
    if (err)
        return err;
    struct rq_driver *driver = rq_alloc(sizeof *driver);
    if (!driver)
        return rq_fail(ENOMEM, "no memory for the driver");
    *driver = (struct rq_driver){.queue = queue, .thread = rq_thread_id()};
    if (!(err = rq_completions_create(&driver->bell))) {
        rq_queue_lock(queue);
        err = take_over(queue, driver);
        rq_queue_unlock(queue);
    }
    if (err) {
        rq_completions_destroy(driver->bell);
        rq_free(driver);
        return err;
    }
    *out = driver;
    return 0;
}

void rq_driver_destroy(rq_driver *driver)
{
    if (!driver)
        return;
    rq_queue *queue = driver->queue;
    if (rq_queue_check(queue) == 0) {
        rq_queue_lock(queue);
        if (driver_of(queue) == driver)
            rq_end_driving(queue);
        rq_queue_unlock(queue);
        rq_queue_release(queue);
    }
    rq_completions_destroy(driver->bell);
    rq_free(driver);
}

int rq_driver_fd(const rq_driver *driver)
{
    return driver ? rq_completions_fd(driver->bell) : rq_fail(EINVAL, "the driver is NULL");
}

/* With both locks held. */
static int run_next(struct rq_driver *driver)
{
    rq_queue *queue = driver->queue;
    if (driver_of(queue) != driver)
        return rq_fail(ESHUTDOWN, "the queue has been destroyed");
    if (queue->started)
        return rq_fail(EBUSY, "one of the queue's tasks is running");
    driver->thread = rq_thread_id();
    driver->was_driven = true;
    catch_up(queue);
    if (!has_due_task(queue))
        return 0;
    rq_queue_run_one(queue);
    return 1;
}

int rq_driver_run_next(rq_driver *driver)
{
    int err = driver ? rq_queue_check(driver->queue) : rq_fail(EINVAL, "the driver is NULL");
    if (!driver || err || (err = rq_credentials_check_own()))
        return err;
    rq_queue *queue = driver->queue;
    rq_queue_lock(queue);
    int result = run_next(driver);
    rq_queue_unlock(queue);
    if (result)
        return result;

    /* Silence the bell. If a task has come meanwhile, rescheduling rings it again. */
    rq_completions_collect(driver->bell, &(rq_completion){0}, 1);
    rq_queue_lock(queue);
    if (driver_of(queue) == driver)
        queue->extension->bell_has_rung = false;
    rq_queue_unlock(queue);
    return 0;
}

/* With both locks held. A creator may have handed the driver to a thread that has yet to use it,
 * and the tasks may be meant for that thread alone. */
static int run_if_own(rq_queue *queue)
{
    const struct rq_driver *driver = driver_of(queue);
    if (!driver || driver->thread != rq_thread_id() || queue->started || !has_due_task(queue))
        return 0;
    if (!driver->was_driven || rq_impersonations)
        return rq_failf(EDEADLK, "the tasks of queue \"%s\" wait for the caller to run its driver",
                        queue->name);
    rq_queue_run_one(queue);
    return 1;
}

struct round {
    uint64_t deadline;
    bool any_ran;
};

/* Only as many as wait now, so that a task that posts itself holds up no other driver. */
static int run_own(rq_queue *queue, void *context)
{
    struct round *round = context;
    int result = 0;
    rq_queue_lock(queue);
    for (uint64_t left = driver_of(queue) ? waiting_count(queue) : 0;
         left && !rq_has_passed(round->deadline) && (result = run_if_own(queue)) > 0; left--)
        round->any_ran = true;
    rq_queue_unlock(queue);
    return rq_min(result, 0);
}

int rq_drivers_run_own(uint64_t deadline)
{
    struct round round = {.deadline = deadline};
    int err = rq_registry_each(run_own, &round);
    return err ? err : round.any_ran;
}

bool rq_queue_is_driven(rq_queue *queue)
{
    if (!queue || rq_queue_check(queue))
        return false;
    rq_queue_lock(queue);
    bool driven = driver_of(queue);
    rq_queue_unlock(queue);
    return driven;
}
