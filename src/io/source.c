/* source.c - a source is a series that gets a tick when its descriptor may be ready.
 *
 * Its watch stays in its class's poll set from start to end, so that it hears of a close. An event
 * is only a hint: the descriptor is asked before each call, and again after it.
 *
 * A watch is notified under a lock of the set, perhaps by the supervisor. So it only pushes the
 * source's runnable, and the worker that runs that submits the tick. */
#include "io/source.h"

#include "base/options.h"
#include "io/signals.h"
#include "os/child.h"
#include "queue/feeder.h"
#include "queue/series.h"
#include "queue/service.h"
#include "sched/core/deadline.h"
#include "sched/core/lifecycle.h"
#include "sched/core/poller.h"
#include "uring/poll_set.h"

#include <fcntl.h>
#include <ringq/memory.h>
#include <ringq/source.h>
#include <string.h>
#include <unistd.h>

enum kind {
    DESCRIPTOR,
    SIGNAL,
    PROCESS
};

/* How a source that has no tick learns that its scope has stopped. */
struct scope_watch {
    struct rq_stop_listener listener;
    struct rq_alarm deadline;
    rq_source *source;
};

/* Fields: [C] constant   [A] atomic */
struct rq_source {
    struct rq_series series;
    struct rq_poll_watch watch;
    struct rq_runnable runnable;
    struct rq_feeder feeder;
    struct scope_watch *scope_watch; /* [C] or NULL */
    /* [A] Its start, the feeder, and each runnable, alarm or canceller that is on its way. Together
     * they have one reference to the series, and keep the runtime running. */
    atomic_uint holds;
    atomic_bool is_idle; /* [A] whoever clears it must see to a tick */
    atomic_bool is_lost; /* [A] the descriptor has been closed */
    uint8_t kind;        /* [C], as are the rest */
    uint8_t signal;
    uint8_t qos; /* whose poll set it is in */
    char name[];
};

/* rq_close() finds sources through the poll sets, which spares each a record of its own for that.
 */
static struct {
    RQ_OWN_LINE atomic_size_t count;   /* of the class's sources; it publishes .set */
    _Atomic(struct rq_poll_set *) set; /* valid while there are any */
} classes[RQ_QOS_END];

static struct rq_poll_set *set_of(const rq_source *source)
{
    return rq_load_relaxed(&classes[source->qos].set);
}

static rq_source *source_of(struct rq_series *series)
{
    return rq_container_of(series, rq_source, series);
}

static void hold(rq_source *source)
{
    atomic_fetch_add_explicit(&source->holds, 1, memory_order_relaxed);
}

static void let_go(rq_source *source)
{
    if (atomic_fetch_sub(&source->holds, 1) != 1) /* pairs with itself */
        return;
    rq_free(source->scope_watch);
    rq_series_release(&source->series);
    rq_runtime_leave();
}

static struct rq_runnable *wake(struct rq_runnable *runnable)
{
    rq_source *source = rq_container_of(runnable, rq_source, runnable);
    rq_series_wake(&source->series);
    let_go(source);
    return NULL;
}

static void push(rq_source *source)
{
    hold(source);
    rq_sched_push(source->qos, &source->runnable);
}

/* Write .is_lost, then read .is_idle; pairs with plan(), which does the reverse. */
static void notify(struct rq_poll_watch *watch, unsigned events, void *context)
{
    (void)context;
    rq_source *source = rq_container_of(watch, rq_source, watch);
    if (events & POLLNVAL)
        atomic_store(&source->is_lost, true);
    if (atomic_exchange(&source->is_idle, false))
        push(source);
}

void rq_sources_note_close(int fd)
{
    for (int qos = 0; qos < RQ_QOS_END && fd >= 0; qos++) {
        if (!rq_load_relaxed(&classes[qos].count) || !rq_runtime_try_join())
            continue;
        if (atomic_load(&classes[qos].count)) /* pairs with add_watch() */
            rq_poll_set_warn(rq_load_relaxed(&classes[qos].set), fd, notify, NULL);
        rq_runtime_leave();
    }
}

void rq_sources_forget(void)
{
    memset(classes, 0, sizeof classes);
    rq_signals_forget();
}

/* Return: the events that hold now. */
static int poll_now(rq_source *source)
{
    struct pollfd entry = {source->watch.fd, (short)source->watch.events, 0};
    (void)TEMP_FAILURE_RETRY(poll(&entry, 1, 0));
    return atomic_load(&source->is_lost) ? POLLNVAL : entry.revents;
}

static enum rq_tick check(struct rq_series *series)
{
    rq_source *source = source_of(series);
    int events = poll_now(source);
    if (events & POLLNVAL)
        return RQ_TICK_ENDS;
    bool is_ready = events && (source->kind != SIGNAL || rq_signal_take(source->watch.fd));
    return is_ready ? RQ_TICK_CALLS : RQ_TICK_IS_EARLY;
}

