/* worker.c - answers the program's requests, one at a time, on the worker process's main thread.
 *
 * A worker takes on one identity for good before its first unit, so no unit can regain the
 * helper's. A second thread waits for the batch's stop, and passes it to the scope that units run
 * in. */
#include "batch/isolation/worker.h"

#include "base/clock.h"
#include "batch/internal.h"
#include "batch/isolation/protocol.h"
#include "batch/isolation/reply.h"
#include "os/crash.h"
#include "os/nice.h"
#include "os/proc.h"
#include "os/thread.h"
#include "sched/task/context.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
    pid_t pid, helper;
    int data, stop;
    int stdout_fd, stderr_fd; /* the numbers that the program's streams have */
    int leak_mark;           /* a descriptor that is open only once units have leaked many; or -1 */
    _Atomic uint64_t ticket; /* 0 once answered. A signal handler reads it; it orders nothing. */
    int nice, io_priority;
    struct rq_set_up set_up;
    struct rq_credentials *creator, *identity;
    rq_scope *scope;
    rq_unit unit;
    rq_unit_fn fn; /* and its status */
    int status;
    rq_batch batch; /* stands in for the program's, so that calls on that give -ESTALE */
} self;

/* Safe in a signal handler. A raw call, since sanitizers would object to the bytes of a stack. */
static bool send_all(struct iovec *parts, size_t count)
{
    while (count) {
        long sent = syscall(SYS_sendmsg, self.data,
                            &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        size_t left = (size_t)rq_max(sent, 0);
        for (; count && left >= parts->iov_len; count--)
            left -= parts++->iov_len;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + left, parts->iov_len - left};
    }
    return true;
}

static void send_stack(const struct rq_stack_copy *stack)
{
    struct rq_reply_header header = {.ticket = rq_load_relaxed(&self.ticket),
                                     .kind = RQ_REPLY_DYING,
                                     .result_size = sizeof *stack + stack->size};
    if (header.ticket)
        send_all((struct iovec[]){{&header, sizeof header}, {(void *)stack, header.result_size}},
                 2);
}

static void send_reply(enum rq_reply_kind kind, struct rq_unit_record *record)
{
    rq_unit_outcome unit;
    rq_unit_record_describe(record, &unit);
    size_t message_size = record->buffers ? record->buffers->message.size : 0;
    struct rq_reply_header header = {.ticket = atomic_exchange(&self.ticket, 0),
                                     .sent_at = rq_now(),
                                     .kind = kind,
                                     .status = record->status,
                                     .args_size = record->args_size,
                                     .message_size =
                                         (uint32_t)rq_min(message_size, RQ_ISOLATED_MESSAGE_MAX),
                                     .result_size = unit.result_size};
    struct iovec parts[] = {{&header, sizeof header},
                            {record->args, header.args_size},
                            {(void *)unit.message, header.message_size},
                            {(void *)unit.result, header.result_size}};
    if (send_all(parts, RQ_COUNT(parts)))
        return;
    if (errno == EBADF || errno == ENOTSOCK)
        dprintf(STDERR_FILENO,
                "ringq: the unit has closed descriptor %d, which its worker process needs\n",
                self.data);
    _exit(EXIT_FAILURE);
}

static void receive(void *buffer, size_t size)
{
    for (char *at = buffer; size;) {
        ssize_t got = TEMP_FAILURE_RETRY(recv(self.data, at, size, 0));
        if (got <= 0)
            _exit(EXIT_FAILURE);
        at += got;
        size -= (size_t)got;
    }
}

/* Return: a block of @before + @size bytes, whose last @size come from the program. */
static void *receive_block(size_t before, size_t size)
{
    char *block = rq_alloc(before + size + 1);
    if (!block)
        abort();
    receive(block + before, size);
    return block;
}

/* The kernel forgets this at each change of identity. The helper kills its workers before it ends,
 * so this is for when it is killed itself. */
static void die_with_helper(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != self.helper)
        _exit(EXIT_FAILURE);
}

static void *await_stop(void *unused)
{
    struct pollfd stop = {.fd = self.stop, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&stop, 1, -1)) == 1 && (stop.revents & POLLIN))
        rq_scope_stop(self.scope);
    return unused;
}

static void call_fn(void *unit)
{
    self.status = self.fn(unit, self.unit.record->args);
}

