/* report.h - passes the watchdog's reports on to the log and the callbacks. */
#ifndef RQ_OBSERVE_REPORT_H
#define RQ_OBSERVE_REPORT_H

struct rq_report;

/* For rq_hooks. */
void rq_report_deliver(struct rq_report *report);
void rq_reports_end(void);

/* In a forked child. */
void rq_reports_forget(void);

#endif
