/* ring.c - sets up a ring, sleeps on it, and reaps its completions.
 *
 * The kernel counts a sleep in io_uring_enter as iowait and as I/O pressure, unless it is told not
 * to, which Linux allows from 6.15. On older kernels the thread therefore sleeps in ppoll() on the
 * doorbell, which is registered as the ring's eventfd, so that every completion rings it. Either
 * way a deadline is a timeout SQE. */
#include "uring/ring.h"

#include "base/clock.h"
#include "base/lock.h"
#include "os/descriptor.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    DEPTH = 8,
    FEAT_NO_IOWAIT = 1U << 17, /* older headers lack these two */
    ENTER_NO_IOWAIT = 1U << 7,
    REGISTER_SEND_MSG_RING = 31 /* and this, of Linux 6.13 */
};

static bool sleeps_in_enter(const struct rq_ring *ring)
{
    return ring->uring.features & FEAT_NO_IOWAIT;
}

/* The counter is never read: each write completes the poll anew, and 2^64 writes never come. */
static void arm_doorbell(struct rq_ring *ring)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
    io_uring_prep_poll_multishot(sqe, ring->doorbell, POLLIN);
    io_uring_sqe_set_data64(sqe, RQ_TAG_DOORBELL);
    ring->doorbell_armed = true;
}

bool rq_ring_send_wake(const struct rq_ring *ring)
{
    struct io_uring_sqe message = {
        .opcode = IORING_OP_MSG_RING, .fd = ring->uring.ring_fd, .off = RQ_TAG_IGNORED};
    return rq_load_relaxed(&ring->is_usable) && sleeps_in_enter(ring) &&
           io_uring_register((unsigned)-1, REGISTER_SEND_MSG_RING, &message, 1) == 0;
}

static void arm_watch(struct rq_ring *ring, int fd)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
    io_uring_prep_poll_add(sqe, fd, POLLIN);
    io_uring_sqe_set_data64(sqe, RQ_TAG_WATCH);
    ring->watch_armed = true;
}

/* The time is relative, because before Linux 7.1 an absolute one ignores the time namespace.
 * An update fails only if the timeout has just expired; its completion then ends the sleep. */
static void arm_timeout(struct rq_ring *ring, uint64_t deadline, struct __kernel_timespec *span)
{
    struct timespec left = rq_to_timespec(rq_time_until(deadline, rq_now()));
    *span = (struct __kernel_timespec){.tv_sec = left.tv_sec, .tv_nsec = left.tv_nsec};
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
    if (ring->armed_for) {
        io_uring_prep_timeout_update(sqe, span, RQ_TAG_TIMEOUT, 0);
        io_uring_sqe_set_flags(sqe, IOSQE_CQE_SKIP_SUCCESS);
    } else {
        io_uring_prep_timeout(sqe, span, 0, 0);
    }
    io_uring_sqe_set_data64(sqe, ring->armed_for ? RQ_TAG_IGNORED : RQ_TAG_TIMEOUT);
    ring->armed_for = rq_max(deadline, 1);
}

/* Return: how many completions there were. */
static unsigned reap(struct rq_ring *ring)
{
    unsigned head, count = 0;
    struct io_uring_cqe *cqe;
    io_uring_for_each_cqe(&ring->uring, head, cqe)
    {
        if (cqe->user_data == RQ_TAG_DOORBELL) {
            ring->doorbell_armed = cqe->flags & IORING_CQE_F_MORE;
        } else if (cqe->user_data == RQ_TAG_TIMEOUT) {
            ring->armed_for = 0;
            ring->expired = true;
        } else if (cqe->user_data == RQ_TAG_WATCH) {
            ring->watch_armed = false;
        }
        count++;
    }
    io_uring_cq_advance(&ring->uring, count);
    return count;
}

/* io_uring_submit_and_wait(), but for the flag, which liburing 2.3 has no way to pass. */
static int submit_and_wait(struct io_uring *uring)
{
    uring->sq.sqe_head = uring->sq.sqe_tail;
    io_uring_smp_store_release(uring->sq.ktail, uring->sq.sqe_tail); /* pairs with the kernel */
    return io_uring_enter((unsigned)uring->ring_fd, io_uring_sq_ready(uring), 1,
                          IORING_ENTER_GETEVENTS | ENTER_NO_IOWAIT, NULL);
}

/* The kernel lacks memory for a request or room for a completion. That passes. */
static bool waits_out(int result, unsigned *round)
{
    if (result != -EAGAIN && result != -EBUSY && result != -ENOMEM)
        return false;
    rq_back_off(round);
    return true;
}

/* Submit what is queued, call @first to enter the kernel, and reap. Any lasting failure means that
 * the program has installed a seccomp filter since the start. The ring then stays open while its
 * thread runs tasks, because closing it would interrupt one of them some 20 ms later.
 * Return: whether the ring is still usable and nothing has completed. */
static bool enter(struct rq_ring *ring, int (*first)(struct io_uring *))
{
    int result = first(&ring->uring);
    unsigned round = 0, reaped = reap(ring);
    /* The kernel stops after a request that it finds faulty, which then has a completion. */
    while (waits_out(result, &round) || (result > 0 && io_uring_sq_ready(&ring->uring))) {
        result = io_uring_submit_and_get_events(&ring->uring);
        reaped += reap(ring);
    }
    bool refused = io_uring_sq_ready(&ring->uring) || (result < 0 && result != -EINTR);
    if (refused)
        rq_store_relaxed(&ring->is_usable, false);
    return !refused && !reaped;
}

