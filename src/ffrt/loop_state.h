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

enum {
    REMEMBERED_TIMERS = 1 << 16
};

struct loop {
    rq_queue *queues[STOP];
    rq_driver *drivers[STOP];
    int epoll_fd, stop_fd;
    atomic_bool stopped; /* written under the lock; the runner's load pairs with that */

    rq_mutex lock; /* guards the rest */
    struct rq_ffrt_table watches, timers;
    /* A bit for each of the latest timers that has not been stopped. An expired one leaves .timers,
     * but its first stop must still succeed. */
    uint64_t unstopped[REMEMBERED_TIMERS / 64];
    uint32_t watches_made;
    bool running, destroyed;
};

#endif
