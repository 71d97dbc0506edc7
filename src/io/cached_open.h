/* cached_open.h - opens a file for reading on the spot, where that is sure not to wait.
 * Both leave errno changed. */
#ifndef RQ_IO_CACHED_OPEN_H
#define RQ_IO_CACHED_OPEN_H

/* Return: the descriptor, or -EAGAIN if an ordinary open must find the result. */
int rq_cached_open(int dir_fd, const char *path, int flags);

/* After an ordinary open: note whether the file system of @fd is a local one. It may block. */
void rq_cached_open_learn(int fd);

#endif
