/* staffing.c - finds stuck workers, and starts others in their place.
 *
 * The supervisor takes no part in a worker's bookkeeping. It only sets how many may be awake:
 *   for helpers         the CPUs, plus the workers blocked in the kernel
 *   for all other work  those, plus the workers that have long been computing in one task
 * Workers in excess go to sleep between turns. */
#include "sched/staffing.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/pool.h"
#include "os/thread.h"
#include "sched/class_limits.h"
#include "sched/dispatch.h"
#include "sched/facts.h"
#include "sched/fiber_pool.h"
#include "sched/poller.h"
#include "sched/priority.h"
#include "sched/reporter.h"
#include "sched/worker.h"

#include <string.h>

/* CPU time, not wall time: a worker that is merely denied the CPU is no reason for more. */
#define LONG_TASK_NS RQ_MS(6)
#define STANDSTILL_NS RQ_MS(10)

enum {
    BRISK_PROGRESS = 512
}; /* a worker that gets this far in a tick is not worth a look */

struct census {
    int blocked, computing;
    int computing_helpers; /* those of .computing that came as helpers */
    bool stranded, active, tasks, finished;
};

static void note_failure(struct rq_class *cls, int err, uint64_t now)
{
    if (!cls->starved_since) {
        cls->starved_since = now;
        rq_report_text("cannot start a %s worker: %s; its tasks wait", rq_qos_name(cls->qos),
                       rq_errno_text(-err));
    }
}

static void count_in(struct rq_class *cls, int change)
{
    atomic_fetch_add(&cls->threads, change);
    atomic_fetch_add(&cls->searching, change);
    atomic_fetch_add(&cls->awake, change);
}

static void bury(struct rq_worker *worker)
{
    if (!worker->detached) /* only when the runtime is stopping */
        pthread_join(worker->thread, NULL);
    atomic_store(&worker->activity, RQ_VACANT);
}

static struct rq_worker *vacant_slot(struct rq_class *cls)
{
    rq_each_worker (worker, cls)
        if (rq_load_relaxed(&worker->activity) == RQ_VACANT)
            return worker;
    int index = rq_load_relaxed(&cls->slots);
    struct rq_worker *worker = index < RQ_THREADS_MAX ? rq_alloc(sizeof *worker) : NULL;
    if (worker) {
        memset(worker, 0, sizeof *worker);
        worker->cls = cls;
        worker->qos = cls->qos;
        worker->index = index;
        cls->workers[index] = worker;
        rq_store_release(&cls->slots, index + 1); /* pairs with rq_each_worker() */
    }
    return worker;
}

static void start_worker(struct rq_class *cls, uint64_t now)
{
    if (!cls->in_use)
        rq_priority_admit(cls);
    struct rq_worker *worker = vacant_slot(cls);
    if (!worker) {
        note_failure(cls, rq_load_relaxed(&cls->slots) == RQ_THREADS_MAX ? -EAGAIN : -ENOMEM, now);
        return;
    }
    worker->starting = true;
    worker->seen.blocked = false;
    worker->seen.cpu_ns = worker->seen.task_cpu_ns = 0;
    count_in(cls, 1);
    atomic_store(&worker->activity, RQ_AWAKE);
    int err = rq_thread_start(&worker->thread, rq_class_stack_size(cls), rq_worker_main, worker);
    if (err) {
        atomic_store(&worker->activity, RQ_VACANT);
        count_in(cls, -1);
        note_failure(cls, err, now);
    }
}

/* A task whose wait has been ended may just wait again. */
static bool gives_up_before(struct rq_worker *a, struct rq_worker *b)
{
    if (a->seen.give_ups != b->seen.give_ups)
        return a->seen.give_ups < b->seen.give_ups;
    return rq_load_relaxed(&a->watch.since) >= rq_load_relaxed(&b->watch.since);
}