static int plan(struct rq_series *series, bool has_called)
{
    rq_source *source = source_of(series);
    struct rq_wakes wakes = {0};
    (void)rq_poll_set_renew(set_of(source), &source->watch, &wakes);
    atomic_store(&source->is_idle, true);
    /* The alarm of the scope's deadline may have found this tick in its way. */
    bool is_stopped = series->scope && rq_scope_cause(series->scope);
    bool goes_on = (is_stopped || poll_now(source)) && atomic_exchange(&source->is_idle, false);
    if (goes_on && has_called) /* the call may have closed it, and the number be another's by now */
        (void)rq_poll_set_verify(set_of(source), &source->watch, &wakes);
    rq_wake(&wakes);
    int err = goes_on ? rq_series_submit(series, 0, 0, 0, false) : 0;
    if (err != -ENOMEM)
        return err;
    push(source); /* which tries until there is memory */
    return 0;
}

static rq_source *source_of_listener(struct rq_stop_listener *listener)
{
    return rq_container_of(listener, struct scope_watch, listener)->source;
}

static bool keep_for_scope(struct rq_stop_listener *listener)
{
    hold(source_of_listener(listener));
    return true;
}

static void end_and_let_go(rq_source *source)
{
    rq_series_end(&source->series);
    let_go(source);
}

static void end_for_scope(struct rq_stop_listener *listener)
{
    end_and_let_go(source_of_listener(listener));
}

static void end_for_queue(struct rq_feeder *feeder)
{
    end_and_let_go(rq_container_of(feeder, rq_source, feeder));
}

/* The queue drops the tick, as it does any task of a stopped scope, and that ends the series. */
static struct rq_runnable *pass_deadline(struct rq_runnable *runnable)
{
    return wake(
        &rq_container_of(runnable, struct scope_watch, deadline.runnable)->source->runnable);
}

static void advance_alarm(rq_source *source, uint64_t when, bool arms)
{
    rq_qos qos = source->qos;
    if (rq_alarm_advance(rq_class_alarms(qos), &source->scope_watch->deadline, when, arms))
        rq_deadline_announce(qos);
}

static void watch_scope(rq_source *source, rq_scope *scope)
{
    static const struct rq_stop_ops ops = {keep_for_scope, end_for_scope};
    struct scope_watch *watch = source->scope_watch;
    *watch = (struct scope_watch){.deadline.runnable.run = pass_deadline, .source = source};
    rq_stop_listen(&watch->listener, &ops, scope);
    uint64_t stops_at = rq_scope_cause(scope) ? 0 : scope->deadline;
    if (stops_at != RQ_FOREVER) {
        hold(source);
        advance_alarm(source, stops_at, true);
    }
}

static void remove_watch(rq_source *source)
{
    struct rq_wakes wakes = {0};
    rq_poll_set_remove(set_of(source), &source->watch, &wakes);
    rq_wake(&wakes);
    atomic_fetch_sub(&classes[source->qos].count, 1);
    rq_poller_leave_class(source->qos);
}

static int add_watch(rq_source *source)
{
    struct rq_poll_set *set;
    int err = rq_poller_enter_class(source->qos, &set);
    if (!err) {
        struct rq_wakes wakes = {0};
        rq_store_relaxed(&classes[source->qos].set, set);
        if ((err = rq_poll_set_add(set, &source->watch, &wakes)))
            rq_poller_leave_class(source->qos);
        else
            atomic_fetch_add(&classes[source->qos].count,
                             1); /* pairs with rq_sources_note_close() */
        rq_wake(&wakes);
    }
    if (err == -EPERM)
        return rq_fail(EPERM, "the descriptor is always ready, as a regular file is");
    return err ? rq_failf(-err, "cannot watch the descriptor: %s", rq_errno_text(-err)) : 0;
}

/* Return: the descriptor to watch, or a negative errno with its cause recorded. */
static int open_descriptor(const rq_source_opts *opts)
{
    if (opts->signal)
        return rq_signal_open(opts->signal);
    if (opts->events)
        return fcntl(opts->fd, F_GETFD) >= 0
                   ? opts->fd
                   : rq_failf(EBADF, "fd is %d, which is not open", opts->fd);
    int fd = rq_pidfd_open(opts->pid);
    return fd < 0 ? rq_failf(-fd, "cannot watch process %d: %s", opts->pid, rq_errno_text(-fd))
                  : fd;
}

static void close_descriptor(const rq_source *source)
{
    if (source->kind == SIGNAL)
        rq_signal_close(source->signal, source->watch.fd);
    else if (source->kind == PROCESS)
        close(source->watch.fd);
}

