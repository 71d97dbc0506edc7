/* lifecycle.h - counts the runtime's users, such as queues. It cannot stop while there are any.
 * src/runtime starts and stops it. */
#ifndef RQ_SCHED_CORE_LIFECYCLE_H
#define RQ_SCHED_CORE_LIFECYCLE_H

#include "base/error.h"
#include "sched/core/worker.h"

/* How far rq_shutdown() has got. */
enum rq_phase {
    RQ_SERVING,
    RQ_DRAINING,
    RQ_STOPPING, /* set before the late stop begins, so whoever finds that stop sees this too */
    RQ_DROPPING
};

/* Only src/runtime writes these. */
struct rq_runtime {
    RQ_OWN_LINE uint16_t generation; /* changes in a forked child */
    _Atomic uint8_t phase;           /* an rq_phase */
    atomic_bool stopping;            /* the runtime's threads must end */
};

extern RQ_HIDDEN struct rq_runtime rq_runtime;

/* Start the runtime if need be, and count one more user. Once it runs this takes no lock.
 * Return: 0, or a negative errno with its cause recorded. */
int rq_runtime_join(void);

/* The program has given that user up, though it may still be finishing. */
void rq_runtime_wind_down(void);

/* Both of those, for a caller that leaves again in a moment. A shutdown waits for it. */
int rq_runtime_join_briefly(void);

/* A stop waits for the calling thread, so its thread-locals' destructors must start no runtime. */
void rq_runtime_note_thread_end(void);

/* The user has finished, and left no runnable or alarm behind. */
void rq_runtime_leave(void);

/* A loose task is a spawned one: no queue keeps the runtime running for it, so it is counted
 * itself. A worker counts on its own cache line, and need not check that the runtime runs. */
int rq_runtime_loose_begin_outside(void);
void rq_runtime_loose_end_outside(void);

/* @worker is the caller's, or NULL. Both stores pair with rq_runtime_loose_tasks(). */
static inline int rq_runtime_loose_begin(struct rq_worker *worker)
{
    if (!worker)
        return rq_runtime_loose_begin_outside();
    rq_store_release(&worker->loose_begun, rq_load_relaxed(&worker->loose_begun) + 1);
    return 0;
}

static inline void rq_runtime_loose_end(struct rq_worker *worker)
{
    if (worker)
        rq_store_release(&worker->loose_ended, rq_load_relaxed(&worker->loose_ended) + 1);
    else
        rq_runtime_loose_end_outside();
}

uint64_t rq_runtime_loose_tasks(void);

/* Return: 0, or -ESHUTDOWN if a shutdown has got far enough to refuse the caller's new work. */
static inline int rq_runtime_check_serving(void)
{
    uint8_t phase = atomic_load(&rq_runtime.phase);
    if (rq_likely(phase == RQ_SERVING) ||
        (phase != RQ_DROPPING && (rq_current_worker() || rq_current_strand()->context)))
        return 0;
    return rq_fail(ESHUTDOWN, "the runtime is shutting down");
}

/* Work that a shutdown would have finished, had its deadline been later. */
enum rq_cut_off {
    RQ_CUT_OFF_TASKS,
    RQ_CUT_OFF_UNITS,
    RQ_CUT_OFF_JOBS,
    RQ_CUT_OFF_KINDS
};

/* Whoever drops such work counts it, before it leaves the runtime. Neither call takes a lock. */
void rq_note_cut_off(enum rq_cut_off kind, uint64_t count);

/* Return: the count since the last call. */
uint64_t rq_take_cut_off(enum rq_cut_off kind);

/* Check a caller's @object, whose @field has the runtime's generation at its making. @noun is a
 * literal, such as "queue". Gives 0, -EINVAL or -ESTALE. */
#define rq_check_object(object, field, noun)                                           \
    (rq_unlikely(!(object)) ? rq_fail(EINVAL, "the " noun " is NULL")                  \
     : rq_unlikely((object)->field != rq_runtime.generation)                           \
         ? rq_fail(ESTALE, "the " noun " belongs to the process that forked this one") \
         : 0)

bool rq_runtime_is_running(void);

/* The rest are for src/runtime, under its lock. */
bool rq_runtime_try_join(void);     /* Return: false if it is not running. */
void rq_runtime_open(void);         /* It has been started. */
bool rq_runtime_try_to_close(void); /* Return: whether it had no work, and now takes no more. */
uint64_t rq_runtime_users(void);
bool rq_runtime_has_open_users(void); /* those that have not wound down */
void rq_runtime_forget_users(void);   /* in a forked child */

#endif
