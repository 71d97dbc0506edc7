/* state.h - the runtime, its classes and their workers.
 *
 * Fields: [C] constant while the runtime runs   [W] the worker only   [S] the supervisor only
 *         [A] atomic; the comment says who writes it
 *
 * No lock here is shared between classes, and the supervisor waits for none. */
#ifndef RQ_SCHED_STATE_H
#define RQ_SCHED_STATE_H

#include "base/error.h"
#include "base/heap.h"
#include "sched/fiber_state.h"
#include "sched/runlist.h"
#include "sched/spin.h"
#include "uring/sleeper.h"

#include <pthread.h>
#include <ringq/runtime.h>

/*  VACANT --supervisor starts a thread--> AWAKE <--> IDLE    asleep for want of work
 *    ^                                     |  ^
 *    +--supervisor notes it-- ENDED <------+  +----> PARKED  its task is in a ringq wait */
enum rq_activity {
    RQ_VACANT,
    RQ_AWAKE,
    RQ_IDLE,
    RQ_PARKED,
    RQ_ENDED
};

/* What the supervisor has seen of a worker. */
struct rq_sighting {
    uint64_t progress, turns;
    uint64_t cpu_ns;      /* at the last sample, or 0 if that did not read it */
    uint64_t task_cpu_ns; /* the first such reading in this task, or 0 */
    bool blocked;
    unsigned give_ups; /* how many of this task's waits the supervisor has ended */
    struct rq_cpu_mark {
        uint64_t at, cpu_ns;
    } runnable[2];       /* the task has not been seen asleep since these; the older first */
    uint64_t listed_for; /* the progress at which a roll call has listed it */
};

/* The C++ runtime's state for one thread, as the Itanium ABI lays it out. */
struct rq_exceptions {
    void *caught;
    unsigned uncaught;
};

/* How long nothing may move, for want of a thread or a stack, before a wait is given up. */
#define RQ_GIVE_UP_AFTER_NS RQ_MS(500)

/* See poller.c. */
struct rq_poller {
    _Atomic(struct rq_poll_set *) set;     /* [A] NULL until the first wait */
    _Atomic(struct rq_worker *) watcher;   /* [A] the idle worker whose ring polls the set */
    atomic_int doorbell;                   /* [A] for a watcher with no ring; 0 before .set */
    atomic_int waiting;                    /* [A] fibers */
    atomic_bool was_polled, was_neglected; /* [A] hints from workers; the supervisor clears them */
    atomic_bool rescue_is_out; /* [A] */
    bool was_unwatched;                      /* [S] at the last tick */
    uint64_t hand_over_until;      /* [S] */
    struct rq_runnable rescue;
};

/* See round.h. */
struct rq_round {
    uint64_t began, first_turn; /* .began is 0 between rounds */
    uint64_t turn_ns;           /* the mean of the last round */
};

/* Something that an upper layer has given the running task. It is told when the task ends. */
struct rq_keepsake {
    void (*on_end)(struct rq_keepsake *self);
};

/* A worker's struct is never freed, because late wakers may still look at its ring. */
struct rq_worker {
    struct rq_watch watch;
    void *locals; /* [W] the running task's, for upper layers; it goes with a suspended one */
    struct rq_keepsake *keepsake; /* [W] or NULL; it goes along too */
    struct rq_traced *traced;     /* [W] likewise */
    struct rq_fiber *fiber;       /* [W] the one that it is on, or NULL at home */
    bool resumed;                 /* [W] its task has been suspended before */
    bool orphaned;                /* [W] its task forked, and this is the child */
    unsigned tick;                /* [W] the runtime's tick when it last played fair */
    unsigned rota;                /* [W] whose turn it is when it plays fair */
    struct rq_spin_habit habit;   /* [W] */
    struct rq_class *cls;         /* [C] */
    rq_qos qos;                   /* [C] its class's */
    int index;                    /* [C] */

    struct rq_cpu_context home; /* [W] as are the rest of this group */
    struct rq_runnable *handed; /* across a switch */
    int *errno_location;
    uint64_t float_modes; /* those that its thread began with */
    struct rq_exceptions *exceptions, no_exceptions;
    struct rq_fiber *spares[RQ_SPARE_FIBERS];
    unsigned spare_count;
    _Atomic uint64_t fibers_begun, fibers_ended; /* tasks with a watch of their own; others peek */

