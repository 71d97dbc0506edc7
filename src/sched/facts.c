/* facts.c - tells computing, blocked, suspended and starved tasks apart, and describes one. */
#include "sched/facts.h"

#include "base/text.h"
#include "os/system_call.h"
#include "os/thread.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A runnable thread is starved if it has lately had less than this share of a CPU. */
enum {
    STARVED_BELOW_ONE_IN = 10
};
#define LATELY_NS RQ_MS(250)

#define MS "%" PRIu64 ".%" PRIu64 " ms"
#define MS_OF(ns) ((ns) + 50000) / 1000000, ((ns) + 50000) / 100000 % 10

void rq_facts_sample(struct rq_worker *worker, uint64_t now)
{
    struct rq_watch *watch = &worker->watch;
    struct rq_sighting *seen = &worker->seen;
    if (seen->progress % 2 == 0)
        return;
    bool is_new = rq_peek(&watch->sighted_for) != seen->progress;
    bool slept = seen->blocked || rq_peek(&worker->activity) != RQ_AWAKE;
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
        rq_poke(&watch->since, mark.at);
        rq_poke(&watch->cpu_ns, mark.cpu_ns);
        rq_release(&watch->sighted_for, seen->progress);
    }
}

uint64_t rq_facts_cpu_ns(struct rq_worker *worker, uint64_t progress)
{
    if (rq_acquire(&worker->watch.sighted_for) != progress)
        return 0;
    uint64_t before = rq_peek(&worker->watch.cpu_ns), now = rq_thread_cpu_ns(worker->cpu_clock);
    return now > before ? now - before : 0;
}

static rq_doing state_of_thread(struct rq_worker *worker, uint64_t now)
{
    if (atomic_load(&worker->activity) == RQ_PARKED)
        return RQ_DOING_SUSPENDED;
    if (rq_thread_is_blocked(rq_peek(&worker->tid)))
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
    struct rq_subject *subject = rq_acquire(&watch->subject);
    facts->about = (struct rq_description){0};
    subject->hooks->describe(subject, callback_wanted, &facts->about);
    rq_facts_adopt_description(facts);

    rq_overrun *overrun = &facts->overrun;
    if (fiber)
        worker = rq_acquire(&fiber->worker);
    rq_worker_name(worker, facts->thread_name);
    overrun->thread_id = rq_peek(&worker->tid);
    overrun->qos = worker->qos;
    uint64_t sighted = rq_acquire(&watch->sighted_for);
    if (fiber || (sighted % 2 && rq_peek(&watch->progress) - sighted <= 1)) /* it may be ending */
        overrun->elapsed_ns = facts->noted_at - rq_peek(&watch->since);
    overrun->cpu_ns = fiber ? rq_peek(&watch->cpu_ns) : 0;

    facts->progress = rq_acquire(&worker->watch.progress);
    if (!fiber || (facts->progress % 2 && rq_peek(&worker->watch.subject) == subject)) {
        facts->worker = worker;
        overrun->doing = state_of_thread(worker, facts->noted_at);
        overrun->cpu_ns += rq_facts_cpu_ns(worker, facts->progress);
        watch = &worker->watch;
    } else {
        unsigned wait = atomic_load(&fiber->wait);
        bool asleep = wait == RQ_WAIT_ASLEEP || wait == RQ_WAIT_STUCK ||
                      facts->noted_at < rq_peek(&fiber->rests_until);
        overrun->doing = asleep ? RQ_DOING_SUSPENDED : RQ_DOING_STARVED;
    }
    if (overrun->doing == RQ_DOING_SUSPENDED)
        overrun->waits_on = rq_peek(&watch->awaits);
}

static void describe_state(const struct rq_facts *facts, char *out, size_t size)
{
    static const char *const states[] = {
        [RQ_DOING_COMPUTING] = "computing",
        [RQ_DOING_BLOCKED] = "blocked in the kernel",
        [RQ_DOING_SUSPENDED] = "suspended",
        [RQ_DOING_STARVED] = "runnable but given no CPU",
    };
    const rq_overrun *overrun = &facts->overrun;
    const char *link = overrun->doing == RQ_DOING_BLOCKED ? ", in " : ", waiting for ";
    (void)snprintf(out, size, "%s%s%s", states[overrun->doing], *overrun->waits_on ? link : "",
                   overrun->waits_on);
}

/* What follows the names of the task and its queue. */
static void describe_rest(const struct rq_facts *facts, char *out, size_t size)
{
    const rq_overrun *o = &facts->overrun;
    char limit[64] = "", state[128];
    if (o->limit_ns)
        (void)snprintf(limit, sizeof limit, "; its limit is " MS, MS_OF(o->limit_ns));
    if (o->doing == RQ_DOING_WAITING) {
        (void)snprintf(out, size, "has waited " MS " to start%s; %" PRIu64 " waiting in all",
                       MS_OF(o->elapsed_ns), limit, o->tasks_waiting);
    } else if (o->doing == RQ_DOING_ENDED || o->doing == RQ_DOING_RESET) {
        (void)snprintf(out, size, "has %s after " MS ", with " MS " of CPU%s",
                       o->doing == RQ_DOING_ENDED ? "ended" : "reset its limit",
                       MS_OF(o->elapsed_ns), MS_OF(o->cpu_ns), limit);
    } else {
        describe_state(facts, state, sizeof state);
        (void)snprintf(out, size,
                       "has been running for " MS
                       " on thread %s (tid %d, class %s)%s; it is %s; " MS " of CPU; %" PRIu64
                       " waiting behind it",
                       MS_OF(o->elapsed_ns), o->thread_name, o->thread_id, rq_qos_name(o->qos),
                       limit, state, MS_OF(o->cpu_ns), o->tasks_waiting);
    }
}

void rq_facts_complete(struct rq_facts *facts, struct rq_words *words, struct rq_unwinder *unwinder)
{
    rq_overrun *overrun = &facts->overrun;
    if (overrun->doing == RQ_DOING_BLOCKED) {
        rq_system_call_of(overrun->thread_id, words->system_call, sizeof words->system_call);
        if (atomic_load(&facts->worker->watch.progress) == facts->progress)
            overrun->waits_on = words->system_call;
    }
    words->function[0] = '\0';
    if (overrun->function)
        rq_unwinder_name(unwinder, (uintptr_t)overrun->function, words->function,
                         sizeof words->function);
    overrun->function_name = words->function;
    overrun->queue_name = facts->queue_name;
    overrun->task_name = facts->task_name;
    overrun->thread_name = facts->thread_name;
    overrun->waits_on = overrun->waits_on ? overrun->waits_on : "";
    overrun->backtrace = "";

    struct rq_quoted task, queue;
    char rest[512];
    describe_rest(facts, rest, sizeof rest);
    (void)snprintf(words->message, sizeof words->message,
                   "task \"%s\" (id %" PRIu64 ") of queue \"%s\" (id %" PRIu64 ") %s%s%s",
                   rq_quote(&task, facts->task_name), overrun->task_id,
                   rq_quote(&queue, facts->queue_name), overrun->queue_id, rest,
                   *words->function ? "; function " : "", words->function);
    overrun->message = words->message;
}
