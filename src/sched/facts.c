/* facts.c - tells computing, blocked, suspended and starved tasks apart. */
#include "sched/facts.h"

#include "os/thread.h"

#include <string.h>

/* A runnable thread is starved if it has lately had less than this share of a CPU. */
enum {
    STARVED_BELOW_ONE_IN = 10
};
#define LATELY_NS RQ_MS(250)

void rq_facts_sample(struct rq_worker *worker, uint64_t now)
{
    struct rq_watch *watch = &worker->watch;
    struct rq_sighting *seen = &worker->seen;
    if (seen->progress % 2 == 0)
        return;
    bool is_new = rq_load_relaxed(&watch->sighted_for) != seen->progress;
    bool slept = seen->blocked || rq_load_relaxed(&worker->activity) != RQ_AWAKE;
    if (!is_new && !slept && now < seen->runnable[1].at + LATELY_NS)
        return;

    /* Both are read after .progress, so the task has started. */
    struct rq_cpu_mark mark = {rq_now(), seen->cpu_ns};
    if (!mark.cpu_ns && (is_new || !slept) && atomic_load(&worker->tid))
        mark.cpu_ns = rq_thread_cpu_ns(worker->cpu_clock);
    mark.cpu_ns = mark.cpu_ns || is_new ? mark.cpu_ns : seen->runnable[1].cpu_ns;
    seen->runnable[0] = is_new || slept ? mark : seen->runnable[1];
    seen->runnable[1] = mark;
    if (is_new) {
        rq_store_relaxed(&watch->since, mark.at);
        rq_store_relaxed(&watch->cpu_ns, mark.cpu_ns);
        rq_store_release(&watch->sighted_for, seen->progress);
    }
}

uint64_t rq_facts_cpu_ns(struct rq_worker *worker, uint64_t progress)
{
    if (rq_load_acquire(&worker->watch.sighted_for) != progress)
        return 0;
    uint64_t before = rq_load_relaxed(&worker->watch.cpu_ns),
             now = rq_thread_cpu_ns(worker->cpu_clock);
    return now > before ? now - before : 0;
}

static rq_doing state_of_thread(struct rq_worker *worker, uint64_t now)
{
    if (atomic_load(&worker->activity) == RQ_PARKED)
        return RQ_DOING_SUSPENDED;
    if (rq_thread_is_blocked(rq_load_relaxed(&worker->tid)))
        return RQ_DOING_BLOCKED;
    struct rq_cpu_mark mark = worker->seen.runnable[0];
    uint64_t used = rq_thread_cpu_ns(worker->cpu_clock) - mark.cpu_ns;
    bool starved = now > mark.at && used < (now - mark.at) / STARVED_BELOW_ONE_IN;
    return starved ? RQ_DOING_STARVED : RQ_DOING_COMPUTING;
}

void rq_facts_adopt_description(struct rq_facts *facts)
{
    const struct rq_description *about = &facts->about;
    *stpncpy(facts->queue_name, about->queue_name, RQ_NAME_MAX) = '\0';
    *stpncpy(facts->task_name, about->task_name, RQ_NAME_MAX) = '\0';
    facts->thread_name[0] = '\0';
    facts->worker = NULL;
    facts->noted_at = rq_now();
    facts->overrun = (rq_overrun){.queue_id = about->queue_id,
                                  .task_id = about->task_id,
                                  .function = about->function,
                                  .tasks_waiting = about->tasks_waiting};
}

void rq_facts_note(struct rq_facts *facts, struct rq_watch *watch, struct rq_fiber *fiber,
                   struct rq_worker *worker, bool callback_wanted)
{
    struct rq_subject *subject = rq_load_acquire(&watch->subject);
    facts->about = (struct rq_description){0};
    subject->hooks->describe(subject, callback_wanted, &facts->about);
    rq_facts_adopt_description(facts);

    rq_overrun *overrun = &facts->overrun;
    if (fiber)
        worker = rq_load_acquire(&fiber->worker);
    rq_worker_name(worker, facts->thread_name);
    overrun->thread_id = rq_load_relaxed(&worker->tid);
    overrun->qos = worker->qos;
    uint64_t sighted = rq_load_acquire(&watch->sighted_for);
    if (fiber ||
        (sighted % 2 && rq_load_relaxed(&watch->progress) - sighted <= 1)) /* it may be ending */
        overrun->elapsed_ns = facts->noted_at - rq_load_relaxed(&watch->since);
    overrun->cpu_ns = fiber ? rq_load_relaxed(&watch->cpu_ns) : 0;

    facts->progress = rq_load_acquire(&worker->watch.progress);
    if (!fiber || (facts->progress % 2 && rq_load_relaxed(&worker->watch.subject) == subject)) {
        facts->worker = worker;
        overrun->doing = state_of_thread(worker, facts->noted_at);
        overrun->cpu_ns += rq_facts_cpu_ns(worker, facts->progress);
        watch = &worker->watch;
    } else {
        unsigned wait = atomic_load(&fiber->wait);
        bool asleep = wait == RQ_WAIT_ASLEEP || wait == RQ_WAIT_STUCK ||
                      facts->noted_at < rq_load_relaxed(&fiber->rests_until);
        overrun->doing = asleep ? RQ_DOING_SUSPENDED : RQ_DOING_STARVED;
    }
    if (overrun->doing == RQ_DOING_SUSPENDED)
        overrun->waits_on = rq_load_relaxed(&watch->awaits);
}
