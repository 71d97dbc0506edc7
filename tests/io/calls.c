/* calls.c - each I/O call, on each kind of descriptor, from each kind of caller. */
#include "support/channel.h"
#include "support/fibers.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SOON_NS RQ_MS(2)

static rq_queue *peers; /* fibers that play the other side */

static void call(void *body)
{
    ((void (*)(void))body)();
}

static void call_from_everywhere(void *body)
{
    rq_queue *fibers = QUEUE(.fibers = true), *threads = new_queue(NULL);
    peers = QUEUE(.fibers = true, .concurrency = 8);
    run_on(fibers, call, body);
    run_on(threads, call, body);
    call(body);
    destroy(fibers);
    destroy(threads);
    destroy(peers);
    assert_ok(rq_stop(patiently()));
}

static void run_everywhere(void **body)
{
    run_in_child(call_from_everywhere, *body);
}

/* Runs the body on a fiber, in a task on a thread, and on the program's own thread. */
#define everywhere_test(body)                             \
    {                                                     \
#body, run_everywhere, NULL, NULL, (void *)(body) \
    }

#define assert_times_out(call_until_deadline)                        \
    do {                                                             \
        uint64_t deadline = now_ns() + SOON_NS;                      \
        assert_refused(call_until_deadline, -ETIMEDOUT, "deadline"); \
        assert_true(now_ns() >= deadline);                           \
    } while (0)

static void later(rq_fn fn, void *arg)
{
    POST(peers, fn, arg, .delay_ns = SOON_NS);
}

static void say_hello(void *fd)
{
    assert_returns(rq_write(*(int *)fd, "hello", 5, patiently()), 5);
}

static void hang_up(void *fd)
{
    assert_ok(close(*(int *)fd));
}

static void a_read_waits_for_data_for_its_deadline_or_for_the_end(void)
{
    for (int i = 0; i < 2 * CHANNEL_KINDS; i++) {
        enum channel_kind kind = i / 2;
        struct channel channel = open_channel(kind);
        char text[16] = "";
        if (i % 2)
            set_nonblocking(channel.out);
        int flags = fcntl(channel.out, F_GETFL);
        errno = EDOM;
        assert_returns(rq_read(channel.out, text, sizeof text, 0), -ETIMEDOUT);
        assert_times_out(rq_read(channel.out, text, sizeof text, deadline));
        assert_returns(rq_read(channel.out, text, 0, patiently()), 0);
        later(say_hello, &channel.in);
        assert_returns(rq_read(channel.out, text, 3, RQ_FOREVER), 3);
        assert_returns(rq_read(channel.out, text + 3, 8, 0), 2);
        assert_string_equal(text, "hello");
        assert_int_equal(errno, EDOM);
        assert_int_equal(fcntl(channel.out, F_GETFL), flags);

        drain(peers);
        later(hang_up, &channel.in);
        assert_returns(rq_read(channel.out, text, 1, patiently()), kind == TERMINAL ? -EIO : 0);
        drain(peers);
        hang_up(&channel.out);
    }
}

static unsigned char bulk[1 << 19];

static void read_the_bulk(void *fd)
{
    unsigned char part[8192];
    for (size_t total = 0; total < sizeof bulk;) {
        ssize_t count = rq_read(*(int *)fd, part, sizeof part, patiently());
        assert_in_range(count, 1, sizeof part);
        assert_pattern(part, (size_t)count, total);
        total += (size_t)count;
    }
}

static void shrink_buffers(struct channel channel)
{
    (void)setsockopt(channel.in, SOL_SOCKET, SO_SNDBUF, &(int){32768}, sizeof(int));
}

static void a_write_stops_at_its_deadline_and_otherwise_writes_everything(void)
{
    fill_pattern(bulk, sizeof bulk, 0);
    for (enum channel_kind kind = 0; kind < CHANNEL_KINDS; kind++) {
        struct channel channel = open_channel(kind);
        shrink_buffers(channel);
        size_t total = 0;
        ssize_t count;
        while ((count = rq_write(channel.in, bulk + total, sizeof bulk - total,
                                 now_ns() + SOON_NS)) > 0)
            total += (size_t)count;
        assert_returns(count, -ETIMEDOUT);
        assert_in_range(total, 1, sizeof bulk - 1);

        later(read_the_bulk, &channel.out);
        assert_returns(rq_write(channel.in, bulk + total, sizeof bulk - total, patiently()),
                       sizeof bulk - total);
        drain(peers);
        close_channel(channel);
    }
}

