/* watcher.c - a sleeper with an epoll set of its own. */
#include "uring/watcher.h"

#include "os/descriptor.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

int rq_watcher_open(struct rq_watcher *watcher, bool want_ring)
{
    struct rq_watched *watched = &watcher->watched;
    if ((watched->fd = rq_descriptor_keep(epoll_create1(EPOLL_CLOEXEC))) < 0)
        return watched->fd;
    if ((watched->doorbell = rq_doorbell_open()) < 0) {
        close(watched->fd);
        return watched->doorbell;
    }
    (void)rq_sleeper_open(&watcher->sleeper, want_ring); /* it can do without */
    return 0;
}

int rq_watcher_add(struct rq_watcher *watcher, int fd, uint64_t tag)
{
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = tag};
    return epoll_ctl(watcher->watched.fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

void rq_watcher_remove(struct rq_watcher *watcher, int fd)
{
    epoll_ctl(watcher->watched.fd, EPOLL_CTL_DEL, fd, NULL);
}

bool rq_watcher_wait(struct rq_watcher *watcher, uint64_t deadline, uint64_t *tag)
{
    struct epoll_event event;
    if (epoll_wait(watcher->watched.fd, &event, 1, 0) == 1) {
        *tag = event.data.u64;
        return true;
    }
    rq_sleeper_announce(&watcher->sleeper);
    rq_sleeper_sleep(&watcher->sleeper, deadline, &watcher->watched);
    rq_sleeper_rise(&watcher->sleeper);
    return false;
}

void rq_watcher_forget(struct rq_watcher *watcher)
{
    rq_sleeper_forget(&watcher->sleeper);
    close(watcher->watched.fd);
    close(watcher->watched.doorbell);
}
