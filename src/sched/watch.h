/* watch.h - what a running task shows the supervisor. Each worker has one of these; a task that has
 * been suspended has its own from then on. */
#ifndef RQ_SCHED_WATCH_H
#define RQ_SCHED_WATCH_H

#include "base/compiler.h"

#include <ringq/watchdog.h>

struct rq_report;
struct rq_subject;
struct rq_worker;

struct rq_description {
    const char *queue_name, *task_name;
    uint64_t queue_id, task_id;
    rq_fn function;
    uint64_t tasks_waiting;
    rq_overrun_fn callback, end_callback; /* the task's own, or NULL */
    void *context, *end_context;
    void *owner;                  /* kept alive for the callbacks, until .release */
    void (*release)(void *owner); /* called on the reporter's thread */
};

struct rq_subject_hooks {
    /* Runs on the supervisor's thread while the task cannot be forgotten; it must take no lock.
     * It must fill the names. @callback_wanted says that this is for the first report of an
     * overrun; it then also fills the fields from .callback on, if there is a callback. */
    void (*describe)(struct rq_subject *self, bool callback_wanted, struct rq_description *out);
    /* The task is about to be suspended for the first time. No lock is held. */
    void (*on_first_suspension)(struct rq_subject *self);
};

/* An upper layer's running task. */
struct rq_subject {
    const struct rq_subject_hooks *hooks;
    struct rq_worker *worker; /* where it runs; the scheduler changes this when it moves */
};

/* A watch's .flags. The supervisor sets them, and the task's side clears all but the first. */
enum {
    RQ_WATCH_INSPECTED = 1, /* the supervisor is reading .subject */
    RQ_WATCH_OVERDUE = 2,
    RQ_WATCH_LOGGED = 4
};

struct rq_watch {
    /* The task's side writes these, with release, .progress last. */
    _Atomic uint64_t progress; /* odd while a task runs */
    _Atomic uint64_t limit_ns; /* that task's own limit, or 0 */
    _Atomic(struct rq_subject *) subject;
    _Atomic(const char *) awaits; /* what its wait is for, or NULL */
    _Atomic uint64_t renewed_at;  /* limits count from here, if that is after .since */

    /* The supervisor writes the rest. A "for" field names a task by its .progress. */
    atomic_uint flags;
    _Atomic uint64_t sighted_for; /* publishes .since */
    _Atomic uint64_t since;       /* the task started no later than this */
    _Atomic uint64_t own_reported_for, process_reported_for;
    _Atomic uint64_t process_reported_at;
    /* A worker's: its CPU clock at .since. A fiber's: what its task has been seen to use. */
    _Atomic uint64_t cpu_ns;
    _Atomic(struct rq_report *) end_report; /* while OVERDUE; the task's side sends it */
};

/* The supervisor: keep the task at @progress from being forgotten. Return: false if it has ended.
 * Write .flags, then read .progress; pairs with rq_watch_forget(). */
static inline bool rq_watch_pin(struct rq_watch *watch, uint64_t progress)
{
    atomic_fetch_or(&watch->flags, RQ_WATCH_INSPECTED);
    if (atomic_load(&watch->progress) == progress)
        return true;
    atomic_fetch_sub(&watch->flags, RQ_WATCH_INSPECTED);
    return false;
}

static inline void rq_watch_unpin(struct rq_watch *watch)
{
    atomic_fetch_sub(&watch->flags, RQ_WATCH_INSPECTED);
}

void rq_watch_close(struct rq_watch *watch);
void rq_watch_pass_case(struct rq_watch *from, struct rq_watch *to);

/* The task on @self's fiber is being suspended, in a stretch that the supervisor has sighted. */
void rq_watch_charge_fiber(struct rq_worker *self);

/* Call after .progress has moved on and then a full fence. From then on the supervisor does not
 * read the subject: see rq_watch_pin(). */
static inline void rq_watch_forget(struct rq_watch *watch)
{
    if (rq_unlikely(atomic_load(&watch->flags)))
        rq_watch_close(watch);
}

/* The same for a task that has not ended, and goes on under @to. */
static inline void rq_watch_pass_on(struct rq_watch *from, struct rq_watch *to)
{
    rq_store_relaxed(&to->renewed_at, rq_load_relaxed(&from->renewed_at));
    if (rq_unlikely(atomic_load(&from->flags)))
        rq_watch_pass_case(from, to);
}

#endif
