/* clock_jump.c - one timerfd for each class, which never expires. The kernel cancels it whenever
 * the wall clock's offset from the monotonic one changes, and a resume changes that too. */
#include "sync/clock_jump.h"

#include "base/clock.h"
#include "os/descriptor.h"
#include "sched/core/lifecycle.h"
#include "sched/core/poller.h"
#include "sched/core/wake.h"
#include "uring/poll_set.h"

#include <poll.h>
#include <ringq/sync.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Fields: [L] under .lock   [A] atomic */
static struct jumps {
    rq_mutex lock;
    struct rq_list listeners;   /* [L] */
    struct rq_poll_set *set;    /* [L] while there are listeners, else NULL */
    struct rq_poll_watch watch; /* [L] likewise */
    struct rq_runnable runnable;
    atomic_bool is_pushed; /* [A] the exchanges pair with each other */
} jumps_of_class[RQ_QOS_END];

static struct rq_runnable *tell_listeners(struct rq_runnable *runnable)
{
    struct jumps *jumps = rq_container_of(runnable, struct jumps, runnable);
    (void)atomic_exchange(&jumps->is_pushed, false);
    rq_mutex_lock(&jumps->lock);
    if (jumps->set && rq_poll_set_renew(jumps->set, &jumps->watch, &(struct rq_wakes){0})) {
        uint64_t expiries;
        ssize_t result = read(jumps->watch.fd, &expiries, sizeof expiries);
        (void)result; /* ECANCELED, which takes note of the new offset */
    }
    rq_list_each (link, &jumps->listeners)
        rq_series_hasten(rq_container_of(link, struct rq_jump_listener, link)->series);
    rq_mutex_unlock(&jumps->lock);
    rq_runtime_leave();
    return NULL;
}

static void notify(struct rq_poll_watch *watch, unsigned events, void *context)
{
    (void)events;
    (void)context;
    struct jumps *jumps = rq_container_of(watch, struct jumps, watch);
    if (atomic_exchange(&jumps->is_pushed, true))
        return;
    (void)rq_runtime_try_join(); /* the listeners keep it running */
    jumps->runnable.run = tell_listeners;
    rq_sched_push((rq_qos)(jumps - jumps_of_class), &jumps->runnable);
}

static int add_watch(struct jumps *jumps, rq_qos qos, int fd)
{
    struct itimerspec never = {.it_value = rq_to_timespec(RQ_FOREVER)};
    if (timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL))
        return -errno;
    struct rq_poll_set *set;
    int err = rq_poller_enter_class(qos, &set);
    if (err)
        return err;
    jumps->watch = (struct rq_poll_watch){
        .fd = fd, .kind = RQ_WATCH_EVERY, .events = POLLIN, .notify = notify};
    struct rq_wakes wakes = {0};
    if ((err = rq_poll_set_add(set, &jumps->watch, &wakes)))
        rq_poller_leave_class(qos);
    else
        jumps->set = set;
    rq_wake(&wakes);
    return err;
}

static int start_watching(struct jumps *jumps, rq_qos qos)
{
    int fd = rq_descriptor_keep(timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK));
    int err = fd < 0 ? fd : add_watch(jumps, qos, fd);
    if (err && fd >= 0)
        close(fd);
    return err ? rq_failf(-err, "cannot watch for changes of the clock: %s", rq_errno_text(-err))
               : 0;
}

int rq_jump_listen(struct rq_jump_listener *listener, struct rq_series *series, rq_qos qos)
{
    struct jumps *jumps = &jumps_of_class[qos];
    if (!rq_runtime_try_join())
        return rq_fail(ESHUTDOWN, "the runtime has been shut down");
    int err = 0;
    rq_mutex_lock(&jumps->lock);
    if (jumps->set || !(err = start_watching(jumps, qos))) {
        *listener = (struct rq_jump_listener){.series = series, .qos = qos};
        rq_list_append(&jumps->listeners, &listener->link);
    }
    rq_mutex_unlock(&jumps->lock);
    if (err)
        rq_runtime_leave();
    return err;
}

void rq_jump_unlisten(struct rq_jump_listener *listener)
{
    if (!listener->series)
        return;
    struct jumps *jumps = &jumps_of_class[listener->qos];
    struct rq_wakes wakes = {0};
    rq_mutex_lock(&jumps->lock);
    rq_list_remove(&jumps->listeners, &listener->link);
    if (!jumps->listeners.first) {
        rq_poll_set_remove(jumps->set, &jumps->watch, &wakes);
        jumps->set = NULL;
        close(jumps->watch.fd);
        rq_poller_leave_class(listener->qos);
    }
    rq_mutex_unlock(&jumps->lock);
    rq_wake(&wakes);
    rq_runtime_leave();
}

void rq_jumps_forget(void)
{
    for (int qos = 0; qos < RQ_QOS_END; qos++)
        if (jumps_of_class[qos].set)
            close(jumps_of_class[qos].watch.fd);
    memset(jumps_of_class, 0, sizeof jumps_of_class);
}
