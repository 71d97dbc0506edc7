/* reporter.c - delivers notices in order, on a thread that starts with the first. */
#include "sched/reporter.h"

#include "base/log.h"
#include "base/pool.h"
#include "os/thread.h"
#include "sched/report.h"

#include <ringq/log.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

/* Behind a callback that never returns, overruns would pile up without end. */
enum {
    MOST_PENDING = 8192
};

struct text_notice {
    struct rq_notice notice;
    char text[256];
};

static struct reporter {
    struct rq_inbox inbox;
    atomic_int pending; /* senders add; the reporter subtracts after delivery */
    bool started;       /* the supervisor's */
} reporter;

static RQ_THREAD_LOCAL bool is_reporter;

static void deliver_all(void)
{
    struct rq_chain notices = rq_inbox_take(&reporter.inbox);
    for (struct rq_item *item; (item = rq_chain_pop(&notices));) {
        struct rq_notice *notice = rq_container_of(item, struct rq_notice, item);
        notice->deliver(notice);
        rq_free(notice);
        atomic_fetch_sub(&reporter.pending, 1); /* pairs with rq_reporter_is_busy() */
    }
}

static void *report(void *unused)
{
    (void)unused;
    struct rq_service *self = &rq_runtime.reporter;
    prctl(PR_SET_NAME, "rq-reporter");
    is_reporter = true;
    (void)rq_sleeper_open(&self->sleeper, rq_runtime.use_uring);
    atomic_store(&self->is_open, true);
    while (!atomic_load(&rq_runtime.stopping)) {
        deliver_all();
        rq_sleeper_announce(&self->sleeper);
        if (!rq_inbox_has_items(&reporter.inbox) && !atomic_load(&rq_runtime.stopping))
            rq_sleeper_sleep(&self->sleeper, RQ_FOREVER, NULL);
        rq_sleeper_rise(&self->sleeper);
    }
    atomic_store(&self->is_open, false);
    rq_sleeper_close(&self->sleeper);
    return NULL;
}

void *rq_notice_new(size_t size)
{
    return rq_load_relaxed(&reporter.pending) < MOST_PENDING ? rq_alloc(size) : NULL;
}

void rq_notice_send(struct rq_notice *notice)
{
    atomic_fetch_add(&reporter.pending, 1);
    rq_inbox_add(&reporter.inbox, &notice->item);
    rq_sleeper_wake(&rq_runtime.reporter.sleeper);
}

static void deliver_text(struct rq_notice *notice)
{
    rq_log("%s", rq_container_of(notice, struct text_notice, notice)->text);
}

void rq_report_text(const char *format, ...)
{
    struct text_notice *line = rq_notice_new(sizeof *line);
    if (!line)
        return;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line->text, sizeof line->text, format, args);
    va_end(args);
    line->notice.deliver = deliver_text;
    rq_notice_send(&line->notice);
}

bool rq_reporter_attend(void)
{
    struct rq_service *service = &rq_runtime.reporter;
    if (atomic_load(&service->is_open))
        return true;
    if (reporter.started && pthread_tryjoin_np(service->thread, NULL) == 0)
        reporter.started = false;
    if (!reporter.started && rq_inbox_has_items(&reporter.inbox))
        reporter.started = rq_thread_start(&service->thread, 0, report, NULL) == 0;
    return !reporter.started && !rq_inbox_has_items(&reporter.inbox);
}

void rq_reporter_stop(void)
{
    rq_sleeper_wake(&rq_runtime.reporter.sleeper);
    if (reporter.started)
        pthread_join(rq_runtime.reporter.thread, NULL);
    reporter.started = false;
    rq_log_avoid_sink(NULL); /* nothing waits on the supervisor now */
    deliver_all();           /* no queue's callback can be left */
    rq_reports_rest();
}

bool rq_reporter_is_caller(void)
{
    return is_reporter;
}

bool rq_reporter_is_busy(void)
{
    return atomic_load(&rq_runtime.reporter.is_open) && atomic_load(&reporter.pending) > 0;
}

void rq_reporter_forget(void)
{
    memset(&reporter, 0, sizeof reporter);
    is_reporter = false;
}
