/* What the workloads on queues share. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "adapters/adapter.h"
#include "support/driver.h"

/* A queue that has run one task, so that starting the runtime is not part of any row. */
struct queue *started_queue(int concurrency, enum urgency urgency);

/* Keep a serial queue from starting any task until release_queue(). Once in a run. */
void hold_queue(struct queue *queue);
void release_queue(void);

/* Fill @p queues with new serial queues. */
void create_serial_queues(struct queue **queues, size_t count);

/* Run @p hops tasks, each of which posts its successor to the next of @p queues, and wait. */
void run_chain(struct queue **queues, size_t queue_count, size_t hops);

/* Tasks numbered from 0 that must run one at a time, in order. */
struct sequence {
    APART size_t next;
    size_t length;
};

/* Return: whether task @p number is the last. */
static inline bool sequence_step(struct sequence *sequence, size_t number)
{
    require(number == sequence->next, "task %zu ran in place of task %zu", number, sequence->next);
    return ++sequence->next == sequence->length;
}

/* A task that only signals `finished`. */
void signal_finished(void *arg);

void do_nothing(void *arg);
void must_not_run(void *arg);

/* A delay that no row outlasts. */
#define DISTANT_US UINT64_C(3600000000)

/* The last of @p count calls of task_is_done() signals `finished`. */
void expect_tasks(size_t count);
void task_is_done(void);

/* The tasks of a row that has one sequence, and such a task. The last signals `finished`. */
extern struct sequence in_order;
void ordered_task(void *number);

/* Wait for `finished`, and report the time since @p start for each of @p count. */
void report_when_finished(uint64_t start, size_t count);

#endif