    _Atomic uint64_t loose_begun, loose_ended; /* [A] worker: see runtime.h */
    _Atomic uint64_t spawned_ended;            /* [A] worker: for statistics */
    struct rq_deque *deque;                    /* [W] its spawned tasks, or NULL */
    unsigned crew_rota;                        /* [W] as .rota, for spawned tasks */
    struct rq_round round; /* [W] */
    bool polls_first;      /* [W] descriptors are likely to be ready when it runs out of work */

    RQ_OWN_LINE struct rq_runlist runlist; /* the worker appends; its class takes */
    _Atomic uint64_t turns;                /* [A] worker: runnables begun */
    _Atomic uint64_t helper_turn;          /* [A] worker: the latest of those that was a helper */
    atomic_bool stalled; /* [A] others should take from .runlist; the worker clears it */

    RQ_OWN_LINE _Atomic(enum rq_activity) activity; /* [A] see the diagram */
    atomic_int tid;                                 /* [A] worker; 0 without a thread */
    clockid_t cpu_clock;                            /* the worker sets it before .tid */
    bool detached;                /* likewise, before ENDED: it need not be joined */
    atomic_bool must_give_up;     /* [A] supervisor: end the wait, -EAGAIN */
    _Atomic uint64_t keeps_until; /* [A] worker: what it wakes for as keeper */
    struct rq_sleeper sleeper;
    pthread_t thread;        /* [S] */
    bool starting;           /* [S] its thread has not been seen to get a ring yet */
    struct rq_sighting seen; /* [S] */
};

enum {
    RQ_IDLE_WORDS = RQ_THREADS_MAX / 64,
    RQ_LOOK_AHEAD = 4
};

struct rq_class {
    /* One line, because a push and a search each use all of these. */
    RQ_OWN_LINE struct rq_inbox inbox;
    atomic_int searching;  /* [A] workers that will look at everything again before they sleep */
    atomic_int pusher_cpu; /* [A] hint: where the latest push from outside came from */
    atomic_int worker_cpu; /* [A] hint: where the latest search ended */

    /* Read on every turn, and seldom written. */
    RQ_OWN_LINE atomic_int awake; /* [A] AWAKE workers */
    atomic_int allowance;         /* [A] supervisor: how many may be awake */
    atomic_int helper_allowance;  /* [A] supervisor: the same, for taking up helpers */
    atomic_bool stranded;         /* [A] hint: a stalled worker holds runnables */
    atomic_bool wants_worker;     /* [A] a push found no idle worker; the supervisor clears it */
    atomic_bool hands_over_watch; /* [A] supervisor: see rq_poller_tend() */
    atomic_uint futile_tick;      /* [A] hint: the tick in which waking for one runnable failed */
    rq_qos qos;                   /* [C] */

    RQ_OWN_LINE struct rq_inbox helper_inbox;
    struct rq_runlist helpers;

    RQ_OWN_LINE struct rq_lock timer_lock;
    struct rq_heap timers;
    uint64_t timers_armed;
    struct rq_alarm *shared_timer; /* the latest, while it is armed */
    uint64_t shared_deadline;
    struct rq_alarm *latest_sharers[RQ_LOOK_AHEAD]; /* of that one, by their count */
    _Atomic uint64_t next_deadline;                 /* [A] a copy of the heap's earliest time */
    _Atomic(struct rq_worker *) keeper; /* [A] the idle worker whose timeout SQE stands for it */

    RQ_OWN_LINE struct rq_fiber_pool fibers;
    RQ_OWN_LINE struct rq_poller poller;
    _Atomic(struct rq_worker *) minder; /* [A] hint: see round.h */
    atomic_bool minder_is_brisk;        /* [A] hint: it has begun a round since the last tick */

    RQ_OWN_LINE atomic_int threads; /* [A] workers that have not decided to end */
    atomic_int parked;              /* [A] PARKED workers */
    atomic_int blocked;             /* [A] supervisor: AWAKE ones asleep in the kernel */
    atomic_int nice;                /* [A] supervisor */
    atomic_int slots;               /* [A] supervisor: publishes .workers up to here */
    bool in_use;                    /* [S] it has had a worker */
    uint64_t last_finish;           /* [S] when one of its tasks was last seen to have ended */
    uint64_t last_task_seen;        /* [S] when one was last seen running or ended */
    uint64_t starved_since;         /* [S] when starting a worker began to fail, or 0 */
    _Atomic uint64_t idle[RQ_IDLE_WORDS]; /* [A] a bit for each IDLE worker, which it writes */
    struct rq_worker *workers[RQ_THREADS_MAX];
};

