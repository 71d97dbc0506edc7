/* file.c - chooses where a file call is made: on the spot, on a ring, or on a file thread.
 *
 * The kernel can promise not to wait only for a read at an offset, and only on some file systems.
 * Other calls that the cache should serve are made on the spot too, since a thread costs many times
 * what they do. But only one for each CPU at a time, so a disk that stalls holds no more workers
 * than that, and the supervisor replaces those. */
#include "io/file.h"

#include "io/direct.h"
#include "io/file_threads.h"
#include "sched/core/config.h"
#include "sched/task/context.h"
#include "sched/task/wait.h"

#include <fcntl.h>
#include <ringq/fiber.h>
#include <ringq/runtime.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    LONGEST_ON_THE_SPOT = 1 << 20,
    LONGEST_ON_A_RING = 1 << 30,
    HINTS = 8,
    USES_OF_A_HINT = 64
};

enum access {
    ACCESS_OTHER,
    ACCESS_CACHED,
    ACCESS_SYNCED, /* cached, but a write waits for the disk */
    ACCESS_DIRECT
};

/* What a thread last learnt of a descriptor. It chooses only the way, never the result. */
struct access_hint {
    int fd;
    uint8_t uses_left, access;
};

static RQ_THREAD_LOCAL struct access_hint hints[HINTS];

/* How many fibers are in a call on the spot. The counts order nothing. */
static struct {
    _Alignas(64) atomic_int count;
} on_the_spot[RQ_QOS_END];

/* For a file on disk. */
static enum access access_of(int fd)
{
    int mode = fcntl(fd, F_GETFL);
    return mode < 0          ? ACCESS_OTHER
           : mode & O_DIRECT ? ACCESS_DIRECT
           : mode & O_DSYNC  ? ACCESS_SYNCED
                             : ACCESS_CACHED;
}

static bool is_on_disk(struct rq_file *file)
{
    return !rq_file_identify(file) && (S_ISREG(file->type) || S_ISBLK(file->type));
}

/* With O_DIRECT a read that may not wait does so all the same, and to ask before each would add a
 * fifth to the cost of a cached one. It is not inlined, since the caller may change threads. */
static RQ_NOINLINE enum access likely_access(int fd)
{
    struct access_hint *hint = &hints[(unsigned)fd % HINTS];
    if (hint->fd != fd || !hint->uses_left--)
        *hint = (struct access_hint){fd, USES_OF_A_HINT, access_of(fd)};
    return hint->access;
}

/* A ring does not lock the file's position, so it takes only transfers at an offset. A read that it
 * has cut short for no clear reason is made again. Return: -EAGAIN if another way must be taken. */
static int use_ring(struct rq_file *file, const struct rq_transfer *transfer)
{
    if (!rq_on_fiber() || transfer->offset < 0 || transfer->size > LONGEST_ON_A_RING ||
        !is_on_disk(file))
        return -EAGAIN;
    struct rq_fd_user user = {0};
    int count = rq_file_join(file, &user) ? rq_direct_transfer(file, transfer) : -EBADF;
    rq_fd_leave(&user);
    if (count < 0 || (size_t)count == transfer->size || transfer->kind == RQ_WRITE_FILE)
        return count;
    bool is_at_end =
        S_ISREG(file->type) && (uint64_t)transfer->offset + (uint64_t)count >= file->size;
    return is_at_end ? count : -EAGAIN;
}

/* Return: -EAGAIN unless it is all there; -EOPNOTSUPP if the file system cannot tell. */
static int read_cached(int fd, void *buffer, size_t size, int64_t offset)
{
    ssize_t count = preadv2(fd, &(struct iovec){buffer, size}, 1, offset, RWF_NOWAIT);
    if (count <= 0 || (size_t)count == size)
        return count >= 0 ? (int)count : errno == EOPNOTSUPP ? -EOPNOTSUPP : -EAGAIN;
    /* It has stopped at the end of the file, or only at the end of the cache. A device's bytes
     * are gone once they are read, so what it gave must stand. */
    struct rq_file file = {.fd = fd};
    bool is_all =
        !is_on_disk(&file) || (S_ISREG(file.type) && (uint64_t)(offset + count) >= file.size);
    return is_all ? (int)count : -EAGAIN;
}

static bool is_missing(int fd, int64_t offset)
{
    return preadv2(fd, &(struct iovec){&(char){0}, 1}, 1, offset, RWF_NOWAIT) < 0 &&
           errno == EAGAIN;
}

/* A guess, from the two ends. A read at the position cannot be tried instead: if it stopped where
 * the cache ends, it could neither be made again nor be finished atomically. */
static bool seems_cached(struct rq_file *file, const struct rq_transfer *read)
{
    int64_t start = read->offset >= 0 ? read->offset : lseek(file->fd, 0, SEEK_CUR);
    if (start < 0 || rq_file_identify(file))
        return true; /* it has no cache, or the call will fail */
    uint64_t end = rq_min((uint64_t)start + read->size, file->size);
    if (!file->size) /* a block device; or a file in /proc, of which even a byte must not be read */
        return !S_ISBLK(file->type);
    return end <= (uint64_t)start ||
           (!is_missing(file->fd, start) && !is_missing(file->fd, (int64_t)end - 1));
}

