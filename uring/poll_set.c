/* poll_set.c - keeps one epoll registration for each descriptor number, and its watches.
 *
 * The program may close a descriptor and reuse its number without telling ringq. epoll knows a
 * registration by number and open file together, so ENOENT from it shows that the file is new.
 *
 * A lone watch is armed for one event, which leaves nothing to undo. Several, or a renewed one, are
 * edge-triggered, because a socket can be ready for ever and still have nothing to transfer.
 * So is an adopted number, which stays armed, and whose next watch then needs no system call. */
#include "uring/poll_set.h"

#include "base/fd_table.h"
#include "base/lock.h"
#include "os/descriptor.h"
#include "uring/pin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

struct rq_poll_entry {
    pthread_mutex_t lock; /* a sleeping one, since it also orders the epoll_ctl() calls */
    int fd;
    unsigned armed;   /* as last given to epoll; 0 while there is neither a watch nor an adoption */
    bool has_hung_up; /* that edge has passed, and later watches must hear of it too */
    unsigned adoption;        /* for which .armed stands, or 0 */
    atomic_uint *event_count; /* of the latest adoption */
    struct rq_list watches[RQ_WATCH_KINDS];
};

struct rq_poll_set {
    int fd, spare; /* .spare is a copy of .fd unless it is borrowed */
    pthread_mutex_t spare_lock;
    struct rq_pins pins;
    struct rq_fd_table entries;
};

int rq_poll_set_open(struct rq_poll_set **result)
{
    struct rq_poll_set *set = calloc(1, sizeof *set); /* zero is an unlocked mutex */
    if (!set)
        return -ENOMEM;
    int fd = set->fd = rq_descriptor_keep(epoll_create1(EPOLL_CLOEXEC));
    if (fd < 0) {
        free(set);
        return fd;
    }
    set->spare = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    *result = set;
    return 0;
}

void rq_poll_set_close(struct rq_poll_set *set)
{
    rq_fd_table_clear(&set->entries);
    rq_pins_close(&set->pins);
    if (set->spare >= 0)
        close(set->spare);
    close(set->fd);
    free(set);
}

int rq_poll_set_fd(const struct rq_poll_set *set)
{
    return set->fd;
}

struct rq_pins *rq_poll_set_pins(struct rq_poll_set *set)
{
    return &set->pins;
}

static struct rq_poll_watch *watch_of(struct rq_link *link)
{
    return rq_container_of(link, struct rq_poll_watch, link);
}

/* The functions that take an entry are called with its lock held. */
static bool has_watches(const struct rq_poll_entry *entry)
{
    return entry->watches[RQ_WATCH_READER].first || entry->watches[RQ_WATCH_WRITER].first ||
           entry->watches[RQ_WATCH_EVERY].first;
}

static int control(struct rq_poll_set *set, struct rq_poll_entry *entry, int op, unsigned events)
{
    struct epoll_event event = {.events = events, .data.fd = entry->fd};
    for (unsigned round = 0; epoll_ctl(set->fd, op, entry->fd, &event); rq_back_off(&round))
        if (errno != ENOMEM)
            return -errno;
    return 0;
}

static void lose_watches(struct rq_poll_entry *entry, void *context)
{
    for (struct rq_list *list = entry->watches; list < entry->watches + RQ_WATCH_KINDS; list++) {
        rq_list_each (link, list) {
            watch_of(link)->is_lost = true;
            watch_of(link)->notify(watch_of(link), POLLNVAL, context);
        }
        list->first = NULL;
    }
    entry->armed = entry->adoption = 0;
}

/* Arming also makes epoll look at the file anew. Return: as epoll_ctl(). */
static int arm(struct rq_poll_set *set, struct rq_poll_entry *entry, unsigned events, void *context)
{
    int err = control(set, entry, EPOLL_CTL_MOD, entry->armed = events);
    if (err)
        lose_watches(entry, context);
    return err;
}

/* Whether every event that the watch must hear of is yet to come, and will. */
static bool stands_for(const struct rq_poll_entry *entry, const struct rq_poll_watch *watch)
{
    const struct rq_adopted *adopted = &watch->adopted;
    return adopted->adoption && adopted->adoption == entry->adoption && !entry->has_hung_up &&
           !(watch->events & ~entry->armed) &&
           atomic_load(adopted->count) == adopted->seen; /* pairs with notify_watches() */
}

static int register_for(struct rq_poll_set *set, struct rq_poll_entry *entry,
                        const struct rq_poll_watch *watch, void *context)
{
    unsigned alone = watch->events | (watch->adopted.adoption ? EPOLLET : EPOLLONESHOT);
    unsigned shared = ((entry->armed | watch->events) & ~EPOLLONESHOT) | EPOLLET;
    entry->fd = watch->fd;
    int err = arm(set, entry, entry->armed ? shared : alone, context);
    if (err == -ENOENT && !(err = control(set, entry, EPOLL_CTL_ADD, alone)))
        entry->armed = alone;
    if (!err && watch->adopted.adoption) {
        entry->adoption = watch->adopted.adoption;
        entry->has_hung_up = false; /* if it has, that event comes again */
        entry->event_count = watch->adopted.count;
    }
    return err;
}

