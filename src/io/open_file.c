/* open_file.c - holds a call's file, and waits for it to become ready.
 *
 * From its first wait on, a call holds its file by a pin if it can, and otherwise by a copy of the
 * descriptor. Copies are rationed, since the program needs its descriptors. A call with neither
 * only recognises its file: it copies the number for each try, and then checks the number.
 * An adopted socket needs none of that, since rq_close() waits for the call.
 *
 * Fibers, and threads that can be stopped, wait in a class's poll set. Other threads call ppoll(),
 * which needs no runtime. */
#include "io/open_file.h"

#include "base/clock.h"
#include "sched/core/config.h"
#include "sched/core/poller.h"
#include "sched/task/context.h"
#include "sched/task/wait.h"
#include "uring/doorbell.h"

#include <fcntl.h>
#include <poll.h>
#include <ringq/fiber.h>
#include <unistd.h>

/* A thread in ppoll() with no copy or no doorbell can sleep through a close and a reuse. */
#define RECHECK_NS RQ_SEC(1)
/* How often a call looks again if a lack of descriptors leaves it nothing to wait on. */
#define SHORTAGE_RETRY_NS RQ_MS(10)

static void note_events(struct rq_poll_watch *watch, unsigned events, void *wakes)
{
    struct rq_open_file *file = rq_container_of(watch, struct rq_open_file, watch);
    rq_lock(&file->lock);
    file->events |= events;
    rq_waiters_claim(&file->waiters, 1, wakes);
    rq_unlock(&file->lock);
}

static bool note_close(struct rq_fd_user *user, struct rq_wakes *wakes)
{
    struct rq_open_file *file = rq_container_of(user, struct rq_open_file, user);
    note_events(&file->watch, POLLNVAL, wakes);
    rq_lock(&file->lock);
    int doorbell = file->doorbell.fd;
    rq_unlock(&file->lock);
    if (doorbell)
        rq_doorbell_ring(doorbell);
    return false;
}

static int identify(struct rq_open_file *file)
{
    struct stat status;
    if (fstat(file->fd, &status))
        return -errno;
    file->type = status.st_mode | S_IRUSR; /* never 0 */
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return 0;
}

int rq_open_file_begin(struct rq_open_file *file)
{
    if (file->user.notify)
        return 0;
    file->user.notify = note_close;
    int err = rq_fd_begin(&file->user, file->fd);
    if (file->user.adoption)
        file->type = S_IFSOCK;
    return !err && file->user.is_doubtful ? identify(file) : err;
}

int rq_open_file_identify(struct rq_open_file *file)
{
    int err = rq_open_file_begin(file);
    if (!err && !file->type)
        err = identify(file);
    return err ? err : (int)(file->type & S_IFMT);
}

void rq_open_file_defer_cancel(struct rq_open_file *file)
{
    int state = PTHREAD_CANCEL_DISABLE;
    if (!rq_on_fiber())
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    file->defers_cancel |= state == PTHREAD_CANCEL_ENABLE;
}

static void allow_cancel(struct rq_open_file *file)
{
    if (file->defers_cancel)
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    file->defers_cancel = false;
}

static bool has_same_inode(const struct rq_open_file *file)
{
    struct stat status;
    return !file->type || file->user.adoption ||
           (!fstat(file->fd, &status) && status.st_ino == file->inode &&
            status.st_dev == file->device);
}

