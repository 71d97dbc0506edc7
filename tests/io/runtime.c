/* runtime.c - I/O beside stuck tasks, in an idle runtime, and under a late filter. */
#include "support/backend.h"
#include "support/channel.h"
#include "support/fibers.h"
#include "support/filter.h"

#include <unistd.h>

static struct gate serving;

static void echo(void *fd)
{
    char byte;
    ssize_t count;
    gate_open(&serving);
    while ((count = rq_recv(*(int *)fd, &byte, 1, 0, RQ_FOREVER)) == 1)
        assert_returns(rq_send(*(int *)fd, &byte, 1, 0, RQ_FOREVER), 1);
    assert_ok(count);
}

static struct channel clients[64];

static rq_queue *start_echoes(void)
{
    rq_queue *queue =
        QUEUE(.fibers = true, .concurrency = 2 * COUNT(clients), .watchdog_ns = RQ_FOREVER);
    for (size_t i = 0; i < COUNT(clients); i++) {
        clients[i] = open_channel(i % 2 ? UNIX : TCP);
        post(queue, echo, &clients[i].out);
    }
    gate_wait_count(&serving, COUNT(clients));
    return queue;
}

static void ask_all(void)
{
    for (size_t i = 0; i < COUNT(clients); i++)
        assert_returns(write(clients[i].in, &(char){(char)i}, 1), 1);
}

static void hear_all(void)
{
    for (size_t i = 0; i < COUNT(clients); i++) {
        char byte;
        assert_returns(rq_read(clients[i].in, &byte, 1, patiently()), 1);
        assert_int_equal(byte, i);
    }
}

static void exchange(int rounds)
{
    while (rounds--) {
        ask_all();
        hear_all();
    }
}

static void stop_echoes(rq_queue *queue)
{
    for (size_t i = 0; i < COUNT(clients); i++)
        assert_ok(shutdown(clients[i].in, SHUT_WR));
    destroy(queue);
}

struct trap {
    struct channel channel;
    rq_fn get_stuck;
    struct hold *hold;
};

/* It gets stuck on the worker that was watching the descriptors, amid a batch of other fibers. */
static void get_stuck_after_a_read(void *arg)
{
    struct trap *trap = arg;
    assert_returns(rq_recv(trap->channel.out, &(char){0}, 1, 0, patiently()), 1);
    trap->get_stuck(trap->hold);
}

static void sleep_then_open(void *gate)
{
    rq_sleep(RQ_MS(3));
    gate_open(gate);
}

static void work_beside_stuck_tasks(int cpus, rq_fn get_stuck)
{
    CONFIGURE(.cpus = cpus);
    struct hold hold = {0};
    struct gate slept = {0};
    struct trap traps[3];
    rq_queue *queue = start_echoes();
    for (unsigned i = 0; i < COUNT(traps); i++) {
        traps[i] = (struct trap){open_channel(UNIX), get_stuck, &hold};
        post(queue, get_stuck_after_a_read, &traps[i]);
    }
    exchange(20);
    for (unsigned i = 0; i < COUNT(traps); i++) {
        if (i == 0)
            sleep_ms(GRACE_MS); /* the supervisor goes dormant */
        post(queue, sleep_then_open, &slept);
        assert_returns(write(traps[i].channel.in, "x", 1), 1);
        if (i % 2)
            exchange(1);
        gate_wait_count(&hold.started, i + 1);
        exchange(2);
        gate_wait_count(&slept, i + 1);
    }
    gate_open(&hold.release);
    stop_echoes(queue);
}

static void promise_5_a_computing_task_strands_no_sleep_or_io_on_one_cpu(void)
{
    work_beside_stuck_tasks(1, hold_computing);
}

static void promise_5_a_computing_task_strands_no_sleep_or_io_on_two(void)
{
    work_beside_stuck_tasks(2, hold_computing);
}

static void promise_5_a_blocked_task_strands_no_sleep_or_io_on_one_cpu(void)
{
    work_beside_stuck_tasks(1, hold_blocked);
}

static void promise_5_a_blocked_task_strands_no_sleep_or_io_on_two(void)
{
    work_beside_stuck_tasks(2, hold_blocked);
}

static void yield_until_released(void *arg)
{
    struct hold *hold = arg;
    gate_open(&hold->started);
    while (!gate_is_open(&hold->release))
        rq_yield();
}

static void a_worker_that_is_never_idle_still_serves_io(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    struct hold hold = {0};
    rq_queue *queue = start_echoes();
    post(queue, yield_until_released, &hold);
    gate_wait(&hold.started);
    exchange(3);
    gate_open(&hold.release);
    stop_echoes(queue);
}

static void read_what_is_always_there(void *arg)
{
    struct hold *hold = arg;
    struct channel channel = open_channel(PIPE);
    gate_open(&hold->started);
    for (char byte = 0; !gate_is_open(&hold->release);) {
        assert_returns(write(channel.in, &byte, 1), 1);
        assert_returns(rq_read(channel.out, &byte, 1, patiently()), 1);
    }
    close_channel(channel);
}

static void fibers_that_never_have_to_wait_give_way_in_their_queue(void)
{
    CONFIGURE(.cpus = 2);
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 1000);
    for (unsigned count = 4; count <= 8; count += 4) {
        for (int i = 0; i < 4; i++)
            post(queue, read_what_is_always_there, &hold);
        gate_wait_count(&hold.started, count);
        sleep_ms(count == 4 ? 10 * GRACE_MS : 0); /* the pool settles, maybe with a spare worker */
    }
    release_and_destroy(&hold, queue);
}

static void promise_7_idle_connections_make_no_wake_ups(void)
{
    rq_queue *queue = start_echoes();
    exchange(100);
    WAIT_UNTIL(runtime_stays_quiet());
    exchange(1);
    stop_echoes(queue);
}

static void promise_9_a_shutdown_closes_what_io_opened(void)
{
    int before = open_descriptors();
    rq_queue *queue = start_echoes();
    exchange(2);
    stop_echoes(queue);
    for (size_t i = 0; i < COUNT(clients); i++)
        close_channel(clients[i]);
    assert_ok(rq_stop(patiently()));
    assert_int_equal(open_descriptors(), before);
}

static void io_goes_on_when_io_uring_is_denied_later(void)
{
    require_io_uring();
    rq_queue *queue = start_echoes();
    exchange(3);
    assert_ok(filter_io_uring(SCMP_ACT_ERRNO(EPERM)));
    exchange(3);
    stop_echoes(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_5_a_computing_task_strands_no_sleep_or_io_on_one_cpu),
        ringq_test(promise_5_a_computing_task_strands_no_sleep_or_io_on_two),
        ringq_test(promise_5_a_blocked_task_strands_no_sleep_or_io_on_one_cpu),
        ringq_test(promise_5_a_blocked_task_strands_no_sleep_or_io_on_two),
        ringq_test(a_worker_that_is_never_idle_still_serves_io),
        ringq_test(fibers_that_never_have_to_wait_give_way_in_their_queue),
        ringq_test(promise_7_idle_connections_make_no_wake_ups),
        ringq_test(promise_9_a_shutdown_closes_what_io_opened),
        ringq_test(io_goes_on_when_io_uring_is_denied_later),
    };
    return RUN_TESTS(tests);
}
