/* file_identity.c - asks the kernel which file a number names, without asking a file server. */
#include "io/file_identity.h"

#include <errno.h>
#include <fcntl.h>
#include <ringq/clock.h>
#include <sys/stat.h>

int rq_file_identify(struct rq_file *file)
{
    struct statx status;
    if (file->is_identified)
        return 0;
    struct rq_fd_user user = {0};
    if (rq_fd_begin(&user, file->fd)) /* it also refuses AT_FDCWD */
        return -EBADF;
    if (statx(file->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_INO | STATX_BTIME | STATX_SIZE, &status))
        return -errno;
    file->is_identified = true;
    file->closes = user.closes;
    file->type = status.stx_mode & S_IFMT;
    file->device = status.stx_dev_major << 20 | status.stx_dev_minor; /* as the kernel packs it */
    file->inode = status.stx_ino;
    file->size = status.stx_size;
    if (status.stx_mask & STATX_BTIME)
        file->born_ns = (uint64_t)status.stx_btime.tv_sec * RQ_SEC(1) + status.stx_btime.tv_nsec;
    return 0;
}

bool rq_file_is_at_its_number(const struct rq_file *file)
{
    struct rq_file now = {.fd = file->fd};
    return !file->is_identified || (!rq_file_identify(&now) && rq_file_is_same(file, &now));
}

bool rq_file_join(const struct rq_file *file, struct rq_fd_user *user)
{
    user->closes = file->closes;
    /* With no memory to join, there is still the check of the number. */
    return !file->is_identified || rq_fd_join(user, file->fd) != -EBADF;
}
