/* The calls that workloads make. The header that BENCH_ADAPTER names defines them for one
 * implementation, inline, so each driver calls its library directly. Any failure is fatal. */
#ifndef BENCH_ADAPTER_H
#define BENCH_ADAPTER_H

#include "support/support.h"

/* Never defined: adapters cast their own pointers to these. */
struct queue;
struct timeout;
struct handle;

typedef void (*task_fn)(void *arg);

enum urgency {
    URGENCY_LOWEST,
    URGENCY_DEFAULT,
    URGENCY_HIGHEST,
};

#define QUEUE_NAME "bench"
#define SERIAL 0
#define RANKS 4

/* @p concurrency is SERIAL, or how many tasks may run at once. Queues last until exit. */
static inline struct queue *queue_create(int concurrency, enum urgency urgency);

static inline void queue_post(struct queue *queue, task_fn fn, void *arg);
static inline void queue_post_after(struct queue *queue, uint64_t delay_us, task_fn fn, void *arg);

/* Have a worker run the task, and wait for it. For one thread only. */
static inline void queue_post_and_wait(struct queue *queue, task_fn fn, void *arg);

#ifndef BENCH_FLOOR
/* In a concurrent queue. Rank 0 goes first. */
static inline void queue_post_ranked(struct queue *queue, unsigned rank, task_fn fn, void *arg);

/* A task that can be waited for, once. The wait also frees the handle. */
static inline struct handle *handle_submit(struct queue *queue, task_fn fn, void *arg);
static inline void handle_wait(struct handle *handle);
#endif

/* A delayed task that can be cancelled. Cancelling also frees it. */
static inline struct timeout *timeout_arm(struct queue *queue, uint64_t delay_us, task_fn fn,
                                          void *arg);
static inline void timeout_cancel(struct timeout *timeout);

/* An adapter that defines HAS_NAMES also has queue_post_named(queue, name, fn, arg). One that
 * defines HAS_CAPACITY has bounded_create(capacity), which makes the process's one bounded serial
 * queue, and bounded_post(queue, fn, arg), which waits for room in it. */

#include BENCH_ADAPTER

#endif
