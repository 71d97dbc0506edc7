/* calls.c - the I/O calls: try, wait until the descriptor is ready, and try again.
 * Only a try touches the buffer, and none is in flight during a wait, so a timeout loses nothing.
 */
#include <ringq/io.h>

#include "base/error.h"
#include "io/direct.h"
#include "sched/courier.h"
#include "sched/fiber.h"
#include "sched/park.h"
#include "sched/poller.h"

#define BACKLOG_RETRY_NS RQ_MS(1)

struct call {
    struct rq_transfer transfer;
    enum rq_descriptor descriptor;
    uint64_t deadline;
    struct rq_fiber *fiber; /* or NULL on a thread */
};

static ssize_t explain(ssize_t result)
{
    if (result >= 0)
        return result;
    return rq_fail(-result, result == -ETIMEDOUT
                                ? "the deadline passed, or the connection timed out"
                                : rq_errno_text((int)-result));
}

/* Return: 0 once it is worth trying again. */
static int await_ready(struct rq_fiber *fiber, int fd, int events, uint64_t deadline)
{
    if (rq_has_passed(deadline))
        return -ETIMEDOUT;
    if (fiber) {
        int saved_errno = errno;
        int err = rq_poller_wait(fiber, fd, (unsigned)events, deadline);
        errno = saved_errno;
        if (err == -EPERM) /* a file, which never becomes readier than it is */
            rq_sleep_until(deadline);
        return err == -EPERM ? -ETIMEDOUT : err;
    }
    struct rq_worker *self = rq_this_worker;
    rq_label_wait("a descriptor");
    if (self)
        rq_worker_step_aside(self);
    int result = rq_direct_poll(fd, events, deadline);
    if (self)
        rq_worker_step_back(self);
    return rq_min(result, 0);
}

static int try_once(struct call *call)
{
    int result = -ENOSYS;
    if (call->fiber && call->descriptor != RQ_STREAM)
        result = rq_courier_carry(call->fiber, &call->transfer,
                                  call->descriptor == RQ_FILE ? call->deadline : 0);
    /* io_uring takes a file's O_NONBLOCK at its word, and would never wait for the disk. */
    if (result == -EAGAIN && call->descriptor == RQ_FILE)
        result = -ENOSYS;
    return result == -ENOSYS ? rq_direct_transfer(&call->transfer, call->descriptor) : result;
}

static bool is_not_yet(int result)
{
    return result == -EAGAIN || result == -ECANCELED || result == -EINTR ||
           result == -EINPROGRESS || result == -EALREADY;
}

static int await_next_try(struct call *call, unsigned tries)
{
    enum rq_transfer_kind kind = call->transfer.kind;
    /* Neither a file nor a Unix socket whose listener's backlog is full says when it is ready. */
    if (call->descriptor == RQ_FILE || (kind == RQ_CONNECT && tries > 1)) {
        if (rq_has_passed(call->deadline))
            return -ETIMEDOUT;
        rq_sleep(BACKLOG_RETRY_NS);
        if (call->descriptor == RQ_FILE)
            return 0;
    }
    int events = kind == RQ_RECV || kind == RQ_ACCEPT || kind == RQ_READ ? POLLIN : POLLOUT;
    return await_ready(call->fiber, call->transfer.fd, events, call->deadline);
}

static int perform(struct call *call)
{
    for (unsigned tries = 1;; tries++) {
        int result = try_once(call);
        if (!is_not_yet(result))
            return result == -EISCONN && call->transfer.kind == RQ_CONNECT && tries > 1 ? 0
                                                                                        : result;
        if ((result = await_next_try(call, tries)))
            return result;
    }
}

static ssize_t perform_in_full(struct call *call)
{
    struct rq_transfer *transfer = &call->transfer;
    for (ssize_t total = 0;;) {
        int count = perform(call);
        if (count <= 0)
            return total ? total : count;
        total += count;
        if ((size_t)count >= transfer->size || rq_has_passed(call->deadline) ||
            (transfer->kind == RQ_RECV && rq_direct_has_datagrams(transfer->fd)))
            return total;
        transfer->buffer = (char *)transfer->buffer + count;
        transfer->size -= (size_t)count;
        if (transfer->offset >= 0)
            transfer->offset += count;
    }
}

static struct call call_for(enum rq_transfer_kind kind, int fd, const void *buffer, size_t size,
                            uint64_t deadline)
{
    return (struct call){
        .transfer = {.kind = kind, .fd = fd, .buffer = (void *)buffer, .size = size, .offset = -1},
        .descriptor = RQ_SOCKET,
        .deadline = deadline,
        .fiber = rq_this_fiber()};
}

