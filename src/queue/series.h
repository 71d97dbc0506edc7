/* series.h - calls of one function that never overlap, and that anyone can stop: what timers and
 * sources share. Each call is made by a task of a queue, its "tick", and at most one tick waits.
 * The owner decides when there is to be one.
 *
 * Fields: [C] constant   [L] under .lock   [A] atomic */
#ifndef RQ_QUEUE_SERIES_H
#define RQ_QUEUE_SERIES_H

#include "base/list.h"
#include "base/lock.h"

#include <pthread.h>
#include <ringq/task.h>

struct rq_series;

enum rq_tick {
    RQ_TICK_CALLS,
    RQ_TICK_IS_EARLY,
    RQ_TICK_ENDS
};

struct rq_series_ops {
    const char *noun; /* such as "timer" */
    /* With the lock held: what a tick that has started is to do. */
    enum rq_tick (*check)(struct rq_series *self);
    /* With the lock held: see to the next tick. Return: 0, or as rq_series_submit(). */
    int (*plan)(struct rq_series *self, bool has_called);
    /* Once, with no lock held, before `on_end`. Neither of the others is called after it. */
    void (*detach)(struct rq_series *self);
};

/* It comes first in a block from rq_alloc(), which its last reference frees. The owner sets the
 * fields up to .repeats. */
struct rq_series {
    const struct rq_series_ops *ops; /* [C] */
    rq_queue *queue;                 /* [C] */
    rq_fn fn, on_end;                /* [C] */
    void *arg;                       /* [C] */
    rq_scope *scope;                 /* [C] or NULL */
    const char *name;                /* [C] */
    int8_t priority;                 /* [C] */
    uint8_t qos;                     /* [C] */
    bool repeats;                    /* [C] */
    bool stopped;                    /* [L] no further call may begin */
    uint16_t generation;             /* [C] */
    atomic_uint references;          /* [A] the handle, each tick, and one until it has ended */
    uint64_t busy;                   /* [L] whoever is in .fn, or has begun to end it; or 0 */
    rq_task *tick;                   /* [L] the one that waits or runs, or NULL */
    pthread_mutex_t lock;            /* a sleeping one, since it spans a submit; zero is unlocked */
    struct rq_lock end_lock;         /* for the next two */
    bool has_ended;
    struct rq_list stoppers;
};

/* Around the owner's first plan, which holds the lock. If that gave an @err, nothing is called,
 * and the owner frees the series. */
void rq_series_begin_start(struct rq_series *series, bool has_handle);
void rq_series_finish_start(struct rq_series *series, int err);

/* With the lock held: submit the next tick, past a full queue's capacity unless it @needs_room.
 * @now is as for rq_submit_past_capacity(). Return: as rq_submit(). */
int rq_series_submit(struct rq_series *series, uint64_t now, uint64_t delay_ns, uint64_t leeway_ns,
                     bool needs_room);

/* Have a tick start as soon as it can, unless one has or the series has stopped. */
void rq_series_hasten(struct rq_series *series);

/* The same for an owner whose plan submits none. It waits out a lack of memory; if the queue is
 * closed, the series ends. */
void rq_series_wake(struct rq_series *series);

/* Let no further call begin. It ends here and now, or when the call in progress returns. */
void rq_series_end(struct rq_series *series);

/* As rq_timer_stop(). */
int rq_series_stop(struct rq_series *series, uint64_t deadline);

static inline void rq_series_retain(struct rq_series *series)
{
    atomic_fetch_add_explicit(&series->references, 1, memory_order_relaxed);
}

void rq_series_release(struct rq_series *series);

#endif
