/* transfer.c - makes each kind of system call return at once when its descriptor is not ready. */
#include "io/transfer.h"

#include "base/clock.h"
#include "sched/task/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    TERMINAL_ROOM = 256 /* the smallest buffer that the kernel allots to one */
};

static int result_of(ssize_t returned)
{
    return returned < 0 ? -errno : (int)returned;
}

int rq_poll_until(int fd, int events, uint64_t deadline)
{
    struct timespec span = rq_to_timespec(rq_time_until(deadline, deadline ? rq_now() : 0));
    struct pollfd entry = {.fd = fd, .events = (short)events};
    int result = result_of(ppoll(&entry, 1, &span, NULL));
    if (result < 0)
        return result == -EINTR ? 0 : result;
    return entry.revents & POLLNVAL ? -EBADF : entry.revents;
}

static int read_or_write(const struct rq_transfer *transfer, int fd, size_t most, int flags)
{
    bool reads = transfer->kind == RQ_READ_STREAM || transfer->kind == RQ_READ_FILE;
    struct iovec part = {transfer->buffer, rq_min(transfer->size, most)};
    return result_of((reads ? preadv2 : pwritev2)(fd, &part, 1, transfer->offset, flags));
}

static int call_aside(const struct rq_transfer *transfer, int fd, size_t most)
{
    struct rq_wait wait;
    rq_wait_begin_in_kernel(&wait, "a read or write", 0);
    int result =
        transfer->kind == RQ_FSYNC ? result_of(fsync(fd)) : read_or_write(transfer, fd, most, 0);
    rq_wait_end_in_kernel(&wait);
    return result;
}

/* A read that may not wait stops where the cache ends. At the file's position it could not be made
 * again, nor finished atomically. With O_DIRECT it waits for the disk all the same. */
static int read_file(const struct rq_transfer *transfer, int fd)
{
    if (transfer->offset >= 0 && !(fcntl(fd, F_GETFL) & O_DIRECT)) {
        int count = read_or_write(transfer, fd, INT_MAX, RWF_NOWAIT);
        if (count == 0 || (size_t)count == transfer->size)
            return count;
    }
    return call_aside(transfer, fd, INT_MAX);
}

static int use_stream(const struct rq_transfer *transfer, int fd)
{
    int count = read_or_write(transfer, fd, INT_MAX, RWF_NOWAIT);
    if (count != -EOPNOTSUPP)
        return count;
    /* Terminals, named pipes, and any pipe before Linux 6.4. */
    if (!transfer->size || transfer->offset >= 0 || (fcntl(fd, F_GETFL) & O_NONBLOCK))
        return read_or_write(transfer, fd, INT_MAX, 0);
    bool reads = transfer->kind == RQ_READ_STREAM;
    if (!rq_poll_until(fd, reads ? POLLIN : POLLOUT, 0))
        return -EAGAIN;
    /* It blocks if another gets in first, or if it writes more than POLLOUT vouches for. */
    return call_aside(transfer, fd, reads ? INT_MAX : isatty(fd) ? TERMINAL_ROOM : PIPE_BUF);
}

/* A pipe has no MSG_NOSIGNAL: block the signal, and take it back if this write raised it. */
static int write_stream(const struct rq_transfer *transfer, int fd)
{
    sigset_t just_pipe, mask, pending;
    sigemptyset(&just_pipe);
    sigaddset(&just_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &just_pipe, &mask);
    bool was_blocked = sigismember(&mask, SIGPIPE);
    bool was_pending = was_blocked && !sigpending(&pending) && sigismember(&pending, SIGPIPE);
    int count = use_stream(transfer, fd);
    if (!was_pending && (count < 0 ? count == -EPIPE : (size_t)count < transfer->size))
        sigtimedwait(&just_pipe, NULL, &(struct timespec){0});
    if (!was_blocked)
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return count;
}

static bool is_listening(int fd)
{
    int listens = 0;
    (void)getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    return listens;
}

/* accept() has no flag for it. The listener stays non-blocking, since others may be accepting. */
static int accept_now(const struct rq_transfer *transfer, int fd)
{
    int flags = fcntl(fd, F_GETFL);
    if (!(flags & O_NONBLOCK) && is_listening(fd) && fcntl(fd, F_SETFL, flags | O_NONBLOCK))
        return -errno;
    return result_of(accept4(fd, transfer->buffer, transfer->length, SOCK_CLOEXEC));
}

static int connect_now(const struct rq_transfer *transfer, int fd)
{
    int flags = fcntl(fd, F_GETFL);
    if (!(flags & O_NONBLOCK) && fcntl(fd, F_SETFL, flags | O_NONBLOCK))
        return -errno;
    int result = result_of(connect(fd, transfer->buffer, (socklen_t)transfer->size));
    if (!(flags & O_NONBLOCK))
        fcntl(fd, F_SETFL, flags);
    return result;
}

static int try_once(const struct rq_transfer *transfer, int fd)
{
    size_t size = rq_min(transfer->size, INT_MAX);
    switch (transfer->kind) {
    case RQ_RECV:
        return result_of(recv(fd, transfer->buffer, size, transfer->flags));
    case RQ_SEND:
        return result_of(send(fd, transfer->buffer, size, transfer->flags));
    case RQ_ACCEPT:
        return accept_now(transfer, fd);
    case RQ_CONNECT:
        return connect_now(transfer, fd);
    case RQ_READ_STREAM:
        return use_stream(transfer, fd);
    case RQ_WRITE_STREAM:
        return write_stream(transfer, fd);
    case RQ_READ_FILE:
        return read_file(transfer, fd);
    case RQ_POLL: {
        int events = rq_poll_until(fd, transfer->flags, 0);
        return events ? events : -EAGAIN;
    }
    default:
        return call_aside(transfer, fd, size);
    }
}

int rq_transfer_try(const struct rq_transfer *transfer, int fd)
{
    int result;
    while ((result = try_once(transfer, fd)) == -EINTR) {
    }
    return result;
}
