/* survey.h - a target's classes, workers and queues, as rq_snapshot_create() would give them. */
#ifndef RQ_TOOL_INSPECT_SURVEY_H
#define RQ_TOOL_INSPECT_SURVEY_H

#include "tool/inspect/target.h"

struct surveyed_queue {
    rq_queue_stats stats;
    const rq_queue *address;
    uint32_t place;
    uint16_t generation;
    struct surveyed_queue *next; /* among the latecomers */
    char name[];
};

struct surveyed_worker {
    const struct worker *address;
    rq_qos qos;
    int index, tid;
    struct thread_state thread;
};

struct survey {
    rq_snapshot snapshot; /* without .totals and the wake-ups */
    uint64_t now, watch_now;
    rq_class_stats classes[RQ_QOS_END];
    rq_queue_stats totals[RQ_TOTALS_END]; /* each keeps its place from one survey to the next */
    struct surveyed_queue **queues;       /* in the order of their addresses */
    struct surveyed_queue *latecomers;    /* see survey_queue_now() */
    struct surveyed_worker *workers;      /* those with a thread, likewise */
    size_t worker_count;
    const struct stack_group *newest_groups[RQ_QOS_END];
    size_t unreadable; /* records that were missing or made no sense */
};

/* Return: NULL if the target has ended, or its root leads nowhere. */
struct survey *survey_take(struct target *target);
void survey_free(struct survey *survey);

/* Both return NULL if the survey has none at @address. */
const struct surveyed_queue *survey_queue_at(const struct survey *survey, const void *address);
const struct surveyed_worker *survey_worker_at(const struct survey *survey, const void *address);

/* The queue that is at @address now, which may have been made since the survey; or NULL. */
const struct surveyed_queue *survey_queue_now(struct target *target, struct survey *survey,
                                              const rq_queue *address);

static inline int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

#endif
