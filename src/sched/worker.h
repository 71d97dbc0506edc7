/* worker.h - a worker's life, and how a runnable tells it about each task. */
#ifndef RQ_SCHED_WORKER_H
#define RQ_SCHED_WORKER_H

#include "base/clock.h"
#include "sched/dispatch.h"
#include "sched/state.h"

/* Below this, 5% of a limit is less than the supervisor's usual tick. */
#define RQ_SHORT_LIMIT_NS RQ_MS(100)

enum {
    RQ_TASKS_PER_TURN = 256,
    RQ_THREAD_NAME_SIZE = 16
};

/* The body of a worker's thread. The supervisor has counted it as awake and searching. */
void *rq_worker_main(void *worker);

void rq_worker_name(const struct rq_worker *worker, char name[RQ_THREAD_NAME_SIZE]);

void rq_worker_note_short_limit(void);
void rq_worker_await_inspection(struct rq_worker *worker);

/* User code is about to run. @subject describes it and stays valid until rq_task_forget(). */
static inline void rq_task_begin(struct rq_worker *worker, struct rq_subject *subject,
                                 uint64_t limit_ns)
{
    /* All three pair with the supervisor's reads in watchdog.c. */
    rq_release(&worker->subject, subject);
    rq_release(&worker->limit_ns, limit_ns);
    rq_release(&worker->progress, rq_peek(&worker->progress) + 1);
    if (rq_unlikely(limit_ns - 1 < RQ_SHORT_LIMIT_NS) && !rq_peek(&rq_runtime.short_limit_seen))
        rq_worker_note_short_limit();
}

static inline void rq_task_end(struct rq_worker *worker)
{
    if (rq_unlikely(worker->orphaned))
        pthread_exit(NULL); /* the tasks that would follow are the parent's to run */
    rq_release(&worker->progress, rq_peek(&worker->progress) + 1);
}

/* Call after rq_task_end() and then an rq_lock(), whose fence this borrows. From then on the
 * supervisor does not read the subject: it sets .inspected and then reads .progress. */
static inline void rq_task_forget(struct rq_worker *worker)
{
    rq_fence_after_lock();
    if (rq_unlikely(atomic_load(&worker->inspected)))
        rq_worker_await_inspection(worker);
}

/* Whether a runnable that has run @tasks in this turn should push itself again and return. */
static inline bool rq_turn_is_over(struct rq_worker *worker, unsigned tasks)
{
    return rq_unlikely(tasks % RQ_TASKS_PER_TURN == 0 ||
                       worker->tick != rq_peek(&rq_runtime.tick)) &&
           rq_worker_should_yield(worker);
}

#endif
