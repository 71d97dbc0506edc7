/* deadlines.h - the times at which a queue's records fall due or expire. Zero is empty.
 *
 * Most timeouts are cancelled soon after they are armed. So once a queue has many deadlines, a far
 * delay first stands in an unsorted list, and reaches the heap only if it lasts. Every delay in the
 * list is due at least RQ_SORT_LEAD_NS after .sort_at, and has room reserved in the heap. */
#ifndef RQ_QUEUE_DEADLINES_H
#define RQ_QUEUE_DEADLINES_H

#include "base/heap.h"
#include "base/list.h"

/* Sorting a delay is quicker than arming it, so the list is sorted in less time than it took to
 * fill. That is this long at most. */
#define RQ_SORT_LEAD_NS RQ_TUNED(RQ_MS(50), RQ_US(200))

struct rq_task;

struct rq_deadlines {
    struct rq_heap heap;
    struct rq_list unsorted;
    uint64_t sort_at; /* or 0; it stays when the list is emptied by cancels, to spare the alarm */
};

static inline size_t rq_deadline_count(const struct rq_deadlines *deadlines)
{
    return deadlines->heap.count + deadlines->heap.reserved;
}

/* Until then, none passes and none needs sorting. */
static inline uint64_t rq_deadlines_next(const struct rq_deadlines *deadlines)
{
    uint64_t earliest = rq_heap_earliest(&deadlines->heap);
    return deadlines->sort_at ? rq_min(earliest, deadlines->sort_at) : earliest;
}

/* Add a DELAYED record for its .due. Return: 0 or -ENOMEM. */
int rq_deadlines_add_delay(struct rq_deadlines *deadlines, struct rq_task *task, uint64_t now);

void rq_deadlines_remove(struct rq_deadlines *deadlines, struct rq_task *task);

/* Sort some of the list if it is time to, and all of it if any there could be due. */
void rq_deadlines_sort(struct rq_deadlines *deadlines, uint64_t now);

#endif
