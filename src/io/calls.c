/* calls.c - the I/O calls: try, wait until the file is ready, and try again.
 * Only a try touches the buffer, and none is in flight during a wait, so neither a timeout nor a
 * stop loses anything. */
#include <ringq/io.h>

#include "base/clock.h"
#include "base/error.h"
#include "io/open_file.h"
#include "io/transfer.h"
#include "sched/task/context.h"
#include "sched/task/wait.h"

#include <sys/ioctl.h>

/* A Unix socket does not say when its listener's full backlog has room, so it is tried again. */
#define BACKLOG_RETRY_NS RQ_US(250)

enum {
    BACKLOG_RETRY_DOUBLINGS = 6,
    LONGEST_FILE_WRITE = 1 << 30 /* the kernel cuts a write short only above this */
};

struct call {
    struct rq_transfer transfer; /* what is left of it */
    struct rq_open_file file;
    uint64_t deadline;
    bool is_whole; /* it goes on until all of its size is transferred */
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
    return call->total && (kind == RQ_RECV || kind == RQ_SEND) &&
           rq_poll_until(fd, 0, 0) == (POLLERR | POLLHUP) &&
           (kind == RQ_SEND || ioctl(fd, FIONREAD, &unread) || !unread);
}

/* What a blocking call gives on a socket that has been shut down. */
static int result_of_shutdown(enum rq_transfer_kind kind)
{
    return kind == RQ_RECV ? 0 : kind == RQ_ACCEPT ? -EINVAL : kind == RQ_SEND ? -EPIPE : -EBADF;
}

static int try_on(struct call *call, int fd)
{
    if (has_met_error(call, fd))
        return 0;
    /* After a shutdown, a datagram socket or a Unix listener still says EAGAIN. The event may be
     * that of an earlier file with this number, so the socket is asked. */
    bool is_shut_down = (call->file.last_events & call->file.watch.events & POLLRDHUP) &&
                        call->transfer.kind != RQ_POLL &&
                        (rq_max(rq_poll_until(fd, POLLRDHUP, 0), 0) & POLLRDHUP);
    int result = rq_transfer_try(&call->transfer, fd);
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
    if (file->pin.table && !call->total && !(file->last_events & (POLLRDHUP | POLLERR))) {
        if (transfer->kind == RQ_RECV)
            result = rq_pin_recv(&file->pin, transfer->buffer, transfer->size, transfer->flags);
        else if (transfer->kind == RQ_SEND)
            result = rq_pin_send(&file->pin, transfer->buffer, transfer->size, transfer->flags);
        if (result != -ENOSYS)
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
    if (count >= transfer->size || (transfer->kind == RQ_WRITE_FILE && count < LONGEST_FILE_WRITE))
        return false;
    transfer->buffer = (char *)transfer->buffer + count;
    transfer->size -= count;
    if (transfer->offset >= 0)
        transfer->offset += (int64_t)count;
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
    int result = connects ? try_held_file(call) : rq_transfer_try(&call->transfer, call->file.fd);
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
    return call->total ? (ssize_t)call->total : result;
}

static void choose_watch(struct rq_poll_watch *watch, const struct rq_transfer *transfer)
{
    enum rq_transfer_kind kind = transfer->kind;
    if (kind == RQ_POLL)
        *watch = (struct rq_poll_watch){.kind = RQ_WATCH_EVERY, .events = transfer->flags};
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
    bool spans_tries =
        (call->is_whole && call->transfer.size > 1) || call->transfer.kind == RQ_CONNECT;
    ssize_t result = rq_open_file_begin(file);
    if (!result)
        result = stop_error();
    if (!result && spans_tries && !file->type)
        result = rq_open_file_identify(file);
    if (result >= 0)
        result = perform(call);
    rq_open_file_release(file);
    if (!call->waits)
        rq_yield_if_due(); /* or a task whose data is always there would keep its worker for good */
    errno = saved_errno;
    return explain(result);
}

static struct call call_for(enum rq_transfer_kind kind, int fd, const void *buffer, size_t size,
                            uint64_t deadline)
{
    return (struct call){
        .transfer = {.kind = kind, .buffer = (void *)buffer, .size = size, .offset = -1},
        .file.fd = fd,
        .deadline = deadline};
}

static bool is_stream_socket(int fd)
{
    int type = 0;
    (void)getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type == SOCK_STREAM;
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
        rq_yield_if_due();
        errno = saved_errno;
        return explain(result);
    }
    call->is_whole = sends || ((flags & MSG_WAITALL) && is_stream_socket(fd));
    return run(call, saved_errno);
}

ssize_t rq_recv(int fd, void *buffer, size_t size, int flags, uint64_t deadline_ns)
{
    if ((flags & MSG_WAITALL) && (flags & MSG_PEEK))
        return rq_fail(EINVAL, "MSG_WAITALL and MSG_PEEK cannot be combined");
    struct call call = call_for(RQ_RECV, fd, buffer, size, deadline_ns);
    return use_socket(&call, flags, errno);
}

ssize_t rq_send(int fd, const void *buffer, size_t size, int flags, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_SEND, fd, buffer, size, deadline_ns);
    return use_socket(&call, flags, errno);
}

static ssize_t use_any(struct call call, const int64_t *offset)
{
    if (offset && *offset < 0)
        return rq_fail(EINVAL, "the offset is negative");
    bool reads = call.transfer.kind == RQ_READ_STREAM;
    int saved_errno = errno, type = rq_open_file_identify(&call.file);
    errno = saved_errno;
    if (type < 0 || (type == S_IFSOCK && offset))
        return explain(type < 0 ? type : -ESPIPE);
    if (type == S_IFSOCK) {
        call.transfer.kind = reads ? RQ_RECV : RQ_SEND;
        return reads && !call.transfer.size ? rq_check_stop() : use_socket(&call, 0, saved_errno);
    }
    if (type == S_IFREG || type == S_IFBLK)
        call.transfer.kind = reads ? RQ_READ_FILE : RQ_WRITE_FILE;
    call.transfer.offset = offset ? *offset : -1;
    call.is_whole = !reads;
    return run(&call, saved_errno);
}

ssize_t rq_read(int fd, void *buffer, size_t size, uint64_t deadline_ns)
{
    return use_any(call_for(RQ_READ_STREAM, fd, buffer, size, deadline_ns), NULL);
}

ssize_t rq_pread(int fd, void *buffer, size_t size, int64_t offset, uint64_t deadline_ns)
{
    return use_any(call_for(RQ_READ_STREAM, fd, buffer, size, deadline_ns), &offset);
}

ssize_t rq_write(int fd, const void *buffer, size_t size, uint64_t deadline_ns)
{
    return use_any(call_for(RQ_WRITE_STREAM, fd, buffer, size, deadline_ns), NULL);
}

ssize_t rq_pwrite(int fd, const void *buffer, size_t size, int64_t offset, uint64_t deadline_ns)
{
    return use_any(call_for(RQ_WRITE_STREAM, fd, buffer, size, deadline_ns), &offset);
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

int rq_poll(int fd, int events, uint64_t deadline_ns)
{
    struct call call = call_for(RQ_POLL, fd, NULL, 0, deadline_ns);
    call.transfer.flags = events & UINT16_MAX; /* poll()'s; epoll's flags lie above */
    return (int)run(&call, errno);
}
