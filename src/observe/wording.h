/* wording.h - the text of reports and dumps. It reads nothing but its arguments, so the ringq
 * command uses it too, for what it has read from another process. */
#ifndef RQ_OBSERVE_WORDING_H
#define RQ_OBSERVE_WORDING_H

#include <ringq/stats.h>
#include <ringq/watchdog.h>
#include <stdio.h>

enum {
    RQ_MESSAGE_SIZE = 3584
};

/* Write the line that is to be @overrun's .message. */
void rq_describe_overrun(const rq_overrun *overrun, bool is_on_thread, char *out, size_t size);

const char *rq_kind_name(rq_queue_kind kind);

/* A task, which may stand for others that are at the same place. */
struct rq_dump_entry {
    const rq_overrun *task;
    size_t count;
    const char *obstacle; /* or NULL: who holds what it waits for */
    bool is_overdue, is_deadlocked;
};

/* A dump is a head, which has the classes and queues, and then its entries. */
void rq_write_dump_head(FILE *out, const rq_snapshot *snapshot);
void rq_write_dump_entry(FILE *out, const struct rq_dump_entry *entry);

#endif