/* With the series' lock held. A failure leaves nothing behind. */
static int attach(rq_source *source, const rq_source_opts *opts)
{
    int err = rq_runtime_try_join() ? 0 : rq_fail(ESHUTDOWN, "the runtime has been shut down");
    if (err)
        return err;
    if (opts->scope && !(source->scope_watch = rq_alloc(sizeof *source->scope_watch))) {
        err = rq_fail(ENOMEM, "no memory for the source");
        goto leave_runtime;
    }
    if ((err = source->watch.fd = open_descriptor(opts)) < 0)
        goto free_scope_watch;
    if ((err = add_watch(source)))
        goto close_descriptor;
    if ((err = rq_feeder_join(source->series.queue, &source->feeder)))
        goto remove_watch;
    rq_series_retain(&source->series);
    if (opts->scope)
        watch_scope(source, opts->scope);
    if (opts->signal)
        rq_signal_block(opts->signal);
    atomic_store(&source->is_idle, true); /* an event that came before this was ignored */
    if (poll_now(source))
        notify(&source->watch, 0, NULL);
    return 0;

remove_watch:
    remove_watch(source);
close_descriptor:
    close_descriptor(source);
free_scope_watch:
    rq_free(source->scope_watch);
leave_runtime:
    rq_runtime_leave();
    return err;
}

static void detach(struct rq_series *series)
{
    rq_source *source = source_of(series);
    remove_watch(source);
    close_descriptor(source);
    if (source->scope_watch) {
        rq_stop_unlisten(&source->scope_watch->listener);
        advance_alarm(source, 0, false); /* only its class could cancel it */
    }
    if (rq_feeder_leave(series->queue, &source->feeder))
        let_go(source);
    let_go(source);
}

static int check_opts(rq_queue *queue, rq_fn fn, const rq_source_opts *opts)
{
    if (!fn)
        return rq_fail(EINVAL, "the source's function is NULL");
    if (!!opts->events + !!opts->signal + !!opts->pid != 1)
        return rq_fail(EINVAL, "exactly one of events, signal and pid must be set");
    if (opts->fd && !opts->events)
        return rq_fail(EINVAL, "fd is set without events");
    if (opts->events & ~(POLLIN | POLLOUT | POLLPRI | POLLRDHUP | POLLERR | POLLHUP))
        return rq_failf(EINVAL, "events is %#x, which a source cannot wait for", opts->events);
    if (opts->pid < 0)
        return rq_failf(EINVAL, "pid is %d, which is no process's", opts->pid);
    return rq_check_submit(
        queue, fn,
        &(rq_task_opts){.priority = opts->priority, .qos = opts->qos, .scope = opts->scope});
}

int rq_source_start_sized(rq_queue *queue, rq_fn fn, void *arg, const rq_source_opts *opts,
                          size_t opts_size, rq_source **handle)
{
    static const struct rq_series_ops ops = {"source", check, plan, detach};
    if (handle)
        *handle = NULL;
    rq_source_opts copy;
    int err = rq_options_read(&opts, opts_size, &copy);
    if (err || (err = check_opts(queue, fn, opts)))
        return err;
    int name_length = rq_name_length(opts->name);
    if (name_length < 0)
        return name_length;
    rq_source *source = rq_alloc(sizeof *source + (size_t)name_length + 1);
    if (!source)
        return rq_fail(ENOMEM, "no memory for the source");

    *source = (rq_source){.series = {.ops = &ops,
                                     .queue = queue,
                                     .fn = fn,
                                     .on_end = opts->on_end,
                                     .arg = arg,
                                     .scope = opts->scope,
                                     .name = source->name,
                                     .priority = (int8_t)opts->priority,
                                     .qos = (uint8_t)opts->qos,
                                     .repeats = !opts->pid},
                          .watch = {.kind = RQ_WATCH_EVERY,
                                    .events = opts->events ? (unsigned)opts->events : POLLIN,
                                    .notify = notify},
                          .runnable.run = wake,
                          .feeder = {.name = source->name, .end = end_for_queue},
                          .holds = 2,
                          .kind = opts->events   ? DESCRIPTOR
                                  : opts->signal ? SIGNAL
                                                 : PROCESS,
                          .signal = (uint8_t)opts->signal,
                          .qos = (uint8_t)(opts->qos ? opts->qos : rq_queue_usual_qos(queue))};
    memcpy(source->name, name_length ? opts->name : "", (size_t)name_length + 1);
    rq_series_begin_start(&source->series, handle);
    if (!(err = attach(source, opts)) && handle)
        *handle = source;
    rq_series_finish_start(&source->series, err);
    if (err)
        rq_free(source);
    return err;
}

int rq_source_stop(rq_source *source, uint64_t deadline_ns)
{
    return source ? rq_series_stop(&source->series, deadline_ns)
                  : rq_fail(EINVAL, "the source is NULL");
}

void rq_source_release(rq_source *source)
{
    if (source)
        rq_series_release(&source->series);
}
