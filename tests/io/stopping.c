/* stopping.c - I/O against stops and scopes' deadlines, on fibers, workers and program threads. */
#include "support/channel.h"
#include "support/fibers.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    ROUNDS = 60,
    PAUSE_NS = 300000, /* the longest, before a move in a race and for a deadline */
    LARGE = 1 << 17    /* more than a pipe or a narrowed socket holds */
};

enum place {
    FIBER,
    THREAD_TASK,
    PROGRAM_THREAD,
    PLACES
};

/* One call of a function in a scope. */
struct runner {
    enum place place;
    rq_scope *scope;
    rq_fn fn;
    void *arg;
    rq_queue *queue;
    struct user_thread thread;
    struct gate begun, done;
};

static rq_scope *new_scope(rq_scope_opts opts)
{
    rq_scope *scope;
    assert_ok(rq_scope_create(&scope, &opts));
    return scope;
}

static void run_in_scope(void *arg)
{
    struct runner *runner = arg;
    gate_open(&runner->begun);
    assert_ok(rq_scope_run(runner->scope, runner->fn, runner->arg));
    gate_open(&runner->done);
}

static void start(struct runner *runner, enum place place, rq_scope *scope, rq_fn fn, void *arg)
{
    *runner = (struct runner){.place = place, .scope = scope, .fn = fn, .arg = arg};
    if (place == PROGRAM_THREAD)
        start_thread(&runner->thread, run_in_scope, runner);
    else
        post(runner->queue = QUEUE(.fibers = place == FIBER), run_in_scope, runner);
    gate_wait(&runner->begun);
}

static void finish(struct runner *runner)
{
    gate_wait(&runner->done);
    if (runner->place == PROGRAM_THREAD)
        join_thread(&runner->thread);
    else
        destroy(runner->queue);
    assert_int_equal(gate_count(&runner->done), 1);
    assert_ok(rq_scope_destroy(runner->scope));
}

enum call_kind {
    RECV,
    RECV_ALL,
    READ,
    POLL,
    SEND,
    WRITE,
    ACCEPT,
    CONNECT,
    CALL_KINDS
};

/* A call that cannot end until let_through() is called. */
struct call {
    enum call_kind kind;
    struct channel channel;
    struct listener listener;
    int fd;        /* that it is made on */
    int client;    /* the connection that lets an accept through, or holds a connect up */
    size_t passed; /* bytes that the peer has written or read */
    ssize_t result;
    unsigned char buffer[LARGE];
};

static struct call *new_call(enum call_kind kind)
{
    struct call *call = calloc(1, sizeof *call);
    assert_non_null(call);
    call->kind = kind;
    if (kind == ACCEPT || kind == CONNECT) {
        call->listener = open_listener(UNIX, 0);
        call->client = kind == CONNECT ? dial(&call->listener) : -1;
        call->fd = kind == CONNECT ? socket_for(&call->listener) : call->listener.fd;
        set_nonblocking(call->listener.fd);
        return call;
    }
    call->channel = open_channel(kind == READ || kind == WRITE ? PIPE : kind == RECV ? TCP : UNIX);
    call->fd = kind == SEND || kind == WRITE ? call->channel.in : call->channel.out;
    if (kind == SEND)
        assert_ok(setsockopt(call->fd, SOL_SOCKET, SO_SNDBUF, &(int){LARGE / 8}, sizeof(int)));
    if (kind == SEND || kind == WRITE)
        fill_pattern(call->buffer, LARGE, 0);
    return call;
}

static ssize_t make(struct call *call)
{
    switch (call->kind) {
    case RECV:
    case RECV_ALL:
        return rq_recv(call->fd, call->buffer, 2, call->kind == RECV ? 0 : MSG_WAITALL, RQ_FOREVER);
    case READ:
        return rq_read(call->fd, call->buffer, 2, RQ_FOREVER);
    case POLL:
        return rq_poll(call->fd, POLLIN, RQ_FOREVER);
    case SEND:
        return rq_send(call->fd, call->buffer, LARGE, 0, RQ_FOREVER);
    case WRITE:
        return rq_write(call->fd, call->buffer, LARGE, RQ_FOREVER);
    case ACCEPT:
        return rq_accept(call->fd, NULL, NULL, RQ_FOREVER);
    default:
        return rq_connect(call->fd, &call->listener.address.any, call->listener.length, RQ_FOREVER);
    }
}

