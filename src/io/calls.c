/* calls.c - the I/O calls: try, wait until the file is ready, and try again.
 * Only a try touches the buffer, and none is in flight during a wait, so neither a timeout nor a
 * stop loses anything. */
#include <ringq/io.h>

#include "base/clock.h"
#include "base/error.h"
#include "io/file.h"
#include "io/open_file.h"
#include "io/transfer.h"
#include "sched/task/context.h"
#include "sched/task/wait.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* A Unix socket does not say when its listener's full backlog has room, so it is tried again. */
#define BACKLOG_RETRY_NS RQ_US(250)

enum {
    BACKLOG_RETRY_DOUBLINGS = 6,
    /* How much of a file is sent at a time, without a copy and with one. */
    SENT_PIECE = 1 << 20,
    COPIED_PIECE = 1 << 16
};

struct call {
    struct rq_transfer transfer; /* what is left of it */
    struct rq_open_file file;
    struct rq_file disk_file; /* in place of .file, for a transfer that waits for the disk */
    uint64_t deadline;
    bool is_whole;         /* it goes on until all of its size is transferred */
    bool peeks_whole;      /* it looks again until all of its size is there */
    bool checks_first_try; /* it may have been suspended since it began */
    int peeked;            /* how much was there at the latest look */
    uint64_t waits;
    size_t total;
};

static int stop_error(void)
{
    return -rq_stop_cause(rq_current_strand());
}

/* A blocking call that has transferred something stops at a reset, and leaves the error for the
 * next call. Another try would use the error up, and a reset would then look like a clean end. */
static bool has_met_error(const struct call *call, int fd)
{
    enum rq_transfer_kind kind = call->transfer.kind;
    int unread = 0;
    return call->total && (kind == RQ_RECV || kind == RQ_SEND || kind == RQ_SEND_FILE) &&
           rq_poll_until(fd, 0, 0) == (POLLERR | POLLHUP) &&
           (kind != RQ_RECV || ioctl(fd, FIONREAD, &unread) || !unread);
}

/* What a blocking call gives on a socket that has been shut down. */
static int result_of_shutdown(enum rq_transfer_kind kind)
{
    bool sends = kind == RQ_SEND || kind == RQ_SEND_FILE;
    return kind == RQ_RECV ? 0 : kind == RQ_ACCEPT ? -EINVAL : sends ? -EPIPE : -EBADF;
}

/* The end is looked for first, since more may come between the two looks. */
static int peek_whole(struct call *call, int fd)
{
    bool has_ended = rq_poll_until(fd, POLLRDHUP, 0) & (POLLRDHUP | POLLHUP);
    int count = rq_transfer_try(&call->transfer, fd);
    if (count <= 0 || has_ended || (size_t)count == call->transfer.size)
        return count;
    call->peeked = count;
    call->file.is_ready_in_vain = true;
    return -EAGAIN;
}

static int try_on(struct call *call, int fd)
{
    if (call->peeks_whole)
        return peek_whole(call, fd);
    if (has_met_error(call, fd))
        return 0;
    int result = rq_transfer_try(&call->transfer, fd);
    /* After a shutdown, a datagram socket or a Unix listener still says EAGAIN. The event may be
     * that of an earlier file with this number, so the socket is asked, and then tried once more.
     */
    bool is_shut_down =
        result == -EAGAIN && (call->file.last_events & call->file.watch.events & POLLRDHUP) &&
        call->transfer.kind != RQ_POLL && (rq_max(rq_poll_until(fd, POLLRDHUP, 0), 0) & POLLRDHUP);
    if (is_shut_down)
        result = rq_transfer_try(&call->transfer, fd);
    /* A Unix socket reports its reset only to a send that was waiting at the time. */
    int code = 0;
    if (result == -EPIPE && !call->total && (call->file.last_events & POLLERR))
        (void)getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    if (code)
        return -code;
    return result == -EAGAIN && is_shut_down ? result_of_shutdown(call->transfer.kind) : result;
}

