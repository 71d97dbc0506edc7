/* adopting.c - rq_close(), and sockets that the program has promised to close with it. */
#include "support/channel.h"
#include "support/fibers.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    ROUNDS = 400,
    LARGE = 1 << 24 /* more than a socket holds */
};

enum place {
    FIBER,
    THREAD_TASK,
    PROGRAM_THREAD,
    PLACES
};

struct call {
    void (*body)(struct call *call);
    int fd;
    char byte;
    ssize_t result;
    rq_queue *queue;
    struct user_thread thread;
    struct gate begun, done;
};

static void make_call(void *arg)
{
    struct call *call = arg;
    gate_open(&call->begun);
    call->body(call);
    gate_open(&call->done);
}

static void start(struct call *call, enum place place, void (*body)(struct call *), int fd)
{
    *call = (struct call){.body = body, .fd = fd};
    if (place == PROGRAM_THREAD)
        start_thread(&call->thread, make_call, call);
    else
        post(call->queue = QUEUE(.fibers = place == FIBER), make_call, call);
    gate_wait(&call->begun);
}

static ssize_t finish(struct call *call)
{
    gate_wait(&call->done);
    if (call->queue)
        destroy(call->queue);
    else
        join_thread(&call->thread);
    return call->result;
}

static void receive(struct call *call)
{
    call->result = rq_recv(call->fd, &call->byte, 1, 0, RQ_FOREVER);
}

static void read_byte(struct call *call)
{
    call->result = rq_read(call->fd, &call->byte, 1, RQ_FOREVER);
}

static void poll_input(struct call *call)
{
    call->result = rq_poll(call->fd, POLLIN, RQ_FOREVER);
}

static void send_much(struct call *call)
{
    static char bytes[LARGE];
    call->result = rq_send(call->fd, bytes, LARGE, 0, RQ_FOREVER);
}

static void accept_one(struct call *call)
{
    call->result = rq_accept(call->fd, NULL, NULL, RQ_FOREVER);
}

/* The lowest free number is what ringq's own descriptors take, if a call is slow to begin. */
static int move_high(int fd)
{
    int high = fcntl(fd, F_DUPFD, 200);
    assert_ok(close(fd));
    return high;
}

static void rq_close_ends_every_wait_wherever_it_is(void)
{
    for (int round = 0; round < 4; round++) {
        struct channel channel = open_channel(round < 2 ? TCP : round == 2 ? UNIX : PIPE);
        int fd = move_high(channel.out);
        if (round == 1)
            assert_ok(rq_adopt(fd));
        struct call calls[PLACES][2];
        for (enum place place = 0; place < PLACES; place++) {
            start(&calls[place][0], place, read_byte, fd);
            start(&calls[place][1], place, poll_input, fd);
        }
        sleep_ms(round); /* begun or waiting, the result is the same */
        assert_ok(rq_close(fd));
        for (enum place place = 0; place < PLACES; place++) {
            assert_returns(finish(&calls[place][0]), -EBADF);
            assert_returns(finish(&calls[place][1]), -EBADF);
        }
        if (round < 3)
            assert_ok(recv(channel.in, &(char){0}, 1, 0));
        assert_ok(close(channel.in));
    }
}

static void poll_urgent(struct call *call)
{
    call->result = rq_poll(call->fd, POLLPRI, RQ_FOREVER);
}

static void rq_close_ends_a_wait_on_a_file_that_epoll_refuses(void)
{
    int fd = move_high(open("/dev/null", O_RDONLY | O_CLOEXEC));
    struct call calls[PLACES];
    for (enum place place = 0; place < PLACES; place++)
        start(&calls[place], place, poll_urgent, fd);
    sleep_ms(GRACE_MS); /* begun or waiting, the result is the same */
    assert_ok(rq_close(fd));
    for (enum place place = 0; place < PLACES; place++)
        assert_returns(finish(&calls[place]), -EBADF);
}

static void a_write_that_rq_close_ends_returns_what_the_peer_gets(void)
{
    for (int round = 0; round < 2 * PLACES; round++) {
        struct channel channel = open_channel(UNIX);
        channel.in = move_high(channel.in);
        if (round % 2)
            assert_ok(rq_adopt(channel.in));
        struct call call;
        start(&call, round / 2, send_much, channel.in);
        assert_returns(rq_poll(channel.out, POLLIN, patiently()), POLLIN);
        assert_ok(rq_close(channel.in));
        ssize_t sent = finish(&call), got = 0;
        char bytes[4096];
        for (ssize_t count; (count = read(channel.out, bytes, sizeof bytes)) > 0;)
            got += count;
        assert_in_range(sent, 1, LARGE - 1);
        assert_returns(got, sent);
        assert_ok(close(channel.out));
    }
}

/* The class has one worker, so the call waits once a later task has run. */
static void start_waiting(struct call *call, void (*body)(struct call *), int fd)
{
    rq_queue *marker = new_queue(NULL);
    start(call, FIBER, body, fd);
    run_on(marker, do_nothing, NULL);
    destroy(marker);
}

static void an_address_is_free_when_rq_close_returns(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    for (int round = 0; round < 20; round++) {
        struct listener listener = open_listener(UNIX, 1);
        int next = socket_for(&listener);
        struct call call;
        start_waiting(&call, accept_one, listener.fd);
        assert_ok(rq_close(listener.fd));
        assert_ok(bind(next, &listener.address.any, listener.length));
        assert_returns(finish(&call), -EBADF);
        assert_ok(close(next));
    }
}

static void close_it(struct call *call)
{
    call->result = rq_close(call->fd);
}