static void make_call(void *arg)
{
    struct call *call = arg;
    call->result = make(call);
    if (call->result < 0)
        assert_contains(rq_last_error(), "scope \"request\"");
}

/* Read what has arrived, and check that it continues the pattern. */
static void read_on(int fd, size_t *total)
{
    static unsigned char bytes[LARGE];
    for (ssize_t count; (count = rq_read(fd, bytes, sizeof bytes, 0)) > 0; *total += (size_t)count)
        assert_pattern(bytes, (size_t)count, *total);
}

/* The peer's move. A write may need several. */
static void let_through(struct call *call)
{
    if (call->kind == ACCEPT) {
        call->client = dial(&call->listener);
    } else if (call->kind == CONNECT) {
        assert_ok(close(accept(call->listener.fd, NULL, NULL)));
    } else if (call->kind == SEND || call->kind == WRITE) {
        read_on(call->channel.out, &call->passed);
    } else {
        for (; call->passed < 2; call->passed++)
            assert_returns(write(call->channel.in, &(unsigned char){pattern_at(call->passed)}, 1),
                           1);
    }
}

static int accept_the_rest(int listener)
{
    int count = 0;
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; count++)
        assert_ok(close(fd));
    return count;
}

/* After let_through() and the call's end: whatever it did not report is still to be had, once. */
static void audit_and_free(struct call *call)
{
    size_t count = call->result > 0 ? (size_t)call->result : 0;
    if (call->kind == ACCEPT || call->kind == CONNECT) {
        assert_int_equal(accept_the_rest(call->listener.fd),
                         call->kind == ACCEPT ? call->result < 0 : call->result == 0);
        if (call->kind == CONNECT || call->result >= 0)
            assert_ok(close(call->kind == CONNECT ? call->fd : (int)call->result));
        assert_ok(close(call->client));
        assert_ok(close(call->listener.fd));
    } else if (call->kind == SEND || call->kind == WRITE) {
        read_on(call->channel.out, &call->passed);
        assert_int_equal(call->passed, count);
        close_channel(call->channel);
    } else {
        count = call->kind == POLL ? 0 : count;
        assert_pattern(call->buffer, count, 0);
        WAIT_UNTIL((read_on(call->fd, &count), count >= 2));
        assert_int_equal(count, 2);
        close_channel(call->channel);
    }
    free(call);
}

static rq_scope *stopped_scope(int cause)
{
    rq_scope *scope =
        new_scope((rq_scope_opts){.name = "request", .deadline_ns = cause == -ETIMEDOUT});
    if (cause == -ECANCELED)
        assert_ok(rq_scope_cancel(scope));
    return scope;
}

static const int causes[] = {-ECANCELED, -ETIMEDOUT};

static void use_file_in_vain(void *cause)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    struct channel sockets = open_channel(UNIX);
    int fd = fileno(file), err = *(const int *)cause;
    char byte = 0;
    assert_returns(rq_write(fd, &byte, 1, RQ_FOREVER), err);
    assert_returns(rq_pwrite(fd, &byte, 1, 0, RQ_FOREVER), err);
    assert_returns(rq_read(fd, &byte, 1, RQ_FOREVER), err);
    assert_returns(rq_pread(fd, &byte, 1, 0, RQ_FOREVER), err);
    assert_returns(rq_fsync(fd, RQ_FOREVER), err);
    assert_returns(lseek(fd, 0, SEEK_END), 0);
    assert_returns(rq_send(sockets.in, &byte, 1, MSG_DONTWAIT, 0), err);
    assert_returns(rq_read(sockets.out, &byte, 0, 0), err);
    assert_returns(recv(sockets.out, &byte, 1, MSG_DONTWAIT), -1);
    close_channel(sockets);
    assert_ok(fclose(file));
}

static void a_stopped_task_fails_even_calls_that_need_not_wait(void)
{
    struct runner runner;
    for (unsigned i = 0; i < PLACES * COUNT(causes); i++) {
        const int *cause = &causes[i / PLACES];
        for (enum call_kind kind = 0; kind < CALL_KINDS; kind++) {
            struct call *call = new_call(kind);
            let_through(call);
            start(&runner, i % PLACES, stopped_scope(*cause), make_call, call);
            finish(&runner);
            assert_returns(call->result, *cause);
            audit_and_free(call);
        }
        start(&runner, i % PLACES, stopped_scope(*cause), use_file_in_vain, (void *)cause);
        finish(&runner);
    }
}

