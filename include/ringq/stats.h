/* Statistics of queues and classes: as numbers, for Prometheus, and for a person.
 *
 * No call here takes a queue's lock or waits for a worker, so all work while workers are stuck and
 * none holds one up. The figures of a busy queue are read one after another, and add up exactly
 * only while it is at rest. Counts never fall. */
#ifndef RINGQ_STATS_H
#define RINGQ_STATS_H

#include <ringq/types.h>

#define RQ_HISTOGRAM_BUCKETS 15

/** At most this many combinations of name, class and kind have totals of their own. */
#define RQ_TOTALS_MAX 512

/** The name under which the rest are added up. */
#define RQ_TOTALS_OTHER "(other)"

/** The times of sampled tasks. Each is counted in the first bucket whose bound it does not pass. */
typedef struct rq_histogram {
    uint64_t sum_ns; /**< it wraps at 584 years */
    uint64_t buckets[RQ_HISTOGRAM_BUCKETS];
} rq_histogram;

/** A bucket's bound: 1 us for the first, and four times more for each next; RQ_FOREVER at last. */
RQ_API uint64_t rq_histogram_bound(int bucket);

/**
 * Time one submit in @p one_in from now on, at about 200 ns each, and count each sample once.
 * 0 restores the default, which adapts: it times every task where tasks are few or slow, and down
 * to one in 4096 in a flood. Each sample then counts for all the tasks that it stands for.
 */
RQ_API void rq_stats_set_sampling(uint32_t one_in);

/** For a batch these count units, and for a dispatcher jobs. */
typedef struct rq_task_stats {
    uint64_t submitted;   /**< accepted */
    uint64_t finished;    /**< ran to their end, failed units and jobs included */
    uint64_t dropped;     /**< cancelled or expired */
    uint64_t refused;     /**< submits that failed for want of room or memory, or after a close */
    uint64_t depth;       /**< waiting now, delayed ones included */
    uint64_t running;     /**< started and not ended, suspended ones included */
    uint64_t overruns;    /**< how often a task has passed its limit */
    uint64_t late_starts; /**< tasks that have passed their limit on waiting */
    rq_histogram wait;    /**< from due to started */
    rq_histogram run;     /**< from started to ended */
} rq_task_stats;

/** What a queue is there for. */
typedef enum rq_queue_kind {
    RQ_KIND_QUEUE,
    RQ_KIND_BATCH,
    RQ_KIND_DISPATCHER,
} rq_queue_kind;

typedef struct rq_queue_stats {
    const char *name; /**< lasts as long as the queue, or as the snapshot that this is in */
    uint64_t id;
    rq_qos qos;
    int concurrency; /**< 0 for a serial queue */
    bool paused, closed;
    RQ_PADDING(6);
    rq_task_stats tasks;
    uint64_t completed, failed, expired, cancelled; /**< units or jobs; 0 for a plain queue */
    uint64_t retries;                               /**< times that a job went back to waiting */
    uint64_t oldest_wait_ns; /**< a task that is due has waited at least this long by now */
    uint64_t queue_count;    /**< 1; in totals, how many of their queues exist now */
    rq_queue_kind kind;
    RQ_PADDING(4);
} rq_queue_stats;

/** Counts of what woke a thread, since the runtime started. */
typedef struct rq_wakeups {
    uint64_t doorbells; /**< another thread had something for it */
    uint64_t timeouts;  /**< its deadline came: with a ring, its timeout SQE expired */
} rq_wakeups;

typedef struct rq_class_stats {
    int threads; /**< all its workers */
    int idle;    /**< those asleep for want of work */
    int parked;  /**< those whose task is in one of ringq's waits */
    int blocked; /**< those that the supervisor last saw blocked in the kernel */
    rq_wakeups wakeups;
    rq_task_stats tasks;    /**< of all queues ever created in this class, wherever each task ran */
    uint64_t spawned_ended; /**< spawned tasks that have ever ended on its workers */
    uint64_t oldest_wait_ns; /**< the longest of its queues' */
    uint64_t cpu_ns;         /**< that its workers have ever used */
    uint64_t run_delay_ns;   /**< that they were runnable with no CPU; 0 if /proc does not say */
} rq_class_stats;

RQ_API int rq_queue_stats_get_sized(rq_queue *queue, rq_queue_stats *stats, size_t stats_size);
RQ_API int rq_class_stats_get_sized(rq_qos qos, rq_class_stats *stats, size_t stats_size);

/** Read one queue's figures. Return: 0, -EINVAL or -ESTALE. */
static inline int rq_queue_stats_get(rq_queue *queue, rq_queue_stats *stats)
{
    return rq_queue_stats_get_sized(queue, stats, sizeof *stats);
}

/**
 * Read one class's figures, in a time that grows with the number of queues and workers. Those
 * before `tasks` are zero while the runtime is stopped. Return: 0 or -EINVAL.
 */
static inline int rq_class_stats_get(rq_qos qos, rq_class_stats *stats)
{
    return rq_class_stats_get_sized(qos, stats, sizeof *stats);
}

/** What has woken the supervisor, the thread that replaces workers and keeps the watchdog. */
RQ_API rq_wakeups rq_supervisor_wakeups(void);

/** All of the above. Later versions may add fields, also to what it points to. */
typedef struct rq_snapshot {
    const rq_class_stats *classes[RQ_QOS_END]; /**< indexed by rq_qos */
    const rq_queue_stats *const *queues;       /**< in order of creation */
    size_t queue_count;
    uint64_t overdue; /**< as rq_watchdog_overdue() */
    rq_wakeups supervisor_wakeups;
    /**
     * The sums of all queues that have ever had one name, class and kind. Their `id`,
     * `concurrency`, `paused` and `closed` are zero.
     */
    const rq_queue_stats *const *totals;
    size_t total_count;
} rq_snapshot;

/** Return: 0, -EINVAL or -ENOMEM; after a failure *snapshot is NULL, which the second ignores. */
RQ_API int rq_snapshot_create(rq_snapshot **snapshot);
RQ_API void rq_snapshot_destroy(rq_snapshot *snapshot);

/**
 * A snapshot in Prometheus's text format. *text is for free(), or NULL after a failure.
 * Return: 0, -EINVAL or -ENOMEM.
 */
RQ_API int rq_metrics_text(char **text);

/**
 * The same for a person: a line for each class in use, each queue, and each task that has started,
 * with what it is doing. It lists at most 10,000 suspended tasks, and counts the rest.
 * Blocking: the calling thread, until the supervisor has looked at the tasks.
 */
RQ_API int rq_dump_text(char **text);

#endif
