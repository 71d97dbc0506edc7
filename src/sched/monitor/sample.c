/* sample.c - tells computing, blocked and starved workers apart. */
#include "sched/monitor/sample.h"

#include "os/thread.h"

#include <ringq/runtime.h>

enum {
    BRISK_STEPS = 512,        /* a worker that gets this far in a tick is not worth a look */
    STARVED_BELOW_ONE_IN = 10 /* of a CPU, over the last one or two LATELY_NS */
};
#define LATELY_NS RQ_MS(250)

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

/* A worker whose CPU clock runs is not blocked, and that clock is cheap to read. For the others,
 * only /proc tells blocked from preempted. */
static void examine(struct rq_worker *worker, uint64_t steps, uint64_t span, bool is_urgent)
{
    struct rq_sample *sample = rq_sample_of(worker);
    uint64_t before = sample->cpu_ns;
    int tid = atomic_load(&worker->tid);
    sample->cpu_ns = steps < BRISK_STEPS && tid ? rq_thread_cpu_ns(worker->cpu_clock) : 0;
    if (!sample->turn_cpu_ns)
        sample->turn_cpu_ns = sample->cpu_ns;
    if (!steps && before && sample->cpu_ns > before && sample->progress % 2)
        rq_add_relaxed(&sample->strand->watch->cpu_ns, sample->cpu_ns - before);
    if (sample->is_blocked && sample->cpu_ns == before && !is_urgent)
        return;
    bool busy = !sample->cpu_ns || (before && sample->cpu_ns - before > span / 2);
    bool suspect = !steps || (is_urgent && sample->progress % 2);
    sample->is_blocked = !busy && suspect && rq_thread_is_blocked(tid) &&
                         rq_load_relaxed(&worker->activity) == RQ_AWAKE;
}

void rq_sample_worker(struct rq_worker *worker, uint64_t now, uint64_t span, bool is_urgent)
{
    struct rq_sample *sample = rq_sample_of(worker);
    bool was_asleep = sample->is_blocked || sample->activity != RQ_AWAKE;
    sample->activity = atomic_load(&worker->activity);
    uint64_t steps = count_steps(worker, sample);
    if ((sample->has_moved = steps))
        sample->give_ups = 0;
    if (steps || sample->activity != RQ_AWAKE) {
        sample->is_blocked = false;
        sample->turn_cpu_ns = 0;
    }
    if (sample->activity == RQ_AWAKE)
        examine(worker, steps, span, is_urgent);
    else if (steps || sample->activity != RQ_PARKED)
        sample->cpu_ns = 0;

    struct rq_cpu_mark mark = {now, sample->cpu_ns};
    bool starts_anew = steps || was_asleep || sample->is_blocked;
    if (starts_anew || now >= sample->runnable[1].at + LATELY_NS) {
        sample->runnable[0] = starts_anew ? mark : sample->runnable[1];
        sample->runnable[1] = mark;
    }
}

rq_doing rq_sample_task(struct rq_worker *worker, uint64_t *cpu_ns)
{
    const struct rq_sample *sample = rq_sample_of(worker);
    uint64_t clock = rq_thread_cpu_ns(worker->cpu_clock), now = rq_now();
    bool is_known = sample->cpu_ns && rq_sample_is_current(worker);
    if (is_known && clock > sample->cpu_ns)
        *cpu_ns += clock - sample->cpu_ns;
    if (atomic_load(&worker->activity) == RQ_PARKED)
        return RQ_DOING_SUSPENDED;
    if (rq_thread_is_blocked(rq_load_relaxed(&worker->tid)))
        return RQ_DOING_BLOCKED;
    struct rq_cpu_mark mark = sample->runnable[0];
    bool starved = is_known && clock - mark.cpu_ns < (now - mark.at) / STARVED_BELOW_ONE_IN;
    return starved ? RQ_DOING_STARVED : RQ_DOING_COMPUTING;
}