static void recv_and_send_honour_their_flags(void)
{
    for (enum channel_kind kind = TCP; kind <= UNIX; kind++) {
        struct channel channel = open_channel(kind);
        char text[16] = "";
        assert_returns(rq_recv(channel.out, text, 5, MSG_DONTWAIT, patiently()), -EAGAIN);
        if (kind == TCP)
            assert_returns(rq_recv(channel.out, text, 5, MSG_ERRQUEUE, patiently()), -EAGAIN);
        assert_times_out(rq_recv(channel.out, text, 5, MSG_WAITALL, deadline));
        assert_times_out(rq_recv(channel.out, text, 5, MSG_WAITALL | MSG_PEEK, deadline));
        assert_returns(rq_send(channel.in, "oh ", 3, 0, 0), 3);
        assert_returns(rq_recv(channel.out, text, 8, MSG_PEEK, patiently()), 3);
        assert_returns(rq_recv(channel.out, text, 8, MSG_PEEK | MSG_WAITALL, rq_after(SOON_NS)), 3);
        later(say_hello, &channel.in);
        assert_returns(rq_recv(channel.out, text, 8, MSG_WAITALL, patiently()), 8);
        assert_string_equal(text, "oh hello");

        drain(peers);
        say_hello(&channel.in);
        assert_returns(rq_poll(channel.out, POLLIN, patiently()), POLLIN);
        assert_returns(rq_recv(channel.out, text, 8, MSG_WAITALL, now_ns() + SOON_NS), 5);
        close_channel(channel);
    }
}

static void datagrams_stay_apart(void)
{
    int fds[2];
    char text[16];
    assert_ok(socketpair(AF_UNIX, SOCK_DGRAM, 0, fds));
    say_hello(&fds[0]);
    assert_returns(rq_send(fds[0], "", 0, 0, patiently()), 0);
    say_hello(&fds[0]);
    say_hello(&fds[0]);
    assert_returns(rq_recv(fds[1], text, sizeof text, 0, patiently()), 5);
    assert_returns(rq_recv(fds[1], text, sizeof text, 0, patiently()), 0);
    assert_returns(rq_recv(fds[1], text, 10, MSG_WAITALL, patiently()), 5);
    close_channel((struct channel){fds[0], fds[1]});
}

/* SIGPIPE's default action would end the test. */
static void a_write_to_a_closed_peer_is_an_error_and_no_signal(void)
{
    for (enum channel_kind kind = TCP; kind <= PIPE; kind++) {
        struct channel channel = open_channel(kind);
        shrink_buffers(channel);
        later(hang_up, &channel.out);
        ssize_t result;
        while ((result = rq_write(channel.in, bulk, sizeof bulk, patiently())) > 0) {
        }
        assert_true(result == -EPIPE || result == -ECONNRESET);
        assert_returns(rq_write(channel.in, "x", 1, patiently()), -EPIPE);
        assert_returns(rq_send(channel.in, "x", 1, 0, 0), kind == PIPE ? -ENOTSOCK : -EPIPE);

        sigset_t pending;
        assert_ok(sigpending(&pending));
        assert_false(sigismember(&pending, SIGPIPE));
        drain(peers);
        hang_up(&channel.in);
    }
}

static void connect_and_say_hello(void *arg)
{
    struct listener *listener = arg;
    int fd = socket_for(listener);
    assert_ok(rq_connect(fd, &listener->address.any, listener->length, patiently()));
    assert_false(fcntl(fd, F_GETFL) & O_NONBLOCK);
    assert_returns(rq_connect(fd, &listener->address.any, listener->length, 0), -EISCONN);
    say_hello(&fd);
    hang_up(&fd);
}

static void accept_and_hear_hello(void *arg)
{
    struct listener *listener = arg;
    struct sockaddr_storage peer;
    socklen_t length = sizeof peer;
    char text[8] = "";
    int fd = rq_accept(listener->fd, (struct sockaddr *)&peer, &length, patiently());
    assert_in_range(fd, 0, INT32_MAX);
    assert_int_equal(peer.ss_family, listener->address.any.sa_family);
    assert_in_range(length, 1, sizeof peer - 1);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    assert_returns(rq_recv(fd, text, sizeof text, MSG_WAITALL, patiently()), 5);
    assert_string_equal(text, "hello");
    hang_up(&fd);
}

