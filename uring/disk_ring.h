/* disk_ring.h - a ring that keeps reads and writes of files in flight. It belongs to the thread
 * that opens it, and its completions appear only while that thread is in rq_disk_ring_run(). */
#ifndef RQ_URING_DISK_RING_H
#define RQ_URING_DISK_RING_H

#include "base/tuning.h"

#include <liburing.h>

enum {
    RQ_DISK_RING_DEPTH = RQ_TUNED(255, 3),
    RQ_DISK_RING_THREADS = 4 /* the most that the kernel starts, for requests that would block */
};

struct rq_disk_ring {
    struct io_uring uring;
    int doorbell;
    bool doorbell_armed;
    unsigned pending; /* added and not yet completed; at most RQ_DISK_RING_DEPTH */
};

/* The caller keeps @doorbell open for as long as the ring. Return: 0 or a negative errno. */
int rq_disk_ring_open(struct rq_disk_ring *ring, int doorbell);

/* With nothing pending. */
void rq_disk_ring_close(struct rq_disk_ring *ring);

/* The number @fd is looked up in the next rq_disk_ring_run(). @tag is not NULL. */
void rq_disk_ring_add(struct rq_disk_ring *ring, bool writes, int fd, void *buffer, unsigned size,
                      uint64_t offset, void *tag);

/* Submit, sleep until something completes or the doorbell rings, and call @complete for each
 * result. Return: false if memory is short or a filter now denies io_uring. Requests that the
 * kernel never saw have then completed with -EAGAIN, and the ring must be closed. */
bool rq_disk_ring_run(struct rq_disk_ring *ring, void (*complete)(void *tag, int result, void *arg),
                      void *arg);

#endif
