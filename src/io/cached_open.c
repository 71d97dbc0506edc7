/* cached_open.c - the kernel can look a path up in its cache alone, but the open itself may still
 * wait for a file server. So may the question which file system it is, which is why the answer is
 * taken from an earlier open. */
#include "io/cached_open.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "io/file_identity.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    DEVICES = 7,
    PLAIN_FLAGS = O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_DIRECTORY | O_NOCTTY | O_NOATIME
};

/* Devices with a local file system. They order nothing. */
static _Atomic uint64_t local_devices[DEVICES];

/* A device's number can pass to another mount, so a stamp is good only for the present second. */
static uint64_t stamp_of(const struct rq_file *file)
{
    return (rq_now() / RQ_SEC(1) + 1) << 32 | file->device;
}

void rq_cached_open_learn(int fd)
{
    struct rq_file file = {.fd = fd};
    struct statfs system;
    if (rq_file_identify(&file) || fstatfs(fd, &system))
        return;
    uint32_t type = (uint32_t)system.f_type;
    if (type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
        type == F2FS_SUPER_MAGIC || type == TMPFS_MAGIC)
        rq_store_relaxed(&local_devices[file.device % DEVICES], stamp_of(&file));
}

static int open_from_cache(int dir_fd, const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_CACHED};
    return (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof how);
}

static bool is_local_file(int dir_fd, const char *path)
{
    struct rq_file file = {.fd = open_from_cache(dir_fd, path, O_PATH | O_CLOEXEC)};
    bool is_local = !rq_file_identify(&file) && (S_ISREG(file.type) || S_ISDIR(file.type)) &&
                    rq_load_relaxed(&local_devices[file.device % DEVICES]) == stamp_of(&file);
    if (file.fd >= 0)
        close(file.fd); /* with O_PATH, that drops no record lock */
    return is_local;
}

int rq_cached_open(int dir_fd, const char *path, int flags)
{
    if ((flags & ~PLAIN_FLAGS) || !is_local_file(dir_fd, path))
        return -EAGAIN;
    int fd = open_from_cache(dir_fd, path, flags | O_NONBLOCK); /* or a lease would make it wait */
    if (fd >= 0 && !(flags & O_NONBLOCK))
        fcntl(fd, F_SETFL, flags);
    return fd < 0 ? -EAGAIN : fd;
}
