/* message.h - what a message's control data means for a transfer that takes several tries. */
#ifndef RQ_IO_MESSAGE_H
#define RQ_IO_MESSAGE_H

#include <stdbool.h>
#include <sys/socket.h>

/* Descriptors are sent only once, and a receive ends with the bytes that brought them. */
bool rq_message_has_descriptors(const struct msghdr *message);

/* Whether @received has credentials, and the next byte of @fd has others. A receive never joins
 * the bytes of two senders. It changes errno. */
bool rq_message_sender_changes(const struct msghdr *received, int fd);

#endif