static int try_held_file(struct call *call)
{
    struct rq_transfer *transfer = &call->transfer;
    struct rq_open_file *file = &call->file;
    int result = -ENOSYS;
    if (rq_transfer_is_on_file(transfer))
        return rq_file_transfer(&call->disk_file, transfer, call->deadline);
    bool is_plain = !transfer->parts && !call->peeks_whole;
    if (file->pin.table && is_plain && !call->total && !(file->last_events & POLLERR)) {
        if (transfer->kind == RQ_RECV)
            result = rq_pin_recv(&file->pin, transfer->buffer, transfer->size, transfer->flags);
        else if (transfer->kind == RQ_SEND)
            result = rq_pin_send(&file->pin, transfer->buffer, transfer->size, transfer->flags);
        if (result != -ENOSYS && !(result == -EAGAIN && (file->last_events & POLLRDHUP)))
            return result;
    }
    int fd = rq_open_file_borrow(file);
    if (fd == -EBADF && (file->last_events & (POLLRDHUP | POLLHUP)))
        return result_of_shutdown(transfer->kind);
    if (fd < 0)
        return fd == -EMFILE ? -EAGAIN : fd;
    result = try_on(call, fd);
    rq_open_file_return(file);
    return result;
}

/* Return: whether the call goes on after transferring @count bytes. */
static bool advance(struct call *call, size_t count)
{
    struct rq_transfer *transfer = &call->transfer;
    call->total += count;
    call->file.last_events = 0;
    if (!rq_transfer_advance(transfer, count))
        return false;
    rq_yield_if_due(RQ_IO_CALLS_PER_SLICE); /* a quick peer could keep one long call going */
    return transfer->kind == RQ_WRITE_FILE || (!rq_has_passed(call->deadline) && !stop_error());
}

static int await_next_try(struct call *call, bool backlog_is_full)
{
    if (rq_has_passed(call->deadline))
        return -ETIMEDOUT;
    uint64_t retry_ns = BACKLOG_RETRY_NS << rq_min(call->waits, BACKLOG_RETRY_DOUBLINGS);
    call->waits++;
    int err = rq_open_file_wait(
        &call->file, rq_min(call->deadline, backlog_is_full ? rq_after(retry_ns) : RQ_FOREVER));
    return err ? err : stop_error();
}

static ssize_t perform(struct call *call)
{
    bool connects = call->transfer.kind == RQ_CONNECT;
    /* A try at connecting is several system calls, and the peer sees it before the last. */
    bool is_direct = !connects && !call->checks_first_try && !call->peeks_whole &&
                     !rq_transfer_is_on_file(&call->transfer);
    int result = is_direct ? rq_transfer_try(&call->transfer, call->file.fd) : try_held_file(call);
    for (;; result = try_held_file(call)) {
        if (result > 0 && call->is_whole) {
            if (!advance(call, (size_t)result))
                break;
        } else if (result == -EAGAIN || result == -EINPROGRESS || result == -EALREADY) {
            if ((result = await_next_try(call, connects && result == -EAGAIN)))
                break;
        } else {
            break;
        }
    }
    if (connects && call->waits && result == -EISCONN)
        return 0;
    if (result < 0 && call->peeked)
        return call->peeked;
    return call->total ? (ssize_t)call->total : result;
}

static void choose_watch(struct rq_poll_watch *watch, const struct rq_transfer *transfer)
{
    enum rq_transfer_kind kind = transfer->kind;
    if (kind == RQ_POLL)
        *watch = (struct rq_poll_watch){.kind = RQ_WATCH_EVERY, .events = transfer->flags};
    else if (kind == RQ_RECV && (transfer->flags & MSG_PEEK)) /* it takes nothing from the others */
        *watch = (struct rq_poll_watch){.kind = RQ_WATCH_EVERY, .events = POLLIN | POLLRDHUP};
    else if (kind == RQ_RECV || kind == RQ_ACCEPT)
        *watch = (struct rq_poll_watch){.kind = RQ_WATCH_READER, .events = POLLIN | POLLRDHUP};
    else if (kind == RQ_READ_STREAM || kind == RQ_READ_FILE)
        *watch = (struct rq_poll_watch){.kind = RQ_WATCH_READER, .events = POLLIN};
    else
        *watch = (struct rq_poll_watch){.kind = RQ_WATCH_WRITER, .events = POLLOUT};
}

static ssize_t explain(ssize_t result)
{
    if (result >= 0)
        return result;
    if (result == stop_error())
        return rq_fail_for_stop((int)-result);
    return rq_fail(-result, result == -ETIMEDOUT
                                ? "the deadline passed, or the connection timed out"
                                : rq_errno_text((int)-result));
}

