/* poll_set.c - arms descriptors, and picks the fibers that wait for them.
 *
 * The program may close a descriptor and use its number again without telling ringq. So a wait
 * normally arms its descriptor anew, for one event, which also checks whether it is ready.
 *
 * A TCP socket that one task reads again and again gets a standing, edge-triggered registration,
 * and its waits make no system call. That is a bet that the number still names the same socket.
 * An audit settles it by arming in the usual way every socket that has gone quiet, so a lost bet
 * costs two audit periods at most. */
#include "sched/poll_set.h"

#include "base/clock.h"
#include "os/descriptor.h"
#include "sched/fiber.h"
#include "sched/supervisor.h"

#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

/* A short read proves a socket empty only if none of the others holds. */
#define STANDING_EVENTS (EPOLLET | EPOLLIN | EPOLLPRI | EPOLLRDHUP)

enum {
    BUCKETS = RQ_TUNED(16384, 4),
    STREAK_TO_STAND = 8
};

struct bucket {
    struct rq_lock lock; /* also orders the epoll_ctl() calls for its descriptors */
    int fd;              /* the one that the fields after .waiters are about */
    struct rq_list waiters;
    const struct rq_fiber *reader;
    uint64_t reader_task; /* the progress of its watch */
    uint64_t armed_at;
    atomic_uint streak; /* of the reader's waits in quick succession; a hint that any may zero */
    bool stands;
    bool missed; /* an edge came while nobody waited */
    bool used;   /* since the last audit */
};

struct rq_poll_set {
    int fd;
    atomic_int standing_count; /* pairs with the supervisor's look */
    /* Hints for the audit; changed under each lock. */
    _Atomic uint64_t standing[RQ_TUNED(BUCKETS / 64, 1)];
    struct bucket buckets[BUCKETS];
};

static struct rq_poll_waiter *waiter_of(struct rq_link *link)
{
    return rq_container_of(link, struct rq_poll_waiter, link);
}

static struct bucket *bucket_of(struct rq_poll_set *set, int fd)
{
    return &set->buckets[(unsigned)fd % BUCKETS];
}

int rq_poll_set_open(struct rq_poll_set **set)
{
    *set = mmap(NULL, sizeof **set, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*set == MAP_FAILED)
        return -ENOMEM;
    if (((*set)->fd = rq_descriptor_keep(epoll_create1(EPOLL_CLOEXEC))) >= 0)
        return 0;
    int err = -errno;
    munmap(*set, sizeof **set);
    return err;
}

void rq_poll_set_close(struct rq_poll_set *set)
{
    close(set->fd);
    munmap(set, sizeof *set);
}

int rq_poll_set_fd(const struct rq_poll_set *set)
{
    return set->fd;
}

static int control(struct rq_poll_set *set, int operation, int fd, unsigned events)
{
    struct epoll_event event = {.events = events, .data.fd = fd};
    return epoll_ctl(set->fd, operation, fd, &event) ? -errno : 0;
}

static int enrol(struct rq_poll_set *set, int fd, unsigned events)
{
    int err = control(set, EPOLL_CTL_MOD, fd, events);
    return err == -ENOENT ? control(set, EPOLL_CTL_ADD, fd, events) : err;
}

/* The functions that take a bucket are called with its lock held. */
static bool stands(const struct bucket *bucket, int fd)
{
    return bucket->stands && bucket->fd == fd;
}

static void set_standing(struct rq_poll_set *set, struct bucket *bucket, bool standing)
{
    size_t index = (size_t)(bucket - set->buckets);
    bucket->stands = bucket->used = standing;
    bucket->missed = false;
    atomic_fetch_xor(&set->standing[index / 64], UINT64_C(1) << index % 64);
    atomic_fetch_add(&set->standing_count, standing ? 1 : -1);
    if (standing)
        rq_supervisor_ask(RQ_PACE_BRISK);
    else
        rq_store_relaxed(&bucket->streak, 0);
}

/* Arm @fd for one of @events and those of its waiters, if there are any. */
static int arm(struct rq_poll_set *set, struct bucket *bucket, int fd, unsigned events)
{
    rq_list_each (link, &bucket->waiters)
        if (waiter_of(link)->fd == fd)
            events |= waiter_of(link)->events;
    return events ? enrol(set, fd, events | EPOLLONESHOT) : 0;
}

static bool continues_streak(const struct bucket *bucket, const struct rq_poll_waiter *waiter)
{
    return bucket->fd == waiter->fd && bucket->reader == waiter->fiber &&
           bucket->reader_task == rq_load_relaxed(&waiter->fiber->watch.progress) &&
           waiter->events == EPOLLIN && !bucket->waiters.first;
}

/* Count this wait. Return: whether it has earned its socket a standing registration. */
static bool earns_standing(struct bucket *bucket, const struct rq_poll_waiter *waiter)
{
    uint64_t now = rq_now();
    bool quick = continues_streak(bucket, waiter) && now - bucket->armed_at < RQ_AUDIT_EVERY_NS;
    unsigned streak = quick ? rq_load_relaxed(&bucket->streak) + 1 : 0;
    rq_store_relaxed(&bucket->streak, streak);
    bucket->fd = waiter->fd;
    bucket->reader = waiter->fiber;
    bucket->reader_task = rq_load_relaxed(&waiter->fiber->watch.progress);
    bucket->armed_at = now;
    int protocol;
    return streak == STREAK_TO_STAND &&
           !getsockopt(waiter->fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof(int)}) &&
           protocol == IPPROTO_TCP;
}