/* Every worker is parked and none can be added: end the innermost wait, so that the rest go on. */
static void break_a_wait(struct rq_class *cls)
{
    struct rq_worker *latest = NULL;
    rq_each_worker (worker, cls)
        if (rq_load_relaxed(&worker->activity) == RQ_PARKED &&
            (!latest || gives_up_before(worker, latest)))
            latest = worker;
    if (latest) {
        latest->seen.give_ups++;
        atomic_store(&latest->must_give_up, true); /* pairs with sleep_on_ring() */
        rq_sleeper_wake(&latest->sleeper);
    }
}

static bool is_at_cap(struct rq_class *cls)
{
    return rq_load_relaxed(&cls->threads) - rq_load_relaxed(&cls->parked) >=
           rq_class_max_threads(cls);
}

/* Its CPU clock is cheap to read and clears most workers; only /proc tells blocked from
 * preempted. With @matters, work is waiting on the answer. */
static void examine(struct rq_worker *worker, uint64_t steps, uint64_t span, bool matters)
{
    struct rq_sighting *seen = &worker->seen;
    uint64_t before = seen->cpu_ns;
    int tid = atomic_load(&worker->tid);
    seen->cpu_ns = steps < BRISK_PROGRESS && tid ? rq_thread_cpu_ns(worker->cpu_clock) : 0;
    if (!seen->task_cpu_ns)
        seen->task_cpu_ns = seen->cpu_ns;
    if (seen->blocked && seen->cpu_ns == before && !matters)
        return;
    bool busy = !seen->cpu_ns || (before && seen->cpu_ns - before > span / 2);
    bool suspect = !steps || (matters && seen->progress % 2);
    seen->blocked = !busy && suspect && rq_thread_is_blocked(tid) &&
                    rq_load_relaxed(&worker->activity) == RQ_AWAKE;
}

static void sample(struct rq_worker *worker, uint64_t span, bool matters, struct census *census)
{
    struct rq_sighting *seen = &worker->seen;
    enum rq_activity activity = atomic_load(&worker->activity);
    uint64_t progress = rq_load_acquire(&worker->watch.progress),
             turns = rq_load_relaxed(&worker->turns);
    uint64_t steps = progress - seen->progress;
    census->finished |= progress / 2 != seen->progress / 2;
    census->active |= steps || (activity != RQ_IDLE && activity != RQ_VACANT);
    census->tasks |= steps || (progress % 2 && activity == RQ_AWAKE);
    if (steps) {
        *seen = (struct rq_sighting){
            .progress = progress, .turns = seen->turns, .cpu_ns = seen->cpu_ns};
    }

    if (turns == seen->turns && rq_runlist_count(&worker->runlist)) {
        atomic_store(&worker->stalled, true);
        census->stranded = true;
    }
    if (turns != seen->turns)
        seen->task_cpu_ns = 0;
    seen->turns = turns;

    if (activity != RQ_AWAKE) {
        seen->blocked = false;
        seen->cpu_ns = seen->task_cpu_ns = 0;
        return;
    }
    examine(worker, steps, span, matters);
    /* One that is held up between tasks makes no room for a helper: it would take that itself. */
    if (seen->blocked && progress % 2) {
        census->blocked++;
    } else if (seen->blocked || seen->cpu_ns >= seen->task_cpu_ns + LONG_TASK_NS) {
        census->computing++;
        census->computing_helpers += rq_load_relaxed(&worker->helper_turn) == turns;
    }
}

static void set_allowances(struct rq_class *cls, const struct census *census, uint64_t now)
{
    int cpus = rq_runtime.config.cpus, cap = rq_class_max_threads(cls);
    int awake = rq_load_relaxed(&cls->awake);
    /* Where all are stuck the next ones likely will be, so double rather than add. */
    int helpers = census->blocked + (census->blocked >= awake ? rq_max(cpus, awake) : cpus);
    int all = helpers + census->computing;
    if (census->blocked + census->computing >= cpus && now - cls->last_finish > STANDSTILL_NS)
        all = rq_max(all, 2 * awake);
    /* A queue whose tasks are all blocked asks only for a helper, and must get one even if other
     * queues compute on every CPU. */
    if (census->blocked + rq_load_relaxed(&cls->parked) && census->computing_helpers < cpus)
        helpers = rq_max(helpers, census->blocked + census->computing + 1);
    rq_store_relaxed(&cls->blocked, census->blocked);
    /* Write these, then read the backlog; pairs with rq_class_has_room(). */
    atomic_store(&cls->helper_allowance, rq_min(helpers, cap));
    atomic_store(&cls->allowance, rq_min(all, cap));
}

