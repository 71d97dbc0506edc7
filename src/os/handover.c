/* handover.c - SCM_RIGHTS. */
#include "os/handover.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct rights {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(RQ_HANDOVER_MAX * sizeof(int))];
};

int rq_handover_send(int socket, const void *message, size_t size, const int *fds, size_t count)
{
    struct rights rights = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){(void *)message, size},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = CMSG_SPACE(count * sizeof *fds)};
    struct cmsghdr *part = (void *)&rights;
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    part->cmsg_len = CMSG_LEN(count * sizeof *fds);
    memcpy(CMSG_DATA(part), fds, count * sizeof *fds);
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int rq_handover_receive(int socket, void *message, size_t size, int fds[RQ_HANDOVER_MAX])
{
    struct rights rights = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){message, size},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = sizeof rights};
    ssize_t got = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got <= 0)
        return got && errno != ECONNRESET ? -errno : -EPIPE;
    const struct cmsghdr *part = CMSG_FIRSTHDR(&header);
    size_t count = 0;
    if (part && part->cmsg_type == SCM_RIGHTS) {
        count = (part->cmsg_len - CMSG_LEN(0)) / sizeof *fds;
        memcpy(fds, CMSG_DATA(part), count * sizeof *fds);
    }
    if ((size_t)got == size && !(header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return (int)count;
    while (count)
        close(fds[--count]);
    return -EBADMSG;
}