static int prepare(struct rq_poll_set *set, struct bucket *bucket, struct rq_poll_waiter *waiter)
{
    if (stands(bucket, waiter->fd)) {
        if (rq_load_relaxed(&bucket->streak) && continues_streak(bucket, waiter)) {
            bool missed = bucket->missed;
            bucket->missed = false;
            bucket->used = true;
            return !missed;
        }
        set_standing(set, bucket, false);
    }
    bool earned = !bucket->stands && earns_standing(bucket, waiter);
    int err = earned ? enrol(set, waiter->fd, STANDING_EVENTS)
                     : arm(set, bucket, waiter->fd, waiter->events | EPOLLERR);
    if (earned && !err)
        set_standing(set, bucket, true);
    return err ? err : 1;
}

int rq_poll_set_enlist(struct rq_poll_set *set, struct rq_poll_waiter *waiter)
{
    struct bucket *bucket = bucket_of(set, waiter->fd);
    rq_lock(&bucket->lock);
    int result = prepare(set, bucket, waiter);
    if (result > 0) {
        waiter->events |= EPOLLERR | EPOLLHUP;
        rq_list_append(&bucket->waiters, &waiter->link);
        rq_fiber_begin_wait(waiter->fiber);
    }
    rq_unlock(&bucket->lock);
    return result;
}

bool rq_poll_set_withdraw(struct rq_poll_set *set, struct rq_poll_waiter *waiter)
{
    struct bucket *bucket = bucket_of(set, waiter->fd);
    rq_lock(&bucket->lock);
    bool listed = atomic_load(&waiter->fiber->wait) != RQ_WAIT_PICKED;
    if (listed)
        rq_list_remove(&bucket->waiters, &waiter->link);
    rq_unlock(&bucket->lock);
    return listed;
}

/* Return: whether there were any. */
static bool pick_waiters(struct bucket *bucket, int fd, unsigned events, struct rq_chain *ready)
{
    bool any = false;
    rq_list_each (link, &bucket->waiters) {
        struct rq_fiber *fiber = waiter_of(link)->fiber;
        if (waiter_of(link)->fd != fd || !(waiter_of(link)->events & events))
            continue;
        any = true;
        rq_list_remove(&bucket->waiters, link);
        if (rq_fiber_pick(fiber))
            rq_chain_append(ready, rq_chain_of(&fiber->resume.item));
    }
    return any;
}

static void arm_for_the_rest(struct rq_poll_set *set, struct bucket *bucket, int fd,
                             struct rq_chain *ready)
{
    if (arm(set, bucket, fd, 0)) /* they try their calls again, and learn why */
        pick_waiters(bucket, fd, EPOLLERR, ready);
}

int rq_poll_set_collect(struct rq_poll_set *set, struct rq_chain *ready)
{
    struct epoll_event events[RQ_EVENTS_PER_POLL];
    int count = epoll_wait(set->fd, events, RQ_EVENTS_PER_POLL, 0);
    for (int i = 0; i < count; i++) {
        int fd = events[i].data.fd;
        struct bucket *bucket = bucket_of(set, fd);
        rq_lock(&bucket->lock);
        if (stands(bucket, fd)) {
            bucket->missed = !pick_waiters(bucket, fd, EPOLLIN, ready);
            if (events[i].events != EPOLLIN)
                rq_store_relaxed(&bucket->streak, 0);
        } else {
            pick_waiters(bucket, fd, events[i].events, ready);
            arm_for_the_rest(set, bucket, fd, ready);
        }
        rq_unlock(&bucket->lock);
    }
    return rq_max(count, 0);
}

/* If nobody waits, the number may be another file's by now, so its registration is left alone. */
static void audit(struct rq_poll_set *set, struct bucket *bucket, struct rq_chain *ready)
{
    if (bucket->stands && !bucket->used) {
        set_standing(set, bucket, false);
        arm_for_the_rest(set, bucket, bucket->fd, ready);
    }
    bucket->used = false;
}

void rq_poll_set_audit(struct rq_poll_set *set, struct rq_chain *ready)
{
    for (size_t word = 0; word < RQ_COUNT(set->standing); word++) {
        for (uint64_t bits = rq_load_relaxed(&set->standing[word]); bits; bits &= bits - 1) {
            struct bucket *bucket = &set->buckets[word * 64 + (size_t)__builtin_ctzll(bits)];
            rq_lock(&bucket->lock);
            audit(set, bucket, ready);
            rq_unlock(&bucket->lock);
        }
    }
}

bool rq_poll_set_needs_audits(const struct rq_poll_set *set)
{
    return atomic_load(&set->standing_count);
}

void rq_poll_set_distrust(struct rq_poll_set *set, int fd)
{
    rq_store_relaxed(&bucket_of(set, fd)->streak, 0);
}
