/* state.h - a queue and its tasks.
 *
 * A plain post is two words in the FIFO and touches only the tail, under the tail's lock. Any other
 * task is a record, in a list for its priority. A record that only goes to the end of the normal
 * lane is an "arrival": it too is left at the tail, and the head admits all those at once. Workers
 * use only the head's lock until they run out of tasks. Everything else takes both, the head's
 * first.
 *
 * Most queues are idle most of the time, and get one post at a time. Such a queue is "solo": the
 * tail's lock guards the head too, so that a post costs three locks in all and no planning.
 * Whoever takes both locks ends that.
 *
 * Fields: [C] constant   [H] under .lock   [T] under .tail.lock   [A] atomic
 * Those that statistics read with no lock are written with rq_write_once(). */
#ifndef RQ_QUEUE_STATE_H
#define RQ_QUEUE_STATE_H

#include "base/error.h"
#include "base/list.h"
#include "queue/deadlines.h"
#include "queue/fifo.h"
#include "sched/alarm.h"
#include "sched/runtime.h"

#include <ringq/queue.h>
#include <string.h>

enum rq_lane {
    RQ_LANE_IMMEDIATE,
    RQ_LANE_HIGH,
    RQ_LANE_NORMAL,
    RQ_LANE_IDLE,
    RQ_LANES
};

/*  DELAYED --due--> READY --a worker, or a free slot of an eager queue--> TAKEN --> its outcome
 *     +---------------+----------------cancelled or expired----------------^
 * A delayed task is among the deadlines. A ready one is in its lane, and there too if it expires.
 */
enum rq_place {
    RQ_DELAYED,
    RQ_READY,
    RQ_TAKEN,
    RQ_SKIPPED /* only without a queue; see latch.c */
};

/* A task's .life counts references in units of RQ_REFERENCE, above its outcome or 0. One word, so
 * that whoever sees the outcome also sees the queue's reference gone. */
enum {
    RQ_ASKED_TO_STOP = 8,
    RQ_LATE = 16,
    RQ_REFERENCE = 32
};

/* Options that few tasks have. */
struct rq_task_annex {
    uint64_t expires_at; /* or RQ_FOREVER */
    uint64_t watchdog_ns;
    rq_overrun_fn on_overrun;
    void *context;
    rq_completions *completions;
    uint8_t stack_order; /* or 0 */
};

struct rq_task {
    union {
        struct rq_link link; /* [H] until its outcome */
        struct rq_item item; /* then, in its rq_completions */
    };
    struct rq_heap_node node; /* [H] its .order is the task's ticket */
    union {
        uint64_t posts_before; /* [H] while READY: its place among the plain posts */
        struct {
            struct rq_lock lock;
            uint16_t generation;
        } latch;             /* if .queue is NULL */
        uint64_t due;        /* [H] while DELAYED; see barrier.h */
        const void *dropper; /* [H] while TAKEN: the scope that will drop it, or NULL */
    };
    struct rq_list waiters; /* [H] */
    rq_queue *queue;        /* [C] with a handle, this counts in the queue's .references */
    struct rq_post post;    /* [C] */
    rq_fn on_drop;          /* [C] */
    uint64_t id;            /* [C] */
    atomic_uint life;       /* [A] */
    _Atomic uint8_t place;  /* [A] written under the lock */
    uint8_t qos;            /* [C] */
    uint8_t boost : 7;      /* [H] the best class that has been lent to it, or 0 */
    uint8_t claimed : 1;    /* [H] it is in the queue's .claimed */
    uint8_t : 0;            /* keeps writes to those from touching the next */
    uint8_t lane : 2, at_head : 1, has_handle : 1, has_annex : 1, has_name : 1; /* [C] */
    struct rq_task_annex annex[]; /* [C] if .has_annex; the name comes last */
};

/* Each way in numbers its tasks from 0. A ticket says which way, and the number. */
enum rq_entrance {
    RQ_BY_HEAD,
    RQ_BY_FIFO,
    RQ_BY_ARRIVAL,
    RQ_ENTRANCES
};
#define RQ_TICKET(entrance, number) ((number)*4 + (entrance))
#define RQ_TICKET_ENTRANCE(ticket) ((ticket) % 4)
#define RQ_TICKET_NUMBER(ticket) ((ticket) / 4)

/* A call asks a worker to visit the queue. It cannot be taken back, so a visit may find nothing to
 * do. Each kind of call, for each class, has a bit in .calls_out until its visit begins. */
