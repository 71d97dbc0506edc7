/* internal.h - a batch, and the steps that its units take under its lock.
 *
 *   .waiting --a worker--> running --returns--> .ready --the waiter--> freed, or .errors
 *       +--------------dropped-------------------^
 * In an ordered batch a unit is in .started on the way, until all before it have finished.
 *
 * Fields: [C] constant   [L] under .lock   [R] whoever is .collector
 * Statistics read the counts of units with no lock, so those are written with rq_add_once(). */
#ifndef RQ_BATCH_INTERNAL_H
#define RQ_BATCH_INTERNAL_H

#include "batch/error_log.h"
#include "batch/progress_bar.h"
#include "batch/unit.h"
#include "sched/core/lifecycle.h"
#include "sched/task/context.h"
#include "sched/task/scope.h"
#include "sched/task/wait.h"

#include <pthread.h>
#include <ringq/stats.h>

struct rq_batch {
    /* All [L]. This is the only shared cache line that a worker writes for a usual unit. */
    RQ_OWN_LINE struct rq_lock lock;
    uint16_t running;
    uint16_t engaged; /* workers that are on a thread or posted */
    struct rq_chain waiting, ready;
    uint64_t completed;

    RQ_OWN_LINE struct rq_list prompt_waiters; /* [L] waiters for the next outcome or free place */
    struct rq_list batching_waiters; /* [L] waiters that collect several outcomes per wake-up */
    size_t capacity;                 /* [C] or SIZE_MAX */
    size_t collecting;               /* [L] outcomes that .collector has taken from .ready */
    const void *collector;           /* [L] the thread or fiber that may call back, or NULL */
    int fd;                          /* [L] or -1 */
    uint16_t generation;             /* [C] the runtime's */
    bool signalled;                  /* [L] .fd is readable */
    pthread_mutex_t fd_mutex; /* keeps reads and writes of .fd in order; taken before .lock */
    unsigned notifiers;       /* [L] callers that have let go of the lock to write .fd or the log */
    size_t cut_off; /* [L] units that a shutdown has failed, and that are not logged yet */
    bool paused, closed, detached, destroying; /* [L] */
    bool scope_has_dropped;           /* [L] a unit; rq_batch_wait() reads it without the lock */
    bool is_scope_work;               /* [L] its units, all together, are counted in .opts.scope */
    const struct rq_hierarchy *slots; /* [C] its category's, which its queue is in; or NULL */
    struct rq_stop_source stop;       /* [A] */
    rq_batch_opts opts;               /* [C] with .concurrency and .qos filled in, and no strings */
    atomic_uint references;           /* [A] keep the memory: the program's, and the statistics' */
    rq_queue *queue;                  /* [C] unused if it runs inline */
    struct rq_credentials *creator;   /* [C] */
    struct rq_isolation *isolation;   /* [C] or NULL */

    RQ_OWN_LINE struct rq_chain started; /* [L] */
    struct rq_chain idle;                /* [L] workers that are not engaged */
    int assigned, processes;             /* [L] */
    uint64_t added, failed, dropped;     /* [L] */
    uint64_t refused;                    /* [L] */
    size_t unreported; /* [L] failures in .errors that the program has not been told of */
    uint64_t began;    /* [L] */

    struct rq_unit_record *last_returned; /* [R] what rq_batch_next()'s outcome points into */
    uint64_t progress_due;      /* [R], and read under the lock while there is no collector */
    struct rq_progress_bar bar; /* [R] */
    struct rq_error_log errors; /* [L] */
};

struct batch_worker {
    RQ_OWN_LINE struct rq_unit unit;
    struct rq_item item;                            /* in the batch's .idle */
    bool has_lent_slot;                             /* to the other batches of its category */
    const rq_batch *polled;                         /* it stays lent for this one; only compared */
    char label[sizeof "unit 18446744073709551615"]; /* the supervisor's */
};

/* The context in which a batch worker runs its units. */
struct unit_context {
    struct rq_context context;
    struct batch_worker *worker;
};

static inline int rq_batch_check(const rq_batch *batch)
{
    return rq_check_object(batch, generation, "batch");
}

/* The rest need the lock. */

static inline bool rq_batch_can_start(const rq_batch *batch)
{
    return batch->waiting.count && !batch->paused;
}

/* How many more units it takes before it is full. */
static inline size_t rq_batch_room(const rq_batch *batch)
{
    size_t held_back = batch->opts.ordered ? batch->started.count - batch->running : 0;
    size_t used = rq_max(batch->waiting.count, batch->ready.count + batch->collecting + held_back);
    return batch->capacity - rq_min(used, batch->capacity);
}

/* Whether a waiter would have something to do. */
static inline bool rq_batch_has_work_for_waiter(const rq_batch *batch)
{
    return batch->ready.count || (batch->opts.run_inline && rq_batch_can_start(batch));
}

/* One must be waiting. */
static inline struct rq_unit_record *rq_batch_start_unit(rq_batch *batch)
{
    struct rq_item *item = batch->waiting.first;
    batch->waiting.first = item->next;
    batch->waiting.count--;
    rq_add_once(&batch->running, 1);
    if (batch->opts.ordered)
        rq_chain_append(&batch->started, rq_chain_of(item));
    return rq_container_of(item, struct rq_unit_record, item);
}

/* A unit has failed: with `stop_on_error`, drop the waiting units and refuse new ones. */
void rq_batch_stop_if_asked(rq_batch *batch);

void rq_batch_finish_failed_or_ordered(rq_batch *batch, struct rq_unit_record *record);

static inline void rq_batch_finish_unit(rq_batch *batch, struct rq_unit_record *record)
{
    rq_add_once(&batch->running, -1);
    rq_add_once(&batch->completed, !record->status);
    if (rq_unlikely(record->status || batch->opts.ordered))
        rq_batch_finish_failed_or_ordered(batch, record);
    else
        rq_chain_append(&batch->ready, rq_chain_of(&record->item));
}

/* Drop the waiting units, for -ECANCELED, or else fail them. Return: how many. */
size_t rq_batch_skip_waiting(rq_batch *batch, int status);

/* Return: whether the batch's scope has stopped; if so, the waiting units have been dropped. */
static inline bool rq_batch_obey_scope(rq_batch *batch)
{
    if (rq_likely(!batch->opts.scope) || !rq_scope_cause(batch->opts.scope))
        return false;
    if (batch->waiting.count)
        rq_write_once(&batch->scope_has_dropped, true);
    rq_batch_skip_waiting(batch, -ECANCELED);
    return true;
}

/* After any change but a unit's usual steps: update the descriptor, log the units that a shutdown
 * has cut off, release the lock, and wake every waiter, and the scope's if no unit is left. */
void rq_batch_unlock_and_wake(rq_batch *batch);

void rq_batch_count(const rq_batch *batch, rq_batch_progress *progress);

/* Its rq_owner_ops.count. It follows no pointer, so it works on a copy too. */
static inline void rq_batch_count_units(const void *owner, rq_queue_stats *stats)
{
    const rq_batch *batch = owner;
    stats->completed = rq_read_once(&batch->completed);
    stats->failed = rq_read_once(&batch->failed);
    stats->cancelled = rq_read_once(&batch->dropped);
    stats->tasks.running = rq_read_once(&batch->running);
    stats->tasks.submitted = rq_read_once(&batch->added);
    stats->tasks.refused = rq_read_once(&batch->refused);
    uint64_t begun = stats->completed + stats->failed + stats->cancelled + stats->tasks.running;
    stats->tasks.depth = rq_max(stats->tasks.submitted, begun) - begun;
}

#endif
