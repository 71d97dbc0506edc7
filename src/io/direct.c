/* direct.c - one attempt at a transfer, without a ring. */
#include "io/direct.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    TERMINAL_ROOM = 256 /* the smallest buffer that the kernel allots to one */
};

static int result_of(ssize_t returned, int saved_errno)
{
    int result = returned < 0 ? -errno : (int)returned;
    errno = saved_errno;
    return result;
}

int rq_direct_classify(int fd)
{
    int saved_errno = errno;
    struct stat status;
    if (fstat(fd, &status))
        return result_of(-1, saved_errno);
    mode_t mode = status.st_mode;
    return S_ISSOCK(mode) ? RQ_SOCKET : S_ISREG(mode) || S_ISBLK(mode) ? RQ_FILE : RQ_STREAM;
}

bool rq_direct_has_datagrams(int fd)
{
    int saved_errno = errno, type;
    int err = getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return !result_of(err, saved_errno) && type != SOCK_STREAM;
}

int rq_direct_poll(int fd, int events, uint64_t deadline)
{
    int saved_errno = errno;
    uint64_t now = deadline ? rq_now() : 0;
    struct timespec span = rq_to_timespec(rq_time_until(deadline, now));
    struct pollfd entry = {.fd = fd, .events = (short)events};
    int result = result_of(ppoll(&entry, 1, &span, NULL), saved_errno);
    if (result < 0)
        return result == -EINTR ? 0 : result;
    return entry.revents & POLLNVAL ? -EBADF : entry.revents;
}

static ssize_t read_or_write(const struct rq_transfer *transfer, size_t most, int flags)
{
    struct iovec part = {transfer->buffer, rq_min(transfer->size, most)};
    return (transfer->kind == RQ_READ ? preadv2 : pwritev2)(transfer->fd, &part, 1,
                                                            transfer->offset, flags);
}

static ssize_t use_stream(const struct rq_transfer *transfer)
{
    ssize_t count = read_or_write(transfer, INT_MAX, RWF_NOWAIT);
    if (count >= 0 || errno != EOPNOTSUPP)
        return count;
    /* Terminals, and pipes before Linux 6.4. A write of more than POLLOUT vouches for could block.
     */
    bool reads = transfer->kind == RQ_READ;
    size_t most = reads ? INT_MAX : isatty(transfer->fd) ? TERMINAL_ROOM : PIPE_BUF;
    bool never_waits = !transfer->size || transfer->offset >= 0;
    if (never_waits || rq_direct_poll(transfer->fd, reads ? POLLIN : POLLOUT, 0))
        return read_or_write(transfer, most, 0);
    errno = EAGAIN;
    return -1;
}

/* A pipe has no MSG_NOSIGNAL: block the signal, and take it back if this write raised it. */
static ssize_t write_stream(const struct rq_transfer *transfer)
{
    sigset_t just_pipe, mask, pending;
    sigemptyset(&just_pipe);
    sigaddset(&just_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &just_pipe, &mask);
    bool was_blocked = sigismember(&mask, SIGPIPE);
    bool was_pending = was_blocked && !sigpending(&pending) && sigismember(&pending, SIGPIPE);
    ssize_t count = use_stream(transfer);
    int code = errno;
    if (!was_pending && (count < 0 ? code == EPIPE : (size_t)count < transfer->size))
        sigtimedwait(&just_pipe, NULL, &(struct timespec){0});
    if (!was_blocked)
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = code;
    return count;
}

/* Neither call has a flag for it. A listener stays so, since other threads may be accepting. */
static ssize_t accept_or_connect(const struct rq_transfer *transfer)
{
    int fd = transfer->fd, flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (!(flags & O_NONBLOCK) && fcntl(fd, F_SETFL, flags | O_NONBLOCK)))
        return -1;
    if (transfer->kind == RQ_ACCEPT)
        return accept4(fd, transfer->buffer, transfer->length, SOCK_CLOEXEC);
    int result = connect(fd, transfer->buffer, (socklen_t)transfer->size), code = errno;
    if (!(flags & O_NONBLOCK))
        fcntl(fd, F_SETFL, flags);
    errno = code;
    return result;
}

static ssize_t attempt(const struct rq_transfer *transfer, enum rq_descriptor descriptor)
{
    size_t size = rq_min(transfer->size, INT_MAX);
    switch (transfer->kind) {
    case RQ_RECV:
        return recv(transfer->fd, transfer->buffer, size, transfer->flags);
    case RQ_SEND:
        return send(transfer->fd, transfer->buffer, size, transfer->flags);
    case RQ_ACCEPT:
    case RQ_CONNECT:
        return accept_or_connect(transfer);
    case RQ_FSYNC:
        return fsync(transfer->fd);
    default:
        if (descriptor == RQ_FILE)
            return read_or_write(transfer, size, 0);
        return transfer->kind == RQ_READ ? use_stream(transfer) : write_stream(transfer);
    }
}

int rq_direct_transfer(const struct rq_transfer *transfer, enum rq_descriptor descriptor)
{
    int saved_errno = errno;
    return result_of(attempt(transfer, descriptor), saved_errno);
}
