/* message.c - looks into control messages. */
#include "io/message.h"

#include <string.h>

enum {
    PROCESS_DESCRIPTOR = 4 /* SCM_PIDFD, which older headers lack */
};

static const struct cmsghdr *find(const struct msghdr *message, int type)
{
    struct cmsghdr *control = message->msg_control ? CMSG_FIRSTHDR(message) : NULL;
    while (control && (control->cmsg_level != SOL_SOCKET || control->cmsg_type != type))
        control = CMSG_NXTHDR((struct msghdr *)message, control);
    return control;
}

bool rq_message_has_descriptors(const struct msghdr *message)
{
    return find(message, SCM_RIGHTS) || find(message, PROCESS_DESCRIPTOR);
}

bool rq_message_sender_changes(const struct msghdr *received, int fd)
{
    const struct cmsghdr *last = find(received, SCM_CREDENTIALS);
    if (!last || last->cmsg_len != CMSG_LEN(sizeof(struct ucred)))
        return false;
    /* Credentials come first, and leave no room for descriptors. */
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr peek = {.msg_iov = &(struct iovec){&(char){0}, 1},
                          .msg_iovlen = 1,
                          .msg_control = control,
                          .msg_controllen = sizeof control};
    if (recvmsg(fd, &peek, MSG_PEEK | MSG_DONTWAIT) <= 0)
        return false;
    const struct cmsghdr *next = find(&peek, SCM_CREDENTIALS);
    return next && memcmp(CMSG_DATA(next), CMSG_DATA(last), sizeof(struct ucred)) != 0;
}