/* A thread of the runtime's that runs no tasks. */
struct rq_service {
    struct rq_sleeper sleeper;
    pthread_t thread;
    atomic_bool is_open; /* [A] the thread: its ring is */
};

/* How far rq_shutdown() has got. */
enum rq_phase {
    RQ_SERVING,
    RQ_DRAINING,
    RQ_DROPPING
};

struct rq_runtime {
    RQ_OWN_LINE atomic_uint tick; /* [A] supervisor: changes every few milliseconds of work */
    uint16_t generation;          /* changes in a forked child */
    _Atomic uint8_t phase;        /* [A] an rq_phase; it changes under runtime.c's lock */
    atomic_bool stopping;         /* [A] the threads must end */
    atomic_bool dormant;          /* [A] supervisor: it has stopped ticking */
    atomic_uint pace_wanted;      /* [A] anyone sets an rq_pace, the supervisor clears it */
    atomic_uint pace_heard;       /* [A] supervisor: those that nobody need ask for yet */
    _Atomic uint64_t wakes_at;    /* [A] supervisor: when it next looks */
    rq_config config;             /* [C] with the defaults filled in */
    bool use_uring;               /* [C] */
    int uring_refusal;            /* [C] the negative errno that the supervisor got, or 0 */

    RQ_OWN_LINE atomic_bool alerted; /* [A] anyone sets it, the supervisor clears it */
    struct rq_service supervisor, reporter;
    struct rq_class classes[RQ_QOS_END - 1];
};

extern RQ_HIDDEN struct rq_runtime rq_runtime;

/* The calling thread's worker, or NULL. */
extern RQ_HIDDEN RQ_THREAD_LOCAL struct rq_worker *rq_this_worker;

/* What .locals is to a worker, for any other thread. It is set while ringq calls back. */
extern RQ_HIDDEN RQ_THREAD_LOCAL void *rq_thread_locals;

/* rq_this_worker, for a function that may already have been suspended. */
struct rq_worker *rq_current_worker(void);

static inline bool rq_worker_is_in_task(struct rq_worker *worker)
{
    return rq_load_relaxed(&worker->watch.progress) % 2;
}

static inline struct rq_class *rq_class_of(rq_qos qos)
{
    return &rq_runtime.classes[qos - 1];
}

static inline bool rq_qos_is_valid(rq_qos qos)
{
    return (unsigned)qos < RQ_QOS_END;
}

/* For an option, which may be unset. Both return 0 or -EINVAL. */
static inline int rq_check_qos_option(rq_qos qos)
{
    return rq_qos_is_valid(qos)
               ? 0
               : rq_failf(EINVAL, "qos is %d, which is no class (RQ_QOS_*)", (int)qos);
}

static inline int rq_check_class(rq_qos qos)
{
    return qos ? rq_check_qos_option(qos)
               : rq_fail(EINVAL, "qos is RQ_QOS_UNSET, which is no class");
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the first arguments are declared, not evaluated */

/* The highest class first. */
#define rq_each_class(cls)                                           \
    for (struct rq_class *cls = rq_runtime.classes + RQ_QOS_END - 1; \
         cls != rq_runtime.classes && (cls--, true);)

/* Every slot, vacant ones too. */
#define rq_each_worker(worker, cls)                                                              \
    for (struct rq_worker **at_ = (cls)->workers, **end_ = at_ + rq_load_acquire(&(cls)->slots), \
                          *worker;                                                               \
         at_ != end_ && (worker = *at_, true); at_++)

/* NOLINTEND(bugprone-macro-parentheses) */

/* Unfinished tasks that are, or have been, suspended. It is exact only while no worker is awake. */
static inline int64_t rq_suspended_tasks(void)
{
    uint64_t count = 0;
    rq_each_class (cls) /* a task may end in another class */
        rq_each_worker (worker, cls)
            count +=
                rq_load_relaxed(&worker->fibers_begun) - rq_load_relaxed(&worker->fibers_ended);
    return (int64_t)count;
}

#endif
