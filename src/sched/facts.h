/* facts.h - what a task is doing, as far as the supervisor can note it without blocking. */
#ifndef RQ_SCHED_FACTS_H
#define RQ_SCHED_FACTS_H

#include "os/unwind.h"
#include "sched/worker.h"

struct rq_facts {
    rq_overrun overrun; /* without its strings, until rq_facts_complete() */
    struct rq_description about;
    uint64_t noted_at;
    struct rq_worker *worker; /* the thread that the task is on, or NULL if it is on none */
    uint64_t progress;        /* that worker's, at the time */
    char queue_name[RQ_NAME_MAX + 1], task_name[RQ_NAME_MAX + 1];
    char thread_name[RQ_THREAD_NAME_SIZE];
};

/* The supervisor, on each tick, for a worker that it has just examined. */
void rq_facts_sample(struct rq_worker *worker, uint64_t now);

/* Take over .about, while its strings are valid. */
void rq_facts_adopt_description(struct rq_facts *facts);

/* The supervisor, with @watch pinned. It is @fiber's, or else @worker's. */
void rq_facts_note(struct rq_facts *facts, struct rq_watch *watch, struct rq_fiber *fiber,
                   struct rq_worker *worker, bool callback_wanted);

/* The CPU time that @worker has used since the supervisor first saw it at @progress; else 0. */
uint64_t rq_facts_cpu_ns(struct rq_worker *worker, uint64_t progress);

#endif