static void accept_and_connect_meet(void)
{
    for (enum channel_kind kind = TCP; kind <= UNIX; kind++) {
        struct listener listener = open_listener(kind, 4);
        assert_returns(rq_accept(listener.fd, NULL, NULL, 0), -ETIMEDOUT);
        assert_times_out(rq_accept(listener.fd, NULL, NULL, deadline));
        later(connect_and_say_hello, &listener);
        accept_and_hear_hello(&listener);
        later(accept_and_hear_hello, &listener);
        connect_and_say_hello(&listener);
        drain(peers);

        assert_ok(shutdown(listener.fd, SHUT_RD)); /* it keeps the address, and stops listening */
        int fd = socket_for(&listener);
        assert_returns(rq_connect(fd, &listener.address.any, listener.length, patiently()),
                       -ECONNREFUSED);
        close_channel((struct channel){fd, listener.fd});
    }
}

static void accept_one(void *listener)
{
    assert_ok(close(rq_accept(((struct listener *)listener)->fd, NULL, NULL, patiently())));
}

static void a_connect_to_a_full_backlog_waits(void)
{
    for (enum channel_kind kind = TCP; kind <= UNIX; kind++) {
        struct listener listener = open_listener(kind, 0);
        int first = dial(&listener), second = socket_for(&listener);
        assert_returns(rq_poll(listener.fd, POLLIN, patiently()), POLLIN);
        assert_times_out(rq_connect(second, &listener.address.any, listener.length, deadline));
        if (kind == UNIX) { /* TCP would try again only after a second */
            later(accept_one, &listener);
            assert_ok(rq_connect(second, &listener.address.any, listener.length, patiently()));
            drain(peers);
        }
        close_channel((struct channel){first, second});
        hang_up(&listener.fd);
    }
}

static void poll_reports_what_holds(void)
{
    for (enum channel_kind kind = 0; kind < CHANNEL_KINDS; kind++) {
        struct channel channel = open_channel(kind);
        assert_returns(rq_poll(channel.in, POLLIN | POLLOUT, 0), POLLOUT);
        assert_times_out(rq_poll(channel.out, POLLIN, deadline));
        later(say_hello, &channel.in);
        assert_returns(rq_poll(channel.out, POLLIN, patiently()), POLLIN);
        assert_returns(rq_poll(channel.out, POLLIN, patiently()), POLLIN);
        drain(peers);
        later(hang_up, &channel.in);
        assert_returns(rq_poll(channel.out, POLLRDHUP, patiently()) & ~(POLLRDHUP | POLLHUP), 0);
        drain(peers);
        hang_up(&channel.out);
    }
}

static void use_file(int fd)
{
    static unsigned char copy[sizeof bulk];
    fill_pattern(bulk, sizeof bulk, 0);
    assert_returns(rq_write(fd, bulk, 1000, patiently()), 1000);
    assert_returns(rq_pwrite(fd, bulk + 2000, sizeof bulk - 2000, 2000, patiently()),
                   sizeof bulk - 2000);
    assert_returns(rq_write(fd, bulk + 1000, 1000, patiently()), 1000);
    assert_ok(rq_fsync(fd, patiently()));

    assert_ok(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED)); /* so that a read needs the disk */
    memset(copy, 0, sizeof copy);
    assert_returns(rq_pread(fd, copy, 2000, 0, patiently()), 2000);
    assert_returns(rq_read(fd, copy + 2000, sizeof copy, patiently()), sizeof copy - 2000);
    assert_pattern(copy, sizeof copy, 0);
    assert_returns(rq_read(fd, copy, 1, patiently()), 0);
    assert_returns(rq_poll(fd, POLLIN, patiently()), POLLIN);
    assert_times_out(rq_poll(fd, POLLPRI, deadline));
    assert_refused(rq_pread(fd, copy, 1, -1, patiently()), -EINVAL, "offset");
    hang_up(&fd);
}