static ssize_t run(struct call *call, int saved_errno)
{
    struct rq_open_file *file = &call->file;
    choose_watch(&file->watch, &call->transfer);
    /* A call whose first try can have an effect and not end it must know its file beforehand. */
    bool spans_tries = ((call->is_whole || call->peeks_whole) && call->transfer.size > 1) ||
                       call->transfer.kind == RQ_CONNECT;
    ssize_t result = rq_open_file_begin(file);
    if (!result)
        result = stop_error();
    if (!result && spans_tries && !file->type)
        result = rq_open_file_identify(file);
    if (result >= 0)
        result = perform(call);
    rq_open_file_release(file);
    if (!call->waits)
        rq_yield_if_due(RQ_IO_CALLS_PER_SLICE); /* or a task whose data is always there would keep
                                                   its worker for good */
    else if (rq_on_fiber())
        rq_count_operation(rq_current_worker());
    errno = saved_errno;
    return explain(result);
}

static struct call call_for(enum rq_transfer_kind kind, int fd, const void *buffer, size_t size,
                            uint64_t deadline)
{
    return (struct call){
        .transfer = {.kind = kind, .buffer = (void *)buffer, .size = size, .offset = -1},
        .file.fd = fd,
        .disk_file.fd = fd,
        .deadline = deadline};
}

/* @too_many is the errno for more than IOV_MAX of them. Return: 0 or a negative errno. */
static int take_parts(struct call *call, const struct iovec *parts, size_t count, int too_many)
{
    static const struct iovec none;
    struct rq_transfer *transfer = &call->transfer;
    if (count > IOV_MAX)
        return rq_failf(too_many, "the number of buffers is not between 0 and %d", IOV_MAX);
    if (count && !parts)
        return rq_fail(EFAULT, "the array of buffers is NULL");
    transfer->parts = count ? parts : &none;
    transfer->part_count = count;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].iov_len > SSIZE_MAX - transfer->size)
            return rq_fail(EINVAL, "the buffers together are longer than SSIZE_MAX");
        transfer->size += parts[i].iov_len;
    }
    return 0;
}

static int socket_option(int fd, int name)
{
    int value = 0;
    (void)getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static bool is_stream_socket(int fd)
{
    return socket_option(fd, SO_TYPE) == SOCK_STREAM;
}

static ssize_t use_socket(struct call *call, int flags, int saved_errno)
{
    bool sends = call->transfer.kind == RQ_SEND;
    int fd = call->file.fd;
    bool never_waits = (flags & MSG_DONTWAIT) || (!sends && (flags & MSG_ERRQUEUE)) ||
                       (!sends && (flags & MSG_OOB) && is_stream_socket(fd));
    call->transfer.flags = (flags & ~MSG_WAITALL) | MSG_DONTWAIT | (sends ? MSG_NOSIGNAL : 0);
    if (never_waits) {
        int result = stop_error();
        if (!result)
            result = rq_transfer_try(&call->transfer, fd);
        rq_yield_if_due(RQ_IO_CALLS_PER_SLICE);
        errno = saved_errno;
        return explain(result);
    }
    bool wants_all = !sends && (flags & MSG_WAITALL) && is_stream_socket(fd);
    call->is_whole = sends || (wants_all && !(flags & MSG_PEEK));
    /* A blocking peek at a Unix socket returns what there is. */
    call->peeks_whole = wants_all && (flags & MSG_PEEK) && socket_option(fd, SO_DOMAIN) != AF_UNIX;
    return run(call, saved_errno);
}

ssize_t rq_recv(int fd, void *buffer, size_t size, int flags, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_RECV, fd, buffer, size, deadline_ns);
    return use_socket(&call, flags, errno);
}

ssize_t rq_send(int fd, const void *buffer, size_t size, int flags, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_SEND, fd, buffer, size, deadline_ns);
    return use_socket(&call, flags, errno);
}

static ssize_t use_message(struct call *call, struct msghdr *message, int flags)
{
    if (!message)
        return rq_fail(EFAULT, "the message is NULL");
    int err = take_parts(call, message->msg_iov, message->msg_iovlen, EMSGSIZE);
    call->transfer.message = message;
    call->transfer.control_room = message->msg_controllen;
    return err ? err : use_socket(call, flags, errno);
}

ssize_t rq_recvmsg(int fd, struct msghdr *message, int flags, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_RECV, fd, NULL, 0, deadline_ns);
    return use_message(&call, message, flags);
}

