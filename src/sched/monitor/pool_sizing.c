/* pool_sizing.c - finds stuck workers, and starts others in their place.
 *
 * The supervisor takes no part in a worker's bookkeeping. It only sets how many may be awake:
 *   for helpers         the CPUs, plus the workers blocked in the kernel
 *   for all other work  those, plus the workers that have long been computing in one task
 * Workers in excess go to sleep between turns. */
#include "sched/monitor/pool_sizing.h"

#include "sched/core/config.h"
#include "sched/core/fiber_pool.h"
#include "sched/core/wake.h"
#include "sched/monitor/reporter.h"
#include "sched/monitor/sample.h"

struct census {
    int blocked, computing;
    int computing_helpers; /* those of .computing that came as helpers */
    bool active, tasks, finished;
};

static struct history {
    uint64_t last_finish;     /* when a task was last seen to have ended */
    uint64_t last_task;       /* when one was last seen running or ended */
    uint64_t no_thread_since; /* when starting a worker began to fail, or 0 */
    uint64_t no_stack_since, retry_stacks_at;
    const struct rq_strand *last_failed; /* only compared: it may be gone */
    atomic_int blocked;                  /* for statistics */
} histories[RQ_QOS_END];

int rq_pool_blocked(rq_qos qos)
{
    return rq_load_relaxed(&histories[qos].blocked);
}

static bool fail_wait(struct rq_strand *strand)
{
    bool won = rq_park_claim(strand, RQ_PARK_MAY_FAIL | RQ_PARK_PARKED, EAGAIN);
    if (won)
        rq_wake_strand(strand);
    return won;
}

/* Every worker is parked and none can be added: fail the innermost wait, so that the rest go on.
 * They take turns, because a task may just wait again. */
static void fail_a_workers_wait(rq_qos qos)
{
    struct rq_worker *choice = NULL;
    rq_each_worker (worker, qos) {
        unsigned word = atomic_load(&rq_worker_home(worker)->park);
        if ((word & RQ_PARK_OPEN) && (word & RQ_PARK_MAY_FAIL) &&
            (!choice || rq_sample_of(worker)->give_ups <= rq_sample_of(choice)->give_ups))
            choice = worker;
    }
    if (choice)
        rq_sample_of(choice)->give_ups += fail_wait(rq_worker_home(choice));
}

/* The same for fibers: every stack may belong to a task that waits for one that has none. */
static bool fail_next_fibers_wait(struct rq_strand *fiber, void *context)
{
    struct history *history = context;
    if (history->last_failed) {
        if (history->last_failed == fiber)
            history->last_failed = NULL;
        return false;
    }
    if (fail_wait(fiber))
        history->last_failed = fiber;
    return history->last_failed;
}

/* Return: whether runnables wait for a stack. */
static bool tend_stacks(rq_qos qos, uint64_t now)
{
    struct history *history = &histories[qos];
    if (now < history->retry_stacks_at)
        return true;
    if (!rq_fiber_pool_retry(qos)) {
        history->no_stack_since = 0;
        history->last_failed = NULL;
        return false;
    }
    history->retry_stacks_at = now + RQ_BRISK_TICK_NS;
    if (!history->no_stack_since)
        history->no_stack_since = now;
    /* A task that is computing may yet end, and free its stack or another's. */
    if (now - rq_max(history->no_stack_since, history->last_task) > RQ_GIVE_UP_AFTER_NS) {
        const struct rq_strand *last = history->last_failed;
        rq_fiber_pool_each(qos, fail_next_fibers_wait, history);
        if (history->last_failed == last) /* its stack has been given back */
            history->last_failed = NULL;
    }
    return true;
}

static void start_worker(rq_qos qos, uint64_t now, bool none_is_awake)
{
    struct history *history = &histories[qos];
    if (history->no_thread_since && now - history->no_thread_since > RQ_GIVE_UP_AFTER_NS &&
        none_is_awake)
        fail_a_workers_wait(qos);
    int err = rq_pool_start_worker(qos);
    if (err && !history->no_thread_since)
        rq_report_line("cannot start a %s worker: %s; its tasks wait", rq_qos_name(qos),
                       rq_errno_text(-err));
    if (!err || !history->no_thread_since)
        history->no_thread_since = err ? now : 0;
}

