/* process.c - starts a worker process, makes round trips to it, and ends it.
 *
 * Only the helper's notice says that a process has ended. Its sockets and its pipe cannot: a unit
 * may close them, or leave them to a child. */
#include "batch/isolation/process.h"

#include "base/clock.h"
#include "os/descriptor.h"
#include "os/proc.h"
#include "os/random.h"
#include "sched/task/wait.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_BYTES = 4096,    /* the least room that a read gets */
    KEPT_BYTES = 64 << 10 /* of a buffer, from one exchange to the next */
};

static void wait_for(struct pollfd *fds, size_t count)
{
    struct rq_wait wait;
    rq_wait_begin_in_kernel(&wait, "a worker process", 0);
    while (poll(fds, count, -1) < 0) {
    }
    rq_wait_end_in_kernel(&wait);
}

/* Return: false if the helper has closed the socket. */
static bool read_notice(int control, struct rq_notice *notice)
{
    return TEMP_FAILURE_RETRY(recv(control, notice, sizeof *notice, 0)) == sizeof *notice;
}

static bool await_notice(int control, struct rq_notice *notice)
{
    wait_for(&(struct pollfd){.fd = control, .events = POLLIN}, 1);
    return read_notice(control, notice);
}

static void close_all(const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fds[i] > 0)
            close(fds[i]);
}

static void close_own(struct rq_worker_fds fds)
{
    close_all((int[]){fds.control, fds.data, fds.output}, 3);
}

/* With a @type of 0 it is a pipe to the program. */
static int open_pair(int type, int *ours, int *theirs)
{
    int pair[2];
    int err = rq_descriptor_keep_pair(
        type ? socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair) : pipe2(pair, O_CLOEXEC), pair);
    if (err)
        return err;
    *ours = pair[0];
    *theirs = pair[1];
    return type || !fcntl(*ours, F_SETFL, O_NONBLOCK) ? 0 : -errno;
}

static int send_request(struct rq_worker_process *process, int stop_fd)
{
    struct rq_worker_fds *own = &process->fds;
    int fds[RQ_SPAWN_FDS] = {[RQ_FD_STOP] = stop_fd, [RQ_FD_INPUT] = STDIN_FILENO};
    bool has_input = fcntl(STDIN_FILENO, F_GETFD) == 0; /* and a child would inherit it */
    /* Unlike ".", this name needs no right to search the directory. */
    fds[RQ_FD_DIRECTORY] = rq_descriptor_keep(open("/proc/thread-self/cwd", O_PATH | O_CLOEXEC));
    int err = rq_min(fds[RQ_FD_DIRECTORY], 0);
    if (!err && !(err = open_pair(SOCK_SEQPACKET, &own->control, &fds[RQ_FD_CONTROL])) &&
        !(err = open_pair(SOCK_STREAM, &own->data, &fds[RQ_FD_DATA])) &&
        !(err = open_pair(0, &own->output, &fds[RQ_FD_OUTPUT])))
        err = rq_helper_request(fds, has_input ? RQ_SPAWN_FDS : RQ_FD_INPUT);
    fds[RQ_FD_STOP] = 0;
    close_all(fds, RQ_SPAWN_FDS);
    return err == -EPIPE || err == -ECONNRESET ? -ESRCH : err;
}

int rq_worker_process_open(struct rq_worker_process *process, int stop_fd)
{
    struct rq_notice notice = {0};
    /* Random, so that stray bytes are not taken for the start of a reply. */
    int err = rq_random_fill(&process->ticket, sizeof process->ticket);
    if (!err && !(err = send_request(process, stop_fd)))
        err = await_notice(process->fds.control, &notice) ? notice.error : -ESRCH;
    if (err) {
        close_own(process->fds);
        return err;
    }
    process->pid = notice.pid;
    process->slot = notice.slot;
    rq_helper_note_fds(process->slot, process->fds);
    if (process->memory_limit)
        process->memory = rq_proc_memory(process->pid);
    return 0;
}

