/* shutdown.c - ends all work: drain until the deadline, drop the rest, and stop the runtime. */
#include <ringq/runtime.h>

#include "base/error.h"
#include "base/lock.h"
#include "batch/shutdown.h"
#include "graph/shutdown.h"
#include "job/dispatcher.h"
#include "queue/driver.h"
#include "queue/eviction.h"
#include "runtime/runtime.h"
#include "sched/task/stop.h"

#include <inttypes.h>

/* Dropping and leaving need workers, so past the deadline they get this long for each step. */
#define GRACE_NS RQ_MS(50)

/* Return: 0 once nothing is left to do, -ETIMEDOUT, or the error of a driver. */
static int drain(uint64_t deadline)
{
    struct rq_workload before = {.busy = true};
    uint64_t patience = 0;
    for (unsigned round = 0;; rq_back_off(&round)) {
        rq_batches_resume();
        struct rq_workload now = rq_queues_survey();
        now.busy |= rq_runtime_loose_tasks() > 0;
        if (!before.busy && !now.busy && before.submitted == now.submitted)
            return 0;
        if (rq_has_passed(deadline))
            return -ETIMEDOUT;
        int ran = now.busy ? rq_drivers_run_own(deadline) : 0;
        /* A thread that was handed a driver may be on its way from poll() to its first run. */
        if (ran >= 0)
            patience = 0;
        else if (!patience)
            patience = rq_after(GRACE_NS);
        if (ran < 0 && (rq_has_passed(patience) || deadline <= patience))
            return ran;
        if (ran > 0)
            round = 0;
        before = now;
    }
}

/* Return: how many due tasks had not started, and so can do no I/O if they do. */
static uint64_t stop_everything(void)
{
    (void)rq_runtime_enter_phase(RQ_STOPPING);
    uint64_t running = rq_runtime_loose_tasks();
    struct rq_stopped_tasks tasks = rq_queues_ask_to_stop();
    running += tasks.running;
    rq_cancel_roots(RQ_ROOT_LAST);
    if (running)
        rq_log("shutdown: time is nearly up, so tasks are asked to stop: %" PRIu64, running);
    return tasks.due;
}

/* The last tenth of the time is for stopped tasks to end. */
static uint64_t time_to_stop(uint64_t deadline)
{
    return deadline == RQ_FOREVER ? deadline : deadline - rq_time_until(deadline, rq_now()) / 10;
}

/* As drain(). */
static int drain_then_stop(uint64_t stop_at, uint64_t deadline, uint64_t *stopped_unstarted)
{
    int err = drain(stop_at);
    if (err != -ETIMEDOUT)
        return err;
    *stopped_unstarted = stop_everything();
    return drain(deadline);
}

/* Log the work that was cut off. Return: 0 if there was none, else -ETIMEDOUT. */
static int report_cut_off(uint64_t stopped_unstarted)
{
    uint64_t tasks = rq_take_cut_off(RQ_CUT_OFF_TASKS), units = rq_take_cut_off(RQ_CUT_OFF_UNITS),
             jobs = rq_take_cut_off(RQ_CUT_OFF_JOBS);
    if (!tasks && !units && !jobs && !stopped_unstarted)
        return 0;
    int err = !tasks && !units && !jobs
                  ? rq_failf(ETIMEDOUT, "%" PRIu64 " due tasks were stopped before they started",
                             stopped_unstarted)
                  : rq_failf(ETIMEDOUT,
                             "the deadline cut off %" PRIu64 " tasks, %" PRIu64
                             " units of batches and %" PRIu64 " started jobs",
                             tasks, units, jobs);
    rq_log("shutdown: %s", rq_last_error());
    return err;
}

static int give_up(void)
{
    uint64_t queued = rq_queues_report_running(), spawned = rq_runtime_loose_tasks();
    if (spawned)
        rq_log("shutdown: spawned tasks are still running, or wait for some that are: %" PRIu64,
               spawned);
    if (!queued && !spawned)
        return rq_fail(ETIMEDOUT, "a callback is still running, or a worker has had no CPU");
    return rq_failf(ETIMEDOUT, "tasks still running: %" PRIu64 " of queues, %" PRIu64 " spawned",
                    queued, spawned);
}

static int shut_down(uint64_t deadline_ns)
{
    bool is_running = rq_runtime_enter_phase(RQ_DRAINING);
    rq_cancel_roots(RQ_ROOT_FIRST);
    if (!is_running) {
        rq_renew_roots();
        return 0;
    }
    bool is_repeat = atomic_load(&rq_runtime.phase) == RQ_DROPPING;
    for (int kind = 0; !is_repeat && kind < RQ_CUT_OFF_KINDS; kind++)
        (void)rq_take_cut_off(kind); /* left over from an earlier runtime */
    uint64_t stop_at = time_to_stop(deadline_ns), stopped_unstarted = 0;
    int err = drain_then_stop(stop_at, deadline_ns, &stopped_unstarted);
    if (err && err != -ETIMEDOUT)
        return err;

    uint64_t fewest = UINT64_MAX, patience = 0;
    for (unsigned round = 0; rq_runtime_enter_phase(RQ_DROPPING); rq_back_off(&round)) {
        rq_queues_evict(err == -ETIMEDOUT);
        rq_spawn_hasten_delays();
        if (rq_runtime_try_stop())
            break;
        uint64_t left = rq_runtime_loose_tasks() + rq_runtime_users();
        if (left < fewest) {
            fewest = left;
            patience = rq_after(GRACE_NS);
        }
        uint64_t now = rq_now();
        if (now >= stop_at) {
            /* The drain does not wait for the program's threads, so it may have ended with no stop.
             * One that waits for a descriptor in a scope keeps the runtime until it is stopped. */
            rq_cancel_roots(RQ_ROOT_LAST);
            stop_at = RQ_FOREVER;
        } else if (now >= rq_max(deadline_ns, patience)) {
            (void)report_cut_off(stopped_unstarted);
            return give_up();
        }
    }
    err = report_cut_off(stopped_unstarted);
    return is_repeat ? 0 : err; /* the call whose deadline it was has returned -ETIMEDOUT */
}

int rq_shutdown(uint64_t deadline_ns)
{
    int err = rq_runtime_check_may_stop();
    if (err)
        return err;
    err = shut_down(deadline_ns);
    rq_batches_flush();
    rq_dispatchers_log_unseen();
    return err;
}
