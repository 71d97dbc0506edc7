/* watchdog.h - finds tasks that are past their limits. */
#ifndef RQ_SCHED_WATCHDOG_H
#define RQ_SCHED_WATCHDOG_H

#include "sched/state.h"

#include <ringq/watchdog.h>

struct rq_description {
    const char *queue_name, *task_name;
    uint64_t queue_id, task_id;
    rq_overrun_fn callback; /* the task's own, or NULL */
    void *context;
    void *owner;                  /* kept alive for the callback, until .release */
    void (*release)(void *owner); /* called on the reporter's thread */
};

/* How an upper layer describes the task that a worker is running. */
struct rq_subject {
    /* Runs on the supervisor's thread while the task cannot be forgotten; it must take no lock.
     * With @callback_wanted it also fills the last four fields, if there is a callback. */
    void (*describe)(struct rq_subject *self, bool callback_wanted, struct rq_description *out);
};

/* Take the default limit from the environment. Return: 0 or -EINVAL. */
int rq_watchdog_read_environment(void);

/* The supervisor: report what is overdue. Return: when the next report may be. */
uint64_t rq_watchdog_check(struct rq_class *cls);

/* In a forked child. */
void rq_watchdog_forget(void);

#endif
