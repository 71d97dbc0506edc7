/* doorbell.h - an eventfd that wakes a thread. */
#ifndef RQ_URING_DOORBELL_H
#define RQ_URING_DOORBELL_H

#include <stdint.h>

enum rq_heard {
    RQ_HEARD_NOTHING = 0,
    RQ_HEARD_DOORBELL = 1,
    RQ_HEARD_WATCHED = 2
};

/* Return: a descriptor, for close(), or a negative errno. */
int rq_doorbell_open(void);

/* It stays rung until it is cleared. */
void rq_doorbell_ring(int doorbell);
void rq_doorbell_clear(int doorbell);

/* Wait until it is rung or @watched_fd, which may be -1, is readable. A signal ends the wait, and
 * so does the passing of @span_ns, which may be RQ_FOREVER. */
enum rq_heard rq_doorbell_wait(int doorbell, int watched_fd, uint64_t span_ns);

#endif
