/* fibers.h - keeps tasks suspended, and makes them change threads. For C and C++. */
#ifndef TESTS_FIBERS_H
#define TESTS_FIBERS_H

#include "support/support.h"

#include <ringq/ringq.h>

#ifdef __cplusplus
extern "C" {
#else
#include "support/native.h"
#endif

/** Like a hold, but its tasks wait in ringq: for a task of a paused queue. */
struct suspension {
    rq_queue *paused;
    rq_task *awaited;
    struct gate entered, left;
};

void suspension_begin(struct suspension *suspension);

/** A task body; its argument is the suspension. */
void stay_suspended(void *arg);

/** Return once @p count more tasks of @p queue have entered. */
void suspend_tasks(rq_queue *queue, struct suspension *suspension, unsigned count);

/** Let the tasks go, and return once all that entered have left. */
void suspension_end(struct suspension *suspension);

/** A fiber of the default class calls these in order. Only ringq's calls touch errno in the second,
 * and the thread that it leaves stays blocked until the third. */
struct move {
    rq_queue *blocker;
    struct hold hold;
    int from;
};
void move_prepare(struct move *move);
void move_to_another_thread(struct move *move);
void move_finish(struct move *move);

#ifdef __cplusplus
}
#endif

#endif
