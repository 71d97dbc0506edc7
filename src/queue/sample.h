/* sample.h - follows a task from its submit to its end: one that is timed for the histograms, is
 * traced, or has a limit on its wait. Such a task is queued as a call of rq_sample_run(), with a
 * sample that holds its real function, so that no other task pays for the room. */
#ifndef RQ_QUEUE_SAMPLE_H
#define RQ_QUEUE_SAMPLE_H

#include "queue/internal.h"
#include "sched/task/context.h"

struct sample {
    struct rq_post post;
    uint64_t submitted_at, delay_ns;
    struct wait_limit *limit; /* or NULL */
    int submitter;            /* a thread's id while tracing, else 0 */
    bool is_timed;
};

/* Each submit draws its thread's next number, and is sampled if that is less than the odds. */
extern RQ_HIDDEN RQ_THREAD_LOCAL uint32_t rq_sample_sequence;
extern RQ_HIDDEN _Atomic uint64_t rq_sample_odds;

/* Steps of the golden ratio spread evenly, and fall in with no pattern of the program's. */
static inline bool wants_sample(const rq_queue *queue)
{
    return ((rq_sample_sequence += UINT32_C(0x9e3779b9)) & queue->tail.sample_mask) <
           rq_load_relaxed(&rq_sample_odds);
}

RQ_HIDDEN void rq_sample_run(void *sample);

static inline bool is_sampled(struct rq_post post)
{
    return rq_unlikely(post.fn == rq_sample_run);
}

/* The task's own function and argument. */
static inline struct rq_post real_post(struct rq_post post)
{
    return is_sampled(post) ? ((struct sample *)post.arg)->post : post;
}

/* The runtime is running: take note of whether it traces. */
void rq_samples_prepare(void);

/* Return: the limit on the wait of a task with these options, which then needs a record; or 0. */
uint64_t rq_start_limit_of(const rq_queue *queue, const rq_task_opts *opts);

/* Put a sample on *@post. Return: false if there was no memory for one. */
bool rq_sample_attach(rq_queue *queue, struct rq_post *post, const rq_task_opts *opts);

/* With the lock held: a sampled record has been accepted. */
void rq_sample_accept(struct rq_task *record);

/* Free the sample of a task that starts or will not run. Return: the task's own post, which
 * @record gets back too unless it is NULL. */
struct rq_post rq_sample_detach(struct rq_post post, struct rq_task *record);

/* For the supervisor, while a task keeps @queue from going quiet. If the description has a
 * callback, the queue is not finalized until that has returned. */
void rq_describe_task(rq_queue *queue, const struct rq_task *task, struct rq_description *out);

#endif
