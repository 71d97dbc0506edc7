/* loops.c - a loop's tasks, descriptors and timers. */
#include "fixture.h"

#include <pthread.h>
#include <ringq/runtime.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static ffrt_queue_t queue;
static ffrt_loop_t loop;
static struct hold hold;
static int runner_tid;

static void set_up(void)
{
    queue = concurrent_queue(4);
    loop = ffrt_loop_create(queue);
    assert_non_null(loop);
}

static void tear_down(void)
{
    assert_int_equal(ffrt_loop_destroy(loop), 0);
    ffrt_queue_destroy(queue);
    assert_int_equal(rq_stop(patiently()), 0);
}

static void *run(void *unused)
{
    runner_tid = gettid();
    assert_int_equal(ffrt_loop_run(loop), 0);
    return unused;
}

static pthread_t run_on_a_thread(void)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run, NULL), 0);
    return thread;
}

static void stop_and_tear_down(pthread_t runner)
{
    ffrt_loop_stop(loop);
    pthread_join(runner, NULL);
    tear_down();
}

static void on_runner(void *gate)
{
    assert_int_equal(gettid(), runner_tid);
    if (gate)
        gate_open(gate);
}

static void null_loops_are_refused(void)
{
    ffrt_loop_stop(NULL);
    assert_int_equal(ffrt_loop_run(NULL), -1);
    assert_int_equal(ffrt_loop_destroy(NULL), -1);
    assert_int_equal(ffrt_loop_epoll_ctl(NULL, EPOLL_CTL_ADD, 0, EPOLLIN, NULL, NULL), -1);
    assert_int_equal(ffrt_loop_timer_start(NULL, 1, NULL, do_nothing, false), -1);
    assert_int_equal(ffrt_loop_timer_stop(NULL, 0), -1);
}

static void m4_only_an_unused_concurrent_queue_gets_a_loop_and_only_one(void)
{
    ffrt_queue_t serial = serial_queue(), used = concurrent_queue(1);
    wait_and_destroy(ffrt_queue_submit_h_f(used, NULL, NULL, NULL));
    set_up();
    capture_begin();
    bool any = ffrt_loop_create(NULL) || ffrt_loop_create(serial) || ffrt_loop_create(used) ||
               ffrt_loop_create(queue);
    assert_contains(capture_end(), "has had a task");
    assert_false(any);
    assert_int_equal(ffrt_concurrent_queue_wait_all(queue), -1);
    finish(serial);
    finish(used);
    tear_down();
}

static void sleep_on_runner(void *unused)
{
    ffrt_usleep(MS_US);
    on_runner(unused);
}

static void tasks_wait_for_run_and_go_by_priority_on_its_thread(void)
{
    static struct probe tasks[] = {{.letter = 'c'}, {.letter = 'b'}, {.letter = 'a'}};
    set_up();
    for (int i = 0; i < 3; i++) {
        tasks[i].on_exec = sleep_on_runner;
        ffrt_task_attr_t attr = ranked((ffrt_queue_priority_t)(ffrt_queue_priority_low - i));
        ffrt_queue_submit(queue, function_for(&tasks[i]), &attr);
    }
    ffrt_queue_submit_f(queue, ffrt_loop_stop, loop, NULL);
    dawdle(NULL);
    assert_string_equal(trace(), "");
    run(NULL);
    assert_string_equal(trace(), "abc");
    tear_down();
}

static void note_ids(void *task_id)
{
    *(uint64_t *)task_id = ffrt_this_task_get_id();
    assert_int_equal(ffrt_this_queue_get_id(), -1);
    assert_int_equal(ffrt_this_task_update_qos(ffrt_qos_utility), 1);
    assert_int_equal(ffrt_loop_run(loop), -1);
}

static void m13_a_loop_task_has_its_own_id(void)
{
    uint64_t seen = 0;
    set_up();
    pthread_t runner = run_on_a_thread();
    ffrt_task_handle_t handle = ffrt_queue_submit_h_f(queue, note_ids, &seen, NULL);
    ffrt_queue_wait(handle);
    assert_int_equal(seen, ffrt_task_handle_get_id(handle));
    ffrt_task_handle_destroy(handle);
    stop_and_tear_down(runner);
}

static void m14_a_delayed_task_is_counted_cancelled_and_never_early(void)
{
    static struct probe never;
    set_up();
    pthread_t runner = run_on_a_thread();
    ffrt_task_attr_t attr = delayed(HOUR_US);
    ffrt_task_handle_t handle = ffrt_queue_submit_h(queue, function_for(&never), &attr);
    assert_true(ffrt_loop_timer_start(loop, UINT64_MAX, &never.ran, open_gate, false) >= 0);
    assert_int_equal(ffrt_queue_get_task_cnt(queue), 1);
    attr = delayed(10500);
    uint64_t start = now_ns();
    wait_and_destroy(ffrt_queue_submit_h_f(queue, on_runner, NULL, &attr));
    assert_true(now_ns() - start >= 10500000);
    assert_int_equal(ffrt_queue_cancel(handle), 0);
    wait_and_destroy(handle);
    stop_and_tear_down(runner);
    assert_calls(&never, 0, 1);
}

