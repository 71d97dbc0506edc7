/* doorbell.c - rings an eventfd, and waits for it in ppoll(). */
#include "uring/doorbell.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "os/descriptor.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

int rq_doorbell_open(void)
{
    return rq_descriptor_keep(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}

void rq_doorbell_ring(int doorbell)
{
    /* Not write(), which is a cancellation point: any thread may be here. */
    syscall(SYS_write, doorbell, &(uint64_t){1}, sizeof(uint64_t));
}

void rq_doorbell_clear(int doorbell)
{
    int saved_errno = errno;
    (void)eventfd_read(doorbell, &(eventfd_t){0});
    errno = saved_errno;
}

enum rq_heard rq_doorbell_wait(int doorbell, int watched_fd, uint64_t span_ns)
{
    struct timespec span = rq_to_timespec(span_ns);
    struct pollfd fds[] = {{.fd = doorbell, .events = POLLIN},
                           {.fd = watched_fd, .events = POLLIN}};
    int saved_errno = errno;
    int ready =
        ppoll(fds, watched_fd < 0 ? 1 : RQ_COUNT(fds), span_ns == RQ_FOREVER ? NULL : &span, NULL);
    /* ppoll() refuses more entries than RLIMIT_NOFILE, even ones that are open. Callers take a
     * wake-up as a hint and look for themselves, so a short nap keeps them going. */
    if (ready < 0 && errno != EINTR)
        rq_nap(rq_min(span_ns, RQ_MS(1)));
    errno = saved_errno;
    if (ready < 0)
        return RQ_HEARD_DOORBELL | (watched_fd < 0 ? 0 : RQ_HEARD_WATCHED);
    return (fds[0].revents ? RQ_HEARD_DOORBELL : 0) | (fds[1].revents ? RQ_HEARD_WATCHED : 0);
}
