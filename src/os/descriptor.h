/* descriptor.h - keeps the library's descriptors off 0, 1 and 2. A program may run with those
 * closed. Its output must not then land in one of ours, nor its dup2() replace one. */
#ifndef RQ_OS_DESCRIPTOR_H
#define RQ_OS_DESCRIPTOR_H

/* Wrap every call that makes a descriptor for the library: rq_descriptor_keep(eventfd(...)).
 * @fd is that call's result: a close-on-exec descriptor, or -1 with errno set.
 * Return: a descriptor above 2 for the same file; or a negative errno, with errno set to match and
 * @fd closed. */
int rq_descriptor_keep(int fd);

/* The same for a call such as pipe2(), which has returned @result. Return: 0, or a negative errno
 * with neither open. */
int rq_descriptor_keep_pair(int result, int pair[2]);

#endif
