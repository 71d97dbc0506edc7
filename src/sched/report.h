/* report.h - a watchdog report, on its way to the log and the callbacks. */
#ifndef RQ_SCHED_REPORT_H
#define RQ_SCHED_REPORT_H

#include "sched/facts.h"
#include "sched/reporter.h"

/* It also goes to the callback in its facts' description, if there is one. */
struct rq_report {
    struct rq_notice notice;
    struct rq_facts facts;
    struct rq_stack_copy *stack; /* a suspended fiber's, or NULL */
    bool to_process;             /* the log, and the process's callback */
};

/* Tasks that are past a limit now. */
extern RQ_HIDDEN _Atomic uint64_t rq_overdue_tasks;

/* Return: a report whose facts are to be filled in, or NULL as rq_notice_new() does. */
struct rq_report *rq_report_new(void);

/* The same, however many are waiting to be delivered. */
struct rq_report *rq_report_new_owed(void);

/* Return: the report that will tell of the end of @first's task, or NULL when out of memory. If it
 * has a callback, it takes over what keeps that callback's owner alive. */
struct rq_report *rq_report_for_end(struct rq_report *first);

/* The reporter's thread is ending. */
void rq_reports_rest(void);

/* In a forked child. */
void rq_reports_forget(void);

#endif
