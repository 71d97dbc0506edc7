/* Calls that block outside ringq, such as a name lookup or a database client's.
 *
 * Each runs on a new thread, which is no worker and has the caller's nice value. The caller waits
 * as it does for I/O: a fiber is suspended, and a deadline or a stop ends the wait.
 *
 * Nothing interrupts the call itself. One that its caller has abandoned runs on, and neither
 * rq_stop() nor rq_shutdown() waits for it. A forked child has none of its parent's calls. */
#ifndef RINGQ_BLOCKING_H
#define RINGQ_BLOCKING_H

#include <ringq/types.h>

/** The most calls that run at once for each class, and for the program's threads together.
 * Abandoned ones count. Further callers wait in line. */
#define RQ_BLOCKING_MAX 256

struct addrinfo;

/**
 * Call fn(arg) on a thread of its own, outside any task or scope.
 * After -ETIMEDOUT or -ECANCELED, @p arg belongs to @p on_abandon, which may be NULL. It is called
 * on that thread once @p fn has returned, or by the caller instead of @p fn. So @p arg must not be
 * on the stack of a caller that has a deadline or can be stopped.
 * Blocking: until @p fn has returned, @p deadline_ns, or a stop.
 * Return: 0           @p fn has returned, and its writes are visible to the caller
 *         -ETIMEDOUT  the deadline, or that of the caller's scope, came first
 *         -ECANCELED  the caller is stopped; see scope.h
 *         -EAGAIN     no thread can be started; neither function is called
 *         -EPERM      the caller is a batch's unit that runs as another user; neither is called
 *         -EINVAL, -ENOMEM  @p fn is NULL, or memory is short; neither is called
 */
RQ_API int rq_blocking(rq_fn fn, void *arg, rq_fn on_abandon, uint64_t deadline_ns);

/**
 * getaddrinfo() through rq_blocking(). The arguments are copied. Free *@p result, which is NULL
 * after an error, with freeaddrinfo(). rq_last_error() has the resolver's own words.
 * Blocking: until the answer, @p deadline_ns, or a stop.
 * Return: 0
 *         -ENOENT     the host or service is unknown, or has no such address
 *         -EAGAIN     the resolver has failed for now, or no thread can be started
 *         -EIO        the resolver has failed for good
 *         -ETIMEDOUT  the deadline, or that of the caller's scope, came first
 *         -ECANCELED  the caller is stopped; see scope.h
 *         -EPERM      the caller is a batch's unit that runs as another user; see batch.h
 *         -EINVAL for bad hints, -ENOMEM, or the error of one of the resolver's system calls
 */
RQ_API int rq_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                          struct addrinfo **result, uint64_t deadline_ns);

#endif
