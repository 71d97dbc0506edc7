/* I/O with deadlines. On a fiber these calls suspend the task while a descriptor is not ready.
 *
 * All take ordinary descriptors, blocking or not, and give the result of the blocking system call
 * of their name, with a negative errno on failure. They leave errno alone and never return -EINTR.
 *
 * At the deadline a call returns -ETIMEDOUT. By then the kernel has let go of its buffer, and no
 * byte or connection has been consumed. A past deadline tries once. A file transfer or a flush that
 * has begun cannot be called off, so it may end late, with its result. A terminal or named pipe
 * that others use too keeps to the deadline only if it is non-blocking. The deadline replaces
 * SO_RCVTIMEO and SO_SNDTIMEO, and MSG_WAITALL replaces SO_RCVLOWAT.
 *
 * In a stopped task (see scope.h) a call fails at once, and a stop ends its wait as a deadline
 * does. A thread that can be stopped has a worker watch its descriptor, so a wait in
 * rq_scope_run() starts the runtime.
 *
 * A call transfers only on the open file that it began on, even if its number is closed and used
 * again. shutdown(), which close() may follow, ends the waits on a socket. Without io_uring or
 * before Linux 6.8, and among very many waiting threads, a call may lose its file to close(). It
 * then gives -EBADF, or lasts until its deadline. So, with -EBADF, may a fiber's call on a file on
 * disk, which is known by its number and inode until the kernel has the request.
 *
 * Blocking: until it is done or @p deadline_ns. A fiber is suspended; any other caller's thread
 *           blocks.
 * Return:   after a failure, -ETIMEDOUT (also for a scope's deadline), -ECANCELED, or the system
 *           call's negative errno. */
#ifndef RINGQ_IO_H
#define RINGQ_IO_H

#include <ringq/fiber.h>
#include <ringq/types.h>

#include <poll.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>

/** The most threads that make file calls for the fibers of one class. Further calls wait in line,
 * and a deadline or a stop ends that wait. */
#define RQ_FILE_THREADS_MAX 32

/**
 * Read up to @p size bytes; with MSG_WAITALL, go on until there are that many.
 * rq_recv() is the quickest for sockets. rq_pread() is for files.
 * Return: the count, which is 0 at the end of the input.
 */
RQ_API ssize_t rq_read(int fd, void *buffer, size_t size, uint64_t deadline_ns);
RQ_API ssize_t rq_recv(int fd, void *buffer, size_t size, int flags, uint64_t deadline_ns);
RQ_API ssize_t rq_pread(int fd, void *buffer, size_t size, int64_t offset, uint64_t deadline_ns);
RQ_API ssize_t rq_readv(int fd, const struct iovec *parts, int count, uint64_t deadline_ns);

/**
 * Write all @p size bytes. A closed peer gives -EPIPE or -ECONNRESET, never SIGPIPE.
 * Return: the count. It is short only if the deadline, a stop or an error came after some were
 *         written.
 */
RQ_API ssize_t rq_write(int fd, const void *buffer, size_t size, uint64_t deadline_ns);
RQ_API ssize_t rq_send(int fd, const void *buffer, size_t size, int flags, uint64_t deadline_ns);
RQ_API ssize_t rq_pwrite(int fd, const void *buffer, size_t size, int64_t offset,
                         uint64_t deadline_ns);
RQ_API ssize_t rq_writev(int fd, const struct iovec *parts, int count, uint64_t deadline_ns);

/**
 * rq_recv() and rq_send() with an address, several buffers and control messages. Descriptors that
 * are sent go once, with the first byte, and must stay open until the call returns.
 * Return: the count. A receive gives 0 at the end of the input. A send is short only if the
 *         deadline, a stop or an error came after some bytes were sent.
 */
RQ_API ssize_t rq_recvmsg(int fd, struct msghdr *message, int flags, uint64_t deadline_ns);
RQ_API ssize_t rq_sendmsg(int fd, const struct msghdr *message, int flags, uint64_t deadline_ns);

/**
 * Write @p size bytes of the file @p in_fd to @p out_fd. It starts at *@p offset, or at the file's
 * position if that is NULL, and advances it by the count. The bytes go to a non-blocking socket
 * without a copy, and to anything else through a buffer.
 * Return: the count. It is short at the end of the file, or if the deadline, a stop or an error
 *         came after some bytes were written. It can also fail with -ENOMEM.
 */
RQ_API ssize_t rq_sendfile(int out_fd, int in_fd, int64_t *offset, size_t size,
                           uint64_t deadline_ns);

/**
 * Open a file. @p mode counts only if one is created. An open that might wait goes through
 * rq_blocking(), so the deadline holds on any file system, and for a named pipe with no other end.
 * Such an open is not tried once the deadline has passed. One that ends too late is closed again,
 * but may still have created or truncated its file.
 * Return: the new descriptor; also -EAGAIN if no thread can be started for it, or -ENOMEM.
 */
RQ_API int rq_openat(int dir_fd, const char *path, int flags, mode_t mode, uint64_t deadline_ns);

/**
 * Accept a connection. @p address and @p length may both be NULL. The listener is put in
 * non-blocking mode.
 * Return: the new descriptor, which closes on exec.
 */
RQ_API int rq_accept(int fd, struct sockaddr *address, socklen_t *length, uint64_t deadline_ns);

/**
 * Connect a socket. After a timeout or a stop, the kernel goes on trying until the socket is
 * closed.
 * Return: 0.
 */
RQ_API int rq_connect(int fd, const struct sockaddr *address, socklen_t length,
                      uint64_t deadline_ns);

/** Wait for one of @p events, such as POLLIN. Return: those that hold, as poll() reports them. */
RQ_API int rq_poll(int fd, int events, uint64_t deadline_ns);

/**
 * Close a descriptor, and end every call that waits for it with -EBADF. A write that has made
 * progress returns its count. It works in a stopped task too.
 * Blocking: until those calls have let go of the file, so that its port, say, is free again. The
 *           close() itself is made on the caller's thread.
 * Return: 0, or close()'s negative errno. The number is free either way.
 */
RQ_API int rq_close(int fd);

/**
 * Promise to close the socket @p fd with rq_close() and in no other way. Calls on it then need not
 * guard against a close(), which saves most of their system calls. A forked child's copy is not
 * adopted.
 * Return: 0; -ENOTSOCK, -EBADF or -ENOMEM.
 */
RQ_API int rq_adopt(int fd);

/** Flush a file to its disk. Return: 0. */
RQ_API int rq_fsync(int fd, uint64_t deadline_ns);
RQ_API int rq_fdatasync(int fd, uint64_t deadline_ns);

#endif