static void files_are_written_flushed_and_read(void)
{
    for (int i = 0; i < 4; i++) {
        char name[] = "/tmp/ringq-io-XXXXXX";
        int fd = i / 2 ? mkstemp(name) : memfd_create(name, 0);
        assert_true(fd >= 0);
        unlink(name);
        if (i % 2)
            set_nonblocking(fd); /* which means nothing for a file */
        use_file(fd);
    }
}

static void a_wrong_descriptor_gives_the_system_calls_error(void)
{
    struct channel pipe = open_channel(PIPE), sockets = open_channel(UNIX);
    struct sockaddr address = {0};
    char byte = 0;
    assert_refused(rq_read(-1, &byte, 1, RQ_FOREVER), -EBADF, "descriptor");
    assert_returns(rq_write(-1, &byte, 1, RQ_FOREVER), -EBADF);
    assert_returns(rq_recv(-1, &byte, 1, 0, RQ_FOREVER), -EBADF);
    assert_returns(rq_send(INT32_MAX, &byte, 1, 0, RQ_FOREVER), -EBADF);
    assert_returns(rq_accept(-1, NULL, NULL, RQ_FOREVER), -EBADF);
    assert_returns(rq_connect(-1, &address, sizeof address, RQ_FOREVER), -EBADF);
    assert_returns(rq_poll(-1, POLLIN, RQ_FOREVER), -EBADF);
    assert_returns(rq_poll(INT32_MAX, POLLIN, RQ_FOREVER), -EBADF);
    assert_returns(rq_fsync(-1, RQ_FOREVER), -EBADF);
    assert_returns(rq_recv(pipe.out, &byte, 1, 0, RQ_FOREVER), -ENOTSOCK);
    assert_returns(rq_pread(pipe.out, &byte, 1, 0, RQ_FOREVER), -ESPIPE);
    assert_returns(rq_pwrite(sockets.in, &byte, 1, 0, RQ_FOREVER), -ESPIPE);
    assert_returns(rq_fsync(pipe.in, RQ_FOREVER), -EINVAL);
    assert_returns(rq_accept(sockets.in, NULL, NULL, RQ_FOREVER), -EINVAL);
    assert_refused(rq_accept(sockets.in, &address, NULL, RQ_FOREVER), -EINVAL, "length");
    close_channel(pipe);
    close_channel(sockets);
}

static void the_wrong_end_of_a_pipe_is_an_error(void)
{
    skip_under_qemu_user("it has no preadv2(), which is what finds that out");
    struct channel pipe = open_channel(PIPE);
    assert_returns(rq_read(pipe.in, &(char){0}, 1, patiently()), -EBADF);
    assert_returns(rq_write(pipe.out, "x", 1, patiently()), -EBADF);
    close_channel(pipe);
}

static void shut_down(void *fd)
{
    assert_ok(shutdown(*(int *)fd, SHUT_RDWR));
}

static void a_shutdown_ends_the_waits_on_a_socket(void)
{
    struct channel channel = open_channel(TCP);
    struct listener listener = open_listener(TCP, 1);
    later(shut_down, &channel.out);
    assert_returns(rq_recv(channel.out, &(char){0}, 1, 0, patiently()), 0);
    later(shut_down, &listener.fd);
    assert_returns(rq_accept(listener.fd, NULL, NULL, patiently()), -EINVAL);
    drain(peers);
    close_channel(channel);
    hang_up(&listener.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        everywhere_test(a_read_waits_for_data_for_its_deadline_or_for_the_end),
        everywhere_test(a_write_stops_at_its_deadline_and_otherwise_writes_everything),
        everywhere_test(recv_and_send_honour_their_flags),
        everywhere_test(datagrams_stay_apart),
        everywhere_test(a_write_to_a_closed_peer_is_an_error_and_no_signal),
        everywhere_test(accept_and_connect_meet),
        everywhere_test(a_connect_to_a_full_backlog_waits),
        everywhere_test(poll_reports_what_holds),
        everywhere_test(files_are_written_flushed_and_read),
        everywhere_test(a_wrong_descriptor_gives_the_system_calls_error),
        everywhere_test(the_wrong_end_of_a_pipe_is_an_error),
        everywhere_test(a_shutdown_ends_the_waits_on_a_socket),
    };
    return RUN_TESTS(tests);
}
