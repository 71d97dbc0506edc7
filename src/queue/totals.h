/* totals.h - what is left of queues once they are gone, by name, class and kind. The table has a
 * fixed size, and no call takes a lock or allocates. */
#ifndef RQ_QUEUE_TOTALS_H
#define RQ_QUEUE_TOTALS_H

#include <ringq/stats.h>

/* Totals are numbered from 0 up to this. The first few are RQ_TOTALS_OTHER's. */
enum {
    RQ_TOTALS_END = RQ_QOS_END * (RQ_KIND_DISPATCHER + 1) + RQ_TOTALS_MAX
};

/* Add the figures of @more to @sum. */
void rq_stats_add(rq_queue_stats *sum, const rq_queue_stats *more);

/* Return: the number of the total that a live queue with @stats belongs to. */
unsigned rq_total_find(const rq_queue_stats *stats);

/* Keep the last counts of a queue that has left the registry. */
void rq_total_retire(const rq_queue_stats *stats);

/* Return: a bound on the numbers in use so far. */
unsigned rq_totals_end(void);

/* Give @stats the name, class and kind of a total, which last for good.
 * Return: false if the number is not in use. */
bool rq_total_describe(unsigned number, rq_queue_stats *stats);

/* Add the counts of the total's retired queues to @sum. Read them before the registry. */
void rq_total_read_retired(unsigned number, rq_queue_stats *sum);

/* A sum misses a queue that retires while it is being made. Raise its counts to the highest that
 * the total or the class has shown, so that none ever falls. */
void rq_total_keep_rising(unsigned number, rq_queue_stats *sum);
void rq_class_keep_rising(rq_qos qos, rq_queue_stats *sum);

/* In a forked child. */
void rq_totals_forget(void);

/* For a reader outside the process: the table, and the offsets of what it needs in each total. The
 * retired counts are the figures of an rq_queue_stats from .tasks to .retries. */
struct rq_totals_location {
    const void *table;
    size_t stride, is_used, key, name, retired;
};
struct rq_totals_location rq_totals_locate(void);

#endif
