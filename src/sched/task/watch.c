/* watch.c - the few times at which a task tells the watchdog more than its progress. */
#include "sched/task/watch.h"

#include "sched/core/hooks.h"

void rq_watch_outlast_pin(struct rq_watch *watch)
{
    rq_fence(); /* pairs with rq_watch_pin() */
    for (unsigned round = 0; atomic_load(&watch->flags) & RQ_WATCH_PINNED;)
        rq_back_off(&round);
}

/* A task that resets its limit can be pinned again at once. The flags are cleared only between
 * pins, or a report that is being made would leave an .end_report that nobody sends. */
void rq_watch_clear(struct rq_watch *watch, rq_doing how)
{
    unsigned flags;
    do { /* pairs with rq_watch_pin() */
        rq_watch_outlast_pin(watch);
        if (!((flags = atomic_load(&watch->flags) & ~(unsigned)RQ_WATCH_PINNED) & RQ_WATCH_OVERDUE))
            return;
    } while (!atomic_compare_exchange_strong(&watch->flags, &flags, 0));
    rq_hooks.end_overrun(watch, how, flags & RQ_WATCH_LOGGED);
}

/* The alarm is never cancelled, and is mostly armed already for an earlier task. When it fires the
 * supervisor arms it again for the real time. The caller has written the watch and this reads the
 * alarm; the supervisor does the reverse. */
static void arm(struct rq_watch *watch, uint64_t from)
{
    uint64_t own = rq_load_relaxed(&watch->limit_ns);
    rq_fence();
    /* Repeat if the process's limit has changed, since the supervisor may have missed this one. */
    for (uint64_t used = 0, limit; (limit = own ? own : rq_watchdog_limit()) != used; used = limit)
        rq_alarm_advance(&rq_ticker.run_limits, &watch->alarm, rq_time_add(from, limit), true);
}

void rq_watch_note_first_wait(struct rq_watch *watch)
{
    uint64_t now = rq_watch_clock();
    rq_store_release(&watch->first_wait, now);
    rq_store_release(&watch->waited_in, rq_load_relaxed(&watch->progress));
    arm(watch, now);
}

void rq_watch_note_blame(struct rq_watch *watch)
{
    uint64_t at = rq_watch_clock() + RQ_SUSPECT_AFTER_NS;
    atomic_store(&watch->suspect_at, at); /* then read the alarm, as in arm() */
    rq_alarm_advance(&rq_ticker.run_limits, &watch->alarm, at, true);
}

void rq_watch_note_restart(struct rq_watch *watch)
{
    uint64_t now = rq_watch_clock();
    rq_store_release(&watch->input_at, now);
    arm(watch, now);
}

/* Return: the calling task's, or NULL. */
static struct rq_watch *own_watch(void)
{
    struct rq_watch *watch = rq_current_strand()->watch;
    return watch && rq_load_relaxed(&watch->progress) % 2 ? watch : NULL;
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
    if (!rq_load_relaxed(&watch->flags)) {
        /* Then read .flags; pairs with send_report(). */
        atomic_store(&watch->reset_at, rq_watch_clock());
        if (!atomic_load(&watch->flags))
            return;
    }
    /* Ending the overrun may take a while, and no limit runs until that is done. */
    atomic_store(&watch->reset_at, RQ_FOREVER);
    rq_watch_clear(watch, RQ_DOING_RESET);
    uint64_t now = rq_watch_clock();
    atomic_store(&watch->reset_at, now); /* then read the alarm, in arm() */
    arm(watch, now);
    rq_supervisor_alert();
}
