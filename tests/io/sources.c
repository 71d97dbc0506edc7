/* sources.c - calls on a queue for descriptors, signals and processes. */
#include "support/native.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRY(queue, fn, ...) \
    rq_source_start(queue, fn, NULL, &(rq_source_opts){.on_end = note_end, __VA_ARGS__}, &source)
#define START(...) assert_ok(TRY(__VA_ARGS__))
#define READER .fd = ends_of[0], .events = POLLIN

static rq_source *source;
static struct gate calls, ends;
static struct hold hold;
static int ends_of[2];

static void note_end(void *unused)
{
    (void)unused;
    gate_open(&ends);
}

static void note_call(void *unused)
{
    (void)unused;
    gate_open(&calls);
}

static rq_queue *prepare(const rq_queue_opts *opts)
{
    assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends_of));
    return new_queue(opts);
}

static void send_bytes(size_t count)
{
    assert_int_equal(write(ends_of[1], "12345678", count), count);
}

/* A call with nothing to read fails here. */
static void read_a_byte(void *unused)
{
    char byte;
    assert_int_equal(read(ends_of[0], &byte, 1), 1);
    note_call(unused);
}

static void finish(rq_queue *queue)
{
    destroy(queue);
    assert_ok(rq_source_stop(source, patiently()));
    assert_int_equal(gate_count(&ends), 1);
    rq_source_release(source);
}

static void assert_has_ended_for_good(rq_queue *queue)
{
    assert_int_equal(gate_count(&ends), 1);
    unsigned before = gate_count(&calls);
    send_bytes(1);
    sleep_ms(GRACE_MS);
    finish(queue);
    assert_int_equal(gate_count(&calls), before);
}

static void read_as_utility(void *unused)
{
    assert_int_equal(rq_current_qos(), RQ_QOS_UTILITY);
    assert_string_equal(rq_queue_name(rq_current_queue()), "reader");
    read_a_byte(unused);
}

static void it_calls_for_as_long_as_the_descriptor_is_ready(void)
{
    rq_queue *queue = prepare(&(rq_queue_opts){.name = "reader"});
    send_bytes(3);
    START(queue, read_as_utility, READER, .qos = RQ_QOS_UTILITY);
    for (unsigned sent = 3; sent < 200; sent += 2) {
        gate_wait_count(&calls, sent);
        send_bytes(2);
    }
    gate_wait_count(&calls, 201);
    assert_ok(rq_source_stop(source, patiently()));
    assert_has_ended_for_good(queue);
}

static void read_alone(void *unused)
{
    static struct occupancy inside = {.limit = 1};
    occupancy_enter(&inside);
    rq_yield();
    read_a_byte(unused);
    occupancy_leave(&inside);
}

static void calls_never_overlap_and_none_is_lost_or_in_vain(void)
{
    rq_queue *queue = prepare(&(rq_queue_opts){.concurrency = 8, .fibers = true});
    START(queue, read_alone, READER);
    for (unsigned sent = 0; sent < 2000; sent++)
        assert_int_equal(rq_write(ends_of[1], "x", 1, patiently()), 1);
    gate_wait_count(&calls, 2000);
    finish(queue);
}

static void stop_itself(void *unused)
{
    assert_ok(rq_source_stop(source, RQ_FOREVER));
    assert_false(gate_is_open(&ends));
    note_call(unused);
}

static void a_writer_can_stop_itself(void)
{
    rq_queue *queue = prepare(NULL);
    START(queue, stop_itself, .fd = ends_of[0], .events = POLLOUT);
    gate_wait(&ends);
    finish(queue);
    assert_int_equal(gate_count(&calls), 1);
}

static void a_hang_up_is_an_event(void)
{
    rq_queue *queue = prepare(NULL);
    START(queue, stop_itself, READER);
    close(ends_of[1]);
    gate_wait(&calls);
    finish(queue);
}

static void stay_in_call(void *unused)
{
    note_call(unused);
    hold_blocked(&hold);
}