/* Call @fn as a task that the batch's stop reaches. */
static int call_in_scope(rq_unit_fn fn)
{
    struct rq_context context = {.own_qos = (uint8_t)self.set_up.qos};
    self.fn = fn;
    rq_context_enter(&context, rq_current_strand());
    rq_context_run(&context, (struct rq_task_info){.scope = self.scope}, call_fn, &self.unit);
    rq_context_leave(&context);
    return self.status;
}

static int call_set_up(rq_unit *unit, void *args)
{
    (void)args;
    int status = self.set_up.set_up(&unit->state, self.set_up.context);
    return status ? rq_unit_fail(unit, status, "the worker's set-up failed") : 0;
}

/* A change of identity reaches only the calling thread, so there must be no other by the end. */
static int set_up_as_creator(rq_unit *unit)
{
    struct rq_impersonation saved;
    int status = rq_impersonation_begin(self.creator, &saved);
    if (status)
        return rq_unit_fail_identity(unit, status, self.creator);
    status = call_in_scope(call_set_up);
    rq_impersonation_end(&saved);
    if (!status && !rq_proc_is_single_threaded())
        return rq_unit_fail(unit, -EPERM,
                            "set_up has started a thread, which would keep the identity of the "
                            "batch's creator beside a unit of another");
    return status;
}

static int settle(rq_unit *unit)
{
    struct rq_credentials *identity = self.identity;
    identity->user.saved = identity->user.effective;
    identity->group.saved = identity->group.effective;
    identity->permitted_caps = identity->effective_caps;
    int err = rq_credentials_settle(identity);
    if (err)
        return rq_unit_fail_identity(unit, err, identity);
    die_with_helper();
    pthread_t thread;
    if ((err = rq_thread_start(&thread, 0, await_stop, NULL)))
        return rq_unit_fail(unit, err, "the worker process cannot start a thread: %s",
                            rq_errno_text(-err));
    pthread_detach(thread);
    return 0;
}

static void receive_set_up(void)
{
    struct rq_set_up *set_up = &self.set_up;
    receive(set_up, sizeof *set_up);
    self.creator = receive_block(0, set_up->creator_size);
    self.identity = receive_block(0, set_up->identity_size);
    if (set_up->context_size)
        set_up->context = receive_block(0, set_up->context_size);
    if (!(self.scope = rq_scope_new(RQ_SCOPE_IMPLICIT, NULL, NULL, set_up->deadline, 0)))
        abort();
}

static int set_up(rq_unit *unit)
{
    bool comes_first = self.set_up.set_up && !rq_credentials_same(self.creator, self.identity);
    int status = comes_first ? set_up_as_creator(unit) : 0;
    if (status || (status = settle(unit)))
        return status;
    return self.set_up.set_up && !comes_first ? call_in_scope(call_set_up) : 0;
}

static int run(rq_unit *unit, rq_unit_fn fn)
{
    int status = rq_unit_conclude(unit, call_in_scope(fn));
    rq_unit_outcome outcome;
    rq_unit_record_describe(unit->record, &outcome);
    if (outcome.result_size <= RQ_ISOLATED_BYTES_MAX)
        return status;
    rq_unit_set_result(unit, NULL, 0);
    return rq_unit_fail(unit, -EFBIG, "its result has %zu bytes, but may have at most %zu",
                        outcome.result_size, RQ_ISOLATED_BYTES_MAX);
}

static int tear_down(rq_unit *unit)
{
    if (self.set_up.tear_down)
        self.set_up.tear_down(unit->state, self.set_up.context);
    (void)fflush(NULL);
    close(STDERR_FILENO);
    rq_flush_coverage();
    return 0;
}

static bool has_kept_identity(void)
{
    struct rq_credentials *own;
    bool is_same = !rq_credentials_capture(&own) && rq_credentials_same(own, self.identity) &&
                   own->permitted_caps == self.identity->permitted_caps;
    rq_credentials_release(own);
    return is_same;
}

/* Descriptors are given out from the lowest, so this one is taken when half of the free ones are.
 */
static int choose_leak_mark(void)
{
    struct rlimit limit;
    int lowest = fcntl(self.data, F_DUPFD_CLOEXEC, 0);
    if (lowest < 0 || close(lowest) || getrlimit(RLIMIT_NOFILE, &limit))
        return -1;
    int end = (int)rq_min(limit.rlim_cur, (rlim_t)INT_MAX), mark = lowest + (end - lowest) / 2;
    while (mark < end && fcntl(mark, F_GETFD) >= 0)
        mark++;
    return mark;
}