static ssize_t use_socket(struct call call, int flags)
{
    bool sends = call.transfer.kind == RQ_SEND, polls = flags & MSG_DONTWAIT;
    int fd = call.transfer.fd;
    size_t size = call.transfer.size;
    call.transfer.flags = (flags & ~MSG_WAITALL) | MSG_DONTWAIT | (sends ? MSG_NOSIGNAL : 0);
    if (polls)
        call.deadline = 0;
    struct rq_fiber *fiber = call.fiber;
    /* Right after a send the answer is seldom there, so a first try would be wasted. */
    if (fiber && !sends && !flags && size && fiber->emptied == fd + 1 && fiber->has_sent)
        (void)await_ready(fiber, fd, POLLIN, call.deadline);
    ssize_t result = sends || (flags & MSG_WAITALL) ? perform_in_full(&call) : perform(&call);
    if (fiber) {
        fiber->has_sent = sends && result > 0 && fiber->emptied == fd + 1;
        if (!sends)
            fiber->emptied = !flags && result > 0 && (size_t)result < size ? fd + 1 : 0;
        if (result <= 0 && result != -ETIMEDOUT) /* it is likely to be closed */
            rq_poller_distrust(fd);
    }
    return explain(polls && result == -ETIMEDOUT ? -EAGAIN : result);
}

ssize_t rq_recv(int fd, void *buffer, size_t size, int flags, uint64_t deadline_ns)
{
    if ((flags & MSG_WAITALL) && (flags & MSG_PEEK))
        return rq_fail(EINVAL, "MSG_WAITALL and MSG_PEEK cannot be combined");
    return use_socket(call_for(RQ_RECV, fd, buffer, size, deadline_ns), flags);
}

ssize_t rq_send(int fd, const void *buffer, size_t size, int flags, uint64_t deadline_ns)
{
    return use_socket(call_for(RQ_SEND, fd, buffer, size, deadline_ns), flags);
}

static ssize_t use_any(struct call call, const int64_t *offset)
{
    if (offset && *offset < 0)
        return rq_fail(EINVAL, "the offset is negative");
    int descriptor = rq_direct_classify(call.transfer.fd);
    if (descriptor < 0)
        return explain(descriptor);
    bool reads = call.transfer.kind == RQ_READ;
    if (descriptor == RQ_SOCKET) {
        call.transfer.kind = reads ? RQ_RECV : RQ_SEND;
        if (offset)
            return explain(-ESPIPE);
        return reads && !call.transfer.size ? 0 : use_socket(call, 0);
    }
    call.descriptor = descriptor;
    call.transfer.offset = offset ? *offset : -1;
    return explain(reads ? perform(&call) : perform_in_full(&call));
}

ssize_t rq_read(int fd, void *buffer, size_t size, uint64_t deadline_ns)
{
    return use_any(call_for(RQ_READ, fd, buffer, size, deadline_ns), NULL);
}

ssize_t rq_pread(int fd, void *buffer, size_t size, int64_t offset, uint64_t deadline_ns)
{
    return use_any(call_for(RQ_READ, fd, buffer, size, deadline_ns), &offset);
}

ssize_t rq_write(int fd, const void *buffer, size_t size, uint64_t deadline_ns)
{
    return use_any(call_for(RQ_WRITE, fd, buffer, size, deadline_ns), NULL);
}

ssize_t rq_pwrite(int fd, const void *buffer, size_t size, int64_t offset, uint64_t deadline_ns)
{
    return use_any(call_for(RQ_WRITE, fd, buffer, size, deadline_ns), &offset);
}

int rq_accept(int fd, struct sockaddr *address, socklen_t *length, uint64_t deadline_ns)
{
    if (address && !length)
        return rq_fail(EINVAL, "there is an address to fill in, but its length is NULL");
    struct call call = call_for(RQ_ACCEPT, fd, address, 0, deadline_ns);
    call.transfer.length = length;
    int accepted = perform(&call);
    if (call.fiber && accepted >= 0)
        rq_poller_distrust(accepted);
    return (int)explain(accepted);
}

int rq_connect(int fd, const struct sockaddr *address, socklen_t length, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_CONNECT, fd, address, length, deadline_ns);
    /* This kind succeeds at once or not at all; io_uring would block a thread on a full backlog. */
    if (address && length >= sizeof address->sa_family && address->sa_family == AF_UNIX)
        call.descriptor = RQ_STREAM;
    if (call.fiber)
        rq_poller_distrust(fd);
    return (int)explain(perform(&call));
}

int rq_fsync(int fd, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_FSYNC, fd, NULL, 0, deadline_ns);
    call.descriptor = RQ_FILE;
    return (int)explain(perform(&call));
}

int rq_poll(int fd, int events, uint64_t deadline_ns)
{
    struct rq_fiber *fiber = rq_this_fiber();
    int result = fd < 0 ? -EBADF : 0;
    events &= UINT16_MAX; /* poll()'s; epoll's flags lie above */
    if (fiber)
        fiber->emptied = 0;
    while (!result && !(result = rq_direct_poll(fd, events, 0)))
        result = await_ready(fiber, fd, events, deadline_ns);
    return (int)explain(result);
}