static int unread_bytes(int fd)
{
    int count;
    assert_ok(ioctl(fd, FIONREAD, &count));
    return count;
}

static void a_cancel_ends_every_wait_and_a_write_reports_its_part(void)
{
    for (unsigned i = 0; i < PLACES * CALL_KINDS; i++) {
        struct call *call = new_call(i / PLACES);
        bool writes = call->kind == SEND || call->kind == WRITE;
        struct runner runner;
        start(&runner, i % PLACES, new_scope((rq_scope_opts){.name = "request"}), make_call, call);
        WAIT_UNTIL(!writes || unread_bytes(call->channel.out));
        sleep_ms(GRACE_MS / 10);
        assert_false(gate_is_open(&runner.done));
        assert_ok(rq_scope_cancel(runner.scope));
        finish(&runner);
        if (writes)
            assert_in_range(call->result, 1, LARGE - 1);
        else
            assert_returns(call->result, -ECANCELED);
        let_through(call);
        audit_and_free(call);
    }
}

static void poll_for_what_never_comes(void *cause)
{
    FILE *file = tmpfile(); /* epoll refuses it */
    assert_non_null(file);
    assert_returns(rq_poll(fileno(file), POLLPRI, RQ_FOREVER), *(const int *)cause);
    assert_ok(fclose(file));
}

static void a_stop_ends_a_wait_for_a_file_that_cannot_be_polled(void)
{
    for (unsigned i = 0; i < PLACES * COUNT(causes); i++) {
        const int *cause = &causes[i / PLACES];
        uint64_t deadline = *cause == -ETIMEDOUT ? rq_after(RQ_MS(GRACE_MS)) : 0;
        struct runner runner;
        start(&runner, i % PLACES, new_scope((rq_scope_opts){.deadline_ns = deadline}),
              poll_for_what_never_comes, (void *)cause);
        if (!deadline) {
            sleep_ms(GRACE_MS);
            assert_ok(rq_scope_cancel(runner.scope));
        }
        finish(&runner);
    }
}

static void race(struct rng *rng, enum place place, enum call_kind kind)
{
    struct call *call = new_call(kind);
    bool cancels = rng_one_in(rng, 2), peer_is_first = rng_one_in(rng, 2);
    uint64_t deadline = rng_one_in(rng, 2) ? rq_after(rng_below(rng, 3 * PAUSE_NS)) : 0;
    struct runner runner;
    start(&runner, place, new_scope((rq_scope_opts){.name = "request", .deadline_ns = deadline}),
          make_call, call);
    for (int move = 0; move < 2; move++) {
        if (rng_one_in(rng, 2))
            assert_ok(rq_sleep(rng_below(rng, PAUSE_NS)));
        if (move != peer_is_first)
            let_through(call);
        else if (cancels)
            assert_ok(rq_scope_cancel(runner.scope));
    }
    if (kind == SEND || kind == WRITE)
        WAIT_UNTIL((let_through(call), gate_is_open(&runner.done)));
    finish(&runner);

    bool has_expired = deadline && rq_now() >= deadline;
    bool is_short = call->result >= 0 && (kind == SEND || kind == WRITE ? call->result < LARGE
                                          : kind == RECV_ALL            ? call->result < 2
                                                                        : false);
    if (call->result < 0)
        assert_true(call->result == -ECANCELED ? cancels
                                               : call->result == -ETIMEDOUT && has_expired);
    assert_true(!is_short || (call->result > 0 && (cancels || has_expired)));
    audit_and_free(call);
}

static void race_in(enum place place)
{
    struct rng rng = rng_seeded();
    for (int round = 0; round < ROUNDS * CALL_KINDS; round++)
        race(&rng, place, round % CALL_KINDS);
}

static void a_race_with_a_stop_loses_nothing_on_a_fiber(void)
{
    race_in(FIBER);
}

static void a_race_with_a_stop_loses_nothing_in_a_thread_task(void)
{
    race_in(THREAD_TASK);
}

static void a_race_with_a_stop_loses_nothing_on_a_program_thread(void)
{
    race_in(PROGRAM_THREAD);
}

