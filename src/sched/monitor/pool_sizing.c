/* pool_sizing.c - decides how many workers of a class may be awake, and starts them.
 *
 * The supervisor takes no part in a worker's bookkeeping. It only sets two limits: one for helpers,
 * which widen a queue that has a worker, and one for all other work. Workers in excess go to sleep
 * between turns. docs/design.md states the rules, which set_limits() follows in order. */
#include "sched/monitor/pool_sizing.h"

#include "sched/core/config.h"
#include "sched/core/cpus.h"
#include "sched/core/fiber_pool.h"
#include "sched/core/wake.h"
#include "sched/monitor/crowding.h"
#include "sched/monitor/reporter.h"
#include "sched/monitor/sample.h"

#define LOG_LIMIT_AFTER_NS RQ_SEC(1)
#define LOG_AGAIN_AFTER_NS RQ_SEC(60)

static struct history {
    uint64_t unserved_since; /* work has waited since then with no turn begun, or 0 */
    uint64_t last_task;      /* when one was last seen running or ended */
    int computing;           /* the most workers that have lately been in long tasks at once */
    uint64_t computed_at;
    struct rq_crowding crowding;
    uint64_t no_thread_since; /* when starting a worker began to fail, or 0 */
    uint64_t no_stack_since, retry_stacks_at;
    uint64_t log_stacks_at, log_limit_at; /* the earliest times for another such line */
    const struct rq_strand *last_failed;  /* only compared: it may be gone */
    atomic_int blocked;                   /* for statistics */
} histories[RQ_QOS_END];

int rq_pool_blocked(rq_qos qos)
{
    return rq_load_relaxed(&histories[qos].blocked);
}

static bool is_time_to_log(uint64_t *next, uint64_t now)
{
    if (now < *next)
        return false;
    *next = now + LOG_AGAIN_AFTER_NS;
    return true;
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
    rq_each_worker_in_use (worker, qos) {
        unsigned word = atomic_load(&rq_load_acquire(&worker->strand)->park);
        if ((word & RQ_PARK_OPEN) && (word & RQ_PARK_MAY_FAIL) &&
            (!choice || rq_sample_of(worker)->give_ups <= rq_sample_of(choice)->give_ups))
            choice = worker;
    }
    if (choice)
        rq_sample_of(choice)->give_ups += fail_wait(rq_load_acquire(&choice->strand));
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
    else if (is_time_to_log(&history->log_stacks_at, now))
        rq_report_line("cannot map a stack for a %s fiber: out of memory, address space or "
                       "mappings (vm.max_map_count); its tasks wait",
                       rq_qos_name(qos));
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
    int err = rq_pool_start_worker(qos);
    if (err && history->no_thread_since && now - history->no_thread_since > RQ_GIVE_UP_AFTER_NS &&
        none_is_awake)
        fail_a_workers_wait(qos);
    if (err && !history->no_thread_since)
        rq_report_line("cannot start a %s worker: %s; its tasks wait", rq_qos_name(qos),
                       rq_errno_text(-err));
    if (!err || !history->no_thread_since)
        history->no_thread_since = err ? now : 0;
}

static int hard_limit(rq_qos qos)
{
    int set = rq_class_max_threads(qos);
    return set ? set : RQ_THREADS_MAX;
}

static int soft_limit(rq_qos qos)
{
    int set = rq_class_max_threads(qos);
    return set ? set : rq_max(8 * rq_class_cpus(qos), 64);
}

static uint64_t unserved_for(rq_qos qos, uint64_t now)
{
    return histories[qos].unserved_since ? now - histories[qos].unserved_since : 0;
}

/* A task takes a while to show that it is long. Where they keep coming, that is not waited for.
 * The count only halves as it ages, since any one tick may find that all have just begun. */
static int lately_computing(struct history *history, int computing, uint64_t now)
{
    uint64_t halvings = rq_min((now - history->computed_at) / RQ_LONG_TASKS_RECUR_NS, 30);
    if (computing >= history->computing || halvings) {
        history->computing = rq_max(computing, history->computing >> halvings);
        history->computed_at = now;
    }
    return history->computing;
}

