/* helper.c - forks worker processes, reaps them, and kills those whose unit passes a limit.
 *
 * It has one thread and runs none of the program's code, so it can always fork, and no unit or task
 * can hold up a kill. It ends with the program, and takes its workers along.
 *
 * It must not be a way back to a privilege that the program has given up. So before each fork it
 * takes on the identity that the kernel shows for the program. Nothing tells it of a change, so it
 * also looks now and then, for as long as it has anything to give up. */
#include "batch/isolation/helper.h"

#include "base/clock.h"
#include "batch/isolation/worker.h"
#include "os/crash.h"
#include "os/handover.h"
#include "os/identity.h"
#include "os/proc.h"
#include "uring/watcher.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A unit faults in some 20 MB in this time. */
#define MEMORY_LOOK_NS RQ_MS(10)
/* For a killed worker to send its stack. Only one that is starved or stuck needs more than 1 ms. */
#define LAST_LOOK_NS RQ_SEC(3)
#define LAST_LOOK_BYTES ((uint64_t)64 << 20)
/* Programs give up privilege early, so with no worker the time between looks doubles for ever. */
#define FIRST_IDENTITY_LOOK_NS RQ_MS(10)
#define IDENTITY_LOOK_WITH_WORKERS_NS RQ_SEC(1)

/* Its slot is taken until the process has been reaped and the program has hung up. */
struct child {
    int pid, pidfd; /* 0 once it is reaped */
    int control;    /* 0 once the slot is free */
    bool has_hung_up;
    enum rq_verdict verdict;
    uint64_t due;                         /* of the next look, or RQ_FOREVER */
    uint64_t last_look_ends, most_memory; /* after a verdict: when SIGKILL follows */
};

/* A tag is one of these, plus TAGS times the slot. */
enum {
    TAG_REQUEST,
    TAG_PROGRAM_ENDED,
    TAG_CONTROL,
    TAG_CHILD_ENDED,
    TAGS
};

static struct {
    struct rq_helper_args args;
    struct rq_watcher watcher;
    struct rlimit descriptor_limit; /* the program's */
    uint64_t started_at, identity_due;
    int alive, slots_used;
    struct child children[RQ_ISOLATED_WORKERS_MAX];
} helper;

static void kill_all(enum rq_verdict verdict)
{
    for (struct child *child = helper.children; child < helper.children + helper.slots_used;
         child++)
        if (child->pid && kill(child->pid, SIGKILL) == 0 && !child->verdict)
            child->verdict = verdict;
}

static _Noreturn void end(void)
{
    kill_all(RQ_NOT_KILLED);
    while (wait(NULL) > 0) {
    }
    rq_flush_coverage();
    _exit(0);
}

/* Return: 0, or a negative errno if the program's identity cannot be read. */
static int follow_program(void)
{
    struct rq_credentials *own, *program = NULL;
    int err = rq_credentials_capture(&own);
    if (!err && !own->fixed && !(err = rq_identity_read(helper.args.program_proc, &program))) {
        /* First, since afterwards it may lack the right to. */
        if (!rq_credentials_cover(program, own))
            kill_all(RQ_PRIVILEGE_GIVEN_UP);
        program->effective_caps = program->permitted_caps &= own->permitted_caps;
        if (rq_credentials_settle(program))
            end();
    }
    uint64_t pause_ns = rq_max(rq_now() - helper.started_at, FIRST_IDENTITY_LOOK_NS);
    helper.identity_due = own && own->fixed ? RQ_FOREVER : rq_after(pause_ns);
    rq_credentials_release(own);
    rq_credentials_release(program);
    return err;
}

static void close_all(const int *fds, int count)
{
    for (int i = 0; i < count; i++)
        if (fds[i] > 0)
            close(fds[i]);
}

