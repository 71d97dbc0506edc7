/* internal.h - a queue and its tasks, as only this folder sees them.
 *
 * A queue has two locks. A plain post is two words in the FIFO, written under the tail's lock. Any
 * other task is a record, in a list for its priority; an ordinary one gets there through the tail's
 * .arrivals. Workers use only the head's lock until they run out of tasks. Everything else takes
 * both, with rq_queue_lock().
 *
 * Fields: [C] constant   [H] under the head's lock   [T] under the tail's lock   [A] atomic
 * Those that statistics read with no lock are written with rq_write_once(). */
#ifndef RQ_QUEUE_INTERNAL_H
#define RQ_QUEUE_INTERNAL_H

#include "queue/fifo.h"
#include "sched/core/lifecycle.h"
#include "sched/task/stop.h"
#include "sched/task/wait.h"

#include <ringq/queue.h>
#include <string.h>

enum lane {
    LANE_IMMEDIATE,
    LANE_HIGH,
    LANE_NORMAL,
    LANE_IDLE,
    LANES
};

/*  DELAYED --due--> READY --a worker, or a free slot of an eager queue--> TAKEN --> its outcome
 *     +---------------+----------------cancelled or expired----------------^
 * A delayed task is among the deadlines, or held by a barrier. A ready one is in its lane. One that
 * is held or ready is among the deadlines too if it can expire. */
enum task_state {
    DELAYED,
    READY,
    TAKEN,
    SKIPPED, /* these two only without a queue; see handle.c */
    GIVEN_BACK
};

/* A task's .status counts references in units of ONE_REFERENCE, above two flags and its outcome or
 * 0. It is one word, so that whoever sees the outcome also sees the queue's reference gone. */
enum {
    HOLDS_PLACE = 8, /* a spawned task has its outcome, but its successors must still wait */
    FOUND_LATE = 16,
    ONE_REFERENCE = 32
};

/* Options that few tasks have. */
struct task_extension {
    uint64_t expires_at; /* or RQ_FOREVER */
    uint64_t watchdog_ns;
    rq_overrun_fn on_overrun;
    void *context;
    rq_completions *completions;
    uint8_t stack_order; /* or 0 */
    rq_scope *scope;     /* or NULL; it counts as work there from its enqueueing to its outcome */
    struct rq_stop_listener listener;
};

/* Posts and records are each numbered from 0. A ticket has the number, and which of the two. */
#define POST_TICKET(number) ((number)*2)
#define RECORD_TICKET(number) ((number)*2 + 1)

/* A record: a task that has options or a handle. */
struct rq_task {
    struct rq_heap_node node; /* [H] its .order is the task's ticket */
    atomic_uint status;       /* [A] */
    _Atomic uint8_t state;    /* [A] written under the lock */
    uint8_t qos;              /* [C] */
    uint8_t boost : 6;        /* [H] the best class that has waited for it, or 0 */
    uint8_t is_held : 1;      /* [H] it is in the extension's .held */
    uint8_t has_slot : 1;     /* [H] it is in the queue's .with_slot */
    uint8_t : 0;              /* keeps writes to those from touching the next */
    uint8_t lane : 2, at_head : 1, has_handle : 1, has_extension : 1, has_name : 1; /* [C] */
    rq_queue *queue; /* [C] or NULL; with a handle, this counts in the queue's .references */
    union {
        uint64_t due_at;       /* [H] while .is_held, when its node has the time of its expiry */
        uint64_t posts_before; /* [H] while READY: its place among the plain posts */
        const void *dropper;   /* [H] while TAKEN: the context that will drop it, or NULL */
        struct {
            struct rq_lock lock;
            uint16_t generation;
        } own; /* if .queue is NULL */
    };
    union {
        struct rq_link link; /* [H] until its outcome */
        struct rq_item item; /* then, in its rq_completions */
        rq_scope *scope;     /* [C] if .queue is NULL: the spawned task's, while that lasts */
    };
    struct rq_list waiters; /* [H] and followers, which have no strand */
    struct rq_post post;    /* [C] as are the rest */
    rq_fn on_drop;
    uint64_t id;
    struct rq_stop_source stop;        /* [A] unused without .has_handle */
    struct task_extension extension[]; /* if .has_extension; the name comes last */
};

/* An activation is a runnable that brings a worker to the queue. It cannot be taken back, so the
 * worker may find nothing to do. Each kind, for each class, has a bit in .pending until it runs. */
