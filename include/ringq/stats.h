/* What the runtime's threads are doing. */
#ifndef RINGQ_STATS_H
#define RINGQ_STATS_H

#include <ringq/types.h>

/** Counts of the completions that woke a thread, since the runtime started. */
typedef struct rq_wakeups {
    uint64_t doorbells; /**< another thread had something for it */
    uint64_t timeouts;  /**< its timeout SQE expired */
} rq_wakeups;

typedef struct rq_class_stats {
    int threads; /**< all its workers */
    int idle;    /**< those asleep for want of work */
    int parked;  /**< those whose task is in one of ringq's waits */
    int blocked; /**< those that the supervisor last saw blocked in the kernel */
    rq_wakeups wakeups;
} rq_class_stats;

RQ_API int rq_class_stats_get_sized(rq_qos qos, rq_class_stats *stats, size_t stats_size);

/** Read one class's figures; all are zero while the runtime is stopped. Return: 0 or -EINVAL. */
static inline int rq_class_stats_get(rq_qos qos, rq_class_stats *stats)
{
    return rq_class_stats_get_sized(qos, stats, sizeof *stats);
}

/** What has woken the supervisor, the thread that replaces workers and keeps the watchdog. */
RQ_API rq_wakeups rq_supervisor_wakeups(void);

#endif
