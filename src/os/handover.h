/* handover.h - passes descriptors to another process, with one message on a Unix socket. */
#ifndef RQ_OS_HANDOVER_H
#define RQ_OS_HANDOVER_H

#include <stddef.h>

enum {
    RQ_HANDOVER_MAX = 8 /* descriptors in one message */
};

/* Return: 0 or a negative errno. */
int rq_handover_send(int socket, const void *message, size_t size, const int *fds, size_t count);

/* Take a message of exactly @size bytes, without waiting. Its descriptors close on exec.
 * Return: how many there are; -EPIPE if the peer has gone; or another negative errno, and then none
 * is left open. */
int rq_handover_receive(int socket, void *message, size_t size, int fds[RQ_HANDOVER_MAX]);

#endif