static void set_limits(rq_qos qos, const struct rq_census *census, struct rq_pool_counts pool,
                       uint64_t now)
{
    bool is_alone = histories[qos].crowding.is_alone;
    int cpus = is_alone ? 1 : rq_class_cpus(qos), soft = soft_limit(qos), hard = hard_limit(qos);

    /* The limits are first worked out without the blocked workers. Where some have just blocked the
     * next ones likely will, so each of those lets in one more. */
    int helpers = cpus + census->newly_blocked;
    int computing = lately_computing(&histories[qos], census->computing, now);
    int all = is_alone ? helpers : rq_min(helpers + computing, soft);

    /* A queue whose tasks are all blocked asks only for a helper, and must get one even if other
     * queues compute on every CPU. */
    if (census->blocked + pool.parked && census->computing_helpers < cpus)
        helpers = rq_max(helpers, census->computing + 1);

    /* Whatever keeps the workers from waiting work, it gets more. Searchers are left out, so that a
     * class that the kernel starves does not grow while its new workers wait for a CPU. */
    if (unserved_for(qos, now) >= RQ_LONG_TASK_NS) {
        int busy = pool.awake - pool.searching - census->blocked;
        all = rq_max(all, rq_max(busy + 1, rq_min(2 * busy, soft)));
    }

    rq_pool_set_limits(qos, rq_min(census->blocked + all, hard),
                       rq_min(census->blocked + helpers, rq_min(soft, hard)));
}

static struct rq_census take_census(rq_qos qos, uint64_t now, uint64_t span)
{
    struct history *history = &histories[qos];
    struct rq_census census = rq_sample_class(qos, now, span);
    rq_pool_trim(qos);
    struct rq_pool_counts pool = rq_pool_counts(qos, false);
    if (census.has_tasks)
        history->last_task = now;
    if (!pool.has_work || census.has_begun_turn || !history->unserved_since)
        history->unserved_since = pool.has_work ? now : 0;
    rq_store_relaxed(&history->blocked, census.blocked);
    rq_crowding_tick(&history->crowding, census.has_stuck ? 0 : census.operations, pool.awake, now,
                     span);
    set_limits(qos, &census, pool, now);

    if (pool.awake >= hard_limit(qos) && unserved_for(qos, now) >= LOG_LIMIT_AFTER_NS &&
        is_time_to_log(&history->log_limit_at, now))
        rq_report_line("the %s class is at its limit of %d threads (max_threads); its tasks wait",
                       rq_qos_name(qos), hard_limit(qos));
    return census;
}

/* Wake one worker, which wakes the next if it leaves work behind. If none is idle, start @count. */
static void add_workers(rq_qos qos, int count, struct rq_pool_counts pool, uint64_t now,
                        bool is_tick)
{
    if (rq_pool_wake_worker(qos) || (!is_tick && histories[qos].no_thread_since))
        return;
    while (count-- > 0 && pool.threads - pool.parked < hard_limit(qos)) {
        start_worker(qos, now, !pool.awake);
        pool = rq_pool_counts(qos, false);
        if (!pool.has_room || histories[qos].no_thread_since)
            return;
    }
}

struct rq_pool_load rq_pool_size(rq_qos qos, uint64_t now, uint64_t span)
{
    struct rq_census census = span ? take_census(qos, now, span) : (struct rq_census){0};

    /* On a tick, do not count on a searcher: it may be the one that is stuck. */
    bool wanted = rq_pool_take_request(qos);
    struct rq_pool_counts pool = rq_pool_counts(qos, wanted);
    bool needed = pool.has_room && (span || !pool.searching);
    /* Even if the backlog has gone: pushers would go on asking, at a wake-up for each push. */
    needed |= wanted && pool.threads < rq_class_cpus(qos);
    if (needed)
        add_workers(qos, rq_max(census.newly_blocked, 1), pool, now, span);
    else if (span && !pool.has_backlog)
        histories[qos].no_thread_since = 0;

    bool backlog = tend_stacks(qos, now) || pool.has_backlog;
    const struct rq_crowding *crowding = &histories[qos].crowding;
    return (struct rq_pool_load){.active = census.is_active || backlog,
                                 .backlog = backlog,
                                 .pressed = (pool.has_room && census.blocked + census.computing) ||
                                            crowding->is_alone || crowding->is_trial};
}

void rq_pool_sizing_start(rq_qos qos)
{
    histories[qos] = (struct history){0};
    rq_pool_open(qos);
    set_limits(qos, &(struct rq_census){0}, (struct rq_pool_counts){0}, 0);
}