static void stop_waits_for_the_call_in_progress(void)
{
    rq_queue *queue = prepare(NULL);
    START(queue, stay_in_call, READER);
    send_bytes(1);
    gate_wait(&hold.started);
    assert_returns(rq_source_stop(source, rq_after(RQ_MS(2))), -ETIMEDOUT);
    assert_false(gate_is_open(&ends));
    gate_open(&hold.release);
    assert_ok(rq_source_stop(source, patiently()));
    assert_int_equal(gate_count(&calls), 1);
    assert_has_ended_for_good(queue);
}

static void an_idle_source_is_no_task_and_a_full_queue_takes_its_call(void)
{
    rq_queue *queue = prepare(&(rq_queue_opts){.capacity = 1});
    START(queue, read_a_byte, READER);
    assert_int_equal(rq_queue_count(queue), 0);
    drain(queue);
    assert_ok(rq_queue_pause(queue));
    post(queue, do_nothing, NULL);
    send_bytes(1);
    WAIT_UNTIL(rq_queue_count(queue) == 2);
    assert_ok(rq_queue_resume(queue));
    gate_wait(&calls);
    finish(queue);
}

static void input_that_has_gone_by_its_turn_gives_no_call(void)
{
    rq_queue *queue = prepare(NULL);
    START(queue, read_a_byte, READER);
    assert_ok(rq_queue_pause(queue));
    send_bytes(1);
    WAIT_UNTIL(rq_queue_count(queue) == 1);
    read_a_byte(NULL);
    assert_ok(rq_queue_resume(queue));
    drain(queue);
    send_bytes(1);
    gate_wait_count(&calls, 2);
    finish(queue);
}

static void destroying_the_queue_ends_it(void)
{
    rq_queue *queue = prepare(NULL);
    START(queue, note_call, READER);
    destroy(queue);
    assert_has_ended_for_good(NULL);
}

static void destroy_queue(void *queue)
{
    destroy(queue);
    note_end(NULL);
}

static void closing_the_queue_ends_it_and_on_end_may_destroy_that(void)
{
    rq_queue *queue = prepare(NULL);
    rq_source_opts opts = {READER, .on_end = destroy_queue};
    assert_ok(rq_source_start(queue, note_call, queue, &opts, &source));
    assert_ok(rq_queue_close(queue));
    assert_has_ended_for_good(NULL);
}

static void cancelling_its_name_ends_it(void)
{
    rq_queue *queue = prepare(NULL);
    START(queue, note_call, READER, .name = "mine");
    rq_queue_cancel_named(queue, "another");
    assert_false(gate_is_open(&ends));
    rq_queue_cancel_named(queue, "mine");
    assert_has_ended_for_good(queue);
}

static void a_shutdown_ends_it(void)
{
    rq_queue *queue = prepare(NULL);
    rq_source_opts busy = {.fd = ends_of[1], .events = POLLOUT};
    assert_ok(rq_source_start(queue, do_nothing, NULL, &busy, NULL));
    START(queue, note_call, READER);
    assert_ok(rq_shutdown(patiently()));
    assert_returns(rq_source_start(queue, do_nothing, NULL, &busy, NULL), -ESHUTDOWN);
    assert_has_ended_for_good(queue);
}

static void its_scope_waits_for_it_and_a_cancel_ends_it(void)
{
    rq_queue *queue = prepare(NULL);
    rq_scope *scope;
    assert_ok(rq_scope_create(&scope, &(rq_scope_opts){.deadline_ns = rq_after(AN_HOUR)}));
    START(queue, read_a_byte, READER, .scope = scope);
    assert_returns(rq_scope_wait(scope, rq_after(RQ_MS(2))), -ETIMEDOUT);
    assert_ok(rq_scope_destroy(scope));
    assert_has_ended_for_good(queue);
}

static void outlast_the_scope(void *unused)
{
    read_a_byte(unused);
    assert_returns(rq_sleep(AN_HOUR), -ETIMEDOUT);
    sleep_ms(2);
}

