/* file.c - chooses where a file call is made: on the spot, or on one of the class's file threads.
 *
 * The kernel can promise not to wait only for a read at an offset, and only on some file systems.
 * Other calls that the cache should serve are made on the spot too, since a thread costs many times
 * what they do. But only one for each CPU at a time, so a disk that stalls holds no more workers
 * than that, and the supervisor replaces those. */
#include "io/file.h"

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
    MODE_HINTS = 8,
    USES_OF_A_HINT = 32
};

/* What a thread last learnt of a descriptor. It chooses only the way, never the result. */
struct mode_hint {
    int fd;
    uint8_t uses_left;
    bool is_direct;
};

static RQ_THREAD_LOCAL struct mode_hint mode_hints[MODE_HINTS];

/* How many fibers are in a call on the spot. The counts order nothing. */
static struct {
    _Alignas(64) atomic_int count;
} on_the_spot[RQ_QOS_END];

/* With O_DIRECT a read that may not wait does so all the same, and to ask before each would add a
 * fifth to the cost of a cached one. It is not inlined, since the caller may change threads. */
static RQ_NOINLINE bool seems_direct(int fd)
{
    struct mode_hint *hint = &mode_hints[(unsigned)fd % MODE_HINTS];
    if (hint->fd != fd || !hint->uses_left--) {
        int flags = fcntl(fd, F_GETFL);
        *hint = (struct mode_hint){fd, USES_OF_A_HINT, flags >= 0 && (flags & O_DIRECT)};
    }
    return hint->is_direct;
}

int rq_file_read_quickly(int fd, void *buffer, size_t size, int64_t offset)
{
    if (size > LONGEST_ON_THE_SPOT || seems_direct(fd))
        return -EAGAIN;
    ssize_t count = preadv2(fd, &(struct iovec){buffer, size}, 1, offset, RWF_NOWAIT);
    if (count <= 0 || (size_t)count == size)
        return count < 0 ? -EAGAIN : (int)count;
    /* It has stopped at the end of the file, or only at the end of the cache. A device's bytes
     * are gone once they are read, so what it gave must stand. */
    struct stat status;
    bool is_all = fstat(fd, &status) || S_ISCHR(status.st_mode) ||
                  (S_ISREG(status.st_mode) && offset + count >= status.st_size);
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
        return !file->is_block_device;
    return end <= (uint64_t)start ||
           (!is_missing(file->fd, start) && !is_missing(file->fd, (int64_t)end - 1));
}

static bool seems_quick(struct rq_file *file, const struct rq_transfer *transfer)
{
    bool reads = transfer->kind == RQ_READ_FILE;
    if ((!reads && transfer->kind != RQ_WRITE_FILE) || transfer->size > LONGEST_ON_THE_SPOT)
        return false;
    int flags = fcntl(file->fd, F_GETFL);
    return !(flags & O_DIRECT) && (reads ? seems_cached(file, transfer) : !(flags & O_DSYNC));
}

/* The caller's thread has nothing else to do, or no other can be had. */
static int call_aside(const struct rq_file_call *call)
{
    struct rq_wait wait;
    rq_wait_begin_in_kernel(&wait, "a file", 0);
    int result = call->make(call->transfer, call->file->fd);
    rq_wait_end_in_kernel(&wait);
    return result;
}

static int call_slowly(struct rq_file *file, const struct rq_transfer *transfer,
                       int (*make)(const struct rq_transfer *, int), uint64_t deadline)
{
    struct rq_file_call call = {.file = file, .transfer = transfer, .make = make};
    if (!rq_on_fiber())
        return call_aside(&call);
    int err = rq_file_identify(file);
    if (err)
        return err;
    return rq_file_threads_call(&call, deadline) ? call.result : call_aside(&call);
}

int rq_file_transfer(struct rq_file *file, const struct rq_transfer *transfer, uint64_t deadline)
{
    if (!rq_file_is_at_its_number(file))
        return -EBADF;
    if (seems_quick(file, transfer)) {
        if (!rq_on_fiber())
            return rq_transfer_try(transfer, file->fd);
        atomic_int *count = &on_the_spot[rq_worker_class()].count;
        bool has_room = atomic_fetch_add(count, 1) < rq_cpu_budget();
        int result = has_room ? rq_transfer_try(transfer, file->fd) : 0;
        atomic_fetch_sub(count, 1);
        if (has_room)
            return result;
    }
    return call_slowly(file, transfer, rq_transfer_try, deadline);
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

void rq_file_forget(void)
{
    memset(on_the_spot, 0, sizeof on_the_spot);
    rq_file_threads_forget();
}