ssize_t rq_sendmsg(int fd, const struct msghdr *message, int flags, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_SEND, fd, NULL, 0, deadline_ns);
    return use_message(&call, (struct msghdr *)message, flags);
}

static enum rq_transfer_kind kind_for(int type, bool reads)
{
    if (type == S_IFSOCK)
        return reads ? RQ_RECV : RQ_SEND;
    if (type == S_IFREG || type == S_IFBLK)
        return reads ? RQ_READ_FILE : RQ_WRITE_FILE;
    return reads ? RQ_READ_STREAM : RQ_WRITE_STREAM;
}

static ssize_t use_any(struct call *call, const int64_t *offset)
{
    struct rq_transfer *transfer = &call->transfer;
    if (offset && *offset < 0)
        return rq_fail(EINVAL, "the offset is negative");
    bool reads = transfer->kind == RQ_READ_STREAM;
    int saved_errno = errno, type = rq_open_file_identify(&call->file);
    errno = saved_errno;
    if (type < 0 || (type == S_IFSOCK && offset))
        return explain(type < 0 ? type : -ESPIPE);
    transfer->kind = kind_for(type, reads);
    if (type == S_IFSOCK) /* of the calls with nothing to transfer, only write() sends a datagram */
        return (reads || transfer->parts) && !transfer->size ? rq_check_stop()
                                                             : use_socket(call, 0, saved_errno);
    transfer->offset = offset ? *offset : -1;
    call->is_whole = !reads;
    return run(call, saved_errno);
}

ssize_t rq_read(int fd, void *buffer, size_t size, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_READ_STREAM, fd, buffer, size, deadline_ns);
    return use_any(&call, NULL);
}

static RQ_NOINLINE ssize_t use_any_at(bool reads, int fd, void *buffer, size_t size, int64_t offset,
                                      uint64_t deadline)
{
    struct call call =
        call_for(reads ? RQ_READ_STREAM : RQ_WRITE_STREAM, fd, buffer, size, deadline);
    return use_any(&call, &offset);
}

static inline ssize_t use_at(bool reads, int fd, void *buffer, size_t size, int64_t offset,
                             uint64_t deadline)
{
    int saved_errno = errno, count = -EAGAIN;
    if (offset >= 0 && !stop_error())
        count = rq_file_transfer_at(reads ? RQ_READ_FILE : RQ_WRITE_FILE, fd, buffer, size, offset,
                                    deadline);
    if (count != -EAGAIN)
        rq_yield_if_due(RQ_IO_CALLS_PER_SLICE);
    errno = saved_errno;
    return count == -EAGAIN ? use_any_at(reads, fd, buffer, size, offset, deadline)
                            : explain(count);
}

ssize_t rq_pread(int fd, void *buffer, size_t size, int64_t offset, uint64_t deadline_ns)
{
    return use_at(true, fd, buffer, size, offset, deadline_ns);
}

ssize_t rq_readv(int fd, const struct iovec *parts, int count, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_READ_STREAM, fd, NULL, 0, deadline_ns);
    int err = take_parts(&call, parts, (size_t)count, EINVAL);
    return err ? err : use_any(&call, NULL);
}

ssize_t rq_write(int fd, const void *buffer, size_t size, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_WRITE_STREAM, fd, buffer, size, deadline_ns);
    return use_any(&call, NULL);
}

ssize_t rq_pwrite(int fd, const void *buffer, size_t size, int64_t offset, uint64_t deadline_ns)
{
    return use_at(false, fd, (void *)buffer, size, offset, deadline_ns);
}

ssize_t rq_writev(int fd, const struct iovec *parts, int count, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_WRITE_STREAM, fd, NULL, 0, deadline_ns);
    int err = take_parts(&call, parts, (size_t)count, EINVAL);
    return err ? err : use_any(&call, NULL);
}

/* Write @size bytes of @source from @offset, piece by piece, through @buffer if there is one.
 * Return: why it ended, unless it has written something. */
