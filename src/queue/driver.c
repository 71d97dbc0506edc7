/* driver.c - runs a queue's tasks on the caller's thread.
 *
 * A driven queue has a concurrency of 0, so no worker finds a slot in it, but workers still keep
 * its deadlines. Every post takes the slow path, so that settling can signal the descriptor. */
#include "queue/driver.h"

#include "os/credentials.h"
#include "queue/annex.h"
#include "queue/completions.h"
#include "queue/probe.h"
#include "queue/record.h"
#include "queue/registry.h"
#include "queue/slot.h"

#include <ringq/driver.h>

struct rq_driver {
    rq_queue *queue;      /* [C] held */
    rq_completions *bell; /* [C] an empty set, whose descriptor can be signalled after unlocking */
    uint32_t concurrency; /* [C] the queue's own */
    bool has_rung;        /* [H] */
    bool was_driven;      /* [H] */
    uint64_t thread;      /* [H] the last to drive it; at first its creator */
};

static struct rq_driver *driver_of(const rq_queue *queue)
{
    return queue->annex ? queue->annex->driver : NULL;
}

static bool has_due_task(rq_queue *queue)
{
    return !queue->paused && (rq_next_record(queue) || rq_has_posts(queue));
}

static void hand_back(rq_queue *queue)
{
    rq_write_once(&queue->concurrency, queue->annex->driver->concurrency);
    queue->annex->driver = NULL;
    queue->annex->guests--;
}

void rq_driver_plan(rq_queue *queue, struct rq_effects *effects)
{
    struct rq_driver *driver = queue->annex->driver;
    if (queue->fate != RQ_OPEN) {
        hand_back(queue);
        return;
    }
    if (driver->has_rung || !has_due_task(queue))
        return;
    driver->has_rung = true;
    rq_completions_hold(driver->bell);
    if (effects->completions)
        rq_completions_signal(effects->completions);
    effects->completions = driver->bell;
}

/* With both locks held. */
static int take_over(rq_queue *queue, struct rq_driver *driver)
{
    if (queue->closed)
        return rq_fail(ESHUTDOWN, "the queue is closed");
    if (driver_of(queue))
        return rq_fail(EBUSY, "the queue has a driver");
    if (rq_submitted_count(queue))
        return rq_fail(EBUSY, "the queue has had a task");
    if (!rq_annex_ensure(queue))
        return rq_fail(ENOMEM, "no memory for the driver");
    queue->annex->driver = driver;
    queue->annex->guests++; /* keeps the annex */
    driver->concurrency = queue->concurrency;
    rq_write_once(&queue->concurrency, 0);
    rq_queue_hold(queue);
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
        struct rq_effects effects;
        rq_lock_both(queue, &effects);
        err = take_over(queue, driver);
        rq_settle(queue, &effects);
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
        struct rq_effects effects;
        rq_lock_both(queue, &effects);
        if (driver_of(queue) == driver)
            hand_back(queue);
        rq_settle(queue, &effects);
        rq_queue_let_go(queue);
    }
    rq_completions_destroy(driver->bell);
    rq_free(driver);
}

int rq_driver_fd(const rq_driver *driver)
{
    return driver ? rq_completions_fd(driver->bell) : rq_fail(EINVAL, "the driver is NULL");
}

/* Both locks are held before and after. */
static void run_due_task(rq_queue *queue, struct rq_effects *effects)
{
    struct rq_occupant task = rq_occupy_slot(queue, rq_next_record(queue));
    rq_settle(queue, effects);

    struct rq_scope scope;
    rq_scope_enter_driven(&scope, queue, task.record);
    rq_run_post(queue, &scope, task.post);
    rq_scope_leave_drop(&scope);

    rq_lock_both(queue, effects);
    rq_vacate_slot(queue, task, effects);
}

/* With both locks held. */
static int run_next(struct rq_driver *driver, struct rq_effects *effects)
{
    rq_queue *queue = driver->queue;
    if (driver_of(queue) != driver)
        return rq_fail(ESHUTDOWN, "the queue has been destroyed");
    if (queue->started)
        return rq_fail(EBUSY, "one of the queue's tasks is running");
    driver->thread = rq_thread_id();
    driver->was_driven = true;
    rq_catch_up(queue);
    if (has_due_task(queue)) {
        run_due_task(queue, effects);
        return 1;
    }
    /* Whether or not it has rung: the signal of an earlier round may have come late. */
    rq_completions_collect(driver->bell, &(rq_completion){0}, 1);
    driver->has_rung = false;
    return 0;
}

int rq_driver_run_next(rq_driver *driver)
{
    int err = driver ? rq_queue_check(driver->queue) : rq_fail(EINVAL, "the driver is NULL");
    if (!driver || err || (err = rq_credentials_check_own()))
        return err;
    struct rq_effects effects;
    rq_lock_both(driver->queue, &effects);
    int result = run_next(driver, &effects);
    rq_settle(driver->queue, &effects);
    return result;
}

/* With both locks held. A creator may have handed the driver to a thread that has yet to use it,
 * and the tasks may be meant for that thread alone. */
static int run_if_own(rq_queue *queue, struct rq_effects *effects)
{
    const struct rq_driver *driver = driver_of(queue);
    if (!driver || driver->thread != rq_thread_id() || queue->started || !has_due_task(queue))
        return 0;
    if (!driver->was_driven || rq_open_loans)
        return rq_failf(EDEADLK, "the tasks of queue \"%s\" wait for the caller to run its driver",
                        queue->name);
    run_due_task(queue, effects);
    return 1;
}

struct round {
    uint64_t deadline;
    bool any_ran;
};

/* Only as many as wait now, so that a task that posts itself holds up no other driver. */
static int visit_driver(rq_queue *queue, void *context)
{
    struct round *round = context;
    struct rq_effects effects;
    int result = 0;
    rq_lock_both(queue, &effects);
    for (uint64_t left = driver_of(queue) ? rq_waiting_count(queue) : 0;
         left && !rq_has_passed(round->deadline) && (result = run_if_own(queue, &effects)) > 0;
         left--)
        round->any_ran = true;
    rq_settle(queue, &effects);
    return rq_min(result, 0);
}

int rq_drivers_run_own(uint64_t deadline)
{
    struct round round = {.deadline = deadline};
    int err = rq_registry_each(visit_driver, &round);
    return err ? err : round.any_ran;
}

bool rq_queue_is_driven(rq_queue *queue)
{
    if (!queue || rq_queue_check(queue))
        return false;
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    bool driven = driver_of(queue);
    rq_settle(queue, &effects);
    return driven;
}
