/* internal.h - workers, classes and fibers, as only this folder sees them.
 *
 * Fields: [C] constant while the runtime runs   [W] the worker only   [S] the supervisor only
 *         [A] atomic; the comment says who writes it
 *
 * No lock here is shared between classes, and the supervisor waits for none. */
#ifndef RQ_SCHED_CORE_INTERNAL_H
#define RQ_SCHED_CORE_INTERNAL_H

#include "base/list.h"
#include "base/tuning.h"
#include "os/cpu_context.h"
#include "sched/core/run_queue.h"
#include "sched/core/spin.h"
#include "sched/core/worker.h"
#include "uring/sleeper.h"

#include <pthread.h>
#include <ringq/runtime.h>

enum {
    RQ_STACK_ORDERS = 31,
    RQ_POLL_LINE_BITS = 6,
    RQ_SPARE_FIBERS = RQ_TUNED(4, 1)
};

/* It lies at the top of its own stack, and belongs to one class's pool. */
struct fiber {
    struct rq_strand strand;
    struct rq_cpu_context cpu;
    uint8_t leaves_to;         /* what its worker is to do once off the stack; see fiber.c */
    bool is_metered;           /* see rq_meter_cpu() */
    _Atomic uint8_t age;       /* [A] hint: sweeps since it was last suspended; see fiber_pool.c */
    atomic_bool holds_a_stack; /* [A] a raw fiber's, so what lies below .cpu.sp may be in use */
    struct stack_group *group;
    struct rq_alarm timeout;
    struct rq_watch watch;
    uint64_t cpu_offset_ns; /* from its thread's CPU clock to its own */
};

/* The C++ runtime's state for one thread, as the Itanium ABI lays it out. */
struct exceptions {
    void *caught;
    unsigned uncaught;
};

struct worker {
    struct rq_worker published;
    struct class *cls; /* [C] */

    RQ_OWN_LINE struct rq_strand home; /* its thread's own stack */
    struct rq_cpu_context home_cpu;    /* [W] as are the rest of this group */
    struct rq_runnable *handed;        /* passed across a switch of stacks */
    int *errno_location;
    uint64_t float_modes; /* those that its thread began with */
    struct exceptions *exceptions, no_exceptions;
    struct fiber *spares[RQ_SPARE_FIBERS];
    unsigned spare_count;
    unsigned fair_turns; /* how many it has had; see next_in_fairness() */
    struct rq_spin_budget spin;
    uint64_t next_look;                /* at its peers' run queues */
    uint64_t busy_since, turns_before; /* the time and .published.turns when it last found work */
    int cpu;                           /* and the CPU */
    bool polls_first; /* descriptors are likely to be ready when it runs out of work */
    struct rq_watch home_watch;

    RQ_OWN_LINE struct rq_run_queue queue; /* the worker appends; its class takes */
    atomic_bool stalled; /* [A] others should take from .queue; the worker clears it */

    struct rq_alarms timeouts;      /* of the fibers that it has suspended; see timeout.c */
    struct rq_alarm timeouts_alarm; /* stands for them in the class's set */

    RQ_OWN_LINE struct rq_sleeper sleeper;
    _Atomic uint64_t wakes_at; /* [A] worker: the deadline that it sleeps for, as timer owner */
    pthread_t thread;          /* [S] */
};

/* A class's stacks; see fiber_pool.c. */
struct fiber_pool {
    struct rq_lock lock; /* for the class's workers; the supervisor only tries it */
    struct rq_list with_room[RQ_STACK_ORDERS];
    struct rq_chain stackless;            /* runnables that wait for a stack */
    _Atomic(struct stack_group *) newest; /* [A] publishes the list of all groups */
    atomic_bool is_short;                 /* [A] hint: .stackless has some */
    atomic_bool has_surplus;              /* [A] hint: there are stacks to give back */
    uint64_t sweep_at;                    /* [S] */
    struct stack_group *sweeping;         /* [S] the next to look at */
    bool holds_group;                     /* [S] it has that one out of the pool */

    /* These outlast a stop, since the runnable may stay in the class's inbox. */
    atomic_bool retry_is_pending;
    struct rq_runnable retry;
};

/* A class's descriptors; see poller.c. */
struct poller {
    _Atomic(struct rq_poll_set *) set; /* [A] NULL until the first wait */
    atomic_int doorbell;               /* [A] for an owner that has no ring; 0 before .set */
    _Atomic(struct worker *) owner;    /* [A] the idle worker that watches the set */
    atomic_bool is_in_use;             /* [A] set by a wait; the supervisor clears it */
    atomic_bool was_polled;            /* [A] hint from workers; the supervisor clears it */
    atomic_bool rescue_is_pending;
    bool was_unwatched; /* [S] at the last tick */
    struct rq_runnable rescue;
    /* [A] The waits, spread over many lines so that no line is written for each. */
    struct {
        RQ_OWN_LINE atomic_int count;
    } waits[1 << RQ_POLL_LINE_BITS];
};

struct class
{
    /* One line, because a push and a search each use all of these. */
    RQ_OWN_LINE struct rq_inbox inbox;
    atomic_int searching;  /* [A] workers that will look at everything again before they sleep */
    atomic_int pusher_cpu; /* [A] hint: where the latest push from outside came from */
    atomic_int worker_cpu; /* [A] hint: where the latest search ended */

    /* Read on every turn, and seldom written. */
    RQ_OWN_LINE atomic_int awake; /* [A] AWAKE workers */
    atomic_int max_active;        /* [A] supervisor: how many may be awake */
    atomic_int max_helping;       /* [A] supervisor: the same, for taking up helpers */
    atomic_bool stranded;         /* [A] hint: a stalled worker holds runnables */
    atomic_bool wants_worker;     /* [A] a push found no idle worker; the supervisor clears it */
    _Atomic uint64_t long_turns_until; /* [A] hint, or 0: see note_turns() */
    atomic_uint futile_tick; /* [A] hint: the tick in which waking for one runnable failed */
    rq_qos qos;              /* [C] */

    RQ_OWN_LINE struct rq_inbox helper_inbox;
    struct rq_run_queue helpers;

    RQ_OWN_LINE struct rq_alarms alarms;
    _Atomic(struct worker *) timer_owner; /* [A] the idle worker that will wake for the next */

    RQ_OWN_LINE struct fiber_pool fibers;
    RQ_OWN_LINE struct poller poller;

    RQ_OWN_LINE atomic_int threads; /* [A] workers that have not decided to end */
    atomic_int parked;              /* [A] PARKED workers */

    atomic_int slots;        /* [A] supervisor: publishes .workers up to here */
    atomic_int slots_in_use; /* [A] supervisor: those from here on are vacant */

    _Atomic uint64_t idle[RQ_THREADS_MAX / 64]; /* [A] a bit for each IDLE worker, its to write */
    struct worker *workers[RQ_THREADS_MAX];
};

extern RQ_HIDDEN struct class rq_classes[RQ_QOS_END - 1];

static inline struct class *class_of(rq_qos qos)
{
    return &rq_classes[qos - 1];
}

/* The published part comes first, so NULL stays NULL. */
static inline struct worker *worker_of(struct rq_worker *published)
{
    return (struct worker *)published;
}

static inline struct worker *this_worker(void)
{
    return worker_of(rq_current_worker());
}

static inline struct fiber *fiber_of(struct rq_strand *strand)
{
    return rq_container_of(strand, struct fiber, strand);
}

/* How far a search for work or for a worker must go. */
static inline int slots_of(struct class *cls)
{
    return rq_load_acquire(&cls->slots_in_use); /* pairs with rq_pool_start_worker() */
}

#endif
