/* descriptor.c - moves a new descriptor above the standard three. */
#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int rq_descriptor_keep(int fd)
{
    if (fd < 0)
        return -errno;
    if (fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int code = errno == EINVAL ? EMFILE : errno; /* EINVAL: the limit is 3 or less */
    close(fd);
    errno = code;
    return moved < 0 ? -code : moved;
}

int rq_descriptor_keep_pair(int result, int pair[2])
{
    if (result)
        return -errno;
    for (int i = 0; i < 2; i++) {
        if ((pair[i] = rq_descriptor_keep(pair[i])) < 0) {
            close(pair[!i]);
            return pair[i];
        }
    }
    return 0;
}
