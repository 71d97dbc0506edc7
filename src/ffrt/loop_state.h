/* loop_state.h - a loop, which its timers share. */
#ifndef RQ_FFRT_LOOP_STATE_H
#define RQ_FFRT_LOOP_STATE_H

#include "table.h"

#include <ringq/ringq.h>
#include <stdatomic.h>

/* An event's data is one of these, or else a watch's tag. */
enum source {
    TASKS,
    TIMERS,
    STOP,
};

struct loop {
    rq_queue *queues[STOP];
    rq_driver *drivers[STOP];
    int epoll_fd, stop_fd;
    atomic_bool stopped; /* written under the lock; the runner's load pairs with that */

    rq_mutex lock; /* guards the rest */
    struct rq_ffrt_table watches, timers;
    uint32_t watches_made;
    bool running, destroyed;
};

/* For an entry of .timers. */
void rq_ffrt_loop_timer_free(void *timer);

#endif
