/* sample.c - tells computing, blocked and starved workers apart.
 *
 * Each tick reads every worker's counters, which is cheap. It examines only a bounded number with
 * system calls, in rotation, and the others keep their last verdict. */
#include "sched/monitor/sample.h"

#include "base/tuning.h"
#include "os/proc.h"
#include "os/thread.h"
#include "sched/core/pool.h"
#include "uring/sleeper.h"

#include <ringq/runtime.h>

enum {
    STARVED_BELOW_ONE_IN = 10, /* of a CPU, over the last one or two LATELY_NS */
    QUIET_BELOW_ONE_IN = 16,
    MOST_STEPS_PER_SLEEP = 8, /* of a worker that counts as blocked; a task is two */
    CHANCE_SLEEPS = 2         /* so many in a tick say nothing about its tasks */
};
#define LATELY_NS RQ_MS(250)
#define BRISK_STEP_NS RQ_US(4) /* a worker whose steps are shorter has no time to block */

static struct rq_sample samples[RQ_QOS_END - 1][RQ_THREADS_MAX];

struct rq_sample *rq_sample_of(const struct rq_worker *worker)
{
    return &samples[worker->qos - 1][worker->index];
}

/* Return: about how many turns and tasks the worker has begun or ended since @sample. */
static uint64_t count_steps(struct rq_worker *worker, struct rq_sample *sample)
{
    struct rq_strand *strand = rq_load_acquire(&worker->strand);
    uint64_t progress = rq_load_acquire(&strand->watch->progress),
             turns = rq_load_relaxed(&worker->turns);
    uint64_t steps =
        turns - sample->turns + (strand == sample->strand ? progress - sample->progress : 1);
    sample->strand = strand;
    sample->progress = progress;
    sample->turns = turns;
    return steps;
}

bool rq_sample_is_current(struct rq_worker *worker)
{
    struct rq_sample copy = *rq_sample_of(worker);
    return !count_steps(worker, &copy);
}

/* Return: how many steps the worker has made. */
static uint64_t read_counters(struct rq_worker *worker, struct rq_census *census)
{
    struct rq_sample *sample = rq_sample_of(worker);
    const struct rq_strand *strand = sample->strand;
    uint64_t turns = sample->turns, progress = sample->progress;
    sample->activity = atomic_load(&worker->activity);
    uint64_t steps = count_steps(worker, sample);
    sample->steps += steps;
    sample->has_switched = sample->strand != strand;
    bool awake = sample->activity == RQ_AWAKE;
    uint64_t operations = rq_load_relaxed(&worker->operations) - sample->operations;
    sample->operations += operations;
    census->operations += operations;
    census->has_stuck |= awake && !operations;
    census->is_active |= steps || awake;
    census->has_begun_turn |= sample->turns != turns;
    census->has_tasks |=
        sample->has_switched || sample->progress != progress || (awake && progress % 2);
    if (sample->turns == turns)
        rq_pool_mark_stalled(worker);

    if (steps)
        sample->give_ups = 0;
    if (steps || (!awake && sample->activity != RQ_PARKED))
        sample->first = (struct rq_cpu_mark){0};
    if (steps || !awake)
        sample->runnable[0].at = 0;
    /* Fibers that wait leave their worker. So its sleeps are mostly on locks that its peers hold,
     * of which more workers would only make more. */
    if (sample->has_switched)
        sample->is_blocked = false;
    if (!awake) {
        sample->is_blocked = sample->counts_as_blocked = false;
        sample->quiet_since = 0;
    }
    return steps;
}

/* One that blocks briefly and often is mostly found runnable, not least because it waits for the
 * supervisor's CPU. So the kernel's count of its sleeps has to tell, less those for want of work.
 * It has made @steps in this tick. */
static bool keeps_sleeping(struct rq_worker *worker, int tid, uint64_t steps)
{
    struct rq_sample *sample = rq_sample_of(worker);
    if (sample->has_switched || (!steps && !sample->is_blocked))
        return false;
    uint64_t sleeps = rq_proc_sleeps(tid) - rq_load_relaxed(&rq_worker_sleeper(worker)->nap) / 2;
    int64_t surplus = (int64_t)(sleeps - sample->sleeps - sample->steps / MOST_STEPS_PER_SLEEP);
    bool is_recent = sample->steps == steps;
    sample->sleeps = sleeps;
    sample->steps = 0;
    return sample->is_blocked ? surplus > 0 : is_recent && surplus > CHANCE_SLEEPS;
}

/* A worker whose CPU clock runs is not blocked, and that clock is cheap to read. For the others,
 * only /proc tells blocked from preempted. Where that cannot be read, time has to tell. */
static bool is_blocked(struct rq_worker *worker, int tid, uint64_t steps, struct rq_cpu_mark mark)
{
    struct rq_sample *sample = rq_sample_of(worker);
    uint64_t used = mark.cpu_ns - sample->latest.cpu_ns, span = mark.at - sample->latest.at;
    if (sample->is_blocked && !used)
        return true;
    if (!sample->quiet_since || used > span / QUIET_BELOW_ONE_IN)
        sample->quiet_since = mark.at;
    if (used > span / 2)
        return false;
    int answer = rq_thread_is_blocked(tid);
    if (answer < 0)
        return mark.at - sample->quiet_since >= RQ_QUIET_MEANS_BLOCKED_NS;
    return answer || keeps_sleeping(worker, tid, steps);
}