/* Idle, in a call, and in a scope that has stopped already. */
static void its_scopes_deadline_ends_it(void)
{
    rq_queue *queue = prepare(NULL);
    for (unsigned round = 0; round < 3; round++) {
        rq_scope *scope;
        assert_ok(rq_scope_create(&scope, &(rq_scope_opts){.deadline_ns = rq_after(RQ_MS(20))}));
        if (round == 1)
            send_bytes(1);
        if (round == 2)
            assert_ok(rq_scope_cancel(scope));
        START(queue, outlast_the_scope, READER, .scope = scope);
        assert_ok(rq_scope_wait(scope, patiently()));
        assert_int_equal(gate_count(&ends), round + 1);
        rq_source_release(source);
        assert_ok(rq_scope_destroy(scope));
    }
    destroy(queue);
}

static void rq_close_ends_it(void)
{
    rq_queue *queue = prepare(NULL);
    START(queue, note_call, READER);
    assert_ok(rq_close(ends_of[0]));
    gate_wait(&ends);
    finish(queue);
    assert_false(gate_is_open(&calls));
}

static void replace_the_file(void *unused)
{
    int other[2];
    assert_ok(pipe(other));
    assert_int_equal(write(other[1], "x", 1), 1);
    assert_int_equal(dup2(other[0], ends_of[0]), ends_of[0]);
    note_call(unused);
}

static void it_never_calls_for_the_next_owner_of_its_number(void)
{
    rq_queue *queue = prepare(NULL);
    START(queue, replace_the_file, READER);
    send_bytes(1);
    gate_wait(&ends);
    finish(queue);
    assert_int_equal(gate_count(&calls), 1);
}

static void each_signal_gives_a_call_and_no_handler_is_installed(void)
{
    rq_queue *queue = new_queue(NULL);
    START(queue, note_call, .signal = SIGRTMIN);
    rq_source_opts again = {.signal = SIGRTMIN};
    assert_refused(rq_source_start(queue, do_nothing, NULL, &again, NULL), -EBUSY, "already");
    for (int i = 0; i < 5; i++)
        assert_ok(kill(getpid(), SIGRTMIN));
    gate_wait_count(&calls, 5);
    struct sigaction action;
    assert_ok(sigaction(SIGRTMIN, NULL, &action));
    assert_ptr_equal(action.sa_handler, SIG_DFL);
    assert_ok(rq_source_stop(source, patiently()));
    assert_int_equal(gate_count(&calls), 5);

    assert_ok(kill(getpid(), SIGRTMIN)); /* it waits for the next source */
    assert_ok(rq_source_start(queue, note_call, NULL, &again, NULL));
    gate_wait_count(&calls, 6);
    finish(queue);
}

static void the_end_of_a_process_gives_one_call_and_does_not_reap_it(void)
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(pause());
    rq_queue *queue = new_queue(NULL);
    START(queue, note_call, .pid = pid);
    sleep_ms(GRACE_MS);
    unsigned early = gate_count(&calls);
    assert_ok(kill(pid, SIGKILL));
    gate_wait(&ends);
    assert_int_equal(early, 0);
    assert_int_equal(gate_count(&calls), 1);
    assert_int_equal(waitpid(pid, NULL, WNOHANG), pid);
    finish(queue);
}

static void stop_in_child(void *unused)
{
    (void)unused;
    assert_refused(rq_source_stop(source, 0), -ESTALE, "forked");
    assert_false(gate_is_open(&ends));
    _exit(0); /* a leak checker would find what the threads that are gone were using */
}

static void a_forked_child_leaves_its_parents_source_alone(void)
{
    rq_queue *queue = prepare(NULL);
    START(queue, read_a_byte, READER);
    run_in_child(stop_in_child, NULL);
    send_bytes(1);
    gate_wait(&calls);
    finish(queue);
}