/* Whether the next unit would find what it needs. A stream that was closed cannot be reopened. */
static bool is_fit(void)
{
    return has_kept_identity() && fileno(stdout) == self.stdout_fd &&
           fileno(stderr) == self.stderr_fd && fcntl(self.leak_mark, F_GETFD) < 0;
}

/* The last unit may have closed, redirected or buffered them. With no buffer, a crash loses no
 * output, and stdout and stderr stay in order. */
static void restore_stream(FILE *stream, int fd)
{
    dup2(self.unit.output_fd, fd);
    (void)setvbuf(stream, NULL, _IONBF, 0);
    clearerr(stream);
}

static void follow_class(const struct rq_request *request)
{
    bool is_first = request->kind == RQ_SET_UP;
    if (is_first || request->nice != self.nice)
        (void)rq_nice_enter(self.nice = request->nice, self.set_up.nice_flags);
    if (is_first || request->io_priority != self.io_priority)
        (void)rq_io_priority_set(0, self.io_priority = request->io_priority);
}

static void answer(const struct rq_request *request)
{
    rq_unit *unit = &self.unit;
    size_t args_size = request->kind == RQ_RUN ? request->size : 0;
    struct rq_unit_record *record = unit->record = receive_block(sizeof *record, args_size);
    *record = (struct rq_unit_record){.index = request->index, .args_size = (uint32_t)args_size};
    record->buffers = NULL;
    if (request->kind == RQ_SET_UP)
        receive_set_up();
    if (request->is_stopped)
        rq_scope_stop(self.scope);
    if (request->kind != RQ_TEAR_DOWN)
        follow_class(request);
    restore_stream(stdout, STDOUT_FILENO);
    restore_stream(stderr, STDERR_FILENO);

    record->status = request->kind == RQ_SET_UP ? set_up(unit)
                     : request->kind == RQ_RUN  ? run(unit, request->fn)
                                                : tear_down(unit);
    (void)fflush(stdout);
    (void)fflush(stderr);
    if (getpid() != self.pid) /* a child that the unit forked has returned too */
        _exit(EXIT_SUCCESS);
    if (request->kind == RQ_SET_UP)
        self.leak_mark = choose_leak_mark();
    send_reply(is_fit() ? RQ_REPLY_DONE : RQ_REPLY_DONE_AND_UNFIT, record);
    rq_unit_record_free(record);
}

/* Being the latest, it runs before the program's own exit handlers, which are not for a worker. */
static void leave_at_once(int status, void *unused)
{
    (void)unused;
    (void)fflush(NULL);
    _exit(status);
}

/* After a unit's pthread_exit(), other threads would keep the process alive with nobody to reply.
 */
static void leave_with_thread(void *unused)
{
    leave_at_once(EXIT_SUCCESS, unused);
}

_Noreturn void rq_worker_process_main(const int *fds, pid_t helper)
{
    self.pid = getpid();
    self.helper = helper;
    die_with_helper();
    prctl(PR_SET_NAME, "ringq-unit");
    self.data = fds[RQ_FD_DATA];
    self.stop = fds[RQ_FD_STOP];
    self.stdout_fd = fileno(stdout);
    self.stderr_fd = fileno(stderr);
    self.batch.generation = (uint16_t)(rq_runtime.generation - 1);
    self.unit = (rq_unit){.batch = &self.batch, .output_fd = fds[RQ_FD_OUTPUT]};
    if (fds[RQ_FD_INPUT]) {
        dup2(fds[RQ_FD_INPUT], STDIN_FILENO);
        close(fds[RQ_FD_INPUT]);
    }
    /* The program may be in a directory that it has no right to enter, as a daemon can be. */
    if (fchdir(fds[RQ_FD_DIRECTORY]) && chdir("/"))
        _exit(EXIT_FAILURE);
    close(fds[RQ_FD_DIRECTORY]);
    pthread_key_t key;
    if (on_exit(leave_at_once, NULL) || pthread_key_create(&key, leave_with_thread) ||
        pthread_setspecific(key, &self) || rq_crash_catch(send_stack))
        _exit(EXIT_FAILURE);

    for (struct rq_request request;;) {
        /* A thread that waits in recv() is also woken when the program reads its reply. */
        poll(&(struct pollfd){.fd = self.data, .events = POLLIN}, 1, -1);
        receive(&request, sizeof request);
        rq_store_relaxed(&self.ticket, request.ticket);
        answer(&request);
    }
}