/* From here on rq_close() tells the call. Return: 0, -EBADF if it has been called, or -ENOMEM. */
static int join_number(struct rq_open_file *file)
{
    int err = rq_fd_join(&file->user, file->fd);
    return !err && file->user.is_doubtful && !has_same_inode(file) ? -EBADF : err;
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

static void take_copy(struct rq_open_file *file)
{
    if (!may_be_copied(file))
        return;
    /* All eventfds have one inode, for example, and ppoll() has no watch to tell them apart. */
    bool is_recognisable = file->qos || S_ISSOCK(file->type) || S_ISFIFO(file->type);
    if (rq_ration_reserve(&file->copy) || !is_recognisable)
        rq_ration_fill(&file->copy, copy_of(file->fd));
}

static void open_doorbell(struct rq_open_file *file)
{
    struct rq_rationed doorbell = {0};
    if (rq_ration_reserve(&doorbell))
        rq_ration_fill(&doorbell, rq_doorbell_open());
    rq_lock(&file->lock);
    file->doorbell = doorbell;
    rq_unlock(&file->lock);
}

static int hold(struct rq_open_file *file)
{
    bool was_identified = file->type;
    file->is_held = true;
    if (file->user.adoption)
        return 0;
    /* When a ring is closed, the kernel interrupts the threads that have used it. */
    if (file->qos && rq_settings.use_uring && rq_current_worker())
        file->pin = rq_pin_take(rq_poll_set_pins(file->set), file->fd);
    /* Of the calls that get here unidentified, only a poll can be on anything but a socket. */
    bool needs_identity = !file->pin.table || file->watch.kind == RQ_WATCH_EVERY;
    if (!was_identified && needs_identity && rq_open_file_identify(file) < 0)
        return -EBADF;
    if (!file->pin.table)
        take_copy(file);
    /* If it was not, nothing has been transferred, and the call may as well have begun just now. */
    return !was_identified || has_same_inode(file) ? 0 : -EBADF;
}

/* The program has closed the number. From now on the call needs a descriptor of its own.
 * Return: 0, -EBADF, or -EMFILE if it should try again later. */
static int leave_number(struct rq_open_file *file)
{
    if (file->user.is_doubtful) /* it may have been rq_close() */
        return -EBADF;
    int copy = file->copy.fd ? file->copy.fd : file->pin.table ? rq_pin_dup(&file->pin) : -EBADF;
    if (copy < 0)
        return copy == -EMFILE ? copy : -EBADF;
    stop_watching(file);
    file->fd = file->copy.fd = copy;
    return 0;
}

int rq_open_file_borrow(struct rq_open_file *file)
{
    rq_open_file_defer_cancel(file);
    if (file->user.adoption)
        return join_number(file) ? -EBADF : file->fd;
    if (file->copy.fd)
        return file->copy.fd;
    /* A file that was at the number before, and is back, can pass for one with the same inode. */
    bool needs_pin = file->pin.table && !S_ISSOCK(file->type);
    int copy = !may_be_copied(file) ? -EPERM : needs_pin ? rq_pin_dup(&file->pin) : -ENOSYS;
    if (copy == -ENOSYS)
        copy = copy_of(file->fd);
    if (copy == -EMFILE && file->set)
        file->has_spare = (copy = rq_poll_set_borrow_spare(file->set, file->fd)) > 0;
    file->borrowed = rq_max(copy, 0);
    if (is_at_its_number(file))
        return copy > 0 ? copy : file->fd;
    rq_open_file_return(file);
    int err = leave_number(file);
    return err ? err : file->copy.fd;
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
        if (file->user.adoption)
            file->watch.adopted = (struct rq_adopted){file->user.adoption, file->user.events,
                                                      rq_fd_event_count(&file->user)};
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

static int poll_cancellably(struct rq_open_file *file, struct pollfd polled[2], uint64_t deadline)
{
    struct timespec span = rq_to_timespec(rq_time_until(deadline, rq_now()));
    int count;
    pthread_cleanup_push(release_cancelled, file);
    allow_cancel(file);
    count = ppoll(polled, 2, &span, NULL);
    rq_open_file_defer_cancel(file);
    pthread_cleanup_pop(false);
    return count < 0 && errno != EINTR ? -errno : 0;
}

/* Return: the events that ended the wait, which may be none, or a negative errno. */
static int block_thread(struct rq_open_file *file, int fd, int events, uint64_t deadline)
{
    int doorbell = file->doorbell.fd;
    struct pollfd polled[] = {{fd, (short)events, 0}, {doorbell ? doorbell : -1, POLLIN, 0}};
    if (!doorbell || !(file->copy.fd || file->user.adoption))
        deadline = rq_min(deadline, rq_after(RECHECK_NS));
    struct rq_wait wait;
    rq_wait_begin_in_kernel(&wait, "a descriptor", RQ_WAIT_FOR_INPUT);
    int err = poll_cancellably(file, polled, deadline);
    rq_wait_end_in_kernel(&wait);
    if (polled[1].revents)
        rq_doorbell_clear(doorbell);
    return err ? err : polled[0].revents;
}

/* Return: the events that ended the wait, which may be none, or a negative errno. */
static int wait_in_set(struct rq_open_file *file, uint64_t deadline)
{
    int err = watch(file);
    if (err == -EBADF && file->fd != file->copy.fd && !(err = leave_number(file)))
        err = watch(file);
    /* A file that cannot be polled never becomes any readier, but rq_close() may end the wait. */
    if (err && !(err == -EPERM && file->type))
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
    bool in_vain = file->is_ready_in_vain || (file->last_events & (POLLERR | POLLHUP | POLLOUT));
    if (in_vain && !file->set && rq_poll_set_open(&file->set))
        return look_again_soon(deadline);
    if (file->set)
        return wait_in_set(file, deadline);
    return block_thread(file, file->copy.fd ? file->copy.fd : file->fd, (int)file->watch.events,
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
    rq_open_file_defer_cancel(file);
    int qos = file->qos ? (int)file->qos : needs_class_set() ? rq_poller_enter(&file->set) : 0;
    file->qos = (rq_qos)rq_max(qos, 0);
    int result = 0;
    if (!file->is_held && !(result = hold(file)) && !qos)
        open_doorbell(file);
    if (!result)
        result = join_number(file);
    if (result == -ENOMEM || (!result && qos < 0))
        result = look_again_soon(deadline);
    else if (!result)
        result = qos ? wait_in_set(file, deadline) : wait_on_thread(file, deadline);
    if (result >= 0 && join_number(file) == -EBADF)
        result = -EBADF;
    file->last_events = (unsigned)rq_max(result, 0);
    return rq_min(result, 0);
}

void rq_open_file_release(struct rq_open_file *file)
{
    stop_watching(file);
    rq_pin_release(&file->pin);
    rq_ration_release(&file->copy);
    rq_fd_leave(&file->user);
    rq_ration_release(&file->doorbell);
    if (file->qos)
        rq_poller_leave(file->qos);
    else if (file->set)
        rq_poll_set_close(file->set);
    allow_cancel(file);
}
