/* The workloads, and what they share. Each is run once in a process, fails unless its tasks ran as
 * they should, and reports one figure. @p count is its size in tasks, timeouts or queues. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "adapters/adapter.h"

void run_serial(size_t count);
void run_producers(size_t count);
void run_many_queues(size_t count);
void run_concurrent(size_t count);
void run_hops(size_t count);
void run_round_trip(size_t count);
void run_idle_wake(size_t count);
void run_trickle_cpu(size_t count);
void run_late_sparse(size_t count);
void run_late_dense(size_t count);
void run_cancel(size_t count);
void run_task_bytes(size_t count);
void run_queue_bytes(size_t count);
void run_urgent(size_t count);
void run_urgent_flood(size_t count);
void run_urgent_default(size_t count);
void run_urgent_cost(size_t count);
void run_blocked(size_t count);

/* Have the row's line carry one more figure. Its name has no space or `=`. */
void add_detail(double figure, const char *name_format, ...) __attribute__((format(printf, 2, 3)));

/* Print the row's line: a figure, a mean, or one of @p all with the rest after it. */
void report_figure(double figure);
void report_mean(double total, size_t count);
void report_percentile(double figure, struct percentiles all);

/* A queue that has run one task, so that starting the runtime is not part of any row. */
struct queue *started_queue(int concurrency, enum urgency urgency);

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

/* A task's number travels as its argument, so that no row allocates. */
static inline void *as_arg(size_t number)
{
    return (void *)number; /* NOLINT(performance-no-int-to-ptr) */
}

static inline size_t as_number(void *arg)
{
    return (size_t)arg;
}

/* Signalled when the running row's tasks are done. */
extern struct event finished;

/* A task that does only that. */
void signal_finished(void *arg);

void do_nothing(void *arg);

#endif