static ssize_t send_pieces(struct call *call, struct rq_file *source, int64_t offset, size_t size,
                           void *buffer)
{
    const struct rq_transfer blank = call->transfer;
    for (;;) {
        size_t before = call->total;
        struct rq_transfer piece = {.kind = RQ_READ_FILE,
                                    .buffer = buffer,
                                    .size =
                                        rq_min(size - before, buffer ? COPIED_PIECE : SENT_PIECE),
                                    .offset = offset + (int64_t)before};
        ssize_t count = buffer ? rq_file_transfer(source, &piece, call->deadline)
                               : rq_file_load(source, &piece, call->deadline);
        if (count <= 0)
            return count;
        call->transfer = blank;
        call->transfer.buffer = buffer;
        call->transfer.size = (size_t)count;
        call->transfer.offset = buffer ? -1 : piece.offset;
        ssize_t result = perform(call);
        if (call->total < before + (size_t)count || call->total == size ||
            rq_has_passed(call->deadline) || stop_error())
            return result;
        rq_yield_if_due(RQ_IO_CALLS_PER_SLICE);
    }
}

/* sendfile() cannot be told not to wait, and a descriptor's mode is not ringq's to change while
 * others may be using it. So only a non-blocking socket is spared the copy. */
static ssize_t send_file(struct call *call, int in_fd, int64_t *offset, size_t size)
{
    int out_fd = call->file.fd, type = rq_open_file_identify(&call->file);
    struct rq_file source = {.fd = in_fd};
    int err = type < 0 ? type : rq_file_identify(&source);
    if (err)
        return err;
    /* With nothing to send the kernel only checks the arguments, but it would wait for a pipe. */
    if (type != S_IFIFO && sendfile(out_fd, in_fd, offset ? &(off_t){*offset} : NULL, 0))
        return -errno;
    int64_t start = offset ? *offset : lseek(in_fd, 0, SEEK_CUR);
    if (start < 0 || !size)
        return start < 0 ? -EINVAL : 0;
    bool copies = type != S_IFSOCK || !(fcntl(out_fd, F_GETFL) & O_NONBLOCK);
    void *buffer = copies ? aligned_alloc(COPIED_PIECE, COPIED_PIECE) : NULL; /* for O_DIRECT */
    if (copies && !buffer)
        return -ENOMEM;
    call->transfer.kind = copies ? kind_for(type, false) : RQ_SEND_FILE;
    call->transfer.flags = type == S_IFSOCK ? MSG_DONTWAIT | MSG_NOSIGNAL : 0;
    call->transfer.source = &source;
    call->is_whole = call->checks_first_try = true;
    choose_watch(&call->file.watch, &call->transfer);
    if (call->transfer.kind == RQ_WRITE_FILE)
        err = rq_file_identify(&call->disk_file);
    rq_open_file_defer_cancel(&call->file);
    ssize_t result = err ? err : send_pieces(call, &source, start, size, buffer);
    free(buffer);
    rq_open_file_release(&call->file);
    if (!call->total)
        return result;
    struct rq_fd_user user = {0};
    if (offset)
        *offset = start + (int64_t)call->total;
    else if (rq_file_join(&source, &user) && rq_file_is_at_its_number(&source))
        lseek(in_fd, start + (int64_t)call->total, SEEK_SET);
    rq_fd_leave(&user);
    return (ssize_t)call->total;
}

ssize_t rq_sendfile(int out_fd, int in_fd, int64_t *offset, size_t size, uint64_t deadline_ns)
{
    int saved_errno = errno;
    struct call call = call_for(RQ_SEND_FILE, out_fd, NULL, 0, deadline_ns);
    ssize_t result = stop_error();
    if (!result)
        result = send_file(&call, in_fd, offset, size);
    rq_yield_if_due(RQ_IO_CALLS_PER_SLICE);
    errno = saved_errno;
    return explain(result);
}

int rq_accept(int fd, struct sockaddr *address, socklen_t *length, uint64_t deadline_ns)
{
    if (address && !length)
        return rq_fail(EINVAL, "there is an address to fill in, but its length is NULL");
    struct call call = call_for(RQ_ACCEPT, fd, address, 0, deadline_ns);
    call.transfer.length = length;
    return (int)run(&call, errno);
}

int rq_connect(int fd, const struct sockaddr *address, socklen_t length, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_CONNECT, fd, address, length, deadline_ns);
    return (int)run(&call, errno);
}

int rq_fsync(int fd, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_FSYNC, fd, NULL, 0, deadline_ns);
    return (int)run(&call, errno);
}

int rq_fdatasync(int fd, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_FDATASYNC, fd, NULL, 0, deadline_ns);
    return (int)run(&call, errno);
}

int rq_poll(int fd, int events, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_POLL, fd, NULL, 0, deadline_ns);
    call.transfer.flags = events & UINT16_MAX; /* poll()'s; epoll's flags lie above */
    return (int)run(&call, errno);
}