static void count(struct rq_worker *worker, uint64_t now, uint64_t span, bool is_urgent,
                  struct census *census)
{
    const struct rq_sample *sample = rq_sample_of(worker);
    uint64_t turns = sample->turns, progress = sample->progress;
    const struct rq_strand *strand = sample->strand;
    rq_sample_worker(worker, now, span, is_urgent);
    bool in_task = sample->progress % 2, awake = sample->activity == RQ_AWAKE;
    bool tasks_moved = sample->strand != strand || sample->progress != progress;
    census->active |= sample->has_moved || awake;
    census->finished |= sample->has_moved && (progress % 2 || sample->progress > progress + 1);
    census->tasks |= tasks_moved || (in_task && awake);
    if (sample->turns == turns)
        rq_pool_mark_stalled(worker);

    /* A worker that is blocked between tasks will take a helper itself, so it counts as computing.
     */
    if (sample->is_blocked && in_task) {
        census->blocked++;
    } else if (sample->is_blocked ||
               (awake && sample->cpu_ns >= sample->turn_cpu_ns + RQ_LONG_TASK_NS)) {
        census->computing++;
        census->computing_helpers += rq_load_relaxed(&worker->helper_turn) == sample->turns;
    }
}

static void set_limits(rq_qos qos, const struct census *census, uint64_t now)
{
    int cpus = rq_settings.config.cpus, cap = rq_class_max_threads(qos);
    struct rq_pool_counts pool = rq_pool_counts(qos, false);

    /* Where all are stuck the next ones likely will be, so double rather than add. */
    int helpers =
        census->blocked + (census->blocked >= pool.awake ? rq_max(cpus, pool.awake) : cpus);
    int all = helpers + census->computing;
    if (census->blocked + census->computing >= cpus &&
        now - histories[qos].last_finish > RQ_STANDSTILL_NS)
        all = rq_max(all, 2 * pool.awake);

    /* A queue whose tasks are all blocked asks only for a helper, and must get one even if other
     * queues compute on every CPU. */
    if (census->blocked + pool.parked && census->computing_helpers < cpus)
        helpers = rq_max(helpers, census->blocked + census->computing + 1);

    rq_store_relaxed(&histories[qos].blocked, census->blocked);
    rq_pool_set_limits(qos, rq_min(all, cap), rq_min(helpers, cap));
}

static bool is_at_cap(rq_qos qos, struct rq_pool_counts pool)
{
    return pool.threads - pool.parked >= rq_class_max_threads(qos);
}

struct rq_pool_load rq_pool_size(rq_qos qos, uint64_t now, uint64_t span)
{
    struct history *history = &histories[qos];
    struct census census = {0};
    struct rq_pool_counts pool = rq_pool_counts(qos, false);
    bool is_urgent = span && !is_at_cap(qos, pool) && pool.has_backlog;
    if (span) {
        rq_each_worker (worker, qos)
            count(worker, now, span, is_urgent, &census);
        if (census.finished || !census.active)
            history->last_finish = now;
        if (census.tasks)
            history->last_task = now;
        set_limits(qos, &census, now);
    }

    /* On a tick, do not count on a searcher: it may be the one that is stuck. */
    bool wanted = rq_pool_take_request(qos);
    pool = rq_pool_counts(qos, wanted);
    bool needed = pool.has_room && (span || !pool.searching);
    /* Even if the backlog has gone: pushers would go on asking, at a wake-up for each push. */
    needed |= wanted && pool.threads < rq_settings.config.cpus;
    if (needed && !rq_pool_wake_worker(qos) && !is_at_cap(qos, pool) &&
        (span || !history->no_thread_since))
        start_worker(qos, now, !pool.awake);
    else if (span && !pool.has_backlog)
        history->no_thread_since = 0;

    bool backlog = tend_stacks(qos, now) || pool.has_backlog;
    int stuck = census.blocked + (pool.has_work ? census.computing : 0);
    return (struct rq_pool_load){
        .active = census.active || backlog, .backlog = backlog, .pressed = is_urgent && stuck > 0};
}

void rq_pool_sizing_start(rq_qos qos)
{
    histories[qos] = (struct history){0};
    rq_pool_open(qos);
    set_limits(qos, &(struct census){0}, 0);
}
