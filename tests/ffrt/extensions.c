/* extensions.c - waiting for a whole queue, the settings of workers, and raw fibers. */
#include "fixture.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct hold hold, later;
static atomic_int waiter_tid;

static void *wait_for_all(void *queue)
{
    waiter_tid = gettid();
    assert_int_equal(ffrt_concurrent_queue_wait_all(queue), 0);
    return NULL;
}

/* The locks of libc and of the sanitizers sleep on a futex too, but with another operation. */
static bool sleeps_in_ringq(int tid)
{
    struct system_call call = thread_system_call(tid);
    return call.number == SYS_futex && call.args[1] == FUTEX_WAIT_BITSET_PRIVATE;
}

static void wait_all_holds_later_tasks_and_does_not_wait_for_them(void)
{
    skip_under_qemu_user("it asks the kernel which system call a thread is in");
    ffrt_queue_t queue = concurrent_queue(4);
    occupy(queue, &hold);
    pthread_t waiter;
    pthread_create(&waiter, NULL, wait_for_all, queue);
    WAIT_UNTIL(waiter_tid && sleeps_in_ringq(waiter_tid));
    assert_int_equal(ffrt_concurrent_queue_wait_all(queue), 1);
    ffrt_queue_submit_f(queue, hold_blocked, &later, NULL);
    dawdle(NULL);
    assert_false(gate_is_open(&later.started));
    gate_open(&hold.release);
    pthread_join(waiter, NULL);
    gate_wait(&later.started);
    gate_open(&later.release);
    ffrt_queue_destroy(queue);
}

static void wait_all_includes_delayed_tasks(void)
{
    static struct probe task;
    ffrt_queue_t queue = concurrent_queue(1);
    ffrt_task_attr_t attr = delayed(20 * MS_US);
    wait_for_all(queue);
    ffrt_queue_submit(queue, function_for(&task), &attr);
    wait_for_all(queue);
    assert_calls(&task, 1, 1);
    ffrt_queue_destroy(queue);
}

static void fail_to_wait_for_all(void *queue)
{
    assert_int_equal(ffrt_concurrent_queue_wait_all(queue), -1);
}

static void m2_wait_all_refuses_its_own_task_a_serial_queue_and_null(void)
{
    ffrt_queue_t serial = serial_queue(), queue = concurrent_queue(2);
    fail_to_wait_for_all(NULL);
    fail_to_wait_for_all(serial);
    capture_begin();
    wait_and_destroy(ffrt_queue_submit_h_f(queue, fail_to_wait_for_all, queue, NULL));
    assert_contains(capture_end(), "its own task");
    ffrt_queue_destroy(serial);
    ffrt_queue_destroy(queue);
}

static void m13_a_queue_is_idle_when_nothing_waits(void)
{
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    assert_true(ffrt_queue_is_idle(queue));
    ffrt_queue_submit_f(queue, NULL, NULL, NULL);
    assert_false(ffrt_queue_is_idle(queue));
    gate_open(&hold.release);
    ffrt_queue_destroy(queue);
}

static void a_class_is_capped_once(void)
{
    assert_int_equal(ffrt_set_cpu_worker_max_num(ffrt_qos_default, 0), -1);
    assert_int_equal(ffrt_set_cpu_worker_max_num(ffrt_qos_default, 129), -1);
    assert_int_equal(ffrt_set_cpu_worker_max_num(ffrt_qos_inherit, 1), -1);
    assert_int_equal(ffrt_set_cpu_worker_max_num(6, 1), -1);
    assert_int_equal(ffrt_set_cpu_worker_max_num(ffrt_qos_default, 1), 0);
    assert_int_equal(ffrt_set_cpu_worker_max_num(ffrt_qos_default, 2), -1);
    assert_int_equal(ffrt_set_cpu_worker_max_num(ffrt_qos_utility, 128), 0);
    for (int i = 0; i < 3; i++)
        ffrt_submit_f(hold_blocked, &hold, NULL, NULL, NULL);
    gate_wait(&hold.started);
    sleep_ms(40);
    assert_int_equal(gate_count(&hold.started), 1);
    gate_open(&hold.release);
    ffrt_wait();
}