int rq_poll_set_add(struct rq_poll_set *set, struct rq_poll_watch *watch, void *context)
{
    struct rq_poll_entry *entry = rq_fd_table_make(&set->entries, watch->fd, sizeof *entry);
    if (!(watch->entry = entry))
        return -ENOMEM;
    pthread_mutex_lock(&entry->lock);
    int err = stands_for(entry, watch) ? 0 : register_for(set, entry, watch, context);
    watch->is_lost = err;
    if (!err)
        rq_list_append(&entry->watches[watch->kind], &watch->link);
    pthread_mutex_unlock(&entry->lock);
    return err;
}

void rq_poll_set_remove(struct rq_poll_set *set, struct rq_poll_watch *watch, void *context)
{
    struct rq_poll_entry *entry = watch->entry;
    pthread_mutex_lock(&entry->lock);
    if (!watch->is_lost) {
        rq_list_remove(&entry->watches[watch->kind], &watch->link);
        if (!has_watches(entry) && !entry->adoption) {
            if (entry->armed & EPOLLET)
                (void)control(set, entry, EPOLL_CTL_MOD, EPOLLONESHOT);
            entry->armed = 0;
        } else if (entry->watches[watch->kind].first && watch->kind != RQ_WATCH_EVERY) {
            (void)arm(set, entry, entry->armed, context); /* the next waiter gets what is left */
        }
    }
    pthread_mutex_unlock(&entry->lock);
}

void rq_poll_set_warn(struct rq_poll_set *set, int fd,
                      void (*notify)(struct rq_poll_watch *, unsigned, void *), void *context)
{
    struct rq_poll_entry *entry = rq_fd_table_find(&set->entries, fd, sizeof *entry);
    if (!entry)
        return;
    pthread_mutex_lock(&entry->lock);
    rq_list_each (link, &entry->watches[RQ_WATCH_EVERY])
        if (watch_of(link)->notify == notify)
            notify(watch_of(link), POLLNVAL, context);
    pthread_mutex_unlock(&entry->lock);
}

bool rq_poll_set_renew(struct rq_poll_set *set, struct rq_poll_watch *watch, void *context)
{
    struct rq_poll_entry *entry = watch->entry;
    pthread_mutex_lock(&entry->lock);
    if (!watch->is_lost && (entry->armed & EPOLLONESHOT))
        (void)arm(set, entry, watch->events | EPOLLET, context);
    bool stands = !watch->is_lost;
    pthread_mutex_unlock(&entry->lock);
    return stands;
}

bool rq_poll_set_verify(struct rq_poll_set *set, struct rq_poll_watch *watch, void *context)
{
    struct rq_poll_entry *entry = watch->entry;
    pthread_mutex_lock(&entry->lock);
    /* Unlike a modification, a refused addition causes no event. */
    if (!watch->is_lost && control(set, entry, EPOLL_CTL_ADD, EPOLLONESHOT) != -EEXIST)
        lose_watches(entry, context);
    bool stands = !watch->is_lost;
    pthread_mutex_unlock(&entry->lock);
    return stands;
}

static void notify_watches(struct rq_poll_entry *entry, unsigned events, void *context)
{
    if (entry->adoption)
        atomic_fetch_add(entry->event_count, 1); /* pairs with stands_for() */
    entry->has_hung_up |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
    for (enum rq_watch_kind kind = 0; kind < RQ_WATCH_KINDS; kind++) {
        rq_list_each (link, &entry->watches[kind]) {
            struct rq_poll_watch *watch = watch_of(link);
            if (events & (watch->events | EPOLLERR | EPOLLHUP))
                watch->notify(watch, events, context);
            if (kind != RQ_WATCH_EVERY)
                break;
        }
    }
}

int rq_poll_set_collect(struct rq_poll_set *set, void *context)
{
    struct epoll_event events[RQ_EVENTS_PER_POLL];
    int count = epoll_wait(set->fd, events, RQ_EVENTS_PER_POLL, 0);
    for (int i = 0; i < count; i++) {
        struct rq_poll_entry *entry =
            rq_fd_table_find(&set->entries, events[i].data.fd, sizeof *entry);
        pthread_mutex_lock(&entry->lock);
        notify_watches(entry, events[i].events, context);
        pthread_mutex_unlock(&entry->lock);
    }
    return rq_max(count, 0);
}

int rq_poll_set_borrow_spare(struct rq_poll_set *set, int fd)
{
    pthread_mutex_lock(&set->spare_lock);
    if (set->spare >= 0 && dup3(fd, set->spare, O_CLOEXEC) >= 0)
        return set->spare;
    pthread_mutex_unlock(&set->spare_lock);
    return -EMFILE;
}

void rq_poll_set_return_spare(struct rq_poll_set *set)
{
    (void)dup3(set->fd, set->spare, O_CLOEXEC);
    pthread_mutex_unlock(&set->spare_lock);
}
