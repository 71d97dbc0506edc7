/* watch.h - the task's side of its strand's watch, which the supervisor reads to find overruns.
 *
 * A task reads no clock: it only counts .progress up as it begins and ends. The supervisor times it
 * from when it first sees it, which is after its start, so no report is early. */
#ifndef RQ_SCHED_TASK_WATCH_H
#define RQ_SCHED_TASK_WATCH_H

#include "sched/core/strand.h"
#include "sched/core/ticker.h"

#include <ringq/watchdog.h>

/* A watch's .flags. The supervisor sets them, and the task's side clears all but the first. */
enum {
    RQ_WATCH_PINNED = 1, /* the supervisor is reading .context */
    RQ_WATCH_OVERDUE = 2,
    RQ_WATCH_LOGGED = 4,
    RQ_WATCH_DEADLOCKED = 8 /* it is overdue until its wait ends */
};

/* The stores in these two pair with the supervisor's loads in watchdog.c. */
static inline void rq_watch_begin(struct rq_watch *watch, struct rq_context *context,
                                  uint64_t limit_ns)
{
    rq_assert(rq_load_relaxed(&watch->progress) % 2 == 0);
    rq_store_release(&watch->context, context);
    rq_store_release(&watch->limit_ns, limit_ns);
    rq_store_release(&watch->progress, rq_load_relaxed(&watch->progress) + 1);
    rq_supervisor_ask(rq_pace_for_limit(limit_ns));
}

/* It does nothing if no task is being watched. */
static inline void rq_watch_end(struct rq_watch *watch)
{
    rq_store_release(&watch->progress, (rq_load_relaxed(&watch->progress) + 1) & ~UINT64_C(1));
}

/* The supervisor: keep the task at @progress from being forgotten. Return: false if it has ended.
 * Write .flags, then read .progress; pairs with rq_context_forget(), which does the reverse. */
static inline bool rq_watch_pin(struct rq_watch *watch, uint64_t progress)
{
    atomic_fetch_or(&watch->flags, RQ_WATCH_PINNED);
    if (atomic_load(&watch->progress) == progress)
        return true;
    atomic_fetch_sub(&watch->flags, RQ_WATCH_PINNED);
    return false;
}

static inline void rq_watch_unpin(struct rq_watch *watch)
{
    atomic_fetch_sub(&watch->flags, RQ_WATCH_PINNED);
}

/* The task has taken something out of the supervisor's sight. On return it may free it. */
void rq_watch_outlast_pin(struct rq_watch *watch);

/* The flags are set: outlast the supervisor's look, and say @how an overrun has ended. */
void rq_watch_clear(struct rq_watch *watch, rq_doing how);

/* The task is about to wait for the first time, and may be gone before the supervisor's next tick.
 * So it notes the time itself, and arms the watch's alarm. */
void rq_watch_note_first_wait(struct rq_watch *watch);

/* The task waits for something that another holds. Have the supervisor look in a while. Further
 * such waits until then need not, so a busy lock costs a clock read only a few times a second. */
void rq_watch_note_blame(struct rq_watch *watch);

/* Before a wait that the process-wide limit does not count: these two, with a full fence between
 * them. That pairs with send_report(). */
static inline void rq_watch_pause(struct rq_watch *watch)
{
    rq_store_release(&watch->input_at, RQ_FOREVER);
}

static inline void rq_watch_confirm_pause(struct rq_watch *watch)
{
    if (rq_unlikely(atomic_load(&watch->flags)) && !rq_load_relaxed(&watch->limit_ns))
        rq_watch_clear(watch, RQ_DOING_RESET);
}

/* Like its start, a task's restart has no time until the supervisor sees the task running, or the
 * task begins a wait that counts. Until then .input_at is one of these, which lie far ahead. */
#define RQ_RESTART_UNSEEN (RQ_FOREVER - 1)
#define RQ_RESTART_BEING_TIMED (RQ_FOREVER - 2)

static inline void rq_watch_restart(struct rq_watch *watch)
{
    rq_store_release(&watch->input_at, RQ_RESTART_UNSEEN); /* pairs with time_restart() */
}

void rq_watch_note_restart(struct rq_watch *watch);

#endif