static void rq_close_works_on_the_only_thread_that_the_waiter_could_use(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    struct channel channel = open_channel(UNIX);
    struct call waiter, closer;
    start_waiting(&waiter, receive, channel.out);
    start(&closer, THREAD_TASK, close_it, channel.out);
    assert_ok(finish(&closer));
    assert_returns(finish(&waiter), -EBADF);
    assert_ok(recv(channel.in, &(char){0}, 1, 0));
}

/* The old file has a byte or none, the next owner of the number has one, and the call has begun. */
static void a_call_never_reads_the_next_owner_of_an_adopted_number(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    for (int round = 0; round < ROUNDS / 4; round++) {
        struct channel old = open_channel(UNIX), next = open_channel(UNIX);
        struct call stale, fresh;
        old.out = move_high(old.out);
        assert_ok(rq_adopt(old.out));
        assert_returns(write(next.in, "n", 1), 1);
        start_waiting(&stale, receive, old.out);
        if (round % 2)
            assert_returns(write(old.in, "o", 1), 1);
        assert_ok(rq_close(old.out));
        assert_returns(dup2(next.out, old.out), old.out);
        assert_true(finish(&stale) == -EBADF || (stale.result == 1 && stale.byte == 'o'));
        if (round % 4 < 2)
            assert_ok(rq_adopt(old.out));
        assert_returns(rq_recv(old.out, &(char){0}, 1, 0, 0), 1);
        start_waiting(&fresh, receive, old.out); /* the old registration must not stand for it */
        assert_returns(write(next.in, "n", 1), 1);
        assert_returns(finish(&fresh), 1);
        assert_ok(rq_close(old.out));
        assert_ok(close(old.in));
        close_channel(next);
    }
}

static void a_call_that_races_with_rq_close_always_ends(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct channel channel = open_channel(UNIX);
        int fd = move_high(channel.out);
        if (round % 2)
            assert_ok(rq_adopt(fd));
        struct call call;
        start(&call, round % PLACES, receive, fd);
        assert_ok(rq_close(fd));
        assert_returns(finish(&call), -EBADF);
        assert_ok(close(channel.in));
    }
}

static struct gate taken;

static void receive_all(struct call *call)
{
    while ((call->result = rq_recv(call->fd, &call->byte, 1, 0, RQ_FOREVER)) > 0)
        gate_open(&taken);
}

/* Its registration is edge-triggered, so any edge that is missed strands a message. */
static void no_message_is_stranded_on_an_adopted_socket(void)
{
    for (int readers = 1; readers <= 2 * PLACES; readers += 2 * PLACES - 1) {
        int ends[2];
        struct call calls[2 * PLACES];
        assert_ok(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
        assert_ok(rq_adopt(ends[0]));
        for (int i = 0; i < readers; i++)
            start(&calls[i], i % PLACES, receive_all, ends[0]);
        unsigned sent = gate_count(&taken);
        for (int round = 0; round < ROUNDS; round++) {
            for (int i = 0; i <= round % 3; i++, sent++)
                assert_returns(send(ends[1], "x", 1, 0), 1);
            gate_wait_count(&taken, sent);
        }
        assert_ok(shutdown(ends[0], SHUT_RDWR));
        for (int i = 0; i < readers; i++)
            assert_ok(finish(&calls[i]));
        start(calls, FIBER, receive, ends[0]); /* the shutdown's edge is long past */
        assert_ok(finish(calls));
        assert_ok(rq_close(ends[0]));
        assert_ok(close(ends[1]));
    }
}

static void bad_descriptors_are_refused(void)
{
    struct channel channel = open_channel(PIPE);
    errno = EDOM;
    assert_returns(rq_adopt(channel.in), -ENOTSOCK);
    assert_ok(rq_close(channel.in));
    assert_returns(rq_close(channel.in), -EBADF);
    assert_returns(rq_adopt(channel.in), -EBADF);
    assert_returns(rq_close(-1), -EBADF);
    assert_returns(rq_close(INT32_MAX), -EBADF);
    assert_int_equal(errno, EDOM);
}

/* The reader keeps the sender busy, so the cancel finds it at any step, and not only in a wait. */
static void a_cancelled_thread_lets_go_of_its_socket(void)
{
    for (int round = 0; round < 40; round++) {
        static char bytes[1 << 18];
        struct channel channel = open_channel(UNIX);
        struct call call;
        if (round % 2)
            assert_ok(rq_adopt(channel.in));
        start(&call, PROGRAM_THREAD, send_much, channel.in);
        for (int i = 0; i < 4; i++)
            assert_true(read(channel.out, bytes, sizeof bytes) > 0);
        assert_ok(pthread_cancel(call.thread.thread));
        join_thread(&call.thread);
        assert_ok(rq_close(channel.in));
        assert_returns(rq_send(channel.out, "", 1, 0, 0), -EPIPE);
        assert_ok(close(channel.out));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(rq_close_ends_every_wait_wherever_it_is),
        ringq_test(rq_close_ends_a_wait_on_a_file_that_epoll_refuses),
        ringq_test(a_write_that_rq_close_ends_returns_what_the_peer_gets),
        ringq_test(an_address_is_free_when_rq_close_returns),
        ringq_test(rq_close_works_on_the_only_thread_that_the_waiter_could_use),
        ringq_test(a_call_never_reads_the_next_owner_of_an_adopted_number),
        ringq_test(a_call_that_races_with_rq_close_always_ends),
        ringq_test(no_message_is_stranded_on_an_adopted_socket),
        ringq_test(a_cancelled_thread_lets_go_of_its_socket),
        ringq_test(bad_descriptors_are_refused),
    };
    return RUN_TESTS(tests);
}
