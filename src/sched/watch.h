/* watch.h - what a running task shows the supervisor. Each worker has one of these; a task that has
 * been suspended has its own from then on. */
#ifndef RQ_SCHED_WATCH_H
#define RQ_SCHED_WATCH_H

#include "base/compiler.h"

#include <ringq/watchdog.h>

struct rq_subject;
struct rq_worker;

struct rq_description {
    const char *queue_name, *task_name;
    uint64_t queue_id, task_id;
    rq_overrun_fn callback; /* the task's own, or NULL */
    void *context;
    void *owner;                  /* kept alive for the callback, until .release */
    void (*release)(void *owner); /* called on the reporter's thread */
};

struct rq_subject_hooks {
    /* Runs on the supervisor's thread while the task cannot be forgotten; it must take no lock.
     * With @callback_wanted it also fills the last four fields, if there is a callback. */
    void (*describe)(struct rq_subject *self, bool callback_wanted, struct rq_description *out);
    /* The task is about to be suspended for the first time. No lock is held. */
    void (*on_first_suspension)(struct rq_subject *self);
};

/* An upper layer's running task. */
struct rq_subject {
    const struct rq_subject_hooks *hooks;
    struct rq_worker *worker; /* where it runs; the scheduler changes this when it moves */
};

struct rq_watch {
    /* The task's side writes these, with release, .progress last. */
    _Atomic uint64_t progress; /* odd while a task runs */
    _Atomic uint64_t limit_ns; /* that task's own limit, or 0 */
    _Atomic(struct rq_subject *) subject;

    /* The supervisor writes the rest. A "for" field names a task by its .progress. */
    atomic_bool inspected;        /* it is reading .subject */
    _Atomic uint64_t sighted_for; /* publishes .since */
    _Atomic uint64_t since;       /* the task started no later than this */
    _Atomic uint64_t own_reported_for, process_reported_for;
    _Atomic uint64_t process_reported_at;
};

void rq_watch_await_inspection(struct rq_watch *watch);

/* Call after .progress has moved on and then a full fence. From then on the supervisor does not
 * read the subject: it sets .inspected and then reads .progress. */
static inline void rq_watch_forget(struct rq_watch *watch)
{
    if (rq_unlikely(atomic_load(&watch->inspected)))
        rq_watch_await_inspection(watch);
}

#endif
