/* open.c - rq_openat(): an open that may wait runs as a blocking call, which can be abandoned.
 *
 * An abandoned open of a named pipe would keep its thread for good, and pass for the other end
 * meanwhile. So a pipe is opened without blocking, and the caller does the waiting. The kernel
 * tells nobody of an open, so it looks again and again. */
#include <ringq/io.h>

#include "base/clock.h"
#include "base/error.h"
#include "io/cached_open.h"
#include "os/credentials.h"
#include "sched/task/context.h"
#include "sched/task/wait.h"

#include <fcntl.h>
#include <limits.h>
#include <ringq/blocking.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_PAUSE_NS RQ_US(250)
#define LONGEST_PAUSE_NS RQ_MS(64)

/* It owns all that the open needs, since that may outlast the caller. */
struct request {
    int dir_fd; /* a copy, or AT_FDCWD */
    int flags;
    mode_t mode;
    int result;       /* the descriptor or a negative errno */
    bool awaits_peer; /* it is a named pipe, which a blocking open would wait on */
    char path[];
};

static void open_now(void *argument)
{
    struct request *request = argument;
    struct stat status;
    request->awaits_peer =
        !(request->flags & (O_NONBLOCK | O_PATH)) && (request->flags & O_ACCMODE) != O_RDWR &&
        !fstatat(request->dir_fd, request->path, &status, 0) && S_ISFIFO(status.st_mode);
    int fd, flags = request->flags | (request->awaits_peer ? O_NONBLOCK : 0);
    while ((fd = openat(request->dir_fd, request->path, flags, request->mode)) < 0 &&
           errno == EINTR) {
    }
    request->result = fd < 0 ? -errno : fd;
    if (fd >= 0 && request->awaits_peer)
        fcntl(fd, F_SETFL, request->flags);
    else if (fd >= 0)
        rq_cached_open_learn(fd);
}

static void discard(void *argument)
{
    struct request *request = argument;
    if (request->result >= 0)
        close(request->result);
    if (request->dir_fd >= 0)
        close(request->dir_fd);
    free(request);
}

static int fail(int code)
{
    return rq_fail(code, rq_errno_text(code));
}

/* Return: 0 once the open has been made; else the request is gone. */
static int submit(struct request *request, uint64_t deadline)
{
    request->result = -EAGAIN;
    if (rq_impersonations) { /* no other thread has the caller's identity */
        open_now(request);
        return 0;
    }
    int err = rq_blocking(open_now, request, discard, deadline);
    if (err && err != -ETIMEDOUT && err != -ECANCELED)
        discard(request);
    return err;
}

/* Return: 0 if it is time to look again. A byte or a hang-up on @fd, if any, ends the pause. */
static int pause_for(uint64_t *pause_ns, int fd, uint64_t deadline)
{
    uint64_t end = rq_min(deadline, rq_after(*pause_ns));
    *pause_ns = rq_min(2 * *pause_ns, LONGEST_PAUSE_NS);
    if (fd >= 0)
        rq_poll(fd, POLLIN, end);
    else
        rq_sleep_until(end);
    int err = rq_check_stop();
    return err || !rq_has_passed(deadline)
               ? err
               : rq_fail(ETIMEDOUT, "the deadline passed before the pipe's other end was opened");
}

/* tee() consumes nothing, and returns 0 only if the pipe is empty and has no writer. One that has
 * come and gone leaves a hang-up. Return: 1 or 0, or a negative errno. */
static int has_had_writer(int fd)
{
    int scratch[2];
    if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1)
        return 1;
    if (pipe2(scratch, O_CLOEXEC))
        return fail(errno);
    bool has_writer = tee(fd, scratch[1], 1, SPLICE_F_NONBLOCK) != 0;
    close(scratch[0]);
    close(scratch[1]);
    return has_writer;
}

/* Return: 1 once the pipe is open at both ends, 0 if not yet, or a negative errno. */
static int has_peer(const struct request *request)
{
    if (request->awaits_peer && request->result >= 0 && (request->flags & O_ACCMODE) == O_RDONLY)
        return has_had_writer(request->result);
    return !request->awaits_peer || request->result != -ENXIO;
}

/* It takes @request over. */
static int open_and_wait(struct request *request, uint64_t deadline)
{
    int state;
    for (uint64_t pause_ns = FIRST_PAUSE_NS;;) {
        if (request->result < 0 && (state = submit(request, deadline)))
            return state;
        if ((state = has_peer(request)) ||
            (state = pause_for(&pause_ns, request->result, deadline)))
            break;
    }
    if (state > 0) {
        state = request->result < 0 ? fail(-request->result) : request->result;
        request->result = -EBADF;
    }
    discard(request);
    return state;
}

static int open_slowly(int dir_fd, const char *path, int flags, mode_t mode, uint64_t deadline)
{
    size_t size = strnlen(path, PATH_MAX) + 1;
    if (size > PATH_MAX || size == 1)
        return fail(size == 1 ? ENOENT : ENAMETOOLONG);
    struct request *request = malloc(sizeof *request + size);
    if (!request)
        return rq_fail(ENOMEM, "no memory for the call");
    *request = (struct request){.dir_fd = AT_FDCWD, .flags = flags, .mode = mode, .result = -EBADF};
    memcpy(request->path, path, size);
    if (dir_fd == AT_FDCWD || path[0] == '/' ||
        (request->dir_fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) >= 0)
        return open_and_wait(request, deadline);
    int err = fail(errno);
    free(request);
    return err;
}

int rq_openat(int dir_fd, const char *path, int flags, mode_t mode, uint64_t deadline_ns)
{
    int saved_errno = errno, result = path ? rq_check_stop() : rq_fail(EFAULT, "the path is NULL");
    if (!result && (result = rq_cached_open(dir_fd, path, flags)) == -EAGAIN)
        result = open_slowly(dir_fd, path, flags, mode, deadline_ns);
    rq_yield_if_due(RQ_IO_CALLS_PER_SLICE);
    errno = saved_errno;
    return result;
}
