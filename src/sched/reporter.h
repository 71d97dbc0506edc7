/* reporter.h - the thread that logs and calls back for the supervisor, which must never block. */
#ifndef RQ_SCHED_REPORTER_H
#define RQ_SCHED_REPORTER_H

#include "base/inbox.h"

/* The head of a block from rq_notice_new(), which is freed after .deliver returns. */
struct rq_notice {
    struct rq_item item;
    void (*deliver)(struct rq_notice *self);
};

/* These five are the supervisor's. A worker may send a notice that follows one of the supervisor's.
 */

/* Return: NULL if memory is short, or the reporter is too far behind. Send what it returns. */
void *rq_notice_new(size_t size);
void rq_notice_send(struct rq_notice *notice);
void rq_report_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Start the thread if notices wait for it. Return: false if this needs calling again soon. */
bool rq_reporter_attend(void);
void rq_reporter_stop(void);

bool rq_reporter_is_caller(void);
bool rq_reporter_is_busy(void);

/* In a forked child. */
void rq_reporter_forget(void);

#endif
