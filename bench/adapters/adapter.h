/* The calls that workloads make. The header that BENCH_ADAPTER names defines them for one
 * implementation, inline, so each driver calls its library directly. Any failure is fatal. */
#ifndef BENCH_ADAPTER_H
#define BENCH_ADAPTER_H

#include "support/support.h"

/* Never defined: adapters cast their own pointers to these. */
struct queue;
struct timeout;

typedef void (*task_fn)(void *arg);

enum urgency {
    URGENCY_LOWEST,
    URGENCY_DEFAULT,
    URGENCY_HIGHEST,
};

#define QUEUE_NAME "bench"
#define SERIAL 0

/* @p concurrency is SERIAL, or how many tasks may run at once. Queues last until exit. */
static inline struct queue *queue_create(int concurrency, enum urgency urgency);

static inline void queue_post(struct queue *queue, task_fn fn, void *arg);
static inline void queue_post_after(struct queue *queue, uint64_t delay_us, task_fn fn, void *arg);

/* Have a worker run the task, and wait for it. For one thread only. */
static inline void queue_post_and_wait(struct queue *queue, task_fn fn, void *arg);

/* A delayed task that can be cancelled. Cancelling also frees it. */
static inline struct timeout *timeout_arm(struct queue *queue, uint64_t delay_us, task_fn fn,
                                          void *arg);
static inline void timeout_cancel(struct timeout *timeout);

#include BENCH_ADAPTER

#endif
