/* transfer.c - makes each kind of system call return at once when its descriptor is not ready. */
#include "io/transfer.h"

#include "base/clock.h"
#include "io/message.h"
#include "os/sigpipe.h"
#include "sched/task/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    TERMINAL_ROOM = 256,         /* the smallest buffer that the kernel allots to one */
    LONGEST_FILE_WRITE = 1 << 30 /* the kernel cuts a write short only above this */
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

/* The buffers for one try, of at most @most bytes, in @header. The caller's array is never changed,
 * so a part that is half done, or too long, goes by itself in @single. */
static void choose_parts(const struct rq_transfer *transfer, size_t most, struct msghdr *header,
                         struct iovec *single)
{
    const struct iovec *parts = transfer->parts;
    size_t count = transfer->part_count, done = transfer->part_done;
    if (parts && transfer->size > most) {
        for (; !parts->iov_len; parts++) {
        }
        size_t sum = 0;
        for (count = 0; parts[count].iov_len <= most - sum; count++)
            sum += parts[count].iov_len;
    }
    header->msg_iov = (struct iovec *)parts;
    header->msg_iovlen = count;
    if (parts && !done && (count || !transfer->size))
        return;
    *single = parts ? (struct iovec){(char *)parts->iov_base + done, parts->iov_len - done}
                    : (struct iovec){transfer->buffer, transfer->size};
    single->iov_len = rq_min(single->iov_len, most);
    header->msg_iov = single;
    header->msg_iovlen = 1;
}

static int read_or_write(const struct rq_transfer *transfer, int fd, size_t most, int flags)
{
    bool reads = transfer->kind == RQ_READ_STREAM || transfer->kind == RQ_READ_FILE;
    struct msghdr header;
    struct iovec single;
    choose_parts(transfer, most, &header, &single);
    return result_of((reads ? preadv2 : pwritev2)(fd, header.msg_iov, (int)header.msg_iovlen,
                                                  transfer->offset, flags));
}

static int call_aside(const struct rq_transfer *transfer, int fd, size_t most)
{
    struct rq_wait wait;
    rq_wait_begin_in_kernel(&wait, "a read or write", 0);
    int result = read_or_write(transfer, fd, most, 0);
    rq_wait_end_in_kernel(&wait);
    return result;
}

static int send_message(const struct rq_transfer *transfer, int fd)
{
    struct msghdr header = transfer->message ? *transfer->message : (struct msghdr){0};
    struct iovec single;
    choose_parts(transfer, SSIZE_MAX, &header, &single);
    if (transfer->has_begun && rq_message_has_descriptors(&header))
        header.msg_controllen = 0;
    return result_of(sendmsg(fd, &header, transfer->flags));
}

static int receive_message(const struct rq_transfer *transfer, int fd)
{
    struct msghdr *message = transfer->message, header = message ? *message : (struct msghdr){0};
    if (transfer->has_begun && rq_message_sender_changes(&header, fd))
        return 0;
    struct iovec single;
    choose_parts(transfer, SSIZE_MAX, &header, &single);
    header.msg_controllen = transfer->control_room;
    int count = result_of(recvmsg(fd, &header, transfer->flags));
    if (message && (count > 0 || (count == 0 && !transfer->has_begun))) {
        message->msg_namelen = header.msg_namelen;
        message->msg_controllen = header.msg_controllen;
        message->msg_flags = header.msg_flags;
    }
    return count;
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

static int send_file(const struct rq_transfer *transfer, int fd)
{
    const struct rq_file *source = transfer->source;
    struct rq_fd_user user = {0};
    int result = -EBADF;
    if (rq_file_join(source, &user) && rq_file_is_at_its_number(source))
        result = result_of(sendfile(fd, source->fd, &(off_t){transfer->offset}, transfer->size));
    rq_fd_leave(&user);
    return result;
}

/* These have no MSG_NOSIGNAL: block the signal, and take it back if this write raised it. */
static int write_without_signal(const struct rq_transfer *transfer, int fd)
{
    struct rq_sigpipe before = rq_sigpipe_block();
    int count = transfer->kind == RQ_SEND_FILE ? send_file(transfer, fd) : use_stream(transfer, fd);
    rq_sigpipe_restore(before, count < 0 ? count == -EPIPE : (size_t)count < transfer->size);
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
        return transfer->parts ? receive_message(transfer, fd)
                               : result_of(recv(fd, transfer->buffer, size, transfer->flags));
    case RQ_SEND:
        return transfer->parts ? send_message(transfer, fd)
                               : result_of(send(fd, transfer->buffer, size, transfer->flags));
    case RQ_ACCEPT:
        return accept_now(transfer, fd);
    case RQ_CONNECT:
        return connect_now(transfer, fd);
    case RQ_READ_STREAM:
        return use_stream(transfer, fd);
    case RQ_WRITE_STREAM:
    case RQ_SEND_FILE:
        return write_without_signal(transfer, fd);
    case RQ_FSYNC:
        return result_of(fsync(fd));
    case RQ_FDATASYNC:
        return result_of(fdatasync(fd));
    case RQ_POLL: {
        int events = rq_poll_until(fd, transfer->flags, 0);
        return events ? events : -EAGAIN;
    }
    default:
        return read_or_write(transfer, fd, SSIZE_MAX, transfer->flags);
    }
}

int rq_transfer_try(const struct rq_transfer *transfer, int fd)
{
    int result;
    while ((result = try_once(transfer, fd)) == -EINTR) {
    }
    return result;
}

bool rq_transfer_advance(struct rq_transfer *transfer, size_t count)
{
    const struct msghdr *received = transfer->kind == RQ_RECV ? transfer->message : NULL;
    if (count >= transfer->size || (transfer->kind == RQ_WRITE_FILE && count < LONGEST_FILE_WRITE))
        return false;
    transfer->has_begun = true;
    transfer->size -= count;
    if (transfer->offset >= 0)
        transfer->offset += (int64_t)count;
    if (transfer->buffer)
        transfer->buffer = (char *)transfer->buffer + count;
    if (transfer->parts) {
        for (count += transfer->part_done; count >= transfer->parts->iov_len;
             transfer->part_count--)
            count -= transfer->parts++->iov_len;
        transfer->part_done = count;
    }
    return !received || !rq_message_has_descriptors(received);
}
