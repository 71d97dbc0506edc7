/* process.c - a parent thread starts each child, enforces its scope's deadline, and reaps it.
 *
 * A child takes its priority and cgroup from the thread that starts it, so that cannot be a worker.
 * The thread stays for as long as it has children: they are reaped even after the runtime has
 * stopped, and may use PR_SET_PDEATHSIG. Each class has its own, and the program's threads share
 * one, so a low class can neither hold a high one's lock nor get ahead of it in line. */
#include "io/process.h"

#include "base/clock.h"
#include "base/options.h"
#include "os/child.h"
#include "os/credentials.h"
#include "os/nice.h"
#include "os/thread.h"
#include "sched/core/lifecycle.h"
#include "sched/monitor/plain_thread.h"
#include "sched/task/scope.h"
#include "sched/task/wait.h"
#include "uring/doorbell.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Fields: [C] constant once it has started   [L] under .lock   [P] the parent thread's */
struct rq_process {
    struct rq_child child;  /* [C] */
    uint16_t generation;    /* [C] */
    atomic_uint references; /* the starter's or handle, the parent thread's, and a canceller's */
    rq_scope *scope;        /* [C] */
    struct rq_stop_listener listener; /* [P] */
    uint64_t kill_at;                 /* [P] */
    struct rq_lock lock;
    int status;             /* [L] as rq_child_reap() gives it */
    struct rq_list waiters; /* [L] */
};

/* One start. It lives on the starter's stack. */
struct request {
    struct rq_link link;
    char *const *argv;
    const rq_process_opts *opts;
    rq_process *process;
    int err;
    const char *failed_step;
    bool is_answered; /* under its parent's .answer_lock, as is the next */
    struct rq_list starter;
};

static struct parent {
    struct rq_lock answer_lock;
    pthread_mutex_t lock; /* for the rest */
    int doorbell;         /* 0 while there is no thread */
    struct rq_list requests;
} parents[RQ_QOS_END];

/* The parent thread's own. Each child is at the same index in both arrays, and the doorbell's entry
 * follows the last. */
struct children {
    rq_process **processes;
    struct pollfd *entries;
    size_t count, room;
};

static void retain(rq_process *process)
{
    atomic_fetch_add_explicit(&process->references, 1, memory_order_relaxed);
}

void rq_process_release(rq_process *process)
{
    if (!process || atomic_fetch_sub(&process->references, 1) != 1) /* pairs with itself */
        return;
    /* A forked child may have closed the number, and used it again. */
    if (process->child.fd >= 0 && process->generation == rq_runtime.generation)
        close(process->child.fd);
    free(process);
}

static rq_process *process_of(struct rq_stop_listener *listener)
{
    return rq_container_of(listener, rq_process, listener);
}

static bool keep_for_scope(struct rq_stop_listener *listener)
{
    retain(process_of(listener));
    return true;
}

static void kill_for_scope(struct rq_stop_listener *listener)
{
    (void)rq_child_signal(process_of(listener)->child, SIGKILL);
    rq_process_release(process_of(listener));
}

static void finish(rq_process *process, int status)
{
    struct rq_wakes wakes = {0};
    rq_stop_unlisten(&process->listener);
    rq_lock(&process->lock);
    process->status = status;
    rq_waiters_claim(&process->waiters, SIZE_MAX, &wakes);
    rq_unlock(&process->lock);
    rq_scope *scope = process->scope;
    rq_process_release(process);
    rq_scope_end_work(scope, &wakes);
    rq_wake(&wakes);
}

static bool make_room(struct children *children)
{
    if (children->count + 2 <= children->room)
        return true;
    size_t room = 2 * children->room + 16;
    rq_process **processes = realloc(children->processes, room * sizeof(rq_process *));
    if (processes)
        children->processes = processes;
    struct pollfd *entries = processes ? realloc(children->entries, room * sizeof *entries) : NULL;
    if (!entries)
        return false;
    children->entries = entries;
    children->room = room;
    return true;
}

