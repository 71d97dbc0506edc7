/* tasks.h - the tasks of a target that have started and not ended. */
#ifndef RQ_TOOL_INSPECT_TASKS_H
#define RQ_TOOL_INSPECT_TASKS_H

#include "tool/inspect/survey.h"

struct task {
    const struct rq_strand *strand; /* with .progress, this tells it from all others */
    uint64_t progress;
    const struct rq_watch *watch;
    const struct rq_cpu_context *cpu;
    const struct rq_context *context;
    const rq_task *handle;

    const struct surveyed_queue *queue;   /* or NULL */
    const struct surveyed_worker *worker; /* or NULL if it is on no thread */
    char *name;                           /* or NULL */
    uint64_t id, elapsed_ns, cpu_ns;
    rq_fn function;
    rq_qos qos;
    rq_doing doing;
    bool is_overdue, is_deadlocked;
    int signal; /* or 0: the one that its thread took, and that made the core */

    char waits_on[48];                /* escaped */
    struct rq_awaited awaited;        /* zero unless someone is to blame for its wait */
    uint64_t holder_id, holder_place; /* of a lock */
    const struct task *holder; /* or NULL: the task that it waits for, or that holds its lock */
    bool is_holder;

    const struct rq_frames *frames; /* or NULL; see stacks.h */
};

struct tasks {
    struct task *all; /* in the order of their strands' addresses */
    size_t count;
};

/* Leave @out, which has room for any name, as it is if the task has none. */
void read_handle_name(struct target *target, const rq_task *address, char *out);

/* They refer to @survey, and add to its count of what was unreadable. */
struct tasks tasks_list(struct target *target, struct survey *survey);
void tasks_free(struct tasks *tasks);

/* Return: a strand's park word, as it is when the supervisor is not at the fiber's stack. */
unsigned park_word(const struct rq_strand *copy);

#endif