static bool seems_quick(struct rq_file *file, const struct rq_transfer *transfer,
                        enum access access)
{
    if (access == ACCESS_DIRECT || transfer->size > LONGEST_ON_THE_SPOT)
        return false;
    return transfer->kind == RQ_READ_FILE ? seems_cached(file, transfer) : access == ACCESS_CACHED;
}

static int call_slowly(struct rq_file *file, const struct rq_transfer *transfer,
                       int (*make)(const struct rq_transfer *, int), uint64_t deadline)
{
    if (rq_on_fiber()) {
        int err = rq_file_identify(file);
        return err ? err : rq_file_threads_call(file, transfer, make, deadline);
    }
    struct rq_wait wait;
    rq_wait_begin_in_kernel(&wait, "a file", 0);
    int result = make(transfer, file->fd);
    rq_wait_end_in_kernel(&wait);
    return result;
}

/* Return: -EAGAIN if too many are in such a call already. */
static int call_on_the_spot(const struct rq_transfer *transfer, int fd)
{
    if (!rq_on_fiber())
        return rq_transfer_try(transfer, fd);
    atomic_int *count = &on_the_spot[rq_worker_class()].count;
    bool has_room = atomic_fetch_add(count, 1) < rq_cpu_budget();
    int result = has_room ? rq_transfer_try(transfer, fd) : -EAGAIN;
    atomic_fetch_sub(count, 1);
    return result;
}

static int choose_and_call(struct rq_file *file, const struct rq_transfer *transfer,
                           uint64_t deadline)
{
    int result = -EAGAIN;
    if (transfer->kind == RQ_READ_FILE || transfer->kind == RQ_WRITE_FILE) {
        enum access access = access_of(file->fd);
        if (access == ACCESS_DIRECT)
            result = use_ring(file, transfer);
        else if (seems_quick(file, transfer, access))
            result = call_on_the_spot(transfer, file->fd);
    }
    return result == -EAGAIN ? call_slowly(file, transfer, rq_transfer_try, deadline) : result;
}

int rq_file_transfer(struct rq_file *file, const struct rq_transfer *transfer, uint64_t deadline)
{
    struct rq_fd_user user = {0};
    bool is_there = rq_file_join(file, &user) && rq_file_is_at_its_number(file);
    int result = is_there ? choose_and_call(file, transfer, deadline) : -EBADF;
    rq_fd_leave(&user);
    return result;
}

static RQ_NOINLINE int transfer_directly(struct rq_file *file, const struct rq_transfer *transfer,
                                         uint64_t deadline)
{
    if (transfer->size > LONGEST_ON_A_RING || !is_on_disk(file))
        return -EAGAIN;
    int count = use_ring(file, transfer);
    return count == -EAGAIN ? call_slowly(file, transfer, rq_transfer_try, deadline) : count;
}

int rq_file_transfer_at(enum rq_transfer_kind kind, int fd, void *buffer, size_t size,
                        int64_t offset, uint64_t deadline)
{
    enum access access = likely_access(fd);
    bool is_small = size <= LONGEST_ON_THE_SPOT;
    if (kind == RQ_READ_FILE && access != ACCESS_DIRECT && is_small) {
        int count = read_cached(fd, buffer, size, offset);
        if (count != -EOPNOTSUPP)
            return count;
    }
    struct rq_transfer transfer = {.kind = kind, .buffer = buffer, .size = size, .offset = offset};
    if (access == ACCESS_DIRECT)
        return transfer_directly(&(struct rq_file){.fd = fd}, &transfer, deadline);
    bool is_quick = access == ACCESS_CACHED && is_small && is_on_disk(&(struct rq_file){.fd = fd});
    return is_quick ? call_on_the_spot(&transfer, fd) : -EAGAIN;
}

/* readahead() only starts the reads, so the last byte is waited for. */
static int load(const struct rq_transfer *range, int fd)
{
    (void)readahead(fd, range->offset, range->size);
    while (pread(fd, &(char){0}, 1, range->offset + (int64_t)range->size - 1) < 0 &&
           errno == EINTR) {
    }
    return 0;
}

int rq_file_load(struct rq_file *file, const struct rq_transfer *range, uint64_t deadline)
{
    if (!rq_on_fiber() || seems_cached(file, range))
        return (int)range->size;
    struct rq_transfer present = *range;
    if (file->size)
        present.size = rq_min(range->size, file->size - (uint64_t)range->offset);
    int err = call_slowly(file, &present, load, deadline);
    return err ? err : (int)range->size;
}

void rq_file_stop(void)
{
    rq_direct_stop();
    rq_file_threads_stop();
}

void rq_file_forget(void)
{
    rq_direct_forget();
    memset(on_the_spot, 0, sizeof on_the_spot);
    rq_file_threads_forget();
}
