/* sample.h - follows a task from its submit to its end: one that is timed for the histograms, is
 * traced, or has a limit on its wait. Such a task is queued as a call of rq_sample_run(), with a
 * sample that holds its real function, so that no other task pays for the room. */
#ifndef RQ_QUEUE_SAMPLE_H
#define RQ_QUEUE_SAMPLE_H

#include "queue/internal.h"
#include "sched/core/ticker.h"
#include "sched/task/context.h"

struct sample {
    struct rq_post post;
    uint64_t submitted_at, delay_ns;
    struct wait_limit *limit; /* or NULL */
    int submitter;            /* a thread's id while tracing, else 0 */
    uint32_t weight;          /* how many tasks it counts for */
    struct timings *timings;  /* its queue's, if it is timed */
    bool is_record;           /* it is timed, and has been accepted as a record */
    struct rq_heap_node node; /* then in .timings, under their lock */
};

/* Each submit draws its thread's next number, and is sampled if that is less than the thread's odds
 * or the process's. The thread's are certain at first and halve every few samples, and they start
 * over at each tick of the supervisor. So a thread spends about the same time on samples at any
 * rate of work. */
struct rq_sampler {
    uint32_t number;
    unsigned tick, samples; /* since that tick */
    uint64_t odds;
};
extern RQ_HIDDEN RQ_THREAD_LOCAL struct rq_sampler rq_sampler;
extern RQ_HIDDEN _Atomic uint64_t rq_sample_odds;

/* The values of a queue's .sample_mask. The first two have every task sampled. */
#define MASK_WITH_LIMIT 0 /* it has a limit on waiting; this never changes */
#define MASK_SLOW 1       /* its latest sample ran so long that the cost of one does not matter */
#define MASK_USUAL UINT32_MAX

/* Steps of the golden ratio spread evenly, and fall in with no pattern of the program's. */
static inline bool wants_sample(const rq_queue *queue)
{
    uint32_t number =
        (rq_sampler.number += UINT32_C(0x9e3779b9)) & rq_read_once(&queue->tail.sample_mask);
    return number < rq_load_relaxed(&rq_sample_odds) || number < rq_sampler.odds ||
           rq_sampler.tick != rq_load_relaxed(&rq_ticker.tick);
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

/* Put a sample on *@post, if it needs one. Return: false if there was no memory for one. */
bool rq_sample_attach(rq_queue *queue, struct rq_post *post, const rq_task_opts *opts);

/* A sampled plain post is about to be made. Afterwards the queue may be gone. */
void rq_sample_mark(rq_queue *queue, struct rq_post post);

/* With the lock held: a sampled record has been accepted. */
void rq_sample_accept(struct rq_task *record);

/* Free the sample of a task that starts or will not run. Return: the task's own post, which
 * @record gets back too unless it is NULL. */
struct rq_post rq_sample_detach(struct rq_post post, struct rq_task *record);

/* For the supervisor, while a task keeps @queue from going quiet. If the description has a
 * callback, the queue is not finalized until that has returned. */
void rq_describe_task(rq_queue *queue, const struct rq_task *task, struct rq_description *out);

#endif