enum rq_call_kind {
    RQ_CALL_TURN = 0,
    RQ_CALL_HELPER = 8,
    RQ_CALL_ALARM = 16
};
#define RQ_CALL_BIT(kind, qos) (UINT32_C(1) << ((kind) + (qos)))
#define RQ_CALL_BITS(kind) (UINT32_C(0xff) << (kind))

/* One of the annex's. The queue's own two are bare runnables. */
struct rq_call {
    struct rq_runnable runnable;
    rq_queue *queue;
};

/* What a queue needs only while it has tasks with a deadline or in another class. All [H]. */
struct rq_queue_annex {
    struct rq_deadlines deadlines;
    struct rq_list expired;   /* TAKEN, and waiting for a worker to drop them */
    size_t guests;            /* unfinished tasks that are boosted or in another class */
    rq_qos alarm_qos;         /* the best class among .deadlines since it was last empty */
    bool lingering;           /* the alarm is armed only in case another deadline comes */
    bool has_barrier;         /* which counts among .guests, as does a driver */
    struct rq_driver *driver; /* or NULL */
    struct rq_annex_class {
        struct rq_call turn, fired;
        struct rq_alarm alarm;
        uint64_t armed_for; /* 0 once it is known to have fired */
        size_t boosted;     /* READY and claimed tasks with this .boost */
    } classes[RQ_QOS_END - 1];
};

/*  OPEN -> DESTROYING -> ABANDONED -> FINALIZING -> FINALIZED -> RELEASED
 *          its destroyer   nobody      on_destroyed   calls are
 *          waits           waits       runs           still out */
enum rq_fate {
    RQ_OPEN,
    RQ_DESTROYING,
    RQ_ABANDONED,
    RQ_FINALIZING,
    RQ_FINALIZED,
    RQ_RELEASED
};

/* A shutdown evicts a queue; it has LEFT the runtime once it is quiet with no call out. */
enum rq_tenancy {
    RQ_RESIDENT,
    RQ_EVICTED,
    RQ_LEFT
};

struct rq_queue {
    RQ_OWN_LINE struct rq_tail {
        struct rq_lock lock;
        uint16_t generation; /* [C] the runtime's, when the queue was made */
        atomic_bool solo;    /* [T] a worker may peek */
        uint8_t lent; /* [T] the index of a bit of .calls_out: the next post sends that call */
        struct rq_fifo_writer fifo; /* [T] */
        uint64_t limit;             /* [T] a post beyond this count takes the slow path */
        uint64_t next_due;          /* [T] and so does one from this time on */
        _Atomic uint16_t poster;    /* [A] hint: the thread that posted last */
        atomic_bool has_arrivals;   /* [T] a worker peeks; see order.c */
        uint32_t die_mask;          /* [C] 0 has every task probed; see probe.h */
    } tail;
    struct rq_list arrivals;  /* [T] READY, but in no lane yet */
    _Atomic uint64_t arrived; /* [T] how many there have ever been */
    struct rq_built_in_chunk built_in;

    RQ_OWN_LINE struct rq_lock lock;
    uint32_t calls_out;         /* [H] */
    struct rq_fifo_reader fifo; /* [H] */
    uint32_t started;           /* [H] tasks that hold a slot */
    uint32_t runners;           /* [H] those of them that run and have never been suspended */
    uint32_t concurrency;       /* [C] slots; but [H] and 0 while it has a driver */
    uint8_t qos;                /* [C] */
    uint8_t fate;               /* [H] */
    bool streaming : 1;         /* [H] another thread posted a few tasks while the last ones ran */
    bool deadlines_press : 1;   /* [H] one that passes may change which task is next */
    bool paused;                /* [H] */
    struct rq_queue_annex *annex; /* [H] */

    size_t ready_records;       /* [H] */
    struct rq_list claimed;     /* [H] TAKEN by a free slot, and waiting for a worker */
    struct rq_list drainers;    /* [H] */
    struct rq_list room_wanted; /* [H] */
    uint64_t watchdog_ns;       /* [C] */
    uint64_t finished;          /* [H] */
    uint64_t record_balance;    /* [H] plus .arrived, those that are DELAYED or READY */
    uint8_t tenancy;            /* [H] */
    bool closed;                /* [H] */
    uint8_t stack_order;        /* [C] of its fibers, or 0 */
    bool eager;                 /* [C] */
    atomic_uint pins; /* [A] keep it from being finalized; only the supervisor adds without .lock */

    struct rq_runnable turn, helper;
    uint64_t records_submitted; /* [H] RQ_BY_HEAD */
    size_t dropping;            /* [H] TAKEN to be dropped, and without an outcome yet */

