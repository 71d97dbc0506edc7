/* I/O that holds no thread. On a fiber these calls suspend the task, and its transfers go to the
 * kernel in batches through io_uring.
 *
 * All take ordinary descriptors, blocking or not, and return a negative errno on failure, as the
 * system call of that name would give it. They leave errno alone and never return -EINTR.
 *
 * At the deadline a call returns -ETIMEDOUT. By then the kernel has let go of its buffer, and no
 * byte or connection has been consumed. A past deadline tries once. A transfer to or from a disk
 * that has begun cannot be called off, so it may end late, with its result. A terminal or named
 * pipe that others use too keeps to the deadline only if it is non-blocking.
 *
 * Do not close a descriptor that a call is using; shutdown() ends the waits on a socket.
 * rq_shutdown() ends none: it waits for such a task, and reports it at its deadline.
 *
 * Blocking: until it is done or @p deadline_ns. A fiber is suspended; any other caller's thread
 *           blocks.
 * Return:   after a failure, -ETIMEDOUT or the system call's negative errno. */
#ifndef RINGQ_IO_H
#define RINGQ_IO_H

#include <ringq/fiber.h>
#include <ringq/types.h>

#include <poll.h>
#include <sys/socket.h>
#include <sys/types.h>

/**
 * Read up to @p size bytes; with MSG_WAITALL, go on until there are that many.
 * rq_recv() is the quickest for sockets. rq_pread() is for files.
 * Return: the count, which is 0 at the end of the input.
 */
RQ_API ssize_t rq_read(int fd, void *buffer, size_t size, uint64_t deadline_ns);
RQ_API ssize_t rq_recv(int fd, void *buffer, size_t size, int flags, uint64_t deadline_ns);
RQ_API ssize_t rq_pread(int fd, void *buffer, size_t size, int64_t offset, uint64_t deadline_ns);

/**
 * Write all @p size bytes. A closed peer gives -EPIPE or -ECONNRESET, never SIGPIPE.
 * Return: the count. It is short only if the deadline or an error came after some were written.
 */
RQ_API ssize_t rq_write(int fd, const void *buffer, size_t size, uint64_t deadline_ns);
RQ_API ssize_t rq_send(int fd, const void *buffer, size_t size, int flags, uint64_t deadline_ns);
RQ_API ssize_t rq_pwrite(int fd, const void *buffer, size_t size, int64_t offset,
                         uint64_t deadline_ns);

/**
 * Accept a connection. @p address and @p length may both be NULL. The listener may be put in
 * non-blocking mode.
 * Return: the new descriptor, which closes on exec.
 */
RQ_API int rq_accept(int fd, struct sockaddr *address, socklen_t *length, uint64_t deadline_ns);

/**
 * Connect a socket. After -ETIMEDOUT the kernel goes on trying until the socket is closed.
 * Return: 0.
 */
RQ_API int rq_connect(int fd, const struct sockaddr *address, socklen_t length,
                      uint64_t deadline_ns);

/** Wait for one of @p events, such as POLLIN. Return: those that hold, as poll() reports them. */
RQ_API int rq_poll(int fd, int events, uint64_t deadline_ns);

/** Flush a file to its disk. Return: 0. */
RQ_API int rq_fsync(int fd, uint64_t deadline_ns);

#endif
