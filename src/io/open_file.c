/* open_file.c - holds a call's file, and waits for it to become ready.
 *
 * From its first wait on, a call holds its file by a pin if it can, and otherwise by a copy of the
 * descriptor. Copies are rationed, since the program needs its descriptors. A call with neither
 * only recognises its file: it copies the number for each try, and then checks the number.
 *
 * Fibers, and threads that can be stopped, wait in a class's poll set. Other threads call ppoll(),
 * which needs no runtime. */
#include "io/open_file.h"

#include "base/clock.h"
#include "io/transfer.h"
#include "sched/core/config.h"
#include "sched/core/poller.h"
#include "sched/task/context.h"
#include "sched/task/wait.h"

#include <fcntl.h>
#include <poll.h>
#include <ringq/fiber.h>
#include <sys/resource.h>
#include <unistd.h>

/* ppoll() goes by the number, so a thread with no copy can sleep through a close and a reuse. */
#define RECHECK_NS RQ_SEC(1)
/* How often a call looks again if a lack of descriptors leaves it nothing to wait on. */
#define SHORTAGE_RETRY_NS RQ_MS(10)

enum {
    COPIES = RQ_TUNED(256, 4),
    FIBERS_COPIES = RQ_TUNED(32, 1), /* the rest are for threads, which may have no pins */
    SHARE_OF_LIMIT = 8,              /* copies take at most this part of RLIMIT_NOFILE */
    RESERVED = -1
};

/* Each is 0, RESERVED, or the descriptor of the call that took it. They order nothing else. */
static atomic_int copies[COPIES];

/* A child that closes the program's descriptor must not keep the file open through a copy. */
static void close_copies_in_child(void)
{
    for (size_t i = 0; i < COPIES; i++) {
        int fd = atomic_exchange(&copies[i], 0);
        if (fd > 0)
            close(fd);
    }
}

__attribute__((constructor)) static void handle_forks(void)
{
    pthread_atfork(NULL, NULL, close_copies_in_child);
}

static atomic_int *reserve_copy(size_t most)
{
    size_t i = 0;
    while (i < most && (rq_load_relaxed(&copies[i]) ||
                        !atomic_compare_exchange_strong(&copies[i], &(int){0}, RESERVED)))
        i++;
    struct rlimit limit;
    if (i < most && (!i || getrlimit(RLIMIT_NOFILE, &limit) || i < limit.rlim_cur / SHARE_OF_LIMIT))
        return &copies[i];
    if (i < most)
        atomic_store(&copies[i], 0);
    return NULL;
}

int rq_open_file_identify(struct rq_open_file *file)
{
    struct stat status;
    if (fstat(file->fd, &status))
        return -errno;
    file->type = status.st_mode | S_IRUSR; /* never 0 */
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return (int)(status.st_mode & S_IFMT);
}

static bool has_same_inode(const struct rq_open_file *file)
{
    struct stat status;
    return !file->type || (!fstat(file->fd, &status) && status.st_ino == file->inode &&
                           status.st_dev == file->device);
}

/* Whether the number still names the file. Only a socket has an inode to itself. */
static bool is_at_its_number(struct rq_open_file *file)
{
    if (!has_same_inode(file))
        return false;
    if (S_ISSOCK(file->type))
        return true;
    struct rq_wakes wakes = {0};
    bool stands = file->is_watched && rq_poll_set_verify(file->set, &file->watch, &wakes);
    rq_wake(&wakes);
    return stands || (!file->is_watched && file->type);
}

/* Closing any descriptor of a file drops the record locks that the process has on it. */
static bool may_be_copied(const struct rq_open_file *file)
{
    struct flock any = {.l_type = F_WRLCK};
    if (!file->type || S_ISSOCK(file->type))
        return true;
    return !S_ISREG(file->type) && !S_ISBLK(file->type) &&
           (fcntl(file->fd, F_OFD_GETLK, &any) || any.l_type == F_UNLCK);
}

static int copy_of(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return copy < 0 ? -errno : copy;
}