/* It has made @steps in the @span since the last tick. Return: whether its tasks were long ones on
 * average. A slow tick may never see the same task twice, however long they are. */
static bool examine(struct rq_worker *worker, uint64_t steps, uint64_t now, uint64_t span)
{
    struct rq_sample *sample = rq_sample_of(worker);
    int tid = atomic_load(&worker->tid);
    struct rq_cpu_mark mark = {now, tid ? rq_thread_cpu_ns(worker->cpu_clock) : 0};
    if (!mark.cpu_ns) /* its thread is yet to begin, or has just ended */
        return false;
    if (mark.cpu_ns < sample->latest.cpu_ns) /* the slot has a new thread */
        sample->latest = sample->first = (struct rq_cpu_mark){0};
    if (!sample->first.at)
        sample->first = mark;
    else if (sample->progress % 2)
        rq_add_relaxed(&sample->strand->watch->cpu_ns, mark.cpu_ns - sample->latest.cpu_ns);
    bool ran_long = steps && sample->latest.at == now - span &&
                    mark.cpu_ns - sample->latest.cpu_ns >= steps * RQ_LONG_TASK_NS / 2;

    bool was_blocked = sample->is_blocked;
    sample->is_blocked =
        is_blocked(worker, tid, steps, mark) && rq_load_relaxed(&worker->activity) == RQ_AWAKE;
    sample->latest = mark;
    bool starts_anew = !sample->runnable[0].at || was_blocked || sample->is_blocked;
    if (starts_anew || now >= sample->runnable[1].at + LATELY_NS) {
        sample->runnable[0] = starts_anew ? mark : sample->runnable[1];
        sample->runnable[1] = mark;
    }
    return ran_long;
}

static void count(struct rq_worker *worker, bool ran_long, struct rq_census *census)
{
    struct rq_sample *sample = rq_sample_of(worker);
    /* One that blocks between tasks will take a helper itself, so it counts as computing. */
    bool has_counted = sample->counts_as_blocked;
    sample->counts_as_blocked = sample->is_blocked && (sample->progress % 2 || has_counted);
    if (sample->counts_as_blocked) {
        census->blocked++;
        census->newly_blocked += !has_counted;
    } else if (sample->is_blocked || ran_long ||
               (sample->first.at &&
                sample->latest.cpu_ns - sample->first.cpu_ns >= RQ_LONG_TASK_NS)) {
        census->computing++;
        census->computing_helpers += rq_load_relaxed(&worker->helper_turn) == sample->turns;
    }
}

/* Whose turn it is to be examined: the first .left from the index .from on. */
struct rotation {
    int from, left;
};

static bool takes_turn(struct rotation *rotation, int index)
{
    if (index < rotation->from || !rotation->left)
        return false;
    rotation->from = index + 1;
    rotation->left--;
    return true;
}

static void begin_tick(struct rotation *rotation, int most)
{
    if (rotation->left) /* the last tick reached the end */
        rotation->from = 0;
    rotation->left = most;
}

struct rq_census rq_sample_class(rq_qos qos, uint64_t now, uint64_t span)
{
    static struct {
        struct rotation checks, rechecks;
    } rotations[RQ_QOS_END];
    struct rotation *checks = &rotations[qos].checks, *rechecks = &rotations[qos].rechecks;
    begin_tick(checks, RQ_CHECKS_PER_TICK);
    begin_tick(rechecks, RQ_RECHECKS_PER_TICK);

    struct rq_census census = {0};
    rq_each_worker_in_use (worker, qos) {
        struct rq_sample *sample = rq_sample_of(worker);
        uint64_t steps = read_counters(worker, &census);
        if (sample->activity != RQ_AWAKE)
            continue;
        bool was_blocked = sample->is_blocked, ran_long = false;
        if (steps > span / BRISK_STEP_NS || (steps && sample->progress % 2 == 0 && !was_blocked))
            sample->is_blocked = false;
        else if (takes_turn(was_blocked ? rechecks : checks, worker->index))
            ran_long = examine(worker, steps, now, span);
        count(worker, ran_long, &census);
    }
    return census;
}

rq_doing rq_sample_task(struct rq_worker *worker, uint64_t *cpu_ns)
{
    const struct rq_sample *sample = rq_sample_of(worker);
    uint64_t clock = rq_thread_cpu_ns(worker->cpu_clock), now = rq_now();
    bool is_known = sample->first.at && rq_sample_is_current(worker);
    if (is_known && clock > sample->latest.cpu_ns)
        *cpu_ns += clock - sample->latest.cpu_ns;
    if (atomic_load(&worker->activity) == RQ_PARKED)
        return RQ_DOING_SUSPENDED;
    int answer = rq_thread_is_blocked(rq_load_relaxed(&worker->tid));
    if (answer < 0 ? sample->is_blocked : answer)
        return RQ_DOING_BLOCKED;
    struct rq_cpu_mark mark = sample->runnable[0];
    bool starved =
        is_known && mark.at && clock - mark.cpu_ns < (now - mark.at) / STARVED_BELOW_ONE_IN;
    return starved ? RQ_DOING_STARVED : RQ_DOING_COMPUTING;
}
