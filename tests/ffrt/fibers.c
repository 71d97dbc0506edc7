/* fibers.c - where tasks run, their stacks, and sleeping. */
#include "fixture.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    SLEEPERS = 200
};

static struct gate started, release;

static void sleep_until_released(void *unused)
{
    (void)unused;
    gate_open(&started);
    while (!gate_is_open(&release))
        assert_int_equal(ffrt_usleep(2 * MS_US), 0);
}

static void sleeping_tasks_hold_their_slots_but_no_threads(void)
{
    ffrt_queue_t queue = concurrent_queue(SLEEPERS);
    for (int i = 0; i <= SLEEPERS; i++)
        ffrt_queue_submit_f(queue, sleep_until_released, NULL, NULL);
    gate_wait_count(&started, SLEEPERS);
    assert_int_equal(ffrt_queue_get_task_cnt(queue), 1);
    assert_true(threads_named("rq-").count < SLEEPERS / 2 + sysconf(_SC_NPROCESSORS_ONLN));
    gate_open(&release);
    ffrt_queue_destroy(queue);
}

static _Thread_local const void *occupant;

static void keep_thread(void *unused)
{
    int tid = gettid();
    occupant = &tid;
    gate_open(&started);
    while (gate_count(&started) < 8)
        ffrt_usleep(MS_US);
    ffrt_yield();
    assert_int_equal(gettid(), tid);
    assert_ptr_equal(occupant, &tid);
    occupant = unused;
}

static void thread_mode_gives_each_task_a_thread_to_itself(void)
{
    ffrt_queue_attr_t attr;
    ffrt_queue_attr_init(&attr);
    ffrt_queue_attr_set_thread_mode(&attr, true);
    ffrt_queue_attr_set_max_concurrency(&attr, 8);
    ffrt_queue_t queue = ffrt_queue_create(ffrt_queue_concurrent, "threads", &attr);
    ffrt_task_attr_t ignored = named("");
    ffrt_task_attr_set_stack_size(&ignored, 4 << 20);
    for (int i = 0; i < 8; i++)
        ffrt_queue_submit_f(queue, keep_thread, NULL, &ignored);
    ffrt_queue_destroy(queue);
    assert_int_equal(gate_count(&started), 8);
}

static void use_stack(void *bytes)
{
    size_t size = *(size_t *)bytes;
    volatile char *block = __builtin_alloca(size);
    for (size_t left = size; left >= 1024; left -= 1024)
        block[left - 1] = 1;
    ffrt_usleep(1);
    gate_open(&started);
}

static void m3_each_task_gets_the_stack_that_it_asks_for(void)
{
    size_t usual = 960 << 10, large = 5 << 20;
    ffrt_task_attr_t attr = named("");
    ffrt_queue_t queue = serial_queue();
    ffrt_queue_submit_f(queue, use_stack, &usual, NULL);
    ffrt_task_attr_set_stack_size(&attr, 6 << 20);
    ffrt_queue_submit_f(queue, use_stack, &large, &attr);
    ffrt_task_attr_set_stack_size(&attr, 1);
    ffrt_queue_submit_f(queue, use_stack, &usual, &attr);
    finish(queue);
    assert_int_equal(gate_count(&started), 3);
}

static atomic_int moves;

/* This file includes no header of ringq's own. */
static void keep_errno(void *unused)
{
    (void)unused;
    uint64_t id = ffrt_this_task_get_id();
    for (int round = 0; round < 20 || (moves < 20 && round < 200); round++) {
        int tid = gettid(), own = (int)(id % 1000) * 1000 + round;
        errno = own;
        ffrt_usleep(50);
        assert_int_equal(errno, own);
        assert_int_equal(ffrt_this_task_get_id(), id);
        moves += gettid() != tid;
        usleep(20);
    }
}

static void a_task_keeps_its_errno_and_id_from_thread_to_thread(void)
{
    ffrt_queue_t queue = concurrent_queue(16);
    for (int i = 0; i < 16; i++)
        ffrt_queue_submit_f(queue, keep_errno, NULL, NULL);
    ffrt_queue_destroy(queue);
}

static void sleep_briefly(void *unused)
{
    (void)unused;
    uint64_t start = now_ns();
    assert_int_equal(ffrt_usleep(0), 0);
    assert_int_equal(ffrt_usleep(3 * MS_US), 0);
    assert_true(now_ns() - start >= 3 * MS_NS);
    ffrt_yield();
    assert_int_equal(ffrt_this_task_update_qos(ffrt_qos_utility), 1);
}

static void a_sleep_is_never_short(void)
{
    sleep_briefly(NULL);
    ffrt_queue_t queue = serial_queue();
    ffrt_queue_submit_f(queue, sleep_briefly, NULL, NULL);
    finish(queue);
}

static void sleep_for_ages(void *duration_us)
{
    gate_open(&started);
    ffrt_usleep(*(uint64_t *)duration_us);
    gate_open(&release);
}

static void m6_a_huge_sleep_does_not_wrap_round(void)
{
    static uint64_t durations_us[] = {UINT64_MAX, UINT64_MAX / 1000 + 1, INT64_MAX};
    static ffrt_queue_t queue;
    queue = concurrent_queue(COUNT(durations_us));
    for (size_t i = 0; i < COUNT(durations_us); i++)
        ffrt_queue_submit_f(queue, sleep_for_ages, &durations_us[i], NULL);
    gate_wait_count(&started, COUNT(durations_us));
    dawdle(NULL);
    assert_false(gate_is_open(&release));
}

static void stay_alone_while_suspended(void *inside)
{
    assert_int_equal(++*(atomic_int *)inside, 1);
    ffrt_usleep(MS_US);
    ffrt_yield();
    --*(atomic_int *)inside;
}

static void a_serial_queue_starts_nothing_while_its_task_is_suspended(void)
{
    static atomic_int inside;
    ffrt_queue_t queue = serial_queue();
    for (int i = 0; i < 10; i++)
        ffrt_queue_submit_f(queue, stay_alone_while_suspended, &inside, NULL);
    finish(queue);
}

static void sleeping_general_tasks_overlap_on_one_thread(void)
{
    assert_int_equal(ffrt_set_cpu_worker_max_num(ffrt_qos_default, 1), 0);
    for (int i = 0; i < 40; i++)
        ffrt_submit_f(sleep_until_released, NULL, NULL, NULL, NULL);
    gate_wait_count(&started, 40);
    assert_int_equal(threads_named("rq-default").count, 1);
    gate_open(&release);
    ffrt_wait();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(sleeping_tasks_hold_their_slots_but_no_threads),
        isolated_test(thread_mode_gives_each_task_a_thread_to_itself),
        isolated_test(m3_each_task_gets_the_stack_that_it_asks_for),
        isolated_test(a_task_keeps_its_errno_and_id_from_thread_to_thread),
        isolated_test(a_sleep_is_never_short),
        isolated_test(m6_a_huge_sleep_does_not_wrap_round),
        isolated_test(a_serial_queue_starts_nothing_while_its_task_is_suspended),
        isolated_test(sleeping_general_tasks_overlap_on_one_thread),
    };
    return RUN_TESTS(tests);
}