static void assert_large_thread_stack(void *unused)
{
    (void)unused;
    pthread_attr_t attr;
    size_t size = 0;
    pthread_getattr_np(pthread_self(), &attr);
    pthread_attr_getstacksize(&attr, &size);
    pthread_attr_destroy(&attr);
    assert_true(size >= 48 << 20);
}

static void a_class_takes_a_stack_size_until_it_has_threads(void)
{
    size_t least = (size_t)PTHREAD_STACK_MIN;
    assert_int_equal(ffrt_set_worker_stack_size(-1, least), EINVAL);
    assert_int_equal(ffrt_set_worker_stack_size(6, least), EINVAL);
    assert_int_equal(ffrt_set_worker_stack_size(ffrt_qos_utility, least - 1), EINVAL);
    assert_int_equal(ffrt_set_worker_stack_size(ffrt_qos_utility, least), 0);
    assert_int_equal(ffrt_set_worker_stack_size(ffrt_qos_default, 48 << 20), 0);
    wait_and_destroy(ffrt_submit_h_f(assert_large_thread_stack, NULL, NULL, NULL, NULL));
    assert_int_equal(ffrt_set_worker_stack_size(ffrt_qos_default, least), ffrt_error);
}

static void a_cgroup_attribute_is_checked_and_accepted_without_cgroups(void)
{
    ffrt_os_sched_attr good = {262144, -20, 0, 100, 10, "0-1"};
    ffrt_os_sched_attr bad[] = {
        {.shares = 1},           {.shares = 262145},     {2, .latency_nice = -21},
        {2, .latency_nice = 20}, {2, .uclamp_min = -1},  {2, .uclamp_min = 101},
        {2, .uclamp_max = -1},   {2, .uclamp_max = 101}, {2, .vip_prio = -1},
        {2, .vip_prio = 11},
    };
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_int_equal(ffrt_set_cgroup_attr(ffrt_qos_user_interactive, &bad[i]), -1);
    assert_int_equal(ffrt_set_cgroup_attr(ffrt_qos_user_interactive, NULL), -1);
    assert_int_equal(ffrt_set_cgroup_attr(ffrt_qos_deadline_request, &good), -1);
    capture_begin();
    int result = ffrt_set_cgroup_attr(ffrt_qos_user_interactive, &good);
    assert_contains(capture_end(), "RINGQ_CGROUP");
    assert_int_equal(result, 0);
}

static ffrt_fiber_t caller, generator;

static void count_up(void *number)
{
    for (int i = 1;; i++) {
        *(int *)number = i;
        ffrt_fiber_switch(&generator, &caller);
    }
}

static void draw_from_a_generator(void *unused)
{
    (void)unused;
    static char stacks[2][128 << 10];
    static int used;
    int number = 0;
    assert_int_equal(ffrt_fiber_init(&generator, count_up, &number, stacks, 4 * sizeof(void *) - 1),
                     EINVAL);
    assert_int_equal(ffrt_fiber_init(&generator, count_up, &number, stacks[used++], sizeof *stacks),
                     0);
    for (int expected = 1; expected <= 3; expected++) {
        ffrt_fiber_switch(&caller, &generator);
        assert_int_equal(number, expected);
        ffrt_usleep(100);
    }
}

static void raw_fibers_switch_on_a_thread_and_in_a_task(void)
{
    draw_from_a_generator(NULL);
    ffrt_submit_f(draw_from_a_generator, NULL, NULL, NULL, NULL);
    ffrt_wait();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(wait_all_holds_later_tasks_and_does_not_wait_for_them),
        isolated_test(wait_all_includes_delayed_tasks),
        isolated_test(m2_wait_all_refuses_its_own_task_a_serial_queue_and_null),
        isolated_test(m13_a_queue_is_idle_when_nothing_waits),
        isolated_test(a_class_is_capped_once),
        isolated_test(a_class_takes_a_stack_size_until_it_has_threads),
        isolated_test(a_cgroup_attribute_is_checked_and_accepted_without_cgroups),
        isolated_test(raw_fibers_switch_on_a_thread_and_in_a_task),
    };
    return RUN_TESTS(tests);
}