static void take_a_byte(void *arg)
{
    struct call *call = arg;
    call->result = rq_recv(call->fd, call->buffer, 1, 0, RQ_FOREVER);
}

/* Only the oldest reader is told of a byte. */
static void a_stopped_reader_passes_its_turn_to_the_next(void)
{
    static struct call first, second;
    for (int round = 0; round < ROUNDS * PLACES; round++) {
        struct channel channel = open_channel(UNIX);
        struct runner stopped, patient;
        first.fd = second.fd = channel.out;
        start(&stopped, round % PLACES, new_scope((rq_scope_opts){0}), take_a_byte, &first);
        start(&patient, round % PLACES, new_scope((rq_scope_opts){0}), take_a_byte, &second);
        assert_returns(write(channel.in, "x", 1), 1);
        assert_ok(rq_scope_cancel(stopped.scope));
        finish(&stopped);
        if (first.result == 1)
            assert_returns(write(channel.in, "x", 1), 1);
        else
            assert_returns(first.result, -ECANCELED);
        finish(&patient);
        assert_returns(second.result, 1);
        assert_int_equal(unread_bytes(channel.out), 0);
        close_channel(channel);
    }
}

static void promise_8_a_thread_task_gets_its_input_when_no_thread_can_start(void)
{
    skip_under_qemu_user("the emulator may hang once it has failed to start a thread");
    drop_privileges(); /* the limit does not bind root */
    CONFIGURE(.cpus = 1);
    struct call *call = new_call(READ);
    rq_queue *queue = new_queue(NULL);
    run_on(queue, do_nothing, NULL);
    struct rlimit usual;
    assert_ok(getrlimit(RLIMIT_NPROC, &usual));
    assert_ok(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, usual.rlim_max}));
    rq_task *task = submit(queue, make_call, call, NULL);
    sleep_ms(GRACE_MS);
    let_through(call);
    assert_int_equal(outcome(task), RQ_TASK_DONE);
    assert_ok(setrlimit(RLIMIT_NPROC, &usual));
    assert_in_range(call->result, 1, 2);
    audit_and_free(call);
    destroy(queue);
}

/* Return: how long the shutdown took. */
static uint64_t shut_down_with_idle_connections(bool cancel_on_shutdown, uint64_t time_ns)
{
    struct runner runners[PLACES];
    struct call *calls[PLACES];
    for (enum place place = 0; place < PLACES; place++) {
        rq_scope_opts opts = {.name = "request", .cancel_on_shutdown = cancel_on_shutdown};
        start(&runners[place], place, new_scope(opts), make_call, calls[place] = new_call(RECV));
    }
    sleep_ms(GRACE_MS);
    uint64_t begun = rq_now();
    assert_ok(rq_shutdown(begun + time_ns));
    uint64_t taken = rq_now() - begun;
    for (enum place place = 0; place < PLACES; place++) {
        finish(&runners[place]);
        assert_returns(calls[place]->result, -ECANCELED);
        let_through(calls[place]);
        audit_and_free(calls[place]);
    }
    return taken;
}

static void a_shutdown_ends_idle_connections_at_once_if_they_ask(void)
{
    assert_true(shut_down_with_idle_connections(true, 2 * PATIENCE_NS) < PATIENCE_NS);
}

static void a_shutdown_ends_other_connections_at_nine_tenths_of_its_time(void)
{
    assert_true(shut_down_with_idle_connections(false, RQ_SEC(5)) >= RQ_MS(4500));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_stopped_task_fails_even_calls_that_need_not_wait),
        ringq_test(a_cancel_ends_every_wait_and_a_write_reports_its_part),
        ringq_test(a_stop_ends_a_wait_for_a_file_that_cannot_be_polled),
        ringq_test(a_race_with_a_stop_loses_nothing_on_a_fiber),
        ringq_test(a_race_with_a_stop_loses_nothing_in_a_thread_task),
        ringq_test(a_race_with_a_stop_loses_nothing_on_a_program_thread),
        ringq_test(a_stopped_reader_passes_its_turn_to_the_next),
        ringq_test(promise_8_a_thread_task_gets_its_input_when_no_thread_can_start),
        ringq_test(a_shutdown_ends_idle_connections_at_once_if_they_ask),
        ringq_test(a_shutdown_ends_other_connections_at_nine_tenths_of_its_time),
    };
    return RUN_TESTS(tests);
}