/* io_uring_submit() makes a system call only if there are requests to submit or, as the kernel's
 * TASKRUN flag says, completions to fetch. Fetching them rings the doorbell again, so it is cleared
 * last. A completion whose ring is lost that way is found before the next sleep. */
static bool sleep_in_ppoll(struct rq_ring *ring, int watched_fd)
{
    enum rq_heard heard = RQ_HEARD_DOORBELL;
    if (enter(ring, io_uring_submit)) {
        heard = rq_doorbell_wait(ring->doorbell, watched_fd, RQ_FOREVER);
        enter(ring, io_uring_submit);
    }
    if (heard & RQ_HEARD_DOORBELL)
        rq_doorbell_clear(ring->doorbell);
    return heard & RQ_HEARD_WATCHED;
}

bool rq_ring_sleep(struct rq_ring *ring, uint64_t deadline, int watched_fd)
{
    struct __kernel_timespec span; /* the kernel reads it at submission */
    if (deadline != (ring->armed_for ? ring->armed_for : RQ_FOREVER))
        arm_timeout(ring, deadline, &span);
    if (!sleeps_in_enter(ring))
        return sleep_in_ppoll(ring, watched_fd);
    if (!ring->doorbell_armed)
        arm_doorbell(ring);
    if (watched_fd >= 0 && !ring->watch_armed)
        arm_watch(ring, watched_fd);
    enter(ring, submit_and_wait);
    return watched_fd >= 0 && !ring->watch_armed;
}

#if RQ_TSAN
void AnnotateIgnoreReadsBegin(const char *file, int line); /* GCC has no header for these */
void AnnotateIgnoreReadsEnd(const char *file, int line);
#endif

/* TSan does not see liburing close @fd, so it would hold this use against the number's next owner.
 */
static char *map_unnoted(int fd, off_t part, size_t size)
{
#if RQ_TSAN
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
#endif
    char *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, part);
#if RQ_TSAN
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
#endif
    return address;
}

/* Map a part of the ring again, and move @pointers into it along. The first is its start. */
static void map_again(int fd, off_t part, size_t size, void *const *pointers, size_t count)
{
    char *old, *new = map_unnoted(fd, part, size);
    if (new == MAP_FAILED)
        return;
    memcpy(&old, pointers[0], sizeof old);
    for (size_t i = 0; i < count; i++) {
        char *pointer;
        memcpy(&pointer, pointers[i], sizeof pointer);
        pointer = new + (pointer - old);
        memcpy(pointers[i], &pointer, sizeof pointer);
    }
    munmap(old, size);
}

/* liburing maps by raw system calls, so TSan takes a new ring for whatever was at its address
 * before. It does see the C library's calls. */
static void show_to_tsan(struct io_uring *uring)
{
    struct io_uring_sq *sq = &uring->sq;
    struct io_uring_cq *cq = &uring->cq;
    void *const rings[] = {&sq->ring_ptr,      &sq->khead,  &sq->ktail,     &sq->kring_mask,
                           &sq->kring_entries, &sq->kflags, &sq->kdropped,  &sq->array,
                           &cq->ring_ptr,      &cq->khead,  &cq->ktail,     &cq->kring_mask,
                           &cq->kring_entries, &cq->kflags, &cq->koverflow, &cq->cqes};
    map_again(uring->ring_fd, IORING_OFF_SQ_RING, sq->ring_sz, rings, RQ_COUNT(rings));
    map_again(uring->ring_fd, IORING_OFF_SQES, sq->ring_entries * sizeof *sq->sqes,
              (void *const[]){&sq->sqes}, 1);
}

int rq_uring_init(struct io_uring *uring, unsigned depth, unsigned flags)
{
    int err = io_uring_queue_init(depth, uring, flags);
    if (err)
        return err;
    if (RQ_TSAN)
        show_to_tsan(uring);
    int fd = rq_descriptor_keep(uring->ring_fd);
    uring->ring_fd = uring->enter_ring_fd = rq_max(fd, -1);
    /* A filter may allow set-up, yet deny entering. */
    err = fd < 0 ? fd : io_uring_get_events(uring);
    if (err)
        io_uring_queue_exit(uring);
    return err;
}

static int set_up(struct rq_ring *ring)
{
    struct io_uring *uring = &ring->uring;
    /* Any other kind of ring makes its completions interrupt the tasks' own system calls. */
    int err = rq_uring_init(uring, DEPTH,
                            IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                                IORING_SETUP_TASKRUN_FLAG);
    if (err)
        return err;
    (void)io_uring_ring_dontfork(uring); /* a child never touches it in any case */
    if (!sleeps_in_enter(ring) && (err = io_uring_register_eventfd(uring, ring->doorbell)))
        io_uring_queue_exit(uring);
    return err;
}

int rq_ring_open(struct rq_ring *ring)
{
    if ((ring->doorbell = rq_doorbell_open()) < 0)
        return ring->doorbell;
    int err = set_up(ring);
    if (err) {
        close(ring->doorbell);
        return err;
    }
    ring->armed_for = 0;
    ring->doorbell_armed = ring->watch_armed = ring->expired = false;
    ring->is_open = true;
    rq_store_relaxed(&ring->is_usable, true);
    return 0;
}

void rq_ring_close(struct rq_ring *ring)
{
    if (!ring->is_open)
        return;
    ring->is_open = false;
    rq_store_relaxed(&ring->is_usable, false);
    io_uring_queue_exit(&ring->uring);
    close(ring->doorbell);
}

void rq_ring_forget(struct rq_ring *ring)
{
    if (!ring->is_open)
        return;
    ring->is_open = false;
    rq_store_relaxed(&ring->is_usable, false);
    close(ring->uring.ring_fd);
    close(ring->doorbell);
}