static int start_child(struct children *children, struct request *request)
{
    static const struct rq_stop_ops ops = {keep_for_scope, kill_for_scope};
    rq_process *process = request->process;
    if (!make_room(children))
        return -ENOMEM;
    /* Each time, since the program may have changed them. */
    rq_nice_adopt_main();
    (void)rq_thread_adopt_main_affinity();
    int err = rq_child_start(request->argv, request->opts, &process->child, &request->failed_step);
    if (err)
        return err;

    if (process->child.fd < 0) {
        process->status = -ECHILD; /* nobody reads it before the answer */
        return 0;
    }
    retain(process);
    rq_scope_begin_work(process->scope);
    rq_stop_listen(&process->listener, &ops, process->scope);
    process->kill_at = rq_scope_cause(process->scope) ? 0 : process->scope->deadline;
    children->processes[children->count] = process;
    children->entries[children->count++] = (struct pollfd){process->child.fd, POLLIN, 0};
    return 0;
}

static void answer(struct parent *parent, struct children *children, struct request *request)
{
    request->err = start_child(children, request);
    struct rq_wakes wakes = {0};
    rq_lock(&parent->answer_lock);
    request->is_answered = true;
    rq_waiters_claim(&request->starter, 1, &wakes);
    rq_unlock(&parent->answer_lock);
    rq_wake(&wakes);
}

/* Return: the next deadline. */
static uint64_t kill_overdue(const struct children *children)
{
    uint64_t next = RQ_FOREVER, now = rq_now();
    for (size_t i = 0; i < children->count; i++) {
        rq_process *process = children->processes[i];
        if (process->kill_at <= now) {
            (void)rq_child_signal(process->child, SIGKILL);
            process->kill_at = RQ_FOREVER;
        }
        next = rq_min(next, process->kill_at);
    }
    return next;
}

/* Sleep until the doorbell rings, a child ends or a deadline passes; then reap. */
static void await_children(struct children *children, int doorbell)
{
    uint64_t deadline = kill_overdue(children);
    struct timespec span = rq_to_timespec(rq_time_until(deadline, rq_now()));
    children->entries[children->count] = (struct pollfd){doorbell, POLLIN, 0};
    int ready =
        ppoll(children->entries, children->count + 1, deadline == RQ_FOREVER ? NULL : &span, NULL);
    bool is_stuck = ready < 0; /* memory is short, or the limit on descriptors has been lowered */
    for (size_t i = children->count; i-- > 0;) {
        if (ready >= 0 && !children->entries[i].revents)
            continue;
        rq_process *process = children->processes[i];
        int status = rq_child_reap(process->child);
        if (status == -EAGAIN) { /* a debugger hears of the end before the parent does */
            is_stuck = true;
            continue;
        }
        children->processes[i] = children->processes[--children->count];
        children->entries[i] = children->entries[children->count];
        finish(process, status);
    }
    if (is_stuck)
        rq_nap(RQ_MS(1));
}

static void be_parent(void *argument)
{
    struct parent *parent = argument;
    struct children children = {0};
    prctl(PR_SET_NAME, "rq-parent");
    for (;;) {
        pthread_mutex_lock(&parent->lock);
        int doorbell = parent->doorbell;
        rq_doorbell_clear(doorbell);
        struct rq_list requests = parent->requests;
        parent->requests.first = NULL;
        bool retires = !requests.first && !children.count;
        if (retires)
            parent->doorbell = 0;
        pthread_mutex_unlock(&parent->lock);
        if (retires) {
            close(doorbell);
            break;
        }
        rq_list_each (link, &requests)
            answer(parent, &children, rq_container_of(link, struct request, link));
        if (children.count)
            await_children(&children, doorbell);
    }
    free(children.processes);
    free(children.entries);
}

/* With the lock held. */
static int start_parent(struct parent *parent)
{
    int doorbell = rq_doorbell_open();
    int err = doorbell < 0 ? doorbell : rq_plain_thread_start(be_parent, parent);
    if (!err)
        parent->doorbell = doorbell;
    else if (doorbell >= 0)
        close(doorbell);
    return err;
}