/* A worker gets nothing by which it could reach the helper or another worker. */
static _Noreturn void become_worker(const int *fds, pid_t parent)
{
    const struct rq_helper_args *args = &helper.args;
    rq_watcher_forget(&helper.watcher);
    close_all((int[]){args->requests, args->program_pidfd, args->program_proc}, 3);
    for (int slot = 0; slot < helper.slots_used; slot++)
        close_all((int[]){helper.children[slot].pidfd, helper.children[slot].control}, 2);
    close(fds[RQ_FD_CONTROL]);
    munmap(args->slots, RQ_ISOLATED_WORKERS_MAX * sizeof *args->slots);
    setrlimit(RLIMIT_NOFILE, &helper.descriptor_limit);
    rq_worker_process_main(fds, parent);
}

static int watch(int fd, int tag, int slot)
{
    return rq_watcher_add(&helper.watcher, fd, (uint64_t)slot * TAGS + (uint64_t)tag);
}

static void unwatch_and_close(int *fd)
{
    rq_watcher_remove(&helper.watcher, *fd);
    close(*fd);
    *fd = 0;
}

/* Return: its slot, or a negative errno. */
static int start_child(const int *fds)
{
    int slot = 0, err = follow_program();
    while (slot < helper.slots_used && helper.children[slot].control)
        slot++;
    if (err || slot == RQ_ISOLATED_WORKERS_MAX)
        return err ? err : -EAGAIN;
    pid_t self = getpid(), pid = fork();
    if (pid < 0)
        return -errno;
    if (!pid)
        become_worker(fds, self);

    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    err = pidfd < 0 ? -errno : watch(pidfd, TAG_CHILD_ENDED, slot);
    if (err || (err = watch(fds[RQ_FD_CONTROL], TAG_CONTROL, slot))) {
        if (pidfd > 0)
            unwatch_and_close(&pidfd);
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return err;
    }
    helper.children[slot] = (struct child){
        .pid = pid, .pidfd = pidfd, .control = fds[RQ_FD_CONTROL], .due = RQ_FOREVER};
    atomic_store(&helper.args.slots[slot].state, RQ_SLOT_UNWATCHED); /* the notice publishes it */
    helper.slots_used = rq_max(helper.slots_used, slot + 1);
    helper.alive++;
    return slot;
}