static void expired_timers_keep_no_memory(void)
{
    static struct gate fired;
    skip_under_asan("freed memory stays resident");
    skip_under_tsan("shadow memory is resident too");
    set_up();
    pthread_t runner = run_on_a_thread();
    size_t before = process_bytes("VmRSS");
    ffrt_timer_t last = -1;
    for (unsigned started = 1; started <= 100000; started++) {
        last = ffrt_loop_timer_start(loop, 0, &fired, open_gate, false);
        if (started % 1000 == 0)
            WAIT_UNTIL(gate_count(&fired) == started);
    }
    assert_true(process_bytes("VmRSS") < before + (6 << 20));
    assert_int_equal(ffrt_loop_timer_stop(loop, last - 1), 0);
    assert_int_equal(ffrt_loop_timer_stop(loop, last - 1), -1);
    assert_int_equal(ffrt_loop_timer_stop(loop, last + 1), -1);
    stop_and_tear_down(runner);
}

static void m5_a_stop_is_final_and_what_is_left_or_comes_later_is_cancelled(void)
{
    static struct probe left;
    set_up();
    ffrt_task_attr_t attr = delayed(HOUR_US);
    ffrt_queue_submit_f(queue, ffrt_loop_stop, loop, NULL);
    ffrt_queue_submit(queue, function_for(&left), NULL);
    ffrt_task_handle_t handle = ffrt_queue_submit_h(queue, function_for(&left), &attr);
    run(NULL);
    run(NULL);
    assert_calls(&left, 0, 0);
    assert_int_equal(ffrt_loop_destroy(loop), 0);
    wait_and_destroy(handle);
    capture_begin();
    wait_and_destroy(ffrt_queue_submit_h(queue, function_for(&left), NULL));
    assert_contains(capture_end(), "closed");
    ffrt_queue_destroy(queue);
    assert_calls(&left, 0, 3);
}

static void destroy_both(void *unused)
{
    (void)unused;
    assert_int_equal(ffrt_loop_destroy(loop), 0);
    ffrt_queue_destroy(queue);
}

static void a_task_can_destroy_its_loop_and_queue_and_no_descriptor_is_left(void)
{
    static struct probe left;
    int before = open_descriptors();
    set_up();
    ffrt_queue_submit_f(queue, destroy_both, NULL, NULL);
    ffrt_queue_submit(queue, function_for(&left), NULL);
    run(NULL);
    assert_calls(&left, 0, 1);
    assert_int_equal(rq_stop(patiently()), 0);
    assert_int_equal(open_descriptors(), before);
}

static int control(int op, int fd, uint32_t events, void *data, ffrt_poller_cb callback)
{
    return ffrt_loop_epoll_ctl(loop, op, fd, events, data, callback);
}

static void on_readable(void *gate, uint32_t events)
{
    assert_int_equal(events, EPOLLIN);
    on_runner(gate);
}

static void on_writable(void *gate, uint32_t events)
{
    assert_int_equal(events, EPOLLOUT);
    on_runner(gate);
}

static void m14_descriptors_are_level_triggered_and_can_be_modified(void)
{
    static struct gate readable, writable;
    int fd = eventfd(0, 0);
    set_up();
    pthread_t runner = run_on_a_thread();
    assert_int_equal(control(EPOLL_CTL_ADD, fd, EPOLLIN, &readable, on_readable), 0);
    dawdle(NULL);
    assert_false(gate_is_open(&readable));
    eventfd_write(fd, 1);
    gate_wait_count(&readable, 3);
    wait_and_destroy(ffrt_queue_submit_h_f(queue, on_runner, NULL, NULL));

    assert_int_equal(control(EPOLL_CTL_MOD, fd, EPOLLOUT | EPOLLET, &writable, on_writable), 0);
    gate_wait(&writable);
    dawdle(NULL);
    assert_int_equal(gate_count(&writable), 1);
    stop_and_tear_down(runner);
}

static void bad_descriptors_and_operations_are_refused(void)
{
    int fd = eventfd(0, 0);
    set_up();
    assert_int_equal(control(EPOLL_CTL_ADD, -1, EPOLLIN, NULL, on_readable), -1);
    assert_int_equal(errno, EBADF);
    assert_int_equal(control(EPOLL_CTL_DEL, fd, 0, NULL, NULL), -1);
    assert_int_equal(control(EPOLL_CTL_MOD, fd, EPOLLIN, NULL, on_readable), -1);
    assert_int_equal(control(EPOLL_CTL_ADD, fd, EPOLLIN, NULL, on_readable), 0);
    assert_int_equal(control(EPOLL_CTL_ADD, fd, EPOLLIN, NULL, on_readable), -1);
    assert_int_equal(control(99, fd, EPOLLIN, NULL, on_readable), -1);
    assert_int_equal(dup2(eventfd(0, 0), fd), fd); /* closed without being removed */
    assert_int_equal(control(EPOLL_CTL_ADD, fd, EPOLLIN, NULL, on_readable), 0);
    assert_int_equal(control(EPOLL_CTL_DEL, fd, 0, NULL, NULL), 0);
    assert_int_equal(control(EPOLL_CTL_DEL, fd, 0, NULL, NULL), -1);
    tear_down();
}