enum activation_kind {
    TURN = 0,
    HELPER = 8, /* for a concurrent queue that has a worker already */
    ALARM = 16
};

#define ACTIVATION_BIT(kind, qos) (UINT32_C(1) << ((kind) + (qos)))
#define ACTIVATION_BITS(kind) (UINT32_C(0xff) << (kind))

struct activation {
    struct rq_runnable runnable;
    rq_queue *queue;
    enum activation_kind kind;
    bool is_serial; /* a copy of the queue's, whose line a worker does not otherwise need */
};

/* What a queue needs only while it has deadlines, tasks of another class or a hierarchy. All [H].
 */
struct queue_extension {
    struct rq_heap deadlines; /* when records fall due or expire */
    struct rq_list held;      /* DELAYED by a barrier */
    struct rq_list feeders;   /* each is one of .users */
    struct rq_list expired;   /* TAKEN, and waiting for a worker to drop them */
    size_t users;       /* tasks and waiters of another class, a barrier, a driver, a hierarchy */
    rq_qos alarm_qos;   /* the best class among .deadlines since it was last empty */
    bool lingers;       /* the alarm is armed only in case another deadline comes */
    uint8_t lowest_qos; /* of the queue and of every task that it has had meanwhile */
    bool has_barrier;
    bool bell_has_rung;   /* the driver's */
    rq_completions *bell; /* the driver's descriptor, or NULL without a driver */
    struct rq_driver *driver;
    struct member *member; /* or NULL; see hierarchy.h */
    uint32_t concurrency;  /* the queue's own, while it has a driver */
    struct class_part {
        struct activation turn, fired;
        struct rq_alarm alarm;
        size_t boosts; /* ready tasks and waiters that have the queue run in this class */
    } classes[RQ_QOS_END - 1];
};

/*  OPEN -> DESTROYING -> ABANDONED -> FINALIZING -> FINALIZED -> RELEASED
 *          its destroyer   nobody      on_destroyed   activations
 *          waits           waits       runs           are pending */
enum lifecycle {
    OPEN,
    DESTROYING,
    ABANDONED,
    FINALIZING,
    FINALIZED,
    RELEASED
};

/* A shutdown evicts a queue. It has LEFT the runtime once it is quiet, with nothing pending. */
enum residence {
    RESIDENT,
    EVICTED,
    LEFT
};

/* What must wait until the locks are released, because it may make a system call. */
struct deferred {
    struct rq_wakes wakes;
    struct rq_list followers;    /* to notify */
    rq_completions *completions; /* to signal and release */
};

struct rq_queue {
    RQ_OWN_LINE struct queue_tail {
        struct rq_lock lock;
        uint16_t generation; /* [C] the runtime's, when the queue was made */
        atomic_bool solo;    /* [T] a worker may look first; see run.c */
        uint8_t reserved;    /* [T] the index of a bit of .pending that the next post is to send */
        struct rq_fifo_writer fifo; /* [T] */
        uint64_t limit;             /* [T] a post beyond this count takes the slow path */
        uint64_t next_due;          /* [T] and so does one from this time on */
        _Atomic uint16_t poster;    /* [A] hint: the thread that posted last */
        atomic_bool has_arrivals;   /* [T] a worker looks first; see order.c */
        bool takes_delays;          /* [T] one that is due after .next_due may be an arrival */
        uint32_t sample_mask;       /* [A] see sample.h */
    } tail;
    struct rq_built_in_chunk built_in;
    struct activation turn, helper;

    RQ_OWN_LINE struct rq_lock lock; /* the head's; what follows is [H] unless marked */
    uint32_t pending;                /* activations */
    struct rq_fifo_reader fifo;
    uint32_t started;     /* tasks that hold a slot */
    uint32_t runners;     /* those of them that run and have never been suspended */
    uint32_t concurrency; /* slots; 0 while it has a driver */
    uint8_t qos;          /* [C] */
    uint8_t lifecycle;
    bool is_streaming : 1;    /* another thread posted a few tasks while the last ones ran */
    bool deadlines_press : 1; /* one that passes may change which task is next */
    bool paused;
    struct queue_extension *extension;

    size_t ready_records;
    struct rq_list with_slot; /* TAKEN by a free slot of an eager queue, and waiting for a worker */
    struct rq_list drainers, room_waiters;
    struct deferred deferred;
    uint64_t finished;