struct rq_staffing rq_staff(struct rq_class *cls, uint64_t now, uint64_t span)
{
    struct census census = {0};
    bool matters = span && !is_at_cap(cls) && rq_class_backlog(cls, false) != RQ_BACKLOG_NONE;
    rq_each_worker (worker, cls) {
        if (atomic_load(&worker->activity) == RQ_ENDED)
            bury(worker);
        if (span) {
            sample(worker, span, matters, &census);
            rq_facts_sample(worker, now);
        }
        if (worker->starting && atomic_load(&worker->tid)) {
            worker->starting = false;
            cls->starved_since = 0;
        }
    }
    if (span) {
        if (census.finished || !census.active)
            cls->last_finish = now;
        if (census.tasks)
            cls->last_task_seen = now;
        rq_store_relaxed(&cls->stranded, census.stranded);
        set_allowances(cls, &census, now);
    }

    /* On a tick, do not count on a searcher: it may be the one that is stuck. */
    bool wanted = atomic_exchange(&cls->wants_worker, false);
    enum rq_backlog backlog = rq_class_backlog(cls, wanted);
    bool needed = rq_class_has_room(cls, backlog) && (span || !atomic_load(&cls->searching));
    /* Even if the backlog has gone: pushers would go on asking, at a wake-up for each push. */
    needed |= wanted && rq_load_relaxed(&cls->threads) < rq_runtime.config.cpus;
    if (needed && !rq_class_wake_idle(cls) && !is_at_cap(cls) && (span || !cls->starved_since)) {
        if (cls->starved_since && now - cls->starved_since > RQ_GIVE_UP_AFTER_NS &&
            !rq_load_relaxed(&cls->awake))
            break_a_wait(cls);
        start_worker(cls, now);
    } else if (span && backlog == RQ_BACKLOG_NONE) {
        cls->starved_since = 0;
    }

    int stuck = census.blocked + (backlog > RQ_BACKLOG_HELPERS ? census.computing : 0);
    return (struct rq_staffing){.active = census.active || backlog != RQ_BACKLOG_NONE,
                                .backlog = backlog != RQ_BACKLOG_NONE,
                                .pressed = matters && stuck > 0};
}

void rq_staffing_start(struct rq_class *cls)
{
    cls->qos = (rq_qos)(cls - rq_runtime.classes + 1);
    rq_store_relaxed(&cls->next_deadline, RQ_FOREVER);
    rq_store_relaxed(&cls->pusher_cpu, -1);
    rq_store_relaxed(&cls->worker_cpu, -1);
    set_allowances(cls, &(struct census){0}, 0);
}

void rq_staffing_stop(struct rq_class *cls)
{
    rq_each_worker (worker, cls)
        rq_sleeper_wake(&worker->sleeper);
    rq_each_worker (worker, cls) {
        for (unsigned round = 0; atomic_load(&worker->activity) != RQ_VACANT;) {
            if (atomic_load(&worker->activity) == RQ_ENDED)
                bury(worker);
            else
                rq_back_off(&round);
        }
        worker->polls_first = false;
        rq_store_relaxed(&worker->sleeper.doorbells, 0);
        rq_store_relaxed(&worker->sleeper.timeouts, 0);
    }
    rq_fiber_pool_stop(cls);
    rq_poller_close(cls);
    rq_store_relaxed(&cls->threads, 0);
    rq_store_relaxed(&cls->searching, 0);
    rq_store_relaxed(&cls->awake, 0);
    rq_store_relaxed(&cls->blocked, 0);
    cls->in_use = false;
    cls->starved_since = 0;
}
