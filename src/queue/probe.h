/* probe.h - follows a task from its submit to its end: one that is sampled, traced, or has a limit
 * on its wait. Such a task is queued as a mark and its probe, so no other pays for the room. */
#ifndef RQ_QUEUE_PROBE_H
#define RQ_QUEUE_PROBE_H

#include "queue/scope.h"

struct rq_probe {
    struct rq_post post;
    uint64_t submitted_at, delay_ns;
    struct rq_wait_limit *limit; /* or NULL */
    int submitter;               /* a thread's id while tracing, else 0 */
    bool sampled;
};

/* Each submit throws its thread's die, and is probed if that shows less than the odds. */
extern RQ_HIDDEN RQ_THREAD_LOCAL uint32_t rq_probe_die;
extern RQ_HIDDEN _Atomic uint64_t rq_probe_odds;

/* Steps of the golden ratio spread evenly, and fall in with no pattern of the program's. */
static inline bool rq_wants_probe(const rq_queue *queue)
{
    return ((rq_probe_die += UINT32_C(0x9e3779b9)) & queue->tail.die_mask) <
           rq_load_relaxed(&rq_probe_odds);
}

/* The function of a probed task's post, whose argument is the probe. It is never called. */
RQ_HIDDEN void rq_probe_mark(void *probe);

static inline bool rq_is_probed(struct rq_post post)
{
    return rq_unlikely(post.fn == rq_probe_mark);
}

/* The runtime is running: take note of whether it traces. */
void rq_probes_prepare(void);

/* Whether a task with these options has a limit on its wait, and so needs a record. */
bool rq_has_start_limit(const rq_queue *queue, const rq_task_opts *opts);

/* Put a probe on *@post. Return: false if there was no memory for one. */
bool rq_probe_attach(rq_queue *queue, struct rq_post *post, const rq_task_opts *opts);

/* With the lock held: a probed record has been accepted. */
void rq_probe_accept(struct rq_task *record);

/* The task will not run. Return: its own post, which @record gets back too unless it is NULL. */
struct rq_post rq_probe_detach(struct rq_post post, struct rq_task *record);

/* Run the task of @scope, between rq_task_begin() and rq_task_end(). */
void rq_probe_run(struct rq_scope *scope, struct rq_post post);

/* The same for a task that may have no probe. */
static RQ_ALWAYS_INLINE void rq_run_post(rq_queue *queue, struct rq_scope *scope,
                                         struct rq_post post)
{
    if (rq_is_probed(post))
        rq_probe_run(scope, post);
    else
        rq_call_task(queue, post);
}

#endif