    struct rq_list lanes[RQ_LANES]; /* [H] */
    struct rq_list destroyer;       /* [H] */
    size_t capacity;                /* [C] or SIZE_MAX; the rest are [C] too, unless marked */
    union {
        rq_fn on_drop;
        void (*on_drop_with_fn)(rq_fn fn, void *arg); /* if .drops_with_fn */
    };
    rq_overrun_fn on_overrun;

    atomic_uint references; /* [A] keep the memory: the registry's, handles, blocked calls */
    uint32_t place;         /* in the registry */
    void *context;
    rq_fn on_destroyed;
    uint64_t id;
    _Atomic(void *) tally;     /* [A] its rq_tally, or NULL */
    atomic_bool asked_to_stop; /* [A] */
    bool serial : 1, drops_with_fn : 1;
    uint8_t usual_qos; /* .qos again, on a line that workers do not write */
    char name[];
};

static inline int rq_queue_check(const rq_queue *queue)
{
    return rq_check_object(queue, tail.generation, "queue");
}

static inline void rq_queue_hold(rq_queue *queue)
{
    atomic_fetch_add_explicit(&queue->references, 1, memory_order_relaxed);
}

void rq_queue_free(rq_queue *queue);

static inline void rq_queue_let_go_of(rq_queue *queue, unsigned references)
{
    /* Pairs with itself: all use comes first. */
    if (atomic_fetch_sub(&queue->references, references) == references)
        rq_queue_free(queue);
}

static inline void rq_queue_let_go(rq_queue *queue)
{
    rq_queue_let_go_of(queue, 1);
}

/* These two need the lock. Only with both are they exact. */
static inline size_t rq_waiting_records(rq_queue *queue)
{
    return queue->record_balance + rq_load_relaxed(&queue->arrived);
}

static inline size_t rq_waiting_count(rq_queue *queue)
{
    return rq_waiting_records(queue) +
           (rq_load_relaxed(&queue->tail.fifo.pushed) - queue->fifo.popped);
}

/* These two need no lock. */
static inline size_t rq_waiting_estimate(rq_queue *queue)
{
    uint64_t popped = rq_read_once(&queue->fifo.popped),
             pushed = rq_load_relaxed(&queue->tail.fifo.pushed);
    uint64_t balance = rq_read_once(&queue->record_balance);
    int64_t records = (int64_t)(balance + rq_load_relaxed(&queue->arrived));
    return (size_t)rq_max(records, 0) + (rq_max(pushed, popped) - popped);
}

static inline uint64_t rq_submitted_count(rq_queue *queue)
{
    return rq_load_relaxed(&queue->tail.fifo.pushed) + rq_load_relaxed(&queue->arrived) +
           rq_read_once(&queue->records_submitted);
}

static inline struct rq_task *rq_task_of(struct rq_link *link)
{
    return link ? rq_container_of(link, struct rq_task, link) : NULL;
}

static inline const char *rq_task_name(const struct rq_task *task)
{
    return task->has_name ? (const char *)&task->annex[task->has_annex] : "";
}

static inline bool rq_task_is_named(const struct rq_task *task, const char *name)
{
    return task->has_name && !strcmp(rq_task_name(task), name);
}

/* The stack that @task needs, or a plain post if that is NULL. */
static inline uint8_t rq_stack_order_for(const rq_queue *queue, const struct rq_task *task)
{
    bool own = task && task->has_annex && queue->stack_order;
    return own ? rq_max(task->annex->stack_order, queue->stack_order) : queue->stack_order;
}

/* Check a `stack_size`. @is_allowed: whether it can be set at all. Return: 0 or -EINVAL. */
static inline int rq_check_stack_option(size_t size, size_t most, bool is_allowed)
{
    if (size > most)
        return rq_failf(EINVAL, "stack_size is %zu, but must be at most %zu", size, most);
    if (size && !is_allowed)
        return rq_fail(EINVAL, "stack_size is set without fibers; see rq_config.thread_stack_size");
    return 0;
}

/* Return: the order of the stack for a checked size, or 0 for none. */
static inline int rq_stack_order_of(size_t size)
{
    return size ? 64 - __builtin_clzll(rq_max(size, RQ_STACK_MIN) - 1) : 0;
}

static inline rq_task_state rq_task_outcome(const struct rq_task *task)
{
    return rq_load_acquire(&task->life) % RQ_ASKED_TO_STOP; /* pairs with rq_conclude() */
}

#endif
