/* poller.c - one epoll set for each class, which any of its workers can read.
 *
 * One idle worker, the watcher, polls the set through its ring. Busy workers read it between
 * turns. If for a whole tick nobody does either, the supervisor pushes a runnable that does, so no
 * wait depends on the ring of a thread that is running user code.
 *
 * Each wait arms its descriptor anew, for one event. That checks readiness at the same time, and
 * stays right when the program closes a descriptor and its number is used again. */
#include "sched/poller.h"

#include "base/error.h"
#include "sched/dispatch.h"
#include "sched/park.h"
#include "sched/supervisor.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#define HANDOVER_SPELL_NS RQ_MS(250)

enum {
    BUCKETS = 16384,
    EVENTS_PER_POLL = 128
};

struct rq_poll_set {
    int fd;
    struct bucket {
        struct rq_lock lock; /* also orders the epoll_ctl() calls for its descriptors */
        struct rq_list waiters;
    } buckets[BUCKETS];
};

struct poll_waiter {
    struct rq_waiter waiter;
    int fd;
    unsigned events;
};

static struct poll_waiter *poll_waiter_of(struct rq_link *link)
{
    return rq_container_of(link, struct poll_waiter, waiter.link);
}

static void close_set(struct rq_poll_set *set)
{
    if (set->fd >= 0)
        close(set->fd);
    munmap(set, sizeof *set);
}

/* Never inlined, like arm(): errno's address must not outlive a suspension. */
static RQ_NOINLINE int open_set(struct rq_poller *poller)
{
    struct rq_poll_set *set =
        mmap(NULL, sizeof *set, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (set == MAP_FAILED)
        return -ENOMEM;
    set->fd = epoll_create1(EPOLL_CLOEXEC);
    int err = set->fd < 0 ? -errno : 0;
    /* Publishes the set; pairs with every load of it. */
    if (err || !atomic_compare_exchange_strong(&poller->set, &(struct rq_poll_set *){NULL}, set))
        close_set(set);
    return err;
}

/* With the bucket's lock held: arm @fd for @events and for those of its waiters, if any. */
static RQ_NOINLINE int arm(struct rq_poll_set *set, struct bucket *bucket, int fd, unsigned events)
{
    rq_list_each (link, &bucket->waiters)
        if (poll_waiter_of(link)->fd == fd)
            events |= poll_waiter_of(link)->events;
    struct epoll_event event = {.events = events | EPOLLONESHOT, .data.fd = fd};
    if (!events || !epoll_ctl(set->fd, EPOLL_CTL_MOD, fd, &event) ||
        (errno == ENOENT && !epoll_ctl(set->fd, EPOLL_CTL_ADD, fd, &event)))
        return 0;
    return -errno;
}

int rq_poller_wait(rq_qos qos, int fd, unsigned events, uint64_t deadline)
{
    struct rq_poller *poller = &rq_class_of(qos)->poller;
    int err = rq_acquire(&poller->set) ? 0 : open_set(poller);
    if (err)
        return err;
    struct rq_poll_set *set = rq_acquire(&poller->set);
    struct bucket *bucket = &set->buckets[(unsigned)fd % BUCKETS];
    struct poll_waiter me = {.fd = fd, .events = events | EPOLLERR | EPOLLHUP};

    rq_lock(&bucket->lock);
    if ((err = arm(set, bucket, fd, me.events))) {
        rq_unlock(&bucket->lock);
        return err;
    }
    atomic_fetch_add(&poller->waiting, 1);
    if (!atomic_load(&poller->watcher))
        rq_supervisor_ask(RQ_PACE_BRISK);
    err = rq_park(&me.waiter, &bucket->waiters, &bucket->lock, deadline, RQ_QOS_UNSET);
    atomic_fetch_sub(&poller->waiting, 1);
    return err;
}

static void pick_waiters(struct bucket *bucket, int fd, unsigned events, struct rq_wakes *wakes)
{
    rq_list_each (link, &bucket->waiters)
        if (poll_waiter_of(link)->fd == fd && (poll_waiter_of(link)->events & events))
            rq_pick(rq_waiter_of(link), &bucket->waiters, wakes);
}

int rq_poller_poll(struct rq_class *cls)
{
    struct rq_poll_set *set = rq_acquire(&cls->poller.set);
    struct epoll_event events[EVENTS_PER_POLL];
    rq_poke(&cls->poller.was_polled, true);
    int count = epoll_wait(set->fd, events, EVENTS_PER_POLL, 0);
    struct rq_wakes wakes = {0};
    for (int i = 0; i < count; i++) {
        int fd = events[i].data.fd;
        struct bucket *bucket = &set->buckets[(unsigned)fd % BUCKETS];
        rq_lock(&bucket->lock);
        pick_waiters(bucket, fd, events[i].events, &wakes);
        if (arm(set, bucket, fd, 0)) /* the rest try their calls again, and learn why */
            pick_waiters(bucket, fd, EPOLLERR, &wakes);
        rq_unlock(&bucket->lock);
    }
    rq_wake(&wakes);
    return rq_max(count, 0);
}

bool rq_poller_sleep(struct rq_worker *self, uint64_t deadline)
{
    struct rq_poller *poller = &self->cls->poller;
    struct rq_poll_set *set = rq_acquire(&poller->set);
    if (!set || !rq_class_has_room(self->cls, RQ_BACKLOG_WORK) ||
        !atomic_compare_exchange_strong(&poller->watcher, &(struct rq_worker *){NULL}, self)) {
        rq_ring_sleep(&self->ring, deadline);
        return false;
    }
    bool ready = rq_ring_sleep_watching(&self->ring, deadline, set->fd);
    atomic_store(&poller->watcher, NULL); /* then read .waiting; pairs with rq_poller_wait() */
    if (atomic_load(&poller->waiting))
        rq_supervisor_ask(RQ_PACE_BRISK);
    return ready;
}

static struct rq_runnable *rescue(struct rq_runnable *runnable, struct rq_worker *self)
{
    (void)runnable;
    struct rq_poller *poller = &self->cls->poller;
    atomic_store(&poller->rescue_is_out, false);
    if (rq_poller_poll(self->cls))
        rq_poke(&poller->was_neglected, true);
    return NULL;
}

bool rq_poller_tend(struct rq_class *cls, uint64_t now)
{
    struct rq_poller *poller = &cls->poller;
    if (!rq_peek(&poller->set))
        return false;
    /* Tasks here run long, so for a while it pays to wake another watcher before each. */
    if (atomic_exchange(&poller->was_neglected, false))
        poller->hand_over_until = now + HANDOVER_SPELL_NS;
    rq_poke(&cls->hands_over_watch, now < poller->hand_over_until);

    bool unwatched = rq_poller_is_unwatched(cls);
    bool polled = atomic_exchange(&poller->was_polled, false);
    if (unwatched && poller->was_unwatched && !polled &&
        !atomic_exchange(&poller->rescue_is_out, true)) {
        poller->rescue.run = rescue;
        rq_sched_push(cls->qos, &poller->rescue);
    }
    return poller->was_unwatched = unwatched;
}

void rq_poller_close(struct rq_class *cls)
{
    struct rq_poll_set *set = rq_peek(&cls->poller.set);
    if (set)
        close_set(set);
    memset(&cls->poller, 0, sizeof cls->poller);
    rq_poke(&cls->hands_over_watch, false);
}
