/* poll.c - sleeps in ppoll(), where io_uring is denied. */
#include "base/clock.h"
#include "uring/backend.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

bool rq_poll_sleep(struct rq_ring *ring, uint64_t deadline, int watched_fd)
{
    struct timespec span;
    if (deadline != RQ_FOREVER) {
        uint64_t now = rq_now();
        span = rq_to_timespec(rq_time_until(deadline, now));
    }
    struct pollfd fds[] = {{.fd = ring->bell, .events = POLLIN},
                           {.fd = watched_fd, .events = POLLIN}};
    /* ppoll() would add 50 us of slack. Only for the sleep: tasks and their threads keep theirs. */
    int slack = deadline == RQ_FOREVER ? 0 : prctl(PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL);
    if (slack > 0)
        prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
    int ready = ppoll(fds, RQ_COUNT(fds), deadline == RQ_FOREVER ? NULL : &span, NULL);
    if (slack > 0)
        prctl(PR_SET_TIMERSLACK, (unsigned long)slack, 0UL, 0UL, 0UL);
    if (fds[0].revents) {
        (void)eventfd_read(ring->bell, &(eventfd_t){0});
        rq_add_relaxed(&ring->doorbells, 1);
    } else if (ready == 0) {
        rq_add_relaxed(&ring->timeouts, 1);
    }
    return fds[1].revents;
}