    uint64_t watchdog_ns; /* [C] */
    uint64_t records_taken;
    size_t dropping;  /* TAKEN to be dropped, and without an outcome yet */
    size_t capacity;  /* [C] or SIZE_MAX */
    size_t drained;   /* tasks that some drainer waits for */
    atomic_uint pins; /* [A] keep it from being finalized; only the supervisor adds without .lock */
    uint8_t residence;
    bool closed;
    uint8_t stack_order; /* [C] of its fibers, or 0 */
    bool eager;          /* [C] */
    struct rq_list destroyer;
    struct rq_list lanes[LANES];

    union { /* the rest are [C] unless marked */
        rq_fn on_drop;
        void (*on_drop_with_fn)(rq_fn fn, void *arg); /* if .drops_with_fn */
    };
    rq_overrun_fn on_overrun;
    void *context;
    rq_fn on_destroyed;
    uint64_t id;

    /* Submitters write this line, so workers seldom touch it. */
    struct rq_list arrivals;    /* [T] records that are in no lane or heap yet */
    uint64_t records_submitted; /* [T] */
    atomic_uint references;     /* [A] keep the memory: the registry's, handles, blocked calls */
    uint32_t place;             /* in the registry */
    _Atomic(void *) counters;   /* [A] its struct counters, or NULL */
    struct rq_stop_source stop; /* [A] */
    uint32_t stuck_slots;       /* [H] its own tasks that wait for room in it */
    uint16_t running_in[LANES]; /* [H] but for LANE_NORMAL; a hint, since it may wrap */
    bool serial : 1, drops_with_fn : 1, keeps_qos : 1;
    uint8_t usual_qos;     /* .qos again, on a line that workers do not write */
    atomic_bool is_member; /* [A] of a hierarchy, for good */
    char name[];
};

static inline int rq_queue_check(const rq_queue *queue)
{
    return rq_check_object(queue, tail.generation, "queue");
}

/* With both locks held these two are exact. With none they are estimates. */
static inline size_t waiting_records(const rq_queue *queue)
{
    uint64_t taken = rq_read_once(&queue->records_taken);
    return rq_max(rq_read_once(&queue->records_submitted), taken) - taken;
}
static inline size_t waiting_count(rq_queue *queue)
{
    uint64_t popped = rq_read_once(&queue->fifo.popped),
             pushed = rq_load_relaxed(&queue->tail.fifo.pushed);
    return waiting_records(queue) + (rq_max(pushed, popped) - popped);
}

static inline uint64_t submitted_count(rq_queue *queue)
{
    return rq_load_relaxed(&queue->tail.fifo.pushed) + rq_read_once(&queue->records_submitted);
}

static inline struct class_part *part_of(const rq_queue *queue, rq_qos qos)
{
    return &queue->extension->classes[qos - 1];
}

static inline struct rq_task *task_of(struct rq_link *link)
{
    return link ? rq_container_of(link, struct rq_task, link) : NULL;
}

static inline const char *name_of(const struct rq_task *task)
{
    return task && task->has_name ? (const char *)&task->extension[task->has_extension] : "";
}

static inline bool is_named(const struct rq_task *task, const char *name)
{
    return task->has_name && !strcmp(name_of(task), name);
}

static inline rq_task_state outcome_of(const struct rq_task *task)
{
    return rq_load_acquire(&task->status) % HOLDS_PLACE; /* pairs with rq_conclude() */
}

/* Whether a task with @status has its outcome, and holds up no other. */
static inline bool is_settled(unsigned status)
{
    return status % HOLDS_PLACE && !(status & HOLDS_PLACE);
}

static inline struct rq_stops stops_in(rq_queue *queue, struct rq_stop_source *own, rq_scope *scope)
{
    return (struct rq_stops){own, scope, scope == &rq_never_scope ? NULL : &queue->stop};
}

/* The scope that the options of a queue's task have named, or NULL. */
static inline rq_scope *scope_of(const struct rq_task *task)
{
    return task->has_extension ? task->extension->scope : NULL;
}

static inline enum task_state state_of(const struct rq_task *task)
{
    return rq_load_relaxed(&task->state);
}

/* The stack that @task needs, or a plain post if that is NULL. */
static inline uint8_t stack_order_for(const rq_queue *queue, const struct rq_task *task)
{
    bool own = task && task->has_extension && queue->stack_order;
    return own ? rq_max(task->extension->stack_order, queue->stack_order) : queue->stack_order;
}

#endif
