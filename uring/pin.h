/* pin.h - keeps an open file without taking a descriptor, in the fixed-file table of a ring.
 *
 * These rings carry only requests that complete within their system call. Nobody sleeps on one, so
 * any thread may use it, and nothing is stranded behind a busy worker. */
#ifndef RQ_URING_PIN_H
#define RQ_URING_PIN_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
    RQ_PIN_TABLES = 64
};

struct rq_pin_table {
    pthread_mutex_t lock;     /* a sleeping one, since it is held across system calls */
    struct rq_pin_ring *ring; /* NULL before the first pin, and once io_uring is denied */
    bool is_denied;
    unsigned releasers; /* they use the ring without the lock, and so keep it open */
};

/* Zero is ready for use. */
struct rq_pins {
    struct rq_pin_table tables[RQ_PIN_TABLES];
};

struct rq_pin {
    struct rq_pin_table *table; /* NULL if nothing is pinned */
    unsigned slot;
};

/* Also in a forked child. */
void rq_pins_close(struct rq_pins *pins);

/* Pin the file that @fd names. That fails before Linux 6.8, and where io_uring is denied. */
struct rq_pin rq_pin_take(struct rq_pins *pins, int fd);

/* The file is let go before this returns. */
void rq_pin_release(struct rq_pin *pin);

/* These three return as their system calls do, but with a negative errno; -ENOSYS if io_uring has
 * been denied since. @flags must have MSG_DONTWAIT. */
int rq_pin_recv(const struct rq_pin *pin, void *buffer, size_t size, int flags);
int rq_pin_send(const struct rq_pin *pin, const void *buffer, size_t size, int flags);
int rq_pin_dup(const struct rq_pin *pin);

#endif