static void take_end(struct rq_worker_process *process)
{
    process->has_ended = true;
    process->has_lost_helper = !await_notice(process->fds.control, &process->end);
}

/* From here on the slot may be another's. */
static void hang_up(struct rq_worker_process *process)
{
    if (process->slot < 0)
        return;
    rq_helper_note_fds(process->slot, (struct rq_worker_fds){0});
    process->slot = -1;
    shutdown(process->fds.control, SHUT_WR);
    if (!process->has_ended)
        take_end(process);
}

void rq_worker_process_close(struct rq_worker_process *process)
{
    hang_up(process);
    close_own(process->fds);
    rq_bytes_clear(&process->outbox);
    rq_bytes_clear(&process->inbox);
}

static uint64_t most_memory(const struct rq_worker_process *process)
{
    return process->memory_limit ? rq_time_add(process->memory, process->memory_limit) : UINT64_MAX;
}

/* The exchanges in these two pair with look_at() in helper.c. */
static void begin_limits(struct rq_worker_process *process, uint64_t time_limit_ns)
{
    struct rq_slot *slot = rq_helper_slot(process->slot);
    uint64_t now = rq_now(), former = process->deadline;
    process->deadline = time_limit_ns ? rq_time_add(now, time_limit_ns) : RQ_FOREVER;
    atomic_store(&slot->deadline, process->deadline);
    atomic_store(&slot->most_memory, most_memory(process));
    if (atomic_exchange(&slot->state, now) == RQ_SLOT_UNWATCHED || process->deadline < former)
        (void)send(process->fds.control, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Return: whether the request has kept within them. A process that has answered in time is still
 * killed if the program is late, or stopped. */
static bool end_limits(struct rq_worker_process *process, uint64_t answered_at)
{
    if (atomic_exchange(&rq_helper_slot(process->slot)->state, RQ_SLOT_IDLE) == RQ_SLOT_KILLED) {
        hang_up(process);
        return answered_at < process->deadline && process->end.verdict == RQ_OUT_OF_TIME;
    }
    if (!process->memory_limit || process->has_ended)
        return true;
    uint64_t most = most_memory(process), memory = rq_proc_memory(process->pid);
    if (memory) /* it takes a free descriptor */
        process->memory = memory;
    if (memory <= most)
        return true;
    hang_up(process);
    process->end.verdict = RQ_OUT_OF_MEMORY;
    return false;
}

/* Return: how many bytes it has added; -EAGAIN, -EPIPE at the end, or another negative errno. */
static ssize_t read_more(int fd, bool is_socket, struct rq_bytes *bytes)
{
    if (!rq_bytes_reserve(bytes, READ_BYTES))
        return -ENOMEM;
    char *end = bytes->data + bytes->size;
    size_t room = bytes->room - bytes->size - 1;
    ssize_t size = is_socket ? recv(fd, end, room, MSG_DONTWAIT) : read(fd, end, room);
    if (size <= 0)
        return size ? -errno : -EPIPE;
    bytes->size += (size_t)size;
    end[size] = '\0';
    return size;
}

/* Empty the pipe. Return: -EAGAIN, or a failure of the exchange. */
static int read_output(struct pollfd *pipe, struct rq_bytes *output)
{
    ssize_t size;
    while ((size = read_more(pipe->fd, false, output)) > 0) {
        if (output->size > RQ_ISOLATED_BYTES_MAX) {
            output->data[output->size = RQ_ISOLATED_BYTES_MAX] = '\0';
            return -EFBIG;
        }
    }
    if (size != -EAGAIN)
        pipe->fd = -1;
    return size == -ENOMEM ? -ENOMEM : -EAGAIN;
}

/* Return: 0 once the request is answered, -EAGAIN, or a failure of the exchange. */
static int read_reply(struct rq_worker_process *process, struct pollfd *socket,
                      struct rq_exchange *exchange)
{
    struct rq_bytes *inbox = &process->inbox;
    size_t args_size = exchange->request.kind == RQ_RUN ? exchange->request.size : 0;
    ssize_t size;
    while ((size = read_more(socket->fd, true, inbox)) > 0) {
        int err =
            rq_reply_read(&exchange->reply, inbox->data, inbox->size, process->ticket, args_size);
        if (!err && exchange->reply.stack)
            break;
        if (err != -EAGAIN)
            return err;
    }
    /* The kernel says so if the peer was closed with bytes still to read. */
    exchange->is_unread |= size == -ECONNRESET;
    if (size != -EAGAIN)
        socket->fd = -1;
    return size == -ENOMEM ? -ENOMEM : -EAGAIN;
}

/* Return: how many bytes of the outbox are left to send, of the last @left. */
static size_t send_more(struct rq_worker_process *process, size_t left,
                        struct rq_exchange *exchange)
{
    const struct rq_bytes *outbox = &process->outbox;
    ssize_t size = send(process->fds.data, outbox->data + outbox->size - left, left,
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size >= 0 || (errno != EPIPE && errno != ECONNRESET))
        return left - (size_t)rq_max(size, 0);
    exchange->is_unread = true;
    return 0;
}

/* The kernel looks at the descriptors in order, and a process writes to them in the reverse order.
 * So whoever sees its end also sees its reply, and whoever sees that also sees its output. */
static int converse(struct rq_worker_process *process, struct rq_exchange *exchange)
{
    struct pollfd fds[] = {{.fd = process->fds.control, .events = POLLIN},
                           {.fd = process->fds.data},
                           {.fd = process->fds.output, .events = POLLIN}};
    struct pollfd *control = &fds[0], *data = &fds[1], *output = &fds[2];
    int err = -EAGAIN;
    for (size_t left = process->outbox.size; err == -EAGAIN && !process->has_ended;) {
        if (left)
            left = send_more(process, left, exchange);
        data->events = left ? POLLIN | POLLOUT : POLLIN;
        wait_for(fds, RQ_COUNT(fds));
        if (output->revents)
            err = read_output(output, exchange->output);
        if (err == -EAGAIN && (data->revents & ~POLLOUT))
            err = read_reply(process, data, exchange);
        if (control->revents)
            take_end(process);
    }
    return err == -EAGAIN ? -ECHILD : err;
}

static void empty(struct rq_bytes *bytes)
{
    if (bytes->room > KEPT_BYTES)
        rq_bytes_clear(bytes);
    bytes->size = 0;
}

static int fill_outbox(struct rq_worker_process *process, struct rq_exchange *exchange)
{
    struct rq_request *request = &exchange->request;
    request->ticket = ++process->ticket;
    request->size = 0;
    for (size_t i = 0; i < exchange->part_count; i++)
        request->size += exchange->parts[i].iov_len;
    int err = rq_bytes_append(&process->outbox, request, sizeof *request);
    for (size_t i = 0; !err && i < exchange->part_count; i++)
        err = rq_bytes_append(&process->outbox, exchange->parts[i].iov_base,
                              exchange->parts[i].iov_len);
    return err;
}

int rq_worker_process_exchange(struct rq_worker_process *process, struct rq_exchange *exchange)
{
    exchange->reply = (struct rq_reply){0};
    exchange->is_unread = false;
    empty(&process->inbox);
    int err = fill_outbox(process, exchange);
    if (!err) {
        bool has_limits = exchange->time_limit_ns || process->memory_limit;
        if (has_limits)
            begin_limits(process, exchange->time_limit_ns);
        err = converse(process, exchange);
        if (has_limits && !end_limits(process, err ? RQ_FOREVER : exchange->reply.header.sent_at))
            err = -ECHILD;
    }
    empty(&process->outbox);
    if (err)
        hang_up(process);
    return err;
}
