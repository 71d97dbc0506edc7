/* deadlines.c - moves delays through the unsorted list and into the heap. */
#include "queue/deadlines.h"

#include "queue/state.h"

enum {
    SMALL_HEAP = RQ_TUNED(32, 2), /* costs less than the wake-up that sorting takes */
    SORT_BATCH = RQ_TUNED(256, 2) /* bounds the time under the lock */
};

int rq_deadlines_add_delay(struct rq_deadlines *deadlines, struct rq_task *task, uint64_t now)
{
    uint64_t sort_at = deadlines->sort_at ? deadlines->sort_at : now + RQ_SORT_LEAD_NS;
    if (task->due < sort_at + RQ_SORT_LEAD_NS || now >= sort_at ||
        rq_deadline_count(deadlines) < SMALL_HEAP)
        return rq_heap_add(&deadlines->heap, &task->node, task->due);
    if (rq_heap_reserve(&deadlines->heap))
        return -ENOMEM;
    deadlines->sort_at = sort_at;
    rq_list_append(&deadlines->unsorted, &task->link);
    return 0;
}

void rq_deadlines_remove(struct rq_deadlines *deadlines, struct rq_task *task)
{
    if (task->node.place) {
        rq_heap_remove(&deadlines->heap, &task->node);
    } else {
        rq_list_remove(&deadlines->unsorted, &task->link);
        rq_heap_unreserve(&deadlines->heap);
    }
    if (!rq_deadline_count(deadlines))
        deadlines->sort_at = 0;
}

void rq_deadlines_sort(struct rq_deadlines *deadlines, uint64_t now)
{
    if (now < deadlines->sort_at)
        return;
    size_t most = now < deadlines->sort_at + RQ_SORT_LEAD_NS ? SORT_BATCH : SIZE_MAX;
    for (; most && deadlines->unsorted.first; most--) {
        struct rq_task *task = rq_task_of(deadlines->unsorted.first);
        rq_list_remove(&deadlines->unsorted, &task->link);
        rq_heap_add_reserved(&deadlines->heap, &task->node, task->due);
    }
    if (!deadlines->unsorted.first)
        deadlines->sort_at = 0;
}