static void stop_watching(struct rq_open_file *file)
{
    struct rq_wakes wakes = {0};
    if (file->is_watched)
        rq_poll_set_remove(file->set, &file->watch, &wakes);
    file->is_watched = false;
    rq_wake(&wakes);
}

static void let_go(struct rq_open_file *file)
{
    rq_pin_release(&file->pin);
    if (file->copy_slot)
        atomic_store(file->copy_slot, 0);
    if (file->copy)
        close(file->copy);
    file->copy_slot = NULL;
    file->copy = 0;
}

static void take_copy(struct rq_open_file *file)
{
    if (!may_be_copied(file))
        return;
    file->copy_slot = reserve_copy(rq_on_fiber() ? FIBERS_COPIES : COPIES);
    /* All eventfds have one inode, for example, and ppoll() has no watch to tell them apart. */
    bool is_recognisable = file->qos || S_ISSOCK(file->type) || S_ISFIFO(file->type);
    int copy = file->copy_slot || !is_recognisable ? copy_of(file->fd) : 0;
    file->copy = rq_max(copy, 0);
    if (file->copy && file->copy_slot)
        atomic_store(file->copy_slot, copy);
}

static int hold(struct rq_open_file *file)
{
    bool was_identified = file->type;
    file->is_held = true;
    if (file->qos && rq_settings.use_uring)
        file->pin = rq_pin_take(rq_poll_set_pins(file->set), file->fd);
    /* Of the calls that get here unidentified, only a poll can be on anything but a socket. */
    bool needs_identity = !file->pin.table || file->watch.kind == RQ_WATCH_EVERY;
    if (!was_identified && needs_identity && rq_open_file_identify(file) < 0)
        return -EBADF;
    if (!file->pin.table) {
        take_copy(file);
    }
    /* If it was not, nothing has been transferred, and the call may as well have begun just now. */
    return !was_identified || has_same_inode(file) ? 0 : -EBADF;
}

/* The program has closed the number. From now on the call needs a descriptor of its own.
 * Return: 0, -EBADF, or -EMFILE if it should try again later. */
static int leave_number(struct rq_open_file *file)
{
    int copy = file->copy ? file->copy : file->pin.table ? rq_pin_dup(&file->pin) : -EBADF;
    if (copy < 0)
        return copy == -EMFILE ? copy : -EBADF;
    stop_watching(file);
    file->fd = file->copy = copy;
    return 0;
}

int rq_open_file_borrow(struct rq_open_file *file)
{
    if (file->copy)
        return file->copy;
    int copy = may_be_copied(file) ? copy_of(file->fd) : -EPERM;
    if (copy == -EMFILE && file->set)
        file->has_spare = (copy = rq_poll_set_borrow_spare(file->set, file->fd)) > 0;
    file->borrowed = rq_max(copy, 0);
    if (is_at_its_number(file))
        return copy > 0 ? copy : file->fd;
    rq_open_file_return(file);
    int err = leave_number(file);
    return err ? err : file->copy;
}

void rq_open_file_return(struct rq_open_file *file)
{
    if (file->has_spare)
        rq_poll_set_return_spare(file->set);
    else if (file->borrowed)
        close(file->borrowed);
    file->has_spare = false;
    file->borrowed = 0;
}

static void note_events(struct rq_poll_watch *watch, unsigned events, void *wakes)
{
    struct rq_open_file *file = rq_container_of(watch, struct rq_open_file, watch);
    rq_lock(&file->lock);
    file->events |= events;
    rq_waiters_claim(&file->waiters, 1, wakes);
    rq_unlock(&file->lock);
}

/* Calls watch the program's number, so that those of one descriptor stand in one line. */
static int watch(struct rq_open_file *file)
{
    struct rq_wakes wakes = {0};
    int err;
    if (file->is_watched) {
        err = rq_poll_set_renew(file->set, &file->watch, &wakes) ? 0 : -EBADF;
    } else {
        file->watch.fd = file->fd;
        file->watch.notify = note_events;
        file->is_watched = !(err = rq_poll_set_add(file->set, &file->watch, &wakes));
        if (!has_same_inode(file)) {
            stop_watching(file);
            err = -EBADF;
        }
    }
    rq_wake(&wakes);
    return err;
}

