/* watch.c - the task's side of its watch: it ends, is suspended, or asks about its limit. */
#include "sched/watch.h"

#include "sched/report.h"
#include "sched/watchdog.h"

static void await_inspection(struct rq_watch *watch)
{
    for (unsigned round = 0; atomic_load(&watch->flags) & RQ_WATCH_INSPECTED;)
        rq_back_off(&round);
}

/* Return: what had been set. */
static unsigned take_flags(struct rq_watch *watch)
{
    await_inspection(watch);
    return atomic_fetch_and(&watch->flags, RQ_WATCH_INSPECTED) & ~(unsigned)RQ_WATCH_INSPECTED;
}

static uint64_t cpu_ns_of(struct rq_watch *watch, struct rq_worker *self)
{
    if (watch == &self->watch)
        return rq_facts_cpu_ns(self, rq_load_relaxed(&watch->sighted_for));
    return rq_load_relaxed(&watch->cpu_ns) +
           rq_facts_cpu_ns(self, rq_load_relaxed(&self->watch.progress));
}

static void close_case(struct rq_watch *watch, rq_doing how)
{
    unsigned flags = take_flags(watch);
    struct rq_worker *self = rq_this_worker;
    if (!(flags & RQ_WATCH_OVERDUE) || !self)
        return;
    atomic_fetch_sub(&rq_overdue_tasks, 1);
    struct rq_report *end = atomic_exchange(&watch->end_report, NULL);
    if (!end)
        return;
    end->to_process = flags & RQ_WATCH_LOGGED;
    end->facts.overrun.doing = how;
    /* Go on from the first report: by now .since may be that of whatever follows the task. */
    uint64_t cpu_ns = cpu_ns_of(watch, self);
    end->facts.overrun.elapsed_ns += rq_now() - end->facts.noted_at;
    end->facts.overrun.cpu_ns = rq_max(end->facts.overrun.cpu_ns, cpu_ns);
    rq_notice_send(&end->notice);
}

void rq_watch_close(struct rq_watch *watch)
{
    close_case(watch, RQ_DOING_ENDED);
}

void rq_watch_pass_case(struct rq_watch *from, struct rq_watch *to)
{
    atomic_fetch_or(&to->flags, take_flags(from));
    atomic_store(&to->end_report, atomic_exchange(&from->end_report, NULL));
}

void rq_watch_charge_fiber(struct rq_worker *self)
{
    rq_add_relaxed(&self->fiber->watch.cpu_ns,
                   rq_facts_cpu_ns(self, rq_load_relaxed(&self->watch.progress)));
}

/* Return: the calling task's, or NULL. */
static struct rq_watch *own_watch(void)
{
    struct rq_worker *self = rq_this_worker;
    if (!self || !rq_worker_is_in_task(self))
        return NULL;
    return self->resumed ? &self->fiber->watch : &self->watch;
}

bool rq_current_has_overrun(void)
{
    struct rq_watch *watch = own_watch();
    return watch && (rq_load_relaxed(&watch->flags) & RQ_WATCH_OVERDUE);
}

void rq_current_reset_limit(void)
{
    struct rq_watch *watch = own_watch();
    if (!watch)
        return;
    /* Write .renewed_at, then read .flags; pairs with the supervisor's send_report(). */
    atomic_store(&watch->renewed_at, rq_now());
    if (!atomic_load(&watch->flags))
        return;
    close_case(watch, RQ_DOING_RESET);
    atomic_store(&watch->process_reported_for, 0);
    atomic_store(&watch->own_reported_for, 0);
    struct rq_worker *self = rq_this_worker;
    if (self->resumed)
        rq_watchdog_note_fiber(self->fiber);
    rq_supervisor_alert();
}