static int ask_parent(struct request *request)
{
    struct parent *parent = &parents[rq_worker_class()];
    pthread_mutex_lock(&parent->lock);
    int err = parent->doorbell ? 0 : start_parent(parent);
    if (!err) {
        rq_list_append(&parent->requests, &request->link);
        rq_doorbell_ring(parent->doorbell);
    }
    pthread_mutex_unlock(&parent->lock);
    if (err)
        return err;
    rq_lock(&parent->answer_lock);
    while (!request->is_answered)
        (void)rq_wait_in(&request->starter, &parent->answer_lock,
                         (struct rq_wait){.what = "a child process to start"}, RQ_FOREVER);
    rq_unlock(&parent->answer_lock);
    return request->err;
}

static int check_start(char *const argv[], const rq_process_opts *opts)
{
    if (!argv || !argv[0])
        return rq_fail(EINVAL, "argv is NULL or empty");
    int err = rq_check_scope_option(opts->scope);
    return err ? err : rq_credentials_check_own();
}

int rq_process_start_sized(char *const argv[], const rq_process_opts *opts, size_t opts_size,
                           rq_process **handle)
{
    if (handle)
        *handle = NULL;
    rq_process_opts copy;
    int err = rq_options_read(&opts, opts_size, &copy);
    if (err || (err = check_start(argv, opts)))
        return err;
    rq_scope *scope = opts->scope ? opts->scope : rq_scope_to_inherit(rq_current_strand());
    int cause = scope ? rq_scope_cause(scope) : 0;
    if (cause)
        return rq_fail(cause, "the process's scope has stopped");
    rq_process *process = scope ? malloc(sizeof *process) : NULL;
    if (!process)
        return rq_fail(ENOMEM, "no memory for the process");

    *process = (rq_process){.child.fd = -1,
                            .generation = rq_runtime.generation,
                            .references = 1,
                            .scope = scope,
                            .status = -EAGAIN};
    struct request request = {
        .argv = argv, .opts = opts, .process = process, .failed_step = "cannot start"};
    if ((err = ask_parent(&request)))
        rq_set_errorf("%s \"%.100s\": %s", request.failed_step,
                      opts->program ? opts->program : argv[0], rq_errno_text(-err));
    if (!err && handle)
        *handle = process;
    else
        rq_process_release(process);
    return err;
}

int rq_process_wait(rq_process *process, int *wait_status, uint64_t deadline_ns)
{
    int err = rq_check_object(process, generation, "process");
    if (err)
        return err;
    struct rq_wait wait = {.what = "a child process",
                           .flags = RQ_WAIT_STOPPABLE | RQ_WAIT_FOR_INPUT};
    rq_lock(&process->lock);
    if (process->status == -EAGAIN)
        err = rq_wait_in(&process->waiters, &process->lock, wait, deadline_ns);
    int status = process->status;
    rq_unlock(&process->lock);
    /* A stop that has killed the child gives the same result, whichever of the two is seen first.
     */
    if (err || (err = rq_check_stop()))
        return err;
    if (status < 0)
        return rq_fail(ECHILD, "the program has reaped the child itself, or ignores SIGCHLD");
    if (wait_status)
        *wait_status = status;
    return 0;
}

int rq_process_signal(rq_process *process, int signal)
{
    int err = rq_check_object(process, generation, "process");
    if (err || !(err = rq_child_signal(process->child, signal)))
        return err;
    return rq_failf(-err, "cannot send the child signal %d: %s", signal, rq_errno_text(-err));
}

pid_t rq_process_id(const rq_process *process)
{
    return process ? process->child.pid : 0;
}

void rq_processes_forget(void)
{
    for (int qos = 0; qos < RQ_QOS_END; qos++)
        if (parents[qos].doorbell)
            close(parents[qos].doorbell);
    memset(parents, 0, sizeof parents);
}