static void notify(int socket, struct rq_notice notice)
{
    (void)send(socket, &notice, sizeof notice, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void take_request(void)
{
    int fds[RQ_HANDOVER_MAX] = {0};
    int count = rq_handover_receive(helper.args.requests, &(char){0}, 1, fds);
    if (count == -EPIPE) /* the program has ended, or has called exec */
        end();
    if (count <= 0)
        return;
    int slot = count < RQ_FD_INPUT ? -EINVAL : start_child(fds);
    notify(fds[RQ_FD_CONTROL],
           slot < 0 ? (struct rq_notice){.error = slot}
                    : (struct rq_notice){.pid = helper.children[slot].pid, .slot = slot});
    if (slot >= 0)
        fds[RQ_FD_CONTROL] = 0;
    close_all(fds, count);
}

static void reap(struct child *child)
{
    int status = 0;
    if (!waitpid(child->pid, &status, WNOHANG))
        return;
    unwatch_and_close(&child->pidfd);
    child->pid = 0;
    child->due = RQ_FOREVER;
    helper.alive--;
    notify(child->control,
           (struct rq_notice){.wait_status = status, .verdict = (int)child->verdict});
    if (child->has_hung_up)
        unwatch_and_close(&child->control);
}

/* After it has hung up, the program still waits to hear of the worker's end. */
static void hear_program(struct child *child)
{
    char byte;
    ssize_t size = recv(child->control, &byte, 1, MSG_DONTWAIT);
    if (size > 0 || (size < 0 && errno == EAGAIN)) {
        child->due = child->pid ? 0 : RQ_FOREVER;
        return;
    }
    if (child->pid) {
        kill(child->pid, SIGKILL);
        rq_watcher_remove(&helper.watcher, child->control);
        child->has_hung_up = true;
    } else {
        unwatch_and_close(&child->control);
    }
}

static uint64_t memory_of(const struct child *child, uint64_t most)
{
    return most == UINT64_MAX ? 0 : rq_proc_memory(child->pid);
}

static uint64_t next_look(uint64_t now, uint64_t deadline, uint64_t most_memory)
{
    return most_memory == UINT64_MAX ? deadline : rq_min(deadline, now + MEMORY_LOOK_NS);
}

/* Return: when to look again. */
static uint64_t look_at_dying(struct child *child, uint64_t now)
{
    if (now < child->last_look_ends && memory_of(child, child->most_memory) <= child->most_memory)
        return next_look(now, child->last_look_ends, child->most_memory);
    kill(child->pid, SIGKILL);
    return RQ_FOREVER;
}

/* Likewise. Each operation on the state pairs with the program's in process.c. If the limits are
 * already the next unit's, the second one fails. */
static uint64_t look_at(struct child *child, struct rq_slot *slot, uint64_t now)
{
    if (child->verdict)
        return look_at_dying(child, now);
    uint64_t began = RQ_SLOT_IDLE;
    if (atomic_compare_exchange_strong(&slot->state, &began, RQ_SLOT_UNWATCHED) ||
        began <= RQ_SLOT_KILLED)
        return RQ_FOREVER;
    uint64_t deadline = atomic_load(&slot->deadline), most = atomic_load(&slot->most_memory);
    uint64_t memory = memory_of(child, most);
    if (memory <= most && now < deadline)
        return next_look(now, deadline, most);
    if (!atomic_compare_exchange_strong(&slot->state, &began, RQ_SLOT_KILLED))
        return now;
    child->verdict = memory > most ? RQ_OUT_OF_MEMORY : RQ_OUT_OF_TIME;
    child->most_memory = rq_time_add(rq_max(memory, most), LAST_LOOK_BYTES);
    if (rq_proc_catches(child->pid, RQ_SIGNAL_LAST_LOOK) &&
        tgkill(child->pid, child->pid, RQ_SIGNAL_LAST_LOOK) == 0)
        child->last_look_ends = now + LAST_LOOK_NS;
    return now;
}

/* Return: the next deadline. */
static uint64_t do_what_is_due(void)
{
    uint64_t now = rq_now();
    if (now >= helper.identity_due)
        (void)follow_program();
    if (helper.alive && helper.identity_due != RQ_FOREVER)
        helper.identity_due = rq_min(helper.identity_due, now + IDENTITY_LOOK_WITH_WORKERS_NS);
    uint64_t next = helper.identity_due;
    for (int slot = 0; slot < helper.slots_used; slot++) {
        struct child *child = &helper.children[slot];
        if (now >= child->due)
            child->due = look_at(child, &helper.args.slots[slot], now);
        next = rq_min(next, child->due);
    }
    return next;
}

/* Whoever reads the program's output must see its end, so the helper keeps no standard descriptor.
 * Their numbers stay taken, by one that can be neither read nor written. */
static int prepare(void)
{
    prctl(PR_SET_NAME, "ringq-helper");
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (!sigaction(number, NULL, &action) &&
            (action.sa_handler != SIG_IGN || number == SIGCHLD))
            (void)signal(number, SIG_DFL);
    }
    getrlimit(RLIMIT_NOFILE, &helper.descriptor_limit);
    rlim_t most = helper.descriptor_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    int nothing = open("/", O_PATH | O_CLOEXEC);
    if (nothing < 0)
        return -errno;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    if (nothing > STDERR_FILENO)
        close(nothing);
    int err = rq_watcher_open(&helper.watcher, helper.args.use_uring);
    if (err || (err = watch(helper.args.requests, TAG_REQUEST, 0)))
        return err;
    return watch(helper.args.program_pidfd, TAG_PROGRAM_ENDED, 0);
}

_Noreturn void rq_helper_main(struct rq_helper_args args)
{
    helper.args = args;
    helper.started_at = rq_now();
    int err = prepare();
    notify(args.requests, (struct rq_notice){.error = err});
    if (err)
        end();
    for (uint64_t tag;;) {
        if (!rq_watcher_wait(&helper.watcher, do_what_is_due(), &tag))
            continue;
        if (tag % TAGS == TAG_REQUEST)
            take_request();
        else if (tag % TAGS == TAG_CONTROL)
            hear_program(&helper.children[tag / TAGS]);
        else if (tag % TAGS == TAG_CHILD_ENDED)
            reap(&helper.children[tag / TAGS]);
        else
            end();
    }
}