static void a_refused_source_calls_nothing(void)
{
    rq_queue *queue = prepare(NULL);
    assert_refused(TRY(queue, note_call, .fd = ends_of[0]), -EINVAL, "exactly one");
    assert_refused(TRY(queue, note_call, READER, .signal = SIGHUP), -EINVAL, "exactly one");
    assert_refused(TRY(queue, note_call, .events = 1 << 20), -EINVAL, "events");
    assert_refused(TRY(queue, note_call, .fd = -1, .events = POLLIN), -EBADF, "not open");
    assert_refused(TRY(queue, note_call, .signal = SIGKILL), -EINVAL, "signal");
    assert_refused(TRY(queue, note_call, .signal = SIGSEGV), -EINVAL, "signal");
    assert_refused(TRY(queue, note_call, .signal = 300), -EINVAL, "signal");
    assert_refused(TRY(queue, note_call, .signal = -1), -EINVAL, "signal");
    assert_refused(TRY(queue, note_call, .pid = -1), -EINVAL, "pid");
    assert_refused(TRY(queue, note_call, .pid = INT32_MAX), -ESRCH, "process");
    assert_refused(TRY(queue, note_call, READER, .qos = (rq_qos)99), -EINVAL, "qos");
    assert_refused(TRY(queue, NULL, READER), -EINVAL, "function");
    assert_refused(TRY(NULL, note_call, READER), -EINVAL, "queue");
    int directory = open("/", O_RDONLY);
    assert_refused(TRY(queue, note_call, .fd = directory, .events = POLLIN), -EPERM, "always");
    assert_ok(rq_queue_close(queue));
    assert_refused(TRY(queue, note_call, .fd = ends_of[0], .events = POLLOUT), -ESHUTDOWN,
                   "closed");
    assert_null(source);
    destroy(queue);
    assert_int_equal(gate_count(&calls) + gate_count(&ends), 0);
}

static void call_unless_ended(void *has_ended)
{
    assert_false(atomic_load((atomic_bool *)has_ended));
}

static void end_once(void *has_ended)
{
    assert_false(atomic_exchange((atomic_bool *)has_ended, true));
}

static void cancel_scope(void *scope)
{
    assert_ok(rq_scope_cancel(scope));
}

static void close_queue(void *queue)
{
    assert_ok(rq_queue_close(queue));
}

static void every_way_to_end_may_race_with_the_others(void)
{
    rq_queue *enders = prepare(&(rq_queue_opts){.concurrency = 2});
    for (unsigned round = 0; round < 300; round++) {
        rq_queue *queue = QUEUE(.concurrency = 2, .fibers = round % 2);
        rq_scope *scope;
        uint64_t deadline = rq_after(RQ_US(round));
        assert_ok(rq_scope_create(&scope, &(rq_scope_opts){.deadline_ns = deadline}));
        atomic_bool has_ended = false;
        rq_source_opts opts = {.fd = ends_of[0],
                               .events = round % 3 ? POLLOUT : POLLIN,
                               .on_end = end_once,
                               .scope = scope};
        assert_ok(rq_source_start(queue, call_unless_ended, &has_ended, &opts, &source));
        post(enders, cancel_scope, scope);
        post(enders, close_queue, queue);
        if (round % 5)
            rq_sleep(RQ_US(round % 50));
        assert_ok(rq_source_stop(source, patiently()));
        assert_true(has_ended);
        rq_source_release(source);
        drain(enders);
        assert_ok(rq_scope_destroy(scope));
        destroy(queue);
    }
    destroy(enders);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(it_calls_for_as_long_as_the_descriptor_is_ready),
        ringq_test(calls_never_overlap_and_none_is_lost_or_in_vain),
        ringq_test(a_writer_can_stop_itself),
        ringq_test(a_hang_up_is_an_event),
        ringq_test(stop_waits_for_the_call_in_progress),
        ringq_test(an_idle_source_is_no_task_and_a_full_queue_takes_its_call),
        ringq_test(input_that_has_gone_by_its_turn_gives_no_call),
        ringq_test(destroying_the_queue_ends_it),
        ringq_test(closing_the_queue_ends_it_and_on_end_may_destroy_that),
        ringq_test(cancelling_its_name_ends_it),
        ringq_test(a_shutdown_ends_it),
        ringq_test(its_scope_waits_for_it_and_a_cancel_ends_it),
        ringq_test(its_scopes_deadline_ends_it),
        ringq_test(rq_close_ends_it),
        ringq_test(it_never_calls_for_the_next_owner_of_its_number),
        ringq_test(each_signal_gives_a_call_and_no_handler_is_installed),
        ringq_test(the_end_of_a_process_gives_one_call_and_does_not_reap_it),
        ringq_test(a_forked_child_leaves_its_parents_source_alone),
        ringq_test(a_refused_source_calls_nothing),
        ringq_test(every_way_to_end_may_race_with_the_others),
    };
    return RUN_TESTS(tests);
}