static int pair[2];

static void remove_both(void *calls, uint32_t events)
{
    on_readable(calls, events);
    for (int i = 0; i < 2; i++)
        assert_int_equal(control(EPOLL_CTL_DEL, pair[i], 0, NULL, NULL), 0);
    ffrt_queue_submit_f(queue, ffrt_loop_stop, loop, NULL);
}

static void a_removed_descriptor_gets_no_call_even_if_it_was_ready(void)
{
    static struct gate calls;
    set_up();
    for (int i = 0; i < 2; i++)
        assert_int_equal(
            control(EPOLL_CTL_ADD, pair[i] = eventfd(1, 0), EPOLLIN, &calls, remove_both), 0);
    run(NULL);
    assert_int_equal(gate_count(&calls), 1);
    tear_down();
}

static void resubmit(void *unused)
{
    ffrt_queue_submit_f(queue, resubmit, unused, NULL);
}

static void timers_run_between_endless_tasks_and_stop_once(void)
{
    static struct gate once, often;
    set_up();
    resubmit(NULL);
    pthread_t runner = run_on_a_thread();
    uint64_t start = now_ns();
    assert_int_equal(ffrt_loop_timer_start(loop, 1, NULL, NULL, false), -1);
    assert_int_equal(ffrt_loop_timer_start(loop, 10, &once, on_runner, false), 0);
    assert_int_equal(ffrt_loop_timer_start(loop, 0, &often, on_runner, true), 1);
    gate_wait(&once);
    assert_true(now_ns() - start >= 10 * MS_NS);
    gate_wait_count(&often, 3);
    for (ffrt_timer_t id = 0; id < 2; id++) {
        assert_int_equal(ffrt_loop_timer_stop(loop, id), 0);
        assert_int_equal(ffrt_loop_timer_stop(loop, id), -1);
    }
    assert_int_equal(ffrt_loop_timer_stop(loop, 7), -1);
    unsigned calls = gate_count(&often);
    dawdle(NULL);
    assert_int_equal(gate_count(&often), calls);
    assert_int_equal(gate_count(&once), 1);
    stop_and_tear_down(runner);
}

static void stop_own_timer(void *calls)
{
    assert_int_equal(ffrt_loop_timer_stop(loop, 0), 0);
    gate_open(calls);
}

static void m2_a_callback_can_stop_its_own_timer(void)
{
    static struct gate calls;
    set_up();
    ffrt_loop_timer_start(loop, 0, &calls, stop_own_timer, true);
    ffrt_loop_timer_start(loop, 10, loop, ffrt_loop_stop, false);
    run(NULL);
    assert_int_equal(gate_count(&calls), 1);
    tear_down();
}

static void a_blocked_task_holds_up_timers(void)
{
    static struct gate fired;
    set_up();
    pthread_t runner = run_on_a_thread();
    occupy(queue, &hold);
    ffrt_loop_timer_start(loop, 0, &fired, on_runner, false);
    dawdle(NULL);
    assert_false(gate_is_open(&fired));
    gate_open(&hold.release);
    gate_wait(&fired);
    stop_and_tear_down(runner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(null_loops_are_refused),
        isolated_test(m4_only_an_unused_concurrent_queue_gets_a_loop_and_only_one),
        isolated_test(tasks_wait_for_run_and_go_by_priority_on_its_thread),
        isolated_test(m13_a_loop_task_has_its_own_id),
        isolated_test(m14_a_delayed_task_is_counted_cancelled_and_never_early),
        isolated_test(expired_timers_keep_no_memory),
        isolated_test(m5_a_stop_is_final_and_what_is_left_or_comes_later_is_cancelled),
        isolated_test(a_task_can_destroy_its_loop_and_queue_and_no_descriptor_is_left),
        isolated_test(m14_descriptors_are_level_triggered_and_can_be_modified),
        isolated_test(bad_descriptors_and_operations_are_refused),
        isolated_test(a_removed_descriptor_gets_no_call_even_if_it_was_ready),
        isolated_test(timers_run_between_endless_tasks_and_stop_once),
        isolated_test(m2_a_callback_can_stop_its_own_timer),
        isolated_test(a_blocked_task_holds_up_timers),
    };
    return RUN_TESTS(tests);
}
