/* runtime.h - keeps the runtime running for those who use it. */
#ifndef RQ_SCHED_RUNTIME_H
#define RQ_SCHED_RUNTIME_H

#include "sched/state.h"

#include "base/error.h"
#include "os/budget.h"

#include <stdbool.h>

/* Start the runtime if need be, and count one more user. Once it runs this takes no lock.
 * Return: 0, or a negative errno with its cause recorded. */
int rq_runtime_join(void);

/* The program has given that user up; it may still be finishing. */
void rq_runtime_wind_down(void);

/* Both of those, for a caller that leaves again in a moment: a shutdown waits for it. */
int rq_runtime_visit(void);

/* It has finished, and left no runnable or timer behind. */
void rq_runtime_leave(void);

/* What the running runtime found at its start, and whether the program chose a number instead. */
struct rq_budget rq_runtime_budget(bool *overridden);

/* Loose tasks belong to no user, and a shutdown waits for them. A worker counts on lines of its
 * own: it can only be running while the runtime has a user or a loose task. @worker may be NULL. */
int rq_runtime_loose_begin_outside(void);
void rq_runtime_loose_end_outside(void);

static inline int rq_runtime_loose_begin(struct rq_worker *worker)
{
    if (!worker)
        return rq_runtime_loose_begin_outside();
    rq_store_release(&worker->loose_begun, rq_load_relaxed(&worker->loose_begun) + 1);
    return 0;
}

static inline void rq_runtime_loose_end(struct rq_worker *worker)
{
    if (worker) /* pairs with rq_runtime_loose_tasks() */
        rq_store_release(&worker->loose_ended, rq_load_relaxed(&worker->loose_ended) + 1);
    else
        rq_runtime_loose_end_outside();
}

/* Return: 0, or -ESHUTDOWN if a shutdown has got far enough to refuse the caller's new work. */
static inline int rq_runtime_check_serving(void)
{
    uint8_t phase = atomic_load(&rq_runtime.phase);
    if (rq_likely(phase == RQ_SERVING) ||
        (phase == RQ_DRAINING && (rq_current_worker() || rq_thread_locals)))
        return 0;
    return rq_fail(ESHUTDOWN, "the runtime is shutting down");
}

/* The steps of a shutdown. The phase only advances, until the runtime stops. */
int rq_runtime_check_may_stop(void);
bool rq_runtime_enter_phase(enum rq_phase phase); /* Return: whether the runtime is running. */
bool rq_runtime_try_stop(void);                   /* Return: whether it is stopped now. */
uint64_t rq_runtime_loose_tasks(void);
uint64_t rq_runtime_users(void);

/* Check a caller's @object, whose @field has the runtime's generation at its making. @noun is a
 * literal, such as "queue". Gives 0, -EINVAL or -ESTALE. */
#define rq_check_object(object, field, noun)                                           \
    (!(object) ? rq_fail(EINVAL, "the " noun " is NULL")                               \
     : (object)->field != rq_runtime.generation                                        \
         ? rq_fail(ESTALE, "the " noun " belongs to the process that forked this one") \
         : 0)

/* An upper layer's part in giving a forked child a fresh runtime. */
struct rq_fork_hook {
    void (*in_child)(void);
    struct rq_item item;
    atomic_bool added;
};

/* Adding it again does nothing. */
void rq_runtime_add_fork_hook(struct rq_fork_hook *hook);

#endif