static int look_again_soon(uint64_t deadline)
{
    rq_sleep_until(rq_min(deadline, rq_after(SHORTAGE_RETRY_NS)));
    return 0;
}

static void release_cancelled(void *file)
{
    rq_open_file_release(file);
}

static int poll_cancellably(struct rq_open_file *file, int fd, int events, uint64_t deadline)
{
    int result;
    pthread_cleanup_push(release_cancelled, file);
    result = rq_poll_until(fd, events, deadline);
    pthread_cleanup_pop(false);
    return result;
}

static int block_thread(struct rq_open_file *file, int fd, int events, uint64_t deadline)
{
    struct rq_wait wait;
    rq_wait_begin_in_kernel(&wait, "a descriptor", RQ_WAIT_FOR_INPUT);
    int result = poll_cancellably(file, fd, events,
                                  file->copy ? deadline : rq_min(deadline, rq_after(RECHECK_NS)));
    rq_wait_end_in_kernel(&wait);
    return result == -EBADF ? POLLNVAL : result;
}

/* Return: the events that ended the wait, which may be none, or a negative errno. */
static int wait_in_set(struct rq_open_file *file, uint64_t deadline)
{
    int err = watch(file);
    if (err == -EBADF && file->fd != file->copy && !(err = leave_number(file)))
        err = watch(file);
    if (err == -EPERM && file->type) { /* it cannot be polled, and never becomes any readier */
        rq_sleep_until(deadline);
        return 0;
    }
    if (err)
        return err == -EBADF ? err : look_again_soon(deadline);
    if (!file->qos) {
        block_thread(file, rq_poll_set_fd(file->set), POLLIN, deadline);
        rq_poll_set_collect(file->set, NULL);
    }
    rq_lock(&file->lock);
    if (file->qos && !file->events)
        rq_wait_in(&file->waiters, &file->lock,
                   (struct rq_wait){.what = "a descriptor",
                                    .flags = RQ_WAIT_FOR_INPUT | RQ_WAIT_STOPPABLE},
                   deadline);
    int events = (int)file->events;
    file->events = 0;
    rq_unlock(&file->lock);
    return events;
}

static int wait_on_thread(struct rq_open_file *file, uint64_t deadline)
{
    /* These can hold for ever while every try fails, and only epoll can wait for a change. */
    unsigned in_vain = file->last_events & (POLLERR | POLLHUP | POLLOUT);
    if (in_vain && !file->set && rq_poll_set_open(&file->set))
        return look_again_soon(deadline);
    if (file->set)
        return wait_in_set(file, deadline);
    return block_thread(file, file->copy ? file->copy : file->fd, (int)file->watch.events,
                        deadline);
}

static bool needs_class_set(void)
{
    struct rq_strand *strand = rq_current_strand();
    const rq_scope *scope = strand->is_fiber ? NULL : rq_current_scope(strand);
    return !scope || scope->kind != RQ_SCOPE_FIXED;
}

int rq_open_file_wait(struct rq_open_file *file, uint64_t deadline)
{
    int qos = file->qos ? (int)file->qos : needs_class_set() ? rq_poller_enter(&file->set) : 0;
    file->qos = (rq_qos)rq_max(qos, 0);
    int result = file->is_held ? 0 : hold(file);
    if (!result && qos < 0)
        result = look_again_soon(deadline);
    else if (!result)
        result = qos ? wait_in_set(file, deadline) : wait_on_thread(file, deadline);
    file->last_events = (unsigned)rq_max(result, 0);
    return rq_min(result, 0);
}

void rq_open_file_release(struct rq_open_file *file)
{
    stop_watching(file);
    let_go(file);
    if (file->qos)
        rq_poller_leave(file->qos);
    else if (file->set)
        rq_poll_set_close(file->set);
}
